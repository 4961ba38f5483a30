import base64
import email
import email.policy
import hmac
import json
import os
import sqlite3
import threading
from contextlib import closing
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from aiosmtpd.controller import Controller
from langchain.tools import tool
from pydantic import SecretStr

from hitl.db import columns, outbox
from hitl.domain.records import Filter
from hitl.errors import DeskError, SetupError
from hitl.team.notices import sender
from tests.kit import REFUND, Chat, agent, approve, calls, edit, refund, reject, until
from tests.server import free_port

pytestmark = pytest.mark.slow

KEY = b"a key of thirty-two bytes, or so"
SECRET = f"whsec_{base64.b64encode(KEY).decode()}"


@tool("note")
def secret_note(text: str, password: SecretStr) -> str:
    """Adds a note."""
    return "Noted"


class Hook:
    """A webhook's receiver. Until `listen`, its port refuses connections."""

    def __init__(self):
        self.tries, self.taken, self.statuses = [], [], []
        self.answering = threading.Event()
        self.answering.set()
        hook = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers["Content-Length"]))
                hook.tries.append((self.path, self.headers, body))
                hook.answering.wait()
                status = hook.statuses.pop(0) if hook.statuses else 200
                if status == 200:
                    hook.taken.append(json.loads(body))
                self.send_response(status)
                self.send_header("Location", "/elsewhere")
                self.end_headers()
                self.wfile.write(b"ok")

            def log_message(self, *words):
                pass

        self.server = ThreadingHTTPServer(("127.0.0.1", 0), Handler, bind_and_activate=False)
        self.server.server_bind()
        self.host = f"127.0.0.1:{self.server.server_port}"
        self.thread = threading.Thread(target=self.server.serve_forever, args=[0.02], daemon=True)

    def listen(self):
        self.server.server_activate()
        self.thread.start()

    @property
    def types(self):
        return [notice["type"].removeprefix("review.") for notice in self.taken]


@pytest.fixture
def hook(monkeypatch):
    hook = Hook()
    monkeypatch.setenv("HITL_WEBHOOK_URL", f"http://{hook.host}/path-token")
    monkeypatch.setenv("HITL_WEBHOOK_SECRET", SECRET)
    yield hook
    hook.answering.set()
    if hook.thread.is_alive():
        hook.server.shutdown()
    hook.server.server_close()


@pytest.fixture
def mails(monkeypatch):
    found = []

    class Handler:
        async def handle_DATA(self, server, session, envelope):
            found.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
            return "250 OK"

    smtp = Controller(Handler(), "127.0.0.1", free_port())
    smtp.start()
    address = f"mailto://127.0.0.1:{smtp.port}?from=desk@example.com&to=team@example.com"
    monkeypatch.setenv("HITL_NOTIFY", address)
    yield found
    smtp.stop()


def backlog(desk):
    return desk.admin(None).backlog()


def drained(desk):
    until(lambda: not any(waiting for _, waiting, _ in backlog(desk)))


def words(mail):
    return mail.get_body(["plain"]).get_content()


def test_each_event_arrives_by_mail_and_at_a_webhook_that_was_down(hook, mails, team, monkeypatch):
    monkeypatch.setenv("HITL_URL", "https://desk.example.com/")
    rule = {"tool": "refund", "role": "finance", "deadline": "1h", "remind_after": "1s"}
    chat = team(agent(calls(REFUND)), {**rule, "escalate_after": "2s", "escalate_to": "reviewer"})
    chat.send()
    review = chat.review
    until(lambda: len(mails) == 3)
    assert chat.decide(approve()) == "idle"
    expected = [("E-Mail", 0, None), ("Webhook", 4, "It could not be reached.")]
    until(lambda: backlog(chat.desk) == expected)
    hook.listen()
    drained(chat.desk)

    link = f"https://desk.example.com/?thread={chat.thread}"
    deadline = review.opened_at + timedelta(hours=1)
    assert [mail["Subject"] for mail in mails] == [
        "Review needed: Refund",
        "Still waiting: Refund",
        "Escalated: Refund",
        "Approved: Refund",
    ]
    assert words(mails[0]).strip().splitlines() == [
        "Agent: Agent",
        "Actions: Refund",
        "Asked by: ana",
        "Needs the role: finance",
        f"Deadline: {deadline:%Y-%m-%d %H:%M} UTC",
        "",
        f"https://desk.example.com/inbox?review={review.id}",
    ]
    assert "Escalated to: reviewer" in words(mails[2])
    assert "Approved by: ben" in words(mails[3])
    assert hook.types == ["opened", "reminder", "escalated", "settled"]
    assert hook.taken[0]["data"]["deadline"] == deadline.isoformat()
    assert hook.taken[3]["data"] == {
        "review_id": review.id,
        "thread_id": chat.thread,
        "agent": "agent",
        "actions": ["refund"],
        "asked_by": "ana",
        "roles": ["finance"],
        "approved_by": [],
        "escalated_to": ["reviewer"],
        "deadline": None,
        "decisions": ["approve"],
        "decided_by": ["ben"],
        "who": {"approved": ["ben"]},
        "url": link,
    }


