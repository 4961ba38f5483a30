import http.client
import json
import re
import socket
import sqlite3
import threading
from contextlib import closing
from dataclasses import replace

import pytest
import requests
import uvicorn
from langchain.tools import tool
from pydantic import SecretStr
from starlette.applications import Starlette
from starlette.routing import Mount

from hitl import api
from hitl.api import replies
from hitl.api.refusals import BODY_BYTES
from hitl.db import database as store
from hitl.errors import SetupError
from tests.forms.test_secrets import repeats_a_secret
from tests.kit import REFUND, Chat, Ledger, agent, approve, calls, edit, reject, until
from tests.runs.test_context import case

pytestmark = pytest.mark.slow


class Client:
    """Calls the API as the people of a desk."""

    def __init__(self, port):
        self.port, self.url = port, f"http://127.0.0.1:{port}/api/v1"
        self.desk = None

    def get_desk(self):
        if isinstance(self.desk, Exception):
            raise self.desk
        return self.desk

    def headers(self, by):
        return {"Authorization": f"Bearer {self.desk.admin(None).token(by)}"} if by else {}

    def get(self, by, path, **params):
        return requests.get(self.url + path, params, headers=self.headers(by))

    def post(self, by, path, /, **body):
        return requests.post(self.url + path, json=body, headers=self.headers(by))

    def decide(self, by, review_id, *decisions):
        return self.post(by, f"/reviews/{review_id}/decisions", decisions=decisions)


@pytest.fixture(scope="module")
def client():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        client = Client(listener.getsockname()[1])
        app = Starlette(routes=[Mount("/api/v1", api.build(client.get_desk))])
        server = uvicorn.Server(uvicorn.Config(app, log_config=None, ws="none"))
        thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
        thread.start()
        until(lambda: server.started)
        yield client
        server.should_exit = True
        thread.join()


@pytest.fixture
def waiting(client, team):
    """A thread of Ana's that waits for a review."""

    def start(*rules, graph=None, **options):
        chat = team(graph or agent(calls(REFUND)), *rules, **options)
        client.desk = chat.desk
        chat.send()
        return chat

    return start


def refusal(answer):
    [error] = answer.json().values()
    assert list(error) == ["code", "message", "fields", "decided_by"]
    return answer.status_code, error["code"]


def paths(answer):
    assert refusal(answer) == (422, "invalid")
    return [field["path"] for field in answer.json()["error"]["fields"]]


def test_a_review_is_read_with_its_explanations_by_those_who_may_see_it(client, waiting):
    chat = waiting()
    review, path = chat.review.id, f"/reviews/{chat.review.id}"
    found = client.get("ben", path).json()
    [explanation] = found["explanations"]
    assert (found["id"], found["state"], explanation["effect"]) == (review, "open", "changes")
    assert [(w["code"], w["path"]) for w in explanation["warnings"]] == [("unsourced", ["order"])]
    chat.desk.admin(None).add("stranger", None, ["requester"])
    assert client.get("stranger", path).status_code == 404
    client.decide("ben", review, approve())
    assert client.get("ben", path).json()["state"] == "decided"
    assert list(chat.audit[0].warnings) == ["unsourced"]


def test_a_script_starts_sends_reads_decides_and_reads_the_trail(client, team, ledger):
    args = {"order": 2**62 + 1, "amount": 10.0}
    client.desk = team(agent(calls(("refund", args)))).desk
    started = client.post("ana", "/threads", agent="agent")
    path = f"/threads/{started.json()['thread_id']}"
    sent = client.post("ana", f"{path}/messages", message="Refund, 请")
    assert (started.status_code, sent.status_code) == (201, 202)
    thread = client.get("ana", path, wait=60).json()
    review = thread["review"]
    assert (thread["status"], review["for_me"]) == ("waiting", False)
    assert repr(review["actions"][0]["args"]) == repr(args)
    assert refusal(client.post("ana", f"{path}/messages", message="More")) == (409, "thread_busy")

    edited = {**args, "amount": 20.0}
    decided = client.decide("ben", review["id"], edit("refund", **edited))
    assert decided.json() == {"thread_id": thread["id"], "settled": True, "review": None}
    thread = client.get("ana", path, wait=60).json()
    said = [(entry["role"], entry["text"]) for entry in thread["transcript"]]
    assert said == [(e.role, e.text) for e in client.desk.transcript(thread["id"])]
    assert (thread["status"], said[0]) == ("idle", ("user", "Refund, 请"))
    assert client.get("ana", path, last=1).json()["has_earlier"] is True
    assert repr(ledger.calls) == repr([("refund", edited)])
    [record] = client.get("eve", "/audit").json()["items"]
    assert (record["by"], record["identity"], record["outcome"]) == ("ben", "verified", "succeeded")
    assert repr(record["edited_args"]) == repr(edited)


