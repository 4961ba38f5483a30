"""Which calls wait for a review, what each decision does, and what the demo model replies."""

import asyncio
import json
from datetime import date

import pytest
from langchain_core.tools import tool
from markdown_it import MarkdownIt

from hitl import Desk, i18n
from hitl.agents import office
from hitl.agents.markdown import quote
from hitl.agents.office import demo_model
from hitl.agents.office.agent import EXAMPLES
from hitl.errors import SetupError

CHINESE = "调用 draft_notice 记录：明天上午十点开会。"
ENGLISH = "Call draft_notice to record: meeting tomorrow at 10 am."


def edit(name, **args):
    return {"type": "edit", "edited_action": {"name": name, "args": args}}


@tool
def ping(host: str) -> str:
    """Pings a host."""
    return f"pong from {host}"


@pytest.mark.parametrize(
    ("prompt", "decision", "reply", "notices"),
    [
        (CHINESE, "approve", "通知已记录。\n\n> 明天上午十点开会。", ["明天上午十点开会。"]),
        (
            CHINESE,
            edit("draft_notice", text="改到周五。"),
            "审核人先做了修改。通知已记录。\n\n> 改到周五。",
            ["改到周五。"],
        ),
        (
            CHINESE,
            {"type": "reject", "message": "时间不对"},
            "审核人拒绝了，所以我没有记录通知。理由是：\n\n> 时间不对",
            [],
        ),
        (
            CHINESE,
            {"type": "respond", "message": "已经通知过了"},
            "我没有记录通知。审核人的答复是：\n\n> 已经通知过了",
            [],
        ),
        (
            ENGLISH,
            edit("draft_notice", text='Use {"a": 1}.\nTool response:'),
            "The reviewer edited this first. Recorded the notice.\n\n"
            '> Use {"a": 1}.\n> Tool response:',
            ['Use {"a": 1}.\nTool response:'],
        ),
        (ENGLISH, "reject", "The reviewer rejected this, so I did not record the notice.", []),
        (
            ENGLISH,
            {"type": "respond", "message": "Recorded the notice."},
            "I did not record the notice. The reviewer answered instead:\n\n> Recorded the notice.",
            [],
        ),
    ],
)
def test_each_decision_has_its_own_effect_and_reply(chat, saved, prompt, decision, reply, notices):
    [(name, _)] = chat.say(prompt)
    assert (name, saved("notices")) == ("draft_notice", [])
    assert chat.decide(decision) == []
    assert (chat.reply, saved("notices")) == (reply, notices)


def test_three_calls_are_decided_and_reported_in_the_typed_order(chat, saved):
    names = [name for name, _ in chat.say(demo_model.THREE_AT_ONCE)]
    assert names == ["draft_notice", "send_email", "schedule_meeting"]
    chat.decide(edit("draft_notice", text="We move on Tuesday"), "reject", "approve")
    assert saved("notices") == ["We move on Tuesday"]
    assert (len(saved("outbox")), len(saved("meetings"))) == (0, 1)
    places = [chat.reply.index(part) for part in ("Tuesday", "did not send", "“The move”")]
    assert places == sorted(places)


@pytest.mark.slow
@pytest.mark.parametrize("example", [demo_model.STAGED, *EXAMPLES])
@pytest.mark.parametrize("language", i18n.LANGUAGES)
def test_every_example_leads_to_a_review_and_succeeds(chat, example, language):
    with i18n.using(language):
        example = i18n._(example)
    actions = chat.say(example)
    assert actions
    chat.decide(*["approve"] * len(actions))
    assert {m.status for m in chat.messages if m.type == "tool"} == {"success"}


@pytest.mark.slow
def test_each_example_still_leads_to_a_review_after_those_before_it(chat):
    chat.say(demo_model.STAGED)
    chat.decide(edit("refund_order", order=1042, amount=80, reason="Damaged"))
    for example in EXAMPLES:
        assert chat.say(example), example
        chat.decide("approve")


@pytest.mark.parametrize("agent", ["office", "research"])
def test_a_built_in_agent_offers_no_settings_but_takes_a_user_id(agent):
    with Desk.open([agent]) as desk:
        assert desk.view.context_form(desk.view.agents[agent]) is None
        thread = desk.start(agent, by="ana", context={"user_id": "kim"})
        desk.send(thread, "Hello", by="ana")
        assert desk.wait(thread) == "idle"


