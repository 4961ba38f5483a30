"""Servers that are down, slow, refusing or talking nonsense, and the keys that are sent to them.

A small server plays answers that the real agents cannot be made to give, and those of Mastra and
Microsoft Agent Framework as their sources write them.
"""

import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler

import pytest
from ag_ui import core

from hitl import Desk, DeskError
from hitl.connectors.remote.connector import own_result
from hitl.errors import SetupError
from hitl.settings import Settings
from tests.kit import REFUND, Chat, agent, approve, calls, edit, reject, respond
from tests.server import free_port, serving

KEY = "sk-only-for-this-server"
STREAM = {"content-type": "text/event-stream"}
FLAG = {"type": "object", "properties": {"approved": {"type": "boolean"}}}


class Stage:
    """Plays its answers in order, and then repeats the last. None is no answer at all."""

    def __init__(self):
        self.answers, self.headers, self.bodies = [], [], []
        self.over = threading.Event()
        stage = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                stage.headers.append({k.lower(): v for k, v in self.headers.items()})
                body = self.rfile.read(int(self.headers.get("content-length", 0)))
                stage.bodies.append(json.loads(body or "null"))
                answer = stage.answers.pop(0) if stage.answers[1:] else stage.answers[0]
                if answer is None:
                    stage.over.wait()
                    return
                status, headers, text = answer
                self.send_response(status)
                for name, value in headers.items():
                    self.send_header(name, value)
                self.end_headers()
                with suppress(OSError):  # the desk may have had enough
                    self.wfile.write(text.encode())

            do_GET = do_POST

            def log_message(self, *args):
                pass

        self.handler = Handler


@pytest.fixture
def stage():
    stage = Stage()
    with serving(stage.handler) as stage.url:
        yield stage
        stage.over.set()


def events(*sent):
    return 200, STREAM, "".join(f"data: {json.dumps(event)}\n\n" for event in sent)


def finished(*interrupts):
    outcome = {"outcome": {"type": "interrupt", "interrupts": interrupts}} if interrupts else {}
    return {"type": "RUN_FINISHED", "threadId": "t", "runId": "r", **outcome}


def call(call_id="c1", args='{"order": 7}'):
    named = {"toolCallId": call_id, "toolCallName": "refund", "parentMessageId": "m1"}
    return {"type": "TOOL_CALL_CHUNK", **named, "delta": args}


def result(content="Done"):
    return {"type": "TOOL_CALL_RESULT", "messageId": "m2", "toolCallId": "c1", "content": content}


def approval(call_id="c1", **more):
    return {"id": f"i-{call_id}", "reason": "tool_call", "toolCallId": call_id, **more}


@pytest.mark.parametrize("form", ["langgraph+{}#refunds", "ag-ui+{}/refunds"])
@pytest.mark.parametrize(
    ("answer", "sentence"),
    [
        ((401, {}, f"Bad key {KEY}"), "refused access"),
        ((429, {}, ""), "is busy"),
        ((408, {}, ""), "did not answer in time"),
        ((404, {}, "No such page"), "refused the request"),
        ((502, {}, "<html>Bad gateway</html>"), "reported an error"),
        ((200, {"content-type": "text/html"}, "<html>Sign in</html>"), "cannot read"),
        ((200, STREAM, '[{"graph_id": 7}]\n\ndata: [1]\n\n'), "cannot read"),
        ((200, STREAM, "data: {\n\n"), "cannot read"),
    ],
)
def test_a_bad_answer_gives_a_plain_sentence_without_the_key(
    chat, stage, form, answer, sentence, monkeypatch, caplog
):
    headers = {stage.url: {"Authorization": f"Bearer {KEY}"}}
    monkeypatch.setenv("HITL_REMOTE_HEADERS", json.dumps(headers))
    stage.answers = [answer]
    talk = chat(form.format(stage.url))
    assert talk.send() == "failed"
    assert sentence in talk.last
    assert stage.headers[-1]["authorization"] == f"Bearer {KEY}"
    assert KEY not in caplog.text + repr(talk.transcript[-1].details)
    assert "Traceback" not in caplog.text


def test_a_wrong_answer_that_quotes_the_key_leaves_no_part_of_it(chat, stage, monkeypatch, caplog):
    monkeypatch.setenv("HITL_REMOTE_HEADERS", json.dumps({stage.url: {"x-api-key": KEY * 3}}))
    stage.answers = [(200, {}, json.dumps({"unknown key": KEY * 3}))]
    talk = chat(f"langgraph+{stage.url}#refunds")
    assert talk.send() == "failed"
    assert KEY[-12:] not in caplog.text + repr(talk.transcript[-1].details)


