"""The second opinion, with a real client and a scripted server."""

import json
import threading
from pathlib import Path

import pytest

from hitl.errors import SetupError
from tests.explain.scenes import codes, explained, scene
from tests.kit import agent, approve, until
from tests.model_servers import HANG, KEY, Refusal, Reply, model_server

SECRET = "correct-horse-battery"


@pytest.fixture
def judge(monkeypatch):
    with model_server() as server:
        monkeypatch.setenv("HITL_JUDGE_MODEL", "openai:m")
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        monkeypatch.setenv("OPENAI_API_KEY", KEY)
        yield server


def opinion(objects):
    return Reply(json.dumps({"reason": "Kim asked for 8.", "objects": objects}))


def paying(open_desk):
    call = ("pay", {"amount": 80, "password": SECRET})
    secret = {"password": {"type": "string", "format": "password"}}
    return scene(open_desk, f"Pay 8. My password is {SECRET}", call, properties=secret)


def test_an_objection_is_one_labelled_warning_and_no_secret_is_sent(open_desk, judge):
    Path("hitl.toml").write_text('[tools.pay]\nguidance = "Compare the sums."')
    judge.replies.append(opinion(True))
    chat = paying(open_desk)
    open_desk(agent("Hello"))  # a second desk on the same database does not ask again
    until(lambda: "opinion" in codes(explained(chat)))
    assert [warning.text for warning in explained(chat).warnings] == [
        "A model's opinion, which may be wrong: Kim asked for 8."
    ]
    chat.decide(approve())
    [sent] = map(json.dumps, judge.requests)
    assert ("Pay 8." in sent, "Compare the sums." in sent, SECRET in sent) == (True, True, False)
    assert chat.audit[0].warnings == ["opinion"]


@pytest.mark.parametrize("reply", [opinion(False), Reply("Approve!"), Refusal(400, {}), HANG])
def test_any_other_answer_changes_nothing_and_holds_nobody_up(open_desk, judge, reply):
    judge.replies.append(reply)
    chat = paying(open_desk)
    until(lambda: judge.requests)
    if reply is not HANG:
        until(lambda: "hitl-judge" not in [thread.name for thread in threading.enumerate()])
    assert (codes(explained(chat)), chat.audit) == ([], [])
    chat.decide(approve())
    assert chat.outcomes == ["succeeded"]


@pytest.mark.parametrize(
    "error", [{"type": "exceed_context_size_error"}, {"code": "context_length_exceeded"}]
)
def test_a_model_with_too_little_room_gets_the_later_half(open_desk, judge, error):
    judge.replies += [Refusal(400, {"error": {"message": "Too long.", **error}}), opinion(True)]
    chat = scene(open_desk, "Pay Kim", ("pay", {"amount": 80}), ("get_bill", {}, "8 euros"))
    until(lambda: "opinion" in codes(explained(chat)))
    whole, half = map(json.dumps, judge.requests)
    assert ("Pay Kim" in whole, "Pay Kim" in half) == (True, False)
    assert ("8 euros" in half, "left out" in half) == (True, True)


def test_a_model_that_cannot_be_set_up_is_refused_at_the_start(open_desk, monkeypatch):
    monkeypatch.setenv("HITL_JUDGE_MODEL", "nobody:m")
    with pytest.raises(SetupError, match="HITL_JUDGE_MODEL=nobody:m names no known provider"):
        open_desk(agent("Hello"))