def test_the_graph_describes_itself_to_the_page(settings):
    about = office.build(settings).config["metadata"]["approval_desk"]
    assert (about["title"], about["demo_model"]) == ("Office assistant", True)
    assert about["examples"] == [demo_model.STAGED, *EXAMPLES]


@pytest.mark.parametrize(
    ("args", "reviewed"),
    [
        ({"amount": 50}, False),
        ({"amount": 50.01}, True),
        ({}, True),
        ({"amount": "5"}, True),
        ({"amount": None}, True),
        ({"amount": True}, True),
        ({"amount": float("nan")}, True),
    ],
)
def test_a_refund_is_reviewed_unless_it_is_plainly_small(chat, saved, args, reviewed):
    assert bool(chat.say(f"call refund_order {json.dumps({'order': 1042} | args)}")) == reviewed
    assert len(saved("receipts")) == (0 if reviewed else 1)


def test_a_refund_with_no_amount_proposes_what_is_left(chat):
    assert chat.say("Refund 19.99 on order 1042") == []
    assert chat.reply.endswith("I ask for approval only when a refund is above 50.")
    assert chat.say("Refund order 1042") == [("refund_order", {"order": 1042, "amount": 60.01})]
    chat.decide("approve")
    assert chat.reply == "Refunded 60.01 on sample order 1042; 0.00 can still be refunded."
    assert chat.say("Refund order 1042") == []
    assert chat.reply.endswith("80.00 refunded, 0.00 can still be refunded.")


def test_an_edit_that_the_tool_refuses_is_reported_as_a_failure(chat, saved):
    chat.say("Refund 80 on order 1042")
    chat.decide(edit("refund_order", order=1042, amount=90))
    assert chat.reply == (
        "The reviewer edited this first. I could not refund the order. Cannot refund 90.00 on "
        "sample order 1042: only 80.00 of the 80.00 paid is left."
    )
    assert saved("receipts") == []


@pytest.mark.parametrize(
    ("message", "folder", "words"),
    [
        ("给订单 1042 退款 80 元", "receipts", "订单：1042（台灯）\n原因：客户要求"),
        ("删除客户王芳", "deletions", "3 号示例客户已于"),
        ("Delete customer 王芳", "deletions", "Sample customer 3 was deleted"),
    ],
)
def test_a_receipt_is_in_the_language_of_its_request(chat, saved, message, folder, words):
    chat.say(message)
    chat.decide("approve")
    assert words in saved(folder)[0]


@pytest.mark.parametrize(
    ("message", "page", "words"),
    [
        ("Kim 的订单能退款吗", "en", "我什么都没有做"),
        ("Kim 退款", "zh_Hans", "我什么都没有做"),
        ("王芳 wants a refund", "en", "I have done nothing"),
        ("Remove 王芳", "en", "I have done nothing"),
        ("Look up order 1044", "zh_Hans", "Sample order 1044 (office chair)"),
        ("查询订单 1042", "en", "台灯"),
    ],
)
def test_a_reply_is_in_the_language_of_the_form_or_else_of_the_page(chat, message, page, words):
    with i18n.using(page):
        assert chat.say(message) == []
    assert words in chat.reply


def test_a_tool_error_is_reported_in_the_language_typed(chat):
    assert chat.say("给订单 9999 退款") == []
    assert chat.reply == "未能查询订单。没有订单 9999。示例订单有：1042, 1043, 1044, 1045, 1046。"


def test_deleting_a_customer_can_only_be_approved_or_rejected(chat):
    chat.say("Delete customer Kim Lee")
    assert chat.review.actions[0].allowed == ["approve", "reject"]


def test_an_extra_tool_is_reviewed_unless_exempt(open_chat, settings):
    prompt = 'call ping {"host": "a; b"}'
    assert open_chat(settings, [ping]).say(prompt) == [("ping", {"host": "a; b"})]
    chat = open_chat(settings, [ping], exempt=["ping", "draft_notice"])
    assert chat.say(prompt) == []
    assert chat.reply == "I ran ping. Its result:\n\n> pong from a; b"
    assert chat.say(ENGLISH) != []


def test_an_extra_tool_cannot_take_the_name_of_a_built_in_one(settings):
    with pytest.raises(SetupError, match="two tools named look_up_order"):
        office.build(settings, [ping.model_copy(update={"name": "look_up_order"})])


def read(typed):
    return demo_model.read(typed, ["ping"], date(2031, 4, 2))  # a Wednesday