def test_a_retry_is_signed_keeps_its_id_and_follows_no_redirect(hook, chat):
    hook.statuses = [307]
    hook.listen()
    thread = chat(agent(calls(REFUND)))
    thread.send()
    drained(thread.desk)
    assert [path for path, _, _ in hook.tries] == ["/path-token"] * 2
    assert len({(headers["webhook-id"], body) for _, headers, body in hook.tries}) == 1
    for _, headers, body in hook.tries:
        signed = f"{headers['webhook-id']}.{headers['webhook-timestamp']}.".encode() + body
        signature = base64.b64encode(hmac.digest(KEY, signed, "sha256")).decode()
        assert headers["webhook-signature"] == f"v1,{signature}"
    assert hook.taken[0]["data"]["url"] == f"http://127.0.0.1:8501/?thread={thread.thread}"


def test_notices_and_the_trail_say_who_edited_and_who_approved(hook, mails, team):
    hook.listen()
    chat = team(agent(calls(REFUND)), {"tool": "refund", "role": "finance", "approvals": 2})
    chat.send()
    chat.desk.decide(chat.review.id, [approve()], by="ana")
    chat.desk.decide(chat.review.id, [edit("refund", order=7, amount=95)], by="cy")
    last = chat.review
    chat.desk.decide(last.id, [approve()], by="dee")
    drained(chat.desk)
    assert [(n["data"]["approved_by"], n["data"]["who"]) for n in hook.taken] == [
        ([], {}),
        (["ana"], {}),
        (["cy"], {"edited": ["cy"]}),
        ([], {"edited": ["cy"], "approved": ["cy", "dee"]}),
    ]
    assert "Edited by: cy\nApproved by: cy and dee" in "\n".join(words(mails[-1]).splitlines())
    with pytest.raises(DeskError, match="dee already approved this"):
        chat.desk.decide(last.id, [approve()], by="ana")

    trail = chat.desk.view.trail
    assert list(trail.deciders()) == ["ana", "cy", "dee"]
    found = [Filter(person=name) for name in trail.deciders()]
    found += [Filter(search=text) for text in ("$80", "95.00", "€95.0", "REFUND  95 ana")]
    missed = [Filter(person="ben"), Filter(search="9.00"), Filter(search="refund ben")]
    assert [one for one in found + missed if trail.page(one, 1, 0)] == found


def test_each_notice_reaches_only_those_who_may_read_it_once_across_a_restart(
    hook, mails, team, open_desk, monkeypatch
):
    smtp = os.environ["HITL_NOTIFY"].replace("team@example.com", "{address}")
    roles = f"finance=details+json://{hook.host}/finance legal=json://{hook.host}/legal"
    monkeypatch.setenv("HITL_NOTIFY", "off")
    monkeypatch.setenv("HITL_NOTIFY_PEOPLE", smtp)
    monkeypatch.setenv("HITL_NOTIFY_ROLES", roles)
    monkeypatch.setattr(outbox, "QUIET", timedelta(hours=1))
    note = ("note", {"text": "See [this](https://example.com) @all", "password": "hunter2-hunter2"})
    graph = agent(
        lambda said: calls(note if said[-1].text == "Note" else REFUND),
        tools=[refund, secret_note],
        review={"note": True, "refund": True},
    )
    rules = [
        {"tool": name, "role": "finance", "not_requester": True} for name in ("refund", "note")
    ]
    desk = team(graph, *rules).desk
    admin = desk.admin(None)
    for name in ("gil", "hal"):
        admin.add(name, None, ["finance"])
    for account in admin.people():
        admin.set_address(account.name, f"{account.name}@example.com")
    desk.accounts.set_muted("gil", True)
    first, second, third = (Chat(desk) for _ in range(3))
    first.send("Refund order 1042 with 80"), second.send("Note"), third.send()
    desk.decide(third.review.id, [reject()], by="dee")
    admin.set_roles("hal", ["requester"])  # after his notices were queued
    thread = third.thread
    desk.close()
    assert (mails, hook.taken) == ([], [])

    hook.listen()
    monkeypatch.setattr(outbox, "now", lambda: columns.now() + timedelta(hours=2))
    again, _other = open_desk(graph), open_desk(graph)
    drained(again)
    assert sorted((mail["To"], mail["Subject"]) for mail in mails) == [
        ("ana@example.com", "Rejected: Refund"),
        ("cy@example.com", "Review needed (2)"),
        ("dee@example.com", "Review needed (2)"),
    ]
    assert f"/?thread={thread}" in "".join(map(words, mails))
    assert "1042" not in "".join(map(words, mails))
    assert [path for path, _, _ in hook.tries if path != "/path-token"] == ["/finance"]
    [told] = [notice for notice in hook.taken if "message" in notice]
    assert told["title"] == "Review needed (2), Rejected (1)"
    assert "Refund · Order: 1042 · Amount: 80" in told["message"]
    assert "See ［this］(https꞉//example․com) ＠all" in told["message"]
    assert "hunter2" not in json.dumps(hook.taken)
    assert [n["type"] for n in hook.taken if n is not told] == [
        *["review.opened"] * 3,
        "review.settled",
    ]