def test_every_role_against_every_route(client, waiting):
    chat = waiting()
    thread, review = f"/threads/{chat.thread}", chat.review.id

    def statuses(by):
        answers = [
            client.get(by, "/health"),
            client.post(by, "/threads", agent="agent"),
            client.post(by, f"{thread}/messages", message="Go"),
            client.get(by, thread),
            client.get(by, "/reviews"),
            client.get(by, "/audit"),
            client.get(by, "/audit", thread_id=chat.thread),
            client.get(by, "/metrics"),
            client.decide(by, review, approve()),
        ]
        return [answer.status_code for answer in answers]

    assert {by: statuses(by) for by in (None, "root", "fay", "cy", "eve", "ana", "ben")} == {
        None: [200, 401, 401, 401, 401, 401, 401, 401, 401],
        "root": [200, 403, 404, 404, 403, 403, 404, 403, 404],
        "fay": [200, 201, 404, 404, 403, 403, 404, 403, 404],
        "cy": [200, 403, 404, 404, 200, 403, 404, 403, 404],
        "eve": [200, 403, 404, 404, 403, 200, 404, 200, 404],
        "ana": [200, 201, 409, 200, 200, 403, 200, 403, 403],
        "ben": [200, 403, 403, 200, 200, 403, 200, 403, 200],
    }


def test_only_a_live_token_says_who_acts(client, waiting):
    chat = waiting(accounts=False)
    url, admin = f"{client.url}/reviews", chat.desk.admin(None)
    assert client.get(None, "/reviews").headers["WWW-Authenticate"] == "Bearer"
    assert paths(client.post("kim", "/threads", agent="agent", by="ben")) == [["by"]]
    client.decide("kim", chat.review.id, reject())
    assert chat.audit[0].by == "kim"

    revoked = admin.token("kim")
    admin.revoke_tokens("kim")
    assert requests.get(url, headers={"Authorization": f"Bearer {revoked}"}).status_code == 401
    admin.add("kim", "a long password")
    for secret in (chat.desk.accounts.sign_in("kim", "a long password"), "wrong", ""):
        answer = requests.get(url, headers={"Authorization": f"Bearer {secret}"})
        assert refusal(answer) == (401, "no_valid_token")


def test_a_wrong_decision_names_its_field_and_a_late_one_the_first_decider(client, waiting, ledger):
    review = waiting(accounts=False).review.id
    wrong = client.decide("ben", review, edit("refund", order=1042, amount="much"))
    assert paths(wrong) == [["decisions", 0, "edited_action", "args", "amount"]]
    assert paths(client.decide("ben", review, "approve")) == [["decisions", 0]]
    for decisions in ([], [approve()] * 2, [{"type": []}], [{"type": "edit", "edited_action": 1}]):
        assert refusal(client.decide("ben", review, *decisions)) == (422, "invalid")
    client.decide("ben", review, reject())
    late = client.decide("cy", review, approve())
    assert refusal(late) == (409, "already_decided")
    assert (late.json()["error"]["decided_by"], ledger.calls) == ("ben", [])


def test_a_decision_says_whether_another_person_must_follow(client, waiting, ledger):
    chat = waiting({"tool": "refund", "role": "finance", "approvals": 2})
    first = chat.review.id
    answer = client.decide("cy", first, approve()).json()
    assert (answer["settled"], answer["review"]["id"]) == (False, first)
    answer = client.decide("dee", first, edit("refund", order=1042, amount=5.0)).json()
    second = answer["review"]
    assert (answer["settled"], second["approved_by"], ledger.calls) == (False, ["dee"], [])
    assert client.decide("cy", second["id"], approve()).json()["settled"] is True
    chat.wait()
    assert ledger.calls == [("refund", {"order": 1042, "amount": 5.0})]