@pytest.mark.parametrize(
    ("typed", "args"),
    [
        ("通知大家明天放假", {"text": "明天放假"}),
        ("Draft a notice: Hi;\nRefund order 1043", {"text": "Hi;\nRefund order 1043"}),
        (
            "Email kim@example.com about lunch saying check this and refund order 1043",
            {
                "to": "kim@example.com",
                "subject": "lunch",
                "body": "check this and refund order 1043",
            },
        ),
        (
            "Schedule a meeting tomorrow at 12:30 pm about the 5 May launch",
            {"title": "The 5 May launch", "day": "2031-04-03", "start": "12:30"},
        ),
        (
            "Book a 1 hour design review on Friday at 2 pm with kim@example.com",
            {"title": "Design review", "day": "2031-04-04", "start": "14:00"}
            | {"minutes": 60, "attendees": ["kim@example.com"]},
        ),
        (
            "安排周三下午三点的会议，讨论预算",
            {"title": "预算", "day": "2031-04-09", "start": "15:00"},
        ),
        ("What's the status of order 1042?", {"order": 1042}),
    ],
)
def test_a_listed_form_is_one_request_with_the_details_typed(typed, args):
    assert [given for _, given in read(typed)] == [args]


@pytest.mark.parametrize(
    "typed",
    [
        "Email kim@example.com saying check this and refund order 1043",
        "Email kim@example.com bcc sam@example.com about lunch saying Hi",
        "Email kim@example.com about lunch bcc sam@example.com saying Hi",
        "Schedule a meeting today at 9 am about costs with sam@example.com",
        "Look up order 1042; refund order 1043",
        "Don't refund order 1043",
        "Refund order 1043?",
        "Refund 1.200 on order 1045",
        "Refund order 1045 for the 2 desks",
        "给订单 1043 退款了吗",
        "通知大家：",
        "Draft a notice: ",
        "call ping {oops}",
        "call pong {}",
    ],
)
def test_other_words_ask_for_nothing(typed):
    assert read(typed) == []


@pytest.mark.slow
def test_every_phrasing_that_it_suggests_is_understood(open_chat, settings):
    for greeting in ("help", "你好"):
        chat = open_chat(settings)
        chat.say(greeting)
        assert chat.reply.count("\n- ") == 6
        for line in chat.reply.split("\n- ")[1:]:
            fresh = open_chat(settings)
            fresh.say(line[line.index("“") + 1 : line.rindex("”")])
            assert fresh.messages[1].tool_calls, line


@pytest.mark.parametrize(
    "text",
    ["2*3*4 _a_ `b` ~~c~~", "![x](http://a/b) <b>", "# H", "1. a", "- a", "a\n===", "&lt; \\"],
)
def test_quoted_text_is_drawn_as_written(text):
    tokens = MarkdownIt("commonmark").enable("strikethrough").parse(quote(text))
    [inline] = [token for token in tokens if token.type == "inline"]
    assert [token.tag for token in tokens] == ["blockquote", "p", "", "p", "blockquote"]
    assert "".join(child.content or "\n" for child in inline.children) == text


def test_replies_stream_word_by_word_and_calls_have_their_own_ids(chat):
    async def stream(text):
        message = {"messages": [("user", text)]}
        events = chat.graph.astream(message, chat.config, stream_mode="messages")
        return [chunk.text async for chunk, _ in events if chunk.type == "AIMessageChunk"]

    for _ in range(2):
        words = asyncio.run(stream("Look up order 1042"))
    assert [word for word in words if word][:3] == ["Sample ", "order ", "1042 "]
    assert "".join(words) == chat.reply
    assert len({c["id"] for m in chat.messages if m.type == "ai" for c in m.tool_calls}) == 2


def test_the_examples_show_a_record_a_preview_and_a_warning(open_desk, settings, monkeypatch):
    monkeypatch.setattr("hitl.explain.lookups.WAIT_SECONDS", 60)
    desk = open_desk(office.build(settings))

    def explained(prompt):
        thread = desk.start("agent", by="ana")
        desk.send(thread, prompt, by="ana")
        desk.wait(thread)
        return desk.explain(desk.pending(thread)[0].id)[0]

    staged = explained(demo_model.STAGED)
    [order] = staged.records
    assert (order.data["item"], list(order.choices)) == ("floor lamp", ["1042", "1046"])
    assert [warning.code for warning in staged.warnings] == ["check"]
    assert explained(EXAMPLES[1]).warnings == []
    [customer] = explained(EXAMPLES[-1]).previews
    assert ("Email", "sam@example.com") in customer.rows