@pytest.mark.parametrize("form", ["langgraph+{}#refunds", "ag-ui+{}"])
def test_a_server_that_is_down_or_silent_gives_a_plain_sentence(chat, stage, form, monkeypatch):
    talk = chat(form.format(f"http://127.0.0.1:{free_port()}"))
    talk.send()
    assert talk.last == "The assistant's server cannot be reached. You can try again."
    talk.desk.close()

    monkeypatch.setenv("HITL_REMOTE_TIMEOUT", "1")
    stage.answers = [None]
    talk = chat(form.format(stage.url))
    talk.send()
    assert "did not answer in time" in talk.last


@pytest.mark.parametrize("form", ["langgraph+{}/app#refunds", "ag-ui+{}/app"])
def test_keys_go_only_to_their_own_server(chat, stage, form, monkeypatch):
    other = Stage()
    with serving(other.handler) as elsewhere:
        headers = {
            f"{stage.url}/app": {"x-own": KEY},
            f"{stage.url}/ap": {"x-api-key": "for another path"},
            elsewhere: {"x-api-key": "for another port"},
        }
        monkeypatch.setenv("HITL_REMOTE_HEADERS", json.dumps(headers))
        monkeypatch.setenv("LANGSMITH_API_KEY", "from the environment")
        stage.answers = [(307, {"location": elsewhere}, "")]
        talk = chat(form.format(stage.url))
        talk.send()
    assert "has another address" in talk.last
    assert {(sent["x-own"], sent.get("x-api-key")) for sent in stage.headers} == {(KEY, None)}
    assert other.headers == []


@pytest.mark.parametrize(
    "given",
    [KEY, {"x-api-key": KEY}, {"host": {"a": KEY}}, {"https://host": {"a": f"{KEY}\nb: c"}}, [KEY]],
)
def test_wrong_headers_are_refused_without_being_quoted(given, monkeypatch):
    monkeypatch.setenv("HITL_REMOTE_HEADERS", json.dumps(given))
    with pytest.raises(SetupError, match="HITL_REMOTE_HEADERS must be like") as refusal:
        Settings.load()
    assert KEY not in str(refusal.value)


@pytest.mark.parametrize(
    "spec", ["langgraph+ftp://x", "ag-ui+", f"ag-ui+http://a:{KEY}@127.0.0.1:1/", "langgraph+x:y"]
)
def test_a_wrong_address_is_refused_without_being_quoted(spec, database):
    with pytest.raises(SetupError, match="address") as refusal:
        Desk.open([spec], database)
    assert KEY not in str(refusal.value)


@pytest.mark.parametrize(
    ("schema", "yes", "no"),
    [
        (None, {"approved": True}, {"approved": False}),
        (FLAG, {"approved": True}, {"approved": False}),
        ({"type": "boolean"}, True, False),
    ],
)
def test_a_card_offers_only_the_decisions_that_the_schema_carries(chat, stage, schema, yes, no):
    asked = [approval(name, responseSchema=schema) for name in ("c1", "c2")]
    stage.answers = [events(call("c1"), call("c2"), finished(*asked)), events(finished())]
    talk = chat(f"ag-ui+{stage.url}")
    talk.send()
    assert [action.allowed for action in talk.review.actions] == [["approve", "reject"]] * 2
    assert talk.decide(approve(), reject("No")) == "idle"
    sent = [(entry["interruptId"], entry["payload"]) for entry in stage.bodies[1]["resume"]]
    assert sent == [("i-c1", yes), ("i-c2", no)]
    assert talk.outcomes == ["unknown", "not_run"]  # the server reported no result


def test_other_interrupts_are_questions_and_the_state_and_context_go_back(open_desk, stage):
    day = {"id": "a", "reason": "input_required", "message": "Which day?"}
    count = {"id": "b", "reason": "input_required", "responseSchema": {"type": "integer"}}
    snapshot = {"type": "STATE_SNAPSHOT", "snapshot": {"step": 1}}
    delta = {"type": "STATE_DELTA", "delta": [{"op": "replace", "path": "/step", "value": 2}]}
    later = {"type": "FROM_A_LATER_VERSION"}
    stage.answers = [events(snapshot, later, delta, finished(day, count)), events(finished())]
    desk = open_desk(f"ag-ui+{stage.url}")
    talk = Chat(desk, desk.start("agent", by="ana", context={"office": "Leeds"}))
    talk.send()
    assert talk.review.actions[0].description == "Which day?"
    with pytest.raises(DeskError):
        talk.decide(reject(), respond("three"))
    assert talk.decide(reject(), respond(3)) == "idle"
    assert stage.bodies[1]["resume"] == [
        {"interruptId": "a", "status": "cancelled"},
        {"interruptId": "b", "status": "resolved", "payload": 3},
    ]
    assert stage.bodies[1]["state"] == {"step": 2}
    assert stage.bodies[1]["forwardedProps"] == {"user_id": "ana", "office": "Leeds"}
    assert talk.outcomes == ["not_run", "succeeded"]