@pytest.mark.parametrize("address", ["json://127.0.0.1", "a@example.com,b@example.com", "a&smtp=b"])
def test_an_address_is_one_recipient_and_only_an_admin_sets_it(team, address):
    desk = team(agent()).desk
    with pytest.raises(DeskError, match="one email address"):
        desk.admin("root").set_address("ben", address)
    with pytest.raises(DeskError, match="admin role"):
        desk.admin("ben").set_address("ben", "ben@example.com")


def test_a_hanging_channel_holds_up_nothing_and_loses_nothing(
    hook, mails, open_desk, database, ledger, monkeypatch
):
    monkeypatch.setattr(sender, "CLAIM", timedelta(seconds=2))
    hook.answering.clear()
    hook.statuses = [500]
    hook.listen()
    chat = Chat(open_desk(agent(calls(REFUND))))
    chat.send()
    chat.decide(approve())
    until(lambda: len(mails) == 2 and hook.tries)
    with closing(sqlite3.connect(database)) as store:
        claim = "SELECT due_at FROM hitl_outbox WHERE tries = 1 AND problem IS NULL ORDER BY id"
        first = store.execute(claim).fetchall()[0]
        until(lambda: store.execute(claim).fetchall()[0] > first)  # it is renewed meanwhile
    chat.desk.close()
    assert (ledger.calls, hook.taken) == ([REFUND], [])

    again = open_desk(agent())
    until(lambda: len(hook.tries) == 2)
    hook.answering.set()
    drained(again)
    assert (hook.types, len(mails)) == (["opened", "settled"], 2)


def test_a_desk_without_settings_posts_and_two_senders_send_each_notice_once(
    hook, open_desk, monkeypatch
):
    hook.listen()
    open_desk(agent()).close()
    with monkeypatch.context() as bare:
        bare.delenv("HITL_WEBHOOK_URL")
        desk = open_desk(agent(calls(REFUND)))
    chats = [Chat(desk) for _ in range(5)]
    for chat in chats:
        chat.send()
        chat.decide(reject())
    assert (backlog(desk), hook.tries) == ([("Webhook", 10, None)], [])

    hook.answering.clear()
    open_desk(agent()), open_desk(agent())
    until(lambda: hook.tries)
    hook.answering.set()
    drained(desk)
    assert [n["data"]["thread_id"] for n in hook.taken] == [c.thread for c in chats for _ in "ab"]
    assert hook.types == ["opened", "settled"] * 5


def test_a_mended_address_gets_what_waited_and_off_ends_the_posting(
    hook, open_desk, monkeypatch, caplog
):
    chat = Chat(open_desk(agent(calls(REFUND))))
    chat.send()
    until(lambda: "Webhook: a notice waits" in caplog.text)
    chat.desk.close()
    stored = b"".join(path.read_bytes() for path in Path().glob("desk.db*") if path.is_file())
    assert b"path-token" not in stored and "path-token" not in caplog.text

    hook.listen()
    monkeypatch.setenv("HITL_WEBHOOK_URL", f"http://{hook.host}/mended")
    drained(open_desk(agent()))
    assert [path for path, _, _ in hook.tries] == ["/mended"]
    monkeypatch.delenv("HITL_WEBHOOK_URL")
    monkeypatch.setenv("HITL_NOTIFY", "off")
    assert backlog(open_desk(agent())) == []


