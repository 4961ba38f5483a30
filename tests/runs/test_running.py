import pytest
from langchain.agents import create_agent
from langchain_core import exceptions
from langgraph.checkpoint.memory import InMemorySaver

from hitl import DeskError, ThreadBusy
from tests.kit import REFUND, Chat, Talker, agent, approve, calls, reject, until


def test_the_reply_so_far_is_saved_while_the_model_writes(chat, ledger):
    c = chat(create_agent(Talker()))
    c.desk.send(c.thread, "Talk", by="ana")
    until(lambda: c.desk.view.thread(c.thread).partial_reply == "The first half, ")
    with pytest.raises(TimeoutError):
        c.desk.wait(c.thread, timeout=0)
    with pytest.raises(ThreadBusy, match="still working"):
        c.send()
    ledger.signal("go-on")
    assert c.wait() == "idle"
    assert (c.last, c.desk.view.thread(c.thread).partial_reply) == (
        "The first half, and the second.",
        "",
    )


def test_stop_keeps_the_reply_so_far_and_frees_the_thread(chat, ledger):
    c = chat(create_agent(Talker()))
    c.desk.send(c.thread, "Talk", by="ana")
    until(lambda: c.desk.view.thread(c.thread).partial_reply == "The first half, ")
    c.desk.stop(c.thread, by="ben")
    assert c.wait() == "idle"
    assert [e.text for e in c.transcript[1:]] == ["The first half, ", "ben stopped the assistant."]
    ledger.signal("go-on")
    assert c.send() == "idle"


def test_stop_during_a_review_rejects_it_and_the_next_message_works(chat, ledger, mode):
    c = chat(agent(calls(REFUND, ("note", {"text": "x"})), mode=mode))
    c.send()
    c.desk.stop(c.thread, by="ben")
    assert c.wait() == "idle"
    assert c.desk.pending() == []
    assert [(record.decision, record.outcome) for record in c.audit] == [("reject", "not_run")]
    assert c.send() == "waiting"
    assert c.decide(reject()) == "idle"
    assert REFUND not in ledger.calls


class TooManyRequests(Exception):
    status_code = 429


@pytest.mark.parametrize(
    ("error", "sentence"),
    [
        (exceptions.ModelAuthenticationError("401"), "did not accept its key"),
        (exceptions.ModelTimeoutError("slow"), "took too long"),
        (TooManyRequests(), "too many requests"),
        (KeyError("oops"), "ran into a problem"),
        (SystemExit(3), "ran into a problem"),
    ],
)
def test_a_models_failure_is_a_sentence_and_try_again_repeats_no_call(
    chat, ledger, error, sentence
):
    def flaky(messages):
        if not ledger.signalled("mended"):
            raise error
        return "Back again"

    c = chat(agent(calls(REFUND), flaky))
    c.send()
    assert c.decide(approve()) == "failed"
    assert c.transcript[-1].role == "error"
    assert sentence in c.last
    ledger.signal("mended")
    assert c.retry() == "idle"
    assert (c.last, ledger.calls, c.outcomes) == ("Back again", [REFUND], ["succeeded"])
    with pytest.raises(ThreadBusy):
        c.retry()


def test_try_again_gives_the_model_the_message_once(chat, ledger):
    def flaky(messages):
        if not ledger.signalled("mended"):
            raise TooManyRequests
        return f"{len(messages)} message"

    c = chat(agent(flaky))
    assert c.send() == "failed"
    ledger.signal("mended")
    assert c.retry() == "idle"
    assert c.last == "1 message"


def test_a_call_that_needs_no_review_is_in_the_transcript_in_every_turn(chat, ledger):
    c = chat(agent(calls(("note", {"text": "hi"}))))
    assert c.send() == "idle"
    assert c.send() == "idle"
    assert [entry.text for entry in c.transcript if entry.role == "tool"] == ["Noted: hi"] * 2
    assert (len(ledger.calls), c.audit) == (2, [])


@pytest.mark.both_databases
def test_threads_run_side_by_side(open_desk, ledger):
    desk = open_desk(agent(calls(("transfer", {"amount": 1})), review={}))
    chats = [Chat(desk) for _ in range(12)]
    for c in chats:
        desk.send(c.thread, "Go", by="ana")
    until(lambda: len(ledger.calls) == 12)
    ledger.signal("bank")
    assert {c.wait() for c in chats} == {"idle"}


def test_the_desks_checkpointer_replaces_the_agents_own(open_desk, ledger):
    first = Chat(open_desk(agent(calls(REFUND), checkpointer=InMemorySaver())))
    first.send()
    first.desk.close()
    later = Chat(open_desk(agent(calls(REFUND), checkpointer=InMemorySaver())), first.thread)
    assert later.decide(approve()) == "idle"
    assert ledger.calls == [REFUND]


def test_any_text_is_stored_and_found_again(chat):
    c = chat(agent("Fine"))
    assert c.send("ÄRGER 100% '; DROP TABLE x; -- \0 \ud800") == "idle"
    Chat(c.desk).send("Something else")
    assert c.transcript[0].text == "ÄRGER 100% '; DROP TABLE x; -- \\x00 \\ud800"
    for words in ("ärger", "%"):
        assert [thread.id for thread in c.desk.view.threads(words)] == [c.thread]
    c.desk.rename(c.thread, "  A   name ", by="ana")
    assert [thread.title for thread in c.desk.view.threads("a name")] == ["A name"]


def test_an_empty_message_and_a_closed_desk_are_refused(chat):
    c = chat(agent("Fine"))
    with pytest.raises(DeskError, match="Write a message"):
        c.send("  ")
    c.desk.close()
    with pytest.raises(DeskError, match="closed"):
        c.send()
