"""What chat services get, and what their refusals look like. Each is a server on loopback."""

import json
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qs, urlsplit

import pytest
import requests

from hitl.settings import Settings
from hitl.team.notices import channels, message
from tests.server import serving

LINK = "https://my-desk.example.com/?thread=12ab-34cd"
DATA = {
    **dict.fromkeys(("roles", "approved_by", "escalated_to", "decisions", "decided_by"), ()),
    **{"agent": "shop", "actions": ["refund"], "asked_by": "_ana_", "deadline": None, "url": LINK},
}
NOTICE = {"id": "msg_1", "type": "review.opened", "data": DATA, "link": LINK}


@pytest.fixture
def send(monkeypatch):
    """Sends the notice to an address, and returns its problem, its query and its JSON."""
    got, answers, post = [], [], requests.post

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            got.append((parse_qs(urlsplit(self.path).query), json.loads(body)))
            self.send_response(200)
            self.end_headers()
            self.wfile.write(answers[-1].encode())

        def log_message(self, *words):
            pass

    def to(address, answer, notice=NOTICE):
        answers.append(answer)
        monkeypatch.setenv("HITL_NOTIFY", address)
        [channel] = channels.from_settings(Settings.load())
        return channel.send([notice], ""), *got[-1]

    with serving(Handler) as local:
        monkeypatch.setattr(
            requests, "post", lambda url, **more: post(f"{local}/?{urlsplit(url).query}", **more)
        )
        yield to


@pytest.mark.parametrize(
    ("address", "query"),
    [("dingtalk://SEC1@abc123", {"access_token", "timestamp", "sign"}), ("wecombot://k", {"key"})],
)
def test_an_error_code_in_a_200_answer_is_a_failure(send, address, query):
    problem, asked, message = send(address, '{"errcode": 0, "errmsg": "ok"}')
    assert (problem, set(asked)) == (None, query)
    lines = message["text"]["content"].splitlines()
    assert (lines[0], lines[-1]) == ("Review needed: Refund", LINK)
    refusal = '{"errcode": 310000, "errmsg": "sign not match"}'
    assert send(address, refusal)[0] == "It refused the notice with error code 310000."
    assert send(address, "<html>")[0] == "Its answer did not confirm the notice."


def test_teams_gets_a_markdown_link_and_names_as_text(send):
    problem, _, message = send("workflow://127.0.0.1/abc123/signature", "")
    text = message["attachments"][0]["content"]["body"][-1]["text"]
    assert problem is None
    assert text.split("\n\n")[-2:] == [r"Asked by: \_ana\_", f"[Open the review]({LINK})"]


def test_a_long_message_keeps_within_the_limit_and_keeps_its_link(send):
    long = {**NOTICE, "details": ["退款" * 150] * 9}
    text = send("wecombot://k", '{"errcode": 0}', long)[2]["text"]["content"]
    assert 1900 < len(text.encode()) <= 2048
    assert text.endswith(f"…\n\n{LINK}")
    for most in (70, 160):  # as for a text message to a phone
        title, body = message.fitted(*message.render([long]), lambda s: "\n".join([*s, LINK]), most)
        assert len(f"{title}\r\n{body}".encode()) <= most and body.endswith(LINK)