def test_attachments_go_as_the_protocols_parts_and_a_refused_message_is_not_kept(chat, stage):
    stage.answers = [(413, {}, "Too large"), events(finished())]
    talk = chat(f"ag-ui+{stage.url}")
    files = {"a.txt": b"Hi", "b.png": b"1", "c.mp3": b"2", "d.pdf": b"3", "e.svg": b"4"}
    talk.desk.send(talk.thread, "Read these", by="ana", attachments=files)
    assert (talk.wait(), talk.send("Never mind")) == ("failed", "idle")

    [message] = core.RunAgentInput.model_validate(stage.bodies[0]).messages
    kinds = [part.type for part in message.content]
    assert kinds == ["text", "text", "image", "audio", "document", "document"]
    pdf = message.content[4]
    assert (pdf.source.value, pdf.metadata) == ("Mw==", {"filename": "d.pdf"})
    assert [one["content"] for one in stage.bodies[1]["messages"]] == ["Never mind"]


def test_a_person_is_warned_once_try_again_could_repeat_an_unreviewed_call(chat, stage):
    stage.answers = [(429, {}, ""), events(call()), (429, {}, ""), events(finished())]
    talk = chat(f"ag-ui+{stage.url}")
    talk.send()
    assert talk.last.endswith("You can try again.")
    for _ in range(2):  # the warning outlasts a try that the server refuses
        assert talk.retry() == "failed"
        assert talk.last.endswith("it may repeat an action that needed no approval.")
    assert talk.retry() == "idle"
    assert [len(body["messages"]) for body in stage.bodies] == [1, 1, 1, 1]


def test_a_review_cannot_be_added_to_a_remote_agent(database, stage):
    with pytest.raises(SetupError, match="whose tools run elsewhere"):
        Desk.open([f"ag-ui+{stage.url}"], database, review=["refund"])


def test_a_refused_decision_is_kept_and_one_that_may_have_arrived_is_asked_about(chat, stage):
    refused, broken = (403, {}, ""), (504, {}, "")
    paused, done = events(call(), finished(approval())), events(result(), finished())
    stage.answers = [paused, refused, broken, refused, done]
    talk = chat(f"ag-ui+{stage.url}")
    talk.send()
    assert (talk.decide(approve()), talk.outcomes) == ("failed", ["not_run"])
    assert (talk.retry(), talk.outcomes) == ("waiting", ["unknown"])
    assert talk.review.actions[0].kind == "uncertain"
    assert (talk.decide(approve()), talk.outcomes) == ("failed", ["unknown", "unknown"])
    assert (talk.retry(), talk.outcomes) == ("idle", ["succeeded", "succeeded"])
    assert stage.bodies[-1]["resume"] == stage.bodies[1]["resume"]


def test_an_approval_that_could_mean_either_of_two_calls_is_not_shown(chat, stage):
    start = {"type": "TOOL_CALL_START", "toolCallId": "c1", "toolCallName": "refund"}
    stage.answers = [events(start, start, finished(approval()))]
    talk = chat(f"ag-ui+{stage.url}")
    assert talk.send() == "failed"
    assert "Several calls" in talk.transcript[-1].details["detail"]


def test_a_decision_after_the_agents_own_time_limit_is_not_sent(chat, stage):
    stage.answers = [events(call(), finished(approval(expiresAt="2001-01-01T00:00:00Z")))]
    talk = chat(f"ag-ui+{stage.url}")
    talk.send()
    assert (talk.decide(approve()), talk.outcomes) == ("idle", ["not_run"])
    assert len(stage.bodies) == 1
    stage.answers = [events(finished())]
    assert talk.send("Hello") == "idle"
    assert stage.bodies[1]["resume"] == [{"interruptId": "i-c1", "status": "cancelled"}]


def test_a_change_that_does_not_fit_the_state_is_skipped_whole(chat, stage):
    fits, misfit = {"op": "add", "path": "/a", "value": 1}, {"op": "remove", "path": "/b"}
    stage.answers = [events({"type": "STATE_DELTA", "delta": [fits, misfit]}, finished())]
    talk = chat(f"ag-ui+{stage.url}")
    assert (talk.send(), talk.send(), stage.bodies[1]["state"]) == ("idle", "idle", {})


def decided(chat, stage, paused, resumed, decision):
    stage.answers = [paused, resumed]
    talk = chat(f"ag-ui+{stage.url}")
    talk.send()
    [talk.card] = talk.review.actions
    talk.decide(decision)
    return talk


def test_a_result_counts_though_the_server_dies_right_after_it(chat, stage):
    talk = decided(chat, stage, events(call(), finished(approval())), events(result()), approve())
    assert (talk.wait(), talk.outcomes) == ("failed", ["succeeded"])


