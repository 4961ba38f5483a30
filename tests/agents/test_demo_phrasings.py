"""What the demo model reads in freely typed requests."""

from datetime import date

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hitl.agents.office.demo import requests

WEDNESDAY = date(2031, 3, 12)
KIM, SAM = "kim@example.com", "sam@example.com"
TOOLS = ["draft_notice", "send_email", "refund_order"]


def read(text):
    return [(request.tool, request.args) for request in requests.read(text, TOOLS, WEDNESDAY)]


def cases(table):
    return pytest.mark.parametrize(("typed", "expected"), table.items())


@cases(
    {
        "调用 draft_notice 记录：明天上午十点开会。": "明天上午十点开会。",
        "Call draft_notice to record: meeting tomorrow at 10 am.": "meeting tomorrow at 10 am.",
        "Can you write a notice that the kitchen is closed?": "the kitchen is closed",
        'please post an announcement saying "Drill; then refund order 1042"': (
            "Drill; then refund order 1042"
        ),
        "Tell everyone the wifi is down": "the wifi is down",
        "Let the team know that I'm out on Friday": "I'm out on Friday",
        "Draft a notice for all staff: Doors open at 9:30.": "Doors open at 9:30.",
        "Create a notice 'It's cold'": "It's cold",
        'Use draft_notice with text "hi"': "hi",
        'draft_notice(text="a=b")': "a=b",
        "Notice: Returns open; refund requests go to Kim; then we check.": (
            "Returns open; refund requests go to Kim; then we check."
        ),
        "Draft a notice: Agenda\n1. Schedule for May\n\nNote: bring a pen": (
            "Agenda\n1. Schedule for May\n\nNote: bring a pen"
        ),
        "帮我写一个通知：周五下午三点下班": "周五下午三点下班",
        "通知大家明天放假": "明天放假",
        "发个通知，下周一停电": "下周一停电",
        "记录：先吃饭，然后明天十点开会。": "先吃饭，然后明天十点开会。",
    }
)
def test_notices(typed, expected):
    assert read(typed) == [("draft_notice", {"text": expected})]


@cases(
    {
        f"Email {KIM} about lunch saying See you.": {"subject": "lunch", "body": "See you."},
        f'Send an email to {KIM} with subject "Hi" and body "Well?"': {
            "subject": "Hi",
            "body": "Well?",
        },
        f"send {KIM} an email saying it is ready": {"body": "it is ready"},
        f"Send {KIM} an email": {},
        f"Email {KIM} and {SAM} that it is about money": {"body": "it is about money", "cc": [SAM]},
        f"Let {KIM} know her order has shipped": {"body": "her order has shipped"},
        f"Send an email saying hello to {KIM}": {"body": "hello"},
        f"Email {KIM}: Hi Kim,\nRefund 20 on order 1042\nBest": {
            "body": "Hi Kim,\nRefund 20 on order 1042\nBest"
        },
        f"发邮件给{KIM}，告诉她订单已经退款": {"body": "订单已经退款"},
        f"给 {KIM} 发一封邮件说明天开会": {"body": "明天开会"},
    }
)
def test_emails(typed, expected):
    assert read(typed) == [("send_email", {"to": KIM} | expected)]


@cases(
    {
        f"Schedule a meeting with {KIM} on Friday at 2pm for 45 minutes about the budget": (
            "The budget 2031-03-14 14:00",
            {"minutes": 45, "attendees": [KIM]},
        ),
        "Book a 1 hour design review next Tuesday at 14:30 with a reminder": (
            "Design review 2031-03-18 14:30",
            {"minutes": 60, "reminder": True},
        ),
        "set up a call with Kim on March 1 from 2 to 3:30 pm": (
            "Call with Kim 2032-03-01 14:00",
            {"minutes": 90},
        ),
        'Schedule "Q3 planning" on 2031-04-02 at 9': ("Q3 planning 2031-04-02 09:00", {}),
        "Can we meet tomorrow morning at 9?": ("Meeting 2031-03-13 09:00", {}),
        "安排明天上午十点的会议，讨论预算": ("预算 2031-03-13 10:00", {}),
        "下周三下午两点半开会，时长一个半小时": ("会议 2031-03-19 14:30", {"minutes": 90}),
        "帮我约一个3月20日15:00的项目评审会": ("项目评审会 2031-03-20 15:00", {}),
    }
)
def test_meetings(typed, expected):
    [(tool, args)] = read(typed)
    summary = " ".join(args.pop(name) for name in ("title", "day", "start"))
    assert (tool, (summary, args)) == ("schedule_meeting", expected)