def test_secrets_are_masked_and_a_mask_in_an_edit_keeps_its_secret(client, waiting, ledger):
    @tool
    def sign_in(user: str, password: SecretStr) -> str:
        """Signs in."""
        Ledger().add("sign_in", user=user, password=password.get_secret_value())
        return password.get_secret_value()

    call = ("sign_in", {"user": "kim", "password": "hunter-one"})
    chat = waiting(graph=agent(calls(call), tools=[sign_in]))
    listed = client.get("ben", "/reviews")
    args = listed.json()["items"][0]["actions"][0]["args"]
    assert args == {"user": "kim", "password": "••••••••"}
    client.decide("ben", chat.review.id, edit("sign_in", **{**args, "user": "lee"}))
    later = [client.get("ben", f"/threads/{chat.thread}", wait=60), client.get("eve", "/audit")]
    assert ledger.calls == [("sign_in", {"user": "lee", "password": "hunter-one"})]
    assert not any("hunter-one" in answer.text for answer in [listed, *later])


def test_a_secret_that_a_later_call_repeats_is_masked_and_kept(client, waiting, ledger):
    chat = waiting(graph=repeats_a_secret())
    chat.decide(approve())
    listed = client.get("ben", "/reviews")
    assert "hunter" not in listed.text
    link = listed.json()["items"][0]["actions"][0]["args"]["link"]
    client.decide("ben", chat.review.id, edit("visit", link=f"{link}&page=2"))
    later = [client.get("ben", f"/threads/{chat.thread}", wait=60), client.get("eve", "/audit")]
    assert ledger.calls == [("visit", {"link": "/in?key=hunter%40one&page=2"})]
    assert not any("hunter" in answer.text for answer in later)


def test_reviews_and_the_trail_come_in_pages(client, waiting):
    chats = [waiting()]
    for _ in range(2):
        chats.append(Chat(client.desk))
        chats[-1].send()
    threads = [chat.thread for chat in chats]

    def page(by, path, **params):
        found = client.get(by, path, limit=2, **params).json()
        return [item["thread_id"] for item in found["items"]], found["next_offset"]

    assert page("ben", "/reviews") == (threads[:2], 2)
    assert page("ben", "/reviews", offset=2) == (threads[2:], None)
    assert page("ben", "/reviews", name="note") == ([], None)
    for chat in chats:
        chat.decide(reject())
    assert page("eve", "/audit") == (threads[:0:-1], 2)
    assert page("eve", "/audit", offset=2, since="2020-01-01T00:00Z") == (threads[:1], None)
    assert paths(client.get("eve", "/audit", limit=0, since="today")) == [["since"], ["limit"]]


@pytest.mark.parametrize(
    "body",
    [b"", b"{", b"[]", b"\xff", b"[" * 100_000, b'{"agent": %s}' % (b"9" * 5000)],
    ids=["empty", "broken", "list", "bytes", "deep", "digits"],
)
def test_a_body_that_is_no_json_object_is_refused(client, open_desk, body):
    client.desk = open_desk(agent())
    headers = {**client.headers("ana"), "Content-Type": "application/json"}
    assert refusal(requests.post(f"{client.url}/threads", body, headers=headers))[0] == 422
    assert refusal(requests.post(f"{client.url}/threads", body))[0] == 401


@pytest.mark.parametrize("chunked", [False, True])
def test_a_large_body_is_refused_before_it_ends(client, open_desk, chunked):
    client.desk = open_desk(agent())
    size = BODY_BYTES + 1
    framing = {"Transfer-Encoding": "chunked"} if chunked else {"Content-Length": size}
    with closing(http.client.HTTPConnection("127.0.0.1", client.port, timeout=60)) as connection:
        connection.putrequest("POST", "/api/v1/threads")
        for header in {**client.headers("ana"), **framing}.items():
            connection.putheader(*header)
        connection.endheaders(b"%x\r\n%s\r\n" % (size, b" " * size) if chunked else None)
        answer = connection.getresponse()
        assert (answer.status, json.load(answer)["error"]["code"]) == (413, "too_large")