def test_names_stay_text(hook, mails, open_desk, monkeypatch):
    monkeypatch.setenv("HITL_NOTIFY", os.environ["HITL_NOTIFY"] + "&format=html")
    hook.listen()
    name = "<!channel> @all [x](https://example.com)\r\nBcc: kim@example.com"
    desk = open_desk(
        **{"<b>&</b>": agent(calls(("<i>\nBcc: x", {})), review={"<i>\nBcc: x": True})}
    )
    thread = desk.start("<b>&</b>", by=name)
    desk.send(thread, "Go", by=name)
    desk.wait(thread)
    drained(desk)
    [mail] = mails
    assert (mail["Subject"], mail["Bcc"]) == ("Review needed: ‹i› bcc: x", None)
    shown = "Asked by: ‹!channel› ＠all ［x］(https꞉//example.com) Bcc: kim@example.com"
    assert shown in words(mail).splitlines()
    assert "‹b›&amp;‹/b›" in mail.get_body(["html"]).get_content()
    assert hook.taken[0]["data"]["asked_by"] == name


@pytest.mark.parametrize(
    ("given", "named"),
    [
        ({"NOTIFY": "nosuch://ana:hunter2@127.0.0.1"}, "address 1"),
        ({"NOTIFY": "json://127.0.0.1 slack://hunter2"}, "address 2"),
        ({"NOTIFY": "hunter2"}, "address 1"),
        ({"NOTIFY_ROLES": "json://ana:hunter2@127.0.0.1?a=b"}, "must start with its role"),
        ({"NOTIFY_ROLES": "auditor=json://ana:hunter2@127.0.0.1"}, "decides no reviews"),
        ({"NOTIFY_PEOPLE": "json://ana:hunter2@{address}/"}, "after its host"),
        ({"NOTIFY_PEOPLE": "{address}://hunter2/{address}"}, "after its host"),
        ({"WEBHOOK_URL": "http://127.0.0.1/hunter2"}, "needs HITL_WEBHOOK_SECRET"),
        ({"WEBHOOK_URL": "http://127.0.0.1:hunter2", "WEBHOOK_SECRET": "x"}, "not a valid"),
        ({"WEBHOOK_URL": "http://127.0.0.1", "WEBHOOK_SECRET": "whsec_hunter2!"}, "base64"),
    ],
)
def test_a_wrong_setting_is_named_without_its_secret(open_desk, monkeypatch, caplog, given, named):
    for name, value in given.items():
        monkeypatch.setenv(f"HITL_{name}", value)
    with pytest.raises(SetupError, match=named) as refusal:
        open_desk(agent())
    assert "hunter2" not in str(refusal.value) + caplog.text


def test_failures_are_told_once_and_without_their_text(hook, mails, chat, ledger):
    hook.listen()
    c = chat(agent(calls(("charge", {"cents": 5}))))
    c.send()
    assert c.decide(approve()) == "failed"
    c.retry()
    c.desk.stop(c.thread, by="ana")

    stopped = chat(agent(calls(("upload", {"name": "a"}))))
    stopped.send()
    stopped.desk.decide(stopped.review.id, [approve()], by="ben")
    until(lambda: ("upload", {"name": "a"}) in ledger.calls)
    stopped.desk.stop(stopped.thread, by="ana")
    stopped.wait()
    drained(c.desk)

    failures = [n for n in hook.taken if not n["type"].startswith("review.")]
    assert [(n["type"], n["data"]["actions"], n["data"]["decided_by"]) for n in failures] == [
        ("call.failed", ["charge"], ["ben"]),
        ("run.failed", [], []),
        ("call.uncertain", ["upload"], ["ben"]),
    ]
    assert len({tuple(notice["data"]) for notice in hook.taken}) == 1
    assert [mail["Subject"] for mail in mails[2:4]] == [
        "Approved, but failed: Charge",
        "The assistant failed: Agent",
    ]
    assert "bank" not in json.dumps(hook.taken) + "".join(map(words, mails))


def test_a_secret_without_the_prefix_is_the_key_as_it_is(hook, chat, monkeypatch):
    monkeypatch.setenv("HITL_WEBHOOK_SECRET", "abcd1234")
    hook.listen()
    chat(agent(calls(REFUND))).send()
    _, headers, body = until(lambda: hook.tries)[0]
    signed = f"{headers['webhook-id']}.{headers['webhook-timestamp']}.".encode() + body
    signature = base64.b64encode(hmac.digest(b"abcd1234", signed, "sha256")).decode()
    assert headers["webhook-signature"] == f"v1,{signature}"