@cases(
    {
        "Refund 80 on order 1042": {"amount": 80.0},
        "Refund order 1042 for $19.99 because it arrived damaged": {
            "amount": 19.99,
            "reason": "Damaged",
        },
        "Please issue a refund of 1,000.50 for order #1042": {"amount": 1000.5},
        "Refund 1000 on 1042": {"amount": 1000.0},
        "give Kim 20 dollars back on order 1042": {"amount": 20.0},
        "refund 1042.": {},
        "I want a full refund for order 1042": {},
        "给订单 1042 退款 80 元": {"amount": 80.0},
        "订单1042退八十块，商品损坏": {"amount": 80.0, "reason": "Damaged"},
        "把订单1042退了": {},
    }
)
def test_refunds(typed, expected):
    assert read(typed) == [("refund_order", {"order": 1042} | expected)]


@pytest.mark.parametrize(
    "typed",
    [
        *(f"Refund order 1045 {rest}" for rest in ["for the 2 desks", "from 3 December", "x2"]),
        *(f"Refund {amount} on order 1045" for amount in ["1k", "1.200", "$2k", "1 item", "-5"]),
        *(f"Refund {amount} on order 1045" for amount in ["1 200", "2к", "1/2", "10%", "33.333"]),
        "Refund order 1045 and 1043",
        "Refund order 1045, 20",
        "Refund 2 of order 1045",
        "Refund the $20 lamp on order 1045",
        "Refund $20 each on order 1045",
        "Refund order 1045 but keep $20",
        "Refund order 1045 because 2 desks broke",
        "订单1045退2张桌子",
        "订单1045退款1万元",
        "订单1045退款3个",
    ],
)
def test_a_number_that_may_be_no_amount_is_asked_about(typed):
    [request] = requests.read(typed, TOOLS, WEDNESDAY)
    assert request.missing == "amount"


def test_an_unclear_answer_about_the_amount_is_asked_about_again():
    typed = ["Refund half of order 1045", "1k", "1.200"]
    assert requests.follow(typed, TOOLS, WEDNESDAY).incomplete.missing == "amount"
    [request] = requests.follow([*typed, "1200"], TOOLS, WEDNESDAY).requests
    assert request.args == {"order": 1045, "amount": 1200.0}


@pytest.mark.parametrize(
    "typed",
    [
        "Don't refund order 1043",
        "Refund 20 on order 1043? No, don't.",
        "Refund policy for order 1043",
        "Refund half of order 1043",
        "Refund twenty dollars on order 1043",
        "Has order 1043 been refunded?",
        "不要给订单1043退款",
        "订单1043退款了吗",
        "订单1043的退款政策是什么",
    ],
)
def test_a_question_a_refusal_or_a_vague_amount_refunds_nothing(chat, saved, typed):
    assert chat.say(typed) == []
    assert saved("receipts") == []


@pytest.mark.parametrize(
    "typed",
    [
        "Look up order 1042",
        "What's the status of order #1042?",
        "How much can be refunded on order 1042?",
        "order 1042",
        "check 1042",
        "帮我查一下1042号订单",
    ],
)
def test_look_ups(typed):
    assert read(typed) == [("look_up_order", {"order": 1042})]


@cases(
    {
        f"remove the customer {KIM}": KIM,
        "Delete Kim Lee's account": "Kim Lee",
        "delete customer #3": "3",
        "删除客户王芳": "王芳",
        "把客户 Kim Lee 删掉": "Kim Lee",
    }
)
def test_deletions(typed, expected):
    assert read(typed) == [("delete_customer", {"customer": expected})]


@pytest.mark.parametrize(
    "joint",
    ["; ", "；", "\n", "\r\n", "\n\n- ", " then ", ", and then ", " and ", "，然后", "然后"],
)
def test_several_requests_keep_their_order_and_their_text(joint):
    parts = ["记录：开会。", "Refund 60 on order 1042", f"email {KIM}: Done.", "delete customer 2"]
    assert read(joint.join(parts)) == [
        ("draft_notice", {"text": "开会。"}),
        ("refund_order", {"order": 1042, "amount": 60.0}),
        ("send_email", {"to": KIM, "body": "Done."}),
        ("delete_customer", {"customer": "2"}),
    ]


PIECES = (
    f"refund|order|1042|-3|2.5|99:99|email|{KIM}|about|saying|schedule a meeting|at|to|Feb 30|pm"
    "|draft a notice|delete customer|draft_notice|all|it|;|:|\n|'|\"|{|}|(a=|)"
    "|退款|订单|十|两|百|点|半"
    "|月|号|开会|发邮件|主题|小时|到|²|٣"
).split("|")
TYPED = st.builds(str.join, st.sampled_from([" ", ""]), st.lists(st.sampled_from(PIECES)))


@pytest.mark.slow
@settings(deadline=None, max_examples=300, database=None, derandomize=True)
@given(st.lists(TYPED, min_size=1, max_size=3))
def test_no_typing_breaks_the_rules(typed):
    turn = requests.follow(typed, TOOLS, WEDNESDAY)
    assert turn.incomplete is None or turn.incomplete.tool
