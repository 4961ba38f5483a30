"""The whole app without a browser."""

import threading

import pytest
from langchain.tools import tool
from streamlit.testing.v1 import AppTest

from hitl.ui import server
from tests.kit import REFUND, Chat, agent, approve, calls, one_node, until


def whole_app():
    import app

    app.main()


@pytest.fixture
def page(open_desk):
    server.use(open_desk(agent(calls(REFUND))))
    yield AppTest.from_function(whole_app, default_timeout=60)
    server.use(None)


def test_the_chat_keeps_its_thread_in_the_session_and_the_link(page, ledger):
    page.run()
    thread = page.session_state["thread_id"]
    assert page.query_params["thread"] in (thread, [thread])
    c = Chat(server.desk(), thread)
    page.chat_input[0].set_value("Refund it").run()
    assert c.wait() == "waiting"
    page.run()
    next(button for button in page.button if button.label == "Approve").click().run()
    assert c.wait() == "idle"
    assert (ledger.calls, list(page.exception)) == ([REFUND], [])
    assert c.audit[0].by == "Guest"


def html(page):
    assert not page.exception
    return "\n".join(element.proto.body for element in page.get("html"))


def say(page, message):
    page.chat_input[0].set_value(message).run()
    Chat(server.desk(), page.session_state["thread_id"]).wait()
    return html(page.run())


def press(page, label):
    next(button for button in page.button if button.label == label).click().run()


def test_only_a_turn_that_left_nothing_says_that_there_was_no_reply(page, open_desk):
    def node(state):
        if (message := state["messages"][-1].text) == "Fail":
            raise ValueError("Out of paper")
        return {"messages": [("ai", "Hello")]} if message == "Speak" else {}

    server.use(open_desk(quiet=one_node(node)))
    note = "ended without a reply"
    assert note not in html(page.run())
    assert note not in say(page, "Speak")
    assert say(page, "Hush").count(note) == 1
    assert say(page, "Speak").count(note) == 1
    assert say(page, "Fail").count(note) == 1


@pytest.mark.parametrize(
    ("before", "note"), [("", "ended without a reply"), ("On it.", "without a further reply")]
)
def test_a_turn_that_ends_on_a_call_says_so(page, open_desk, before, note):
    server.use(open_desk(terse=agent(calls(("note", {"text": "a"}), text=before), "", review={})))
    assert note in say(page.run(), "Go")


def test_a_failure_that_was_tried_again_no_longer_says_to_try_again(page, open_desk):
    tries = []

    def node(state):
        tries.append(1)
        return {} if len(tries) > 1 else 1 / 0

    server.use(open_desk(flaky=one_node(node)))
    assert "An earlier try failed" not in say(page.run(), "Go")
    press(page, "Try again")
    assert Chat(server.desk(), page.session_state["thread_id"]).wait() == "idle"
    assert "An earlier try failed" in html(page.run())
    assert "ended without a reply" in html(page)


def test_a_stopped_call_that_ends_after_all_is_no_longer_in_doubt(page, open_desk):
    started, released = threading.Event(), threading.Event()

    @tool
    def transfer() -> str:
        """Takes its time."""
        started.set()
        return str(released.wait(120))

    server.use(open_desk(slow=agent(calls(("transfer", {})), tools=[transfer])))
    say(page.run(), "Go")
    c = Chat(server.desk(), page.session_state["thread_id"])
    c.desk.decide(c.review.id, [approve()], by="ben")
    assert started.wait(60)
    c.desk.stop(c.thread, by="Guest")
    c.wait()
    assert "so it may have happened" in html(page.run())
    released.set()
    until(lambda: c.outcomes == ["succeeded"])
    assert "may have happened" not in html(page.run())


def test_a_waiting_review_is_not_a_missing_reply(page):
    assert "ended without a reply" not in say(page.run(), "Refund it")


def test_a_ticked_tool_is_allowed_with_the_approval_but_not_against_a_warning(page, ledger):
    say(page.run(), "Refund it")
    page.checkbox[0].check()
    press(page, "Approve")
    Chat(server.desk(), page.session_state["thread_id"]).wait()
    assert "Guest allowed “Refund”" in say(page.run(), "Again")
    c = Chat(server.desk(), page.session_state["thread_id"])
    assert (c.wait(), ledger.calls) == (
        "waiting",
        [REFUND],
    )  # a repeat has a warning
    assert "Guest" in str(c.review.actions[0].held)


def test_the_card_works_in_a_script_that_has_none_of_the_pages(open_desk, ledger):
    def script(desk, thread):
        from hitl.ui.review import card

        review = next(iter(desk.view.open_reviews(thread)), None)
        card.draw(desk, lambda: "kim", review, thread)

    chat = Chat(open_desk(agent(calls(REFUND))))
    chat.send()
    page = AppTest.from_function(script, args=(chat.desk, chat.thread), default_timeout=60).run()
    next(field for field in page.text_input if field.label == "Amount").set_value("8")
    press(page, "Approve")
    assert "Which version should run?" in html(page)
    press(page, "Use my changes")
    assert chat.wait() == "idle"
    assert ledger.calls == [("refund", {"order": 1042, "amount": 8.0})]
    assert chat.audit[0].by == "kim"
