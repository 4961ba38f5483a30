import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
import requests

from hitl.connectors.outside import approvals
from tests.api.test_api import client, refusal  # noqa: F401
from tests.kit import agent, approve, edit, reject, respond, until
from tests.server import ROOT, clean_env

pytestmark = [pytest.mark.slow, pytest.mark.both_databases]

REFUND = {"name": "refund", "args": {"order": "A-1042", "amount": 80.0}}


@pytest.fixture
def api(client, team):  # noqa: F811
    rule = {"agent": "billing", "tool": "close_account", "decide": "reject", "reason": "Never."}
    client.desk = team(agent(), rule).desk
    return client


def ask(api, **body):
    answer = api.post("ana", "/approvals", **REFUND | body)
    assert answer.status_code == 201, answer.text
    return f"/approvals/{answer.json()['id']}"


def decide(api, decision):
    [review] = until(api.desk.pending)
    assert api.decide("ben", review.id, decision).status_code == 200
    return review


def test_the_example_runs_what_was_edited_and_reports_it(api):
    env = clean_env(API=api.url, TOKEN=api.desk.admin(None).token("ana"), PYTHONPATH="")
    command = [sys.executable, ROOT / "examples/ask_over_http.py"]
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True) as program:
        link = program.stdout.readline()
        review = decide(api, edit("refund_order", order=1042, amount=8.0))
        assert program.stdout.read() == "Refunded 8.0 on order 1042.\n"
    assert link.endswith(f":{api.port}/?thread={review.thread_id}\n")
    [record] = api.desk.audit()
    assert (record.asked_by, record.by, record.outcome) == ("ana", "ben", "succeeded")
    assert record.result == "Refunded 8.0 on order 1042."


def test_an_approval_is_claimed_once_and_only_by_its_asker(api, monkeypatch):
    path = ask(api)
    assert refusal(api.post("ana", f"{path}/start")) == (409, "conflict")
    [review] = api.desk.pending()
    assert refusal(api.decide("ana", review.id, approve())) == (403, "not_allowed")
    decide(api, approve())
    api.desk.wait(review.thread_id)
    assert [api.post(by, f"{path}/start").status_code for by in ("ben", "fay")] == [403, 404]
    assert refusal(api.post("ana", f"{path}/outcome", outcome="failed")) == (409, "conflict")
    with ThreadPoolExecutor() as pool:
        claims = list(pool.map(lambda _: api.post("ana", f"{path}/start"), range(4)))
    assert [one.json() for one in claims if one.status_code != 409] == [{"args": REFUND["args"]}]

    def outcome():
        approvals.give_up_on_reports(api.desk._database)
        return api.desk.audit()[0].outcome

    assert outcome() == "started"
    monkeypatch.setattr(approvals, "REPORT_WITHIN", timedelta(0))
    assert outcome() == "unknown"
    reports = [
        api.post("ana", f"{path}/outcome", outcome=o) for o in ("failed",) * 2 + ("succeeded",)
    ]
    assert ([one.status_code for one in reports], outcome()) == ([200, 200, 409], "failed")
    assert api.desk.view.trail.verify().fault is None


def test_what_was_refused_or_withdrawn_cannot_be_claimed(api):
    answered = ask(api)
    decide(api, respond("Done by hand."))
    by_rule, withdrawn = ask(api, name="close_account", agent="billing"), ask(api, agent="billing")
    [review] = api.desk.pending()
    assert review.agent == "billing"
    deleted = [
        requests.delete(api.url + path, headers=api.headers(by)).status_code
        for by, path in [("ben", withdrawn), ("ana", withdrawn), ("ana", answered)]
    ]
    assert (deleted, api.desk.pending()) == ([403, 200, 409], [])
    assert refusal(api.decide("ben", review.id, approve())) == (409, "already_decided")
    found = [api.get("ana", path, wait=30).json() for path in (answered, by_rule, withdrawn)]
    assert [(one["state"], one["decision"], one["by"]) for one in found] == [
        ("decided", respond("Done by hand."), "ben"),
        ("decided", reject("Never."), "Rule “R0”"),
        ("withdrawn", None, None),
    ]
    for path in (answered, by_rule, withdrawn):
        assert refusal(api.post("ana", f"{path}/start")) == (409, "conflict")
    assert api.desk.view.trail.verify().fault is None


def test_values_are_traced_to_the_conversation_and_never_to_the_request(api):
    call = {"id": "1", "type": "function", "function": {"name": "find", "arguments": "{}"}}
    conversation = [
        {"role": "user", "content": "Refund my last order"},
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": '{"id": "A-1042", "total": 80.0}'},
    ]
    ask(api, description="Order A-1042", conversation=conversation[:1])
    ask(api, conversation=conversation)
    warned = [api.desk.explain(review.id)[0].warnings for review in api.desk.pending()]
    assert [any(w.code == "unsourced" for w in found) for found in warned] == [True, False]


def test_a_key_names_one_request_and_a_bad_request_leaves_nothing(api):
    headers = {**api.headers("ana"), "Idempotency-Key": "k"}
    first, again, other = (
        requests.post(f"{api.url}/approvals", json=body, headers=headers)
        for body in (REFUND, REFUND, {**REFUND, "args": {}})
    )
    assert (first.json(), refusal(other)) == (again.json(), (422, "invalid"))
    for wrong in (
        {"name": " "},
        {"args": {"text": "x" * 1_000_001}},
        {"args": {"text": "\ud800"}},
        {"allowed": []},
        {"agent": "agent"},
        {"conversation": [{"role": "nobody"}]},
        {"conversation": [{"role": "tool", "tool_call_id": "1", "content": "Paid"}]},
    ):
        assert refusal(api.post("ana", "/approvals", **REFUND | wrong)) == (422, "invalid")
    assert refusal(api.post("ben", "/approvals", **REFUND)) == (403, "not_allowed")
    assert len(api.desk.pending()) == 1