def test_faults_have_the_same_shape_and_tell_nothing_of_the_server(
    client, open_desk, database, monkeypatch
):
    monkeypatch.setattr(store, "BUSY_SECONDS", 0.2)
    client.desk = open_desk(agent())
    headers = client.headers("ana")
    with closing(sqlite3.connect(database, isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        locked = requests.post(f"{client.url}/threads", json={"agent": "agent"}, headers=headers)
    assert refusal(locked) == (503, "unavailable")
    assert refusal(client.get(None, "/nothing")) == (404, "not_found")
    assert refusal(client.post(None, "/reviews")) == (405, "wrong_method")
    for client.desk, status in ((SetupError("private"), 503), (KeyError("private"), 500)):
        answer = client.get(None, "/health")
        assert refusal(answer)[0] == status and "private" not in answer.text


def test_the_docs_come_from_this_server_alone(client):
    page = client.get(None, "/docs").text
    assets = re.findall(r'(?:src|href)="([^"]+)"', page)
    assert len(assets) == 3 and "://" not in page
    assert all(client.get(None, asset.removeprefix("/api/v1")).ok for asset in assets)
    described = client.get(None, "/openapi.json").json()
    assert described["servers"] == [{"url": "/api/v1"}]
    assert described["paths"]["/reviews"]["get"]["security"] == [{"HTTPBearer": []}]


def test_a_webhook_starts_one_thread_with_a_context_and_inputs(client, team):
    client.desk = team(case).desk
    body = {"agent": "agent", "context": {"site": "south"}, "title": "Ticket 7"}
    headers = {**client.headers("ana"), "Idempotency-Key": "t7"}
    url = f"{client.url}/threads"
    thread = requests.post(url, json=body, headers=headers).json()["thread_id"]
    assert client.post("ana", "/threads", **body, key="t7").json()["thread_id"] == thread
    assert client.post("fay", "/threads", **body, key="t7").json()["thread_id"] != thread
    assert refusal(requests.post(url, json={**body, "key": "t8"}, headers=headers))[0] == 422

    client.post("ana", f"/threads/{thread}/messages", message={"messages": "Hi", "customer": "A"})
    seen = client.get("ana", f"/threads/{thread}", wait=60).json()
    assert (seen["title"], seen["context"]) == ("Ticket 7", {"site": "south"})
    assert seen["transcript"][-1]["text"] == "A: ['Hi'] Office(site='south', user_id='ana')"
    for context, status in [({"user_id": "ben"}, 403), ({"site": 5}, 422), ([], 422)]:
        assert refusal(client.post("ana", "/threads", agent="agent", context=context))[0] == status
    claim = client.post("ana", f"/threads/{thread}/messages", message={"user_id": "ben"})
    assert refusal(claim) == (403, "not_allowed")


def test_the_list_of_threads_is_paged_and_holds_what_the_reader_may_open(client, waiting):
    chat = waiting()
    desk = chat.desk
    rehearsal = Chat(desk, desk.start("agent", by="ana", rehearsal=True))
    rehearsal.send()
    fays = [desk.start("agent", by="fay", title=f"Job {n}") for n in range(3)]

    def listed(by, **params):
        page = client.get(by, "/threads", **params).json()
        return [thread["id"] for thread in page["items"]], page["next_offset"]

    assert listed("fay", limit=2) == (fays[:0:-1], 2)
    assert listed("fay", limit=2, offset=2) == (fays[:1], None)
    assert listed("ben") == listed("ben", status="waiting") == ([chat.thread], None)
    assert listed("ben", status="idle") == listed("fay", agent="other") == ([], None)
    chat.decide(approve())
    for by in ("root", "ana", "ben", "cy", "eve", "fay"):
        every = [chat.thread, rehearsal.thread, *fays]
        assert set(listed(by)[0]) == {t for t in every if client.get(by, f"/threads/{t}").ok}
    assert refusal(client.get(None, "/threads")) == (401, "no_valid_token")


def test_an_action_names_the_tool_that_will_be_entered_again(waiting):
    chat = waiting()
    action = replace(chat.desk.view.review(chat.review.id).actions[0], reenters="publish")
    assert replies.Action.of(chat.desk.view, chat.thread, action).reenters == "publish"