def test_a_huge_result_is_shortened_for_the_trail_and_the_agent(chat, stage):
    huge = events(result("x" * 5_000_001), finished())
    talk = decided(chat, stage, events(call(), finished(approval())), huge, approve())
    stage.answers = [events(finished())]
    talk.send()
    kept = talk.audit[0].result
    assert kept.startswith("Shortened") and len(kept) < 101_000
    assert stage.bodies[-1]["messages"][2]["content"] == kept


WORDS = {"type": "TEXT_MESSAGE_CHUNK", "messageId": "m", "delta": "x" * 50_000}


@pytest.mark.parametrize(
    ("form", "answer", "sentence"),
    [
        ("ag-ui+{}", (200, STREAM, "data: " + "x" * 400_000), "more than the desk can take"),
        ("ag-ui+{}", (200, STREAM, "data: x\n" * 50_000), "more than the desk can take"),
        ("ag-ui+{}", events(*[WORDS] * 8, finished()), "more than the desk can take"),
        ("ag-ui+{}", (500, {}, "x" * 400_000), "reported an error"),
        ("langgraph+{}#a", (200, {}, " " * 400_000), "more than the desk can take"),
    ],
    ids=["line", "event", "reply", "error", "answer"],
)
def test_a_server_cannot_send_without_limit(chat, stage, form, answer, sentence, monkeypatch):
    for module in ("server", "connector"):
        monkeypatch.setattr(f"hitl.connectors.remote.{module}.MOST_BYTES", 300_000)
    stage.answers = [answer]
    talk = chat(form.format(stage.url))
    assert talk.send() == "failed"
    assert sentence in talk.last


def mastra(**said):
    about = {"mastra": {"type": "mastra_tool_approval", "toolName": "refund", **said}}
    return approval(reason="mastra:tool_approval", responseSchema=FLAG, metadata=about)


@pytest.mark.parametrize(
    ("decision", "said", "outcome"),
    [
        (approve(), '{"paid": 7}', "succeeded"),
        (approve(), '{"error": "No funds"}', "failed"),
        (reject(), "Declined", "not_run"),
    ],
)
def test_mastras_call_is_read_from_its_interrupt(chat, stage, decision, said, outcome):
    paused = events(finished(mastra(args={"order": 7})))
    talk = decided(chat, stage, paused, events(call(), result(said), finished()), decision)
    assert (talk.card.name, talk.card.args, talk.outcomes) == ("refund", {"order": 7}, [outcome])
    assert stage.bodies[1]["resume"][0]["payload"] == {"approved": outcome != "not_run"}


def test_microsofts_result_does_not_say_whether_the_call_worked(chat, stage):
    asks = {**call("c2", '{"function_call_id": "c1"}'), "toolCallName": "confirm_changes"}
    about = {"function_call": {"call_id": "c1", "name": "refund", "arguments": {"order": 7}}}
    paused = events(call(), asks, finished(approval(metadata={"agent_framework": about})))
    stage.answers = [paused, events(result("Error: Function failed.")), events(finished())]
    talk = chat(f"ag-ui+{stage.url}")
    talk.send()
    assert talk.review.unreviewed == []
    assert (talk.decide(approve()), talk.retry(), talk.outcomes) == ("failed", "idle", ["unknown"])
    assert talk.audit[0].result.endswith("whether it worked: Error: Function failed.")


@pytest.mark.parametrize(
    "sent",
    [
        [finished(approval(message="Go ahead?"))],
        [call(args='{"order": '), finished(approval())],
        [finished(mastra())],
        [finished({"id": "a", "reason": "acme:gate"})],
        [finished({"id": "a", "reason": "acme:gate", "responseSchema": FLAG})],
    ],
)
def test_an_action_that_cannot_be_shown_can_only_be_rejected(chat, stage, sent):
    talk = decided(chat, stage, events(*sent), events(finished()), reject())
    assert (talk.card.allowed, talk.outcomes) == (["reject"], ["not_run"])
    [entry] = stage.bodies[1]["resume"]
    assert entry["status"] == "cancelled" or entry["payload"] == {"approved": False}


def test_a_confirmation_takes_no_text_that_its_agent_could_read_as_a_yes(chat, stage):
    paused = events(finished({"id": "a", "reason": "confirmation", "message": "Pay?"}))
    talk = decided(chat, stage, paused, events(finished()), reject())
    assert talk.card.allowed == ["approve", "reject"]
    assert stage.bodies[1]["resume"] == [{"interruptId": "a", "status": "cancelled"}]


def test_the_note_that_a_newer_server_adds_to_an_edited_calls_result_is_left_out(chat):
    talk = chat(agent(calls(REFUND), lambda messages: messages[-1].text))
    talk.send()
    talk.decide(edit("refund", order=1042, amount=5.5))
    assert own_result(talk.last) == "Refunded 5.5 on 1042" != talk.last
