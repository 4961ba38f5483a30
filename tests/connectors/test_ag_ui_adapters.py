"""The desk before the real AG-UI adapters of LangGraph and Google ADK."""

import json

import pytest

from tests.kit import approve, edit, reject, respond, until
from tests.remote.servers import Proxy, unique

pytestmark = pytest.mark.slow
both_settings = pytest.mark.parametrize("settings", ["", "/outcome"])


@pytest.fixture
def proxy(adapters):
    with Proxy(adapters) as proxy:
        yield proxy


@pytest.fixture
def talk(chat, proxy):
    return lambda path: chat(proxy.spec + path)


@both_settings
def test_langchains_review_has_a_card_for_each_call(talk, adapters, settings):
    chat, (a, b, c, d) = talk(f"{settings}/refunds"), (unique() for _ in range(4))
    assert chat.send(f"{a}+{b}+{c} {d}") == "waiting"
    shown = [(action.name, action.args) for action in chat.review.actions]
    assert shown == [("refund", {"order": order, "amount": 80.0}) for order in (a, b, c)]
    assert chat.decide(approve(), edit("refund", order=b, amount=5.5), reject("No")) == "waiting"
    assert chat.decide(respond("Paid in cash")) == "idle"
    assert [adapters.amounts(order) for order in (a, b, c, d)] == [[80.0], [5.5], [], []]
    assert chat.outcomes == ["succeeded", "succeeded", "not_run", "not_run"]
    assert chat.last.endswith("Paid in cash")


@both_settings
@pytest.mark.parametrize("stops", [False, True])
def test_a_question_that_takes_anything_for_a_yes_is_left_unanswered(
    talk, proxy, adapters, settings, stops
):
    chat, first, second = talk(f"{settings}/payer"), unique(), unique()
    chat.send(first)
    if stops:
        chat.desk.stop(chat.thread, by="ana")
    else:
        assert (chat.decide(reject()), chat.outcomes) == ("idle", ["not_run"])
    assert chat.send(second) == "waiting"
    assert (chat.review.actions[0].description, proxy.resumes) == (f"Pay {second}?", [])
    assert (chat.decide(respond(True)), chat.last) == ("idle", "Paid")
    assert (adapters.amounts(first), adapters.amounts(second)) == ([], [700])


def test_questions_that_wait_together_each_get_their_own_answer(talk, adapters):
    chat, order = talk("/pair"), unique()
    chat.send(order)
    assert chat.decide(respond(False), respond(True)) == "idle"
    assert adapters.amounts(order) == [700]


def test_a_question_in_json_text_stays_text_and_null_is_an_answer(talk):
    chat = talk("/asker")
    chat.send(json.dumps(['{"question": "Which day?"}', {"question": "Which day?"}]))
    assert chat.review.actions[0].description == '{"question": "Which day?"}'
    chat.decide(respond(None))
    assert chat.review.actions[0].description == "Which day?"
    assert (chat.decide(respond("Monday")), chat.last) == ("idle", 'Got [null, "Monday"]')


@pytest.mark.parametrize("path", ["/refunds", "/nested", "/adk", "/outcome/adk"])
def test_a_message_after_a_stopped_review_arrives_and_does_not_run_its_call(talk, adapters, path):
    chat, first, second = talk(path), unique(), unique()
    chat.send(first)
    chat.desk.stop(chat.thread, by="ana")
    assert chat.send(second) == "waiting"
    assert [action.args["order"] for action in chat.review.actions] == [second]
    assert chat.decide(approve()) == "idle"
    assert (adapters.amounts(first), adapters.amounts(second)) == ([], [80.0])


@pytest.mark.parametrize("choice", [reject(), respond("Paid")])
def test_a_graph_that_was_cut_off_in_a_call_is_not_resumed_to_say_no(talk, proxy, adapters, choice):
    chat, order = talk("/refunds"), unique("slow")
    chat.send(order)
    proxy.on_resume = lambda point: point == 0 and until(lambda: adapters.amounts(order))
    assert chat.decide(approve()) == "waiting"
    proxy.on_resume = lambda point: False
    adapters.signal(order)
    assert chat.decide(choice) == "idle"
    assert chat.send(later := unique()) == "waiting"
    assert chat.review.actions[0].args["order"] == later
    assert (len(proxy.resumes), adapters.amounts(order)) == (1, [80.0])


def test_an_answer_in_doubt_is_not_sent_again_since_the_next_question_could_take_it(talk, proxy):
    chat = talk("/asker")
    chat.send(json.dumps(["Look it up?", "Delete it?"]))
    proxy.cut_once(1)
    assert (chat.decide(respond(True)), chat.outcomes) == ("idle", ["unknown"])
    assert (chat.send("[]"), chat.last, len(proxy.resumes)) == ("idle", "Got []", 1)


def test_a_breakpoint_that_the_adapter_does_not_report_gets_a_word(talk, adapters):
    chat, order = talk("/stepper"), unique()
    assert chat.send(order) == "idle"
    assert "gave no result for “Refund”" in chat.last
    chat.send(unique())
    assert adapters.amounts(order) == []


def test_a_failure_that_only_the_last_snapshot_marks_is_recorded(talk):
    chat = talk("/refunds")
    chat.send(unique("declined"))
    assert (chat.decide(approve()), chat.outcomes) == ("idle", ["failed"])


@both_settings
def test_adks_confirmation_is_the_tools_card(talk, adapters, settings):
    chat, (a, b, c) = talk(f"{settings}/adk"), (unique() for _ in range(3))
    assert chat.send(f"{a}+{b} {c}") == "waiting"
    shown = [(one.name, one.description, one.args, one.allowed) for one in chat.review.actions]
    assert shown == [
        ("refund", "", {"order": order, "amount": 80.0}, ["approve", "reject"]) for order in (a, b)
    ]
    assert chat.decide(approve(), reject("No")) == "waiting"
    assert chat.decide(approve()) == "idle"
    assert [adapters.amounts(order) for order in (a, b, c)] == [[80.0], [], [80.0]]
    assert chat.outcomes == ["succeeded", "not_run", "succeeded"]
    assert [entry.role for entry in chat.transcript].count("tool") == 2


def test_an_adk_tool_that_asks_in_its_own_code_is_not_entered_with_a_no(talk, adapters):
    chat, first, second = talk("/adk"), unique("own"), unique("own")
    chat.send(first)
    assert chat.review.actions[0].description == "Is this refund right?"
    assert chat.decide(reject()) == "idle"
    assert chat.send(second) == "waiting"
    assert chat.decide(approve()) == "idle"
    assert (adapters.amounts(first), adapters.amounts(second)) == ([], [80.0])
