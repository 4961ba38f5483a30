"""Email, through the outbox and through a real SMTP server on loopback."""

import socket
from dataclasses import replace
from email import message_from_bytes, policy

import pytest
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult
from langchain_core.tools import ToolException

from hitl.agents.mail import Email, send

HELLO = Email(["kim@example.com"], "Hi", "Hello")


class Mailbox:
    def __init__(self):
        self.envelopes = []

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address.startswith("nobody"):
            return "550 No such user"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        self.envelopes.append(envelope)
        return "250 OK"


def parse(content):
    return message_from_bytes(content, policy=policy.default)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def mailing(settings, **changes):
    server = {"host": "127.0.0.1", "security": "none", **changes}
    return settings.model_copy(update={f"smtp_{name}": value for name, value in server.items()})


@pytest.fixture
def mailbox():
    return Mailbox()


@pytest.fixture
def with_server(settings, mailbox):
    """Gives settings that point at the test's own server."""
    server = Controller(
        mailbox,
        hostname="127.0.0.1",
        port=free_port(),
        server_hostname="localhost",
        ready_timeout=60,
        auth_require_tls=False,
        authenticator=lambda *args: AuthResult(success=args[-1].password == b"pw", handled=False),
    )
    server.start()
    yield lambda **changes: mailing(settings, port=server.port, **changes)
    server.stop()


@pytest.mark.parametrize(
    "subject",
    [
        "关于明天的会议 and more " * 8 + "。",
        "long words " * 15 + "end",
        "=?utf-8?q?a=0ABcc:_e@x.y?=",
    ],
)
def test_the_outbox_keeps_subject_body_and_attachments_intact(settings, subject):
    email = Email(["kim@example.com"], subject, "你好，\n再见", (), {"报告.pdf": b"%PDF\xff"})
    said, [copy] = send(settings, email)
    assert ("It was not sent" in said, copy.split("/")[0]) == (True, "outbox")
    message = parse((settings.files_dir / copy).read_bytes())
    assert (message["Subject"], message["Bcc"]) == (subject, None)
    assert message.get_body().get_content().splitlines() == ["你好，", "再见"]
    [part] = message.iter_attachments()
    assert (part.get_filename(), part.get_content()) == ("报告.pdf", b"%PDF\xff")


@pytest.mark.parametrize(
    "change",
    [
        {"subject": "Hi\r\nBcc: eve@example.com"},
        {"subject": "Hi\u2028Bcc: eve@example.com"},
        {"to": ["kim@example.com\n"]},
        {"cc": ["kim@example.com>, <eve@example.com"]},
    ],
)
def test_nothing_can_add_a_header_or_a_recipient(settings, change):
    with pytest.raises(ToolException):
        send(settings, replace(HELLO, **change))
    assert not settings.files_dir.exists()


@pytest.mark.slow
def test_an_approved_email_goes_through_the_server(open_chat, with_server, mailbox, saved):
    chat = open_chat(with_server(user="ana", password="pw"))
    chat.say("给 kim@example.com 发邮件，主题：午餐，内容：中午见。")
    assert mailbox.envelopes == []
    chat.decide("approve")
    [envelope] = mailbox.envelopes
    assert envelope.mail_from == "office@example.com"
    assert envelope.rcpt_tos == ["kim@example.com"]
    message = parse(envelope.content)
    assert (message["Subject"], message.get_content().strip()) == ("午餐", "中午见。")
    assert chat.reply == "已把邮件“午餐”发给 kim@example.com。"
    assert saved("sent") == [envelope.content.decode("ascii")]


@pytest.mark.slow
def test_a_refused_recipient_is_named(with_server):
    said, _ = send(with_server(), replace(HELLO, cc=["nobody@example.com"]))
    assert said.endswith("went to kim@example.com, but the mail server refused nobody@example.com.")
    with pytest.raises(ToolException, match=r"refused nobody@example\.com"):
        send(with_server(), replace(HELLO, to=["nobody@example.com"]))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"security": "starttls"}, "secure connection"),
        ({"security": "ssl"}, "secure connection"),
        ({"user": "ana", "password": "wrong"}, "user name and password"),
    ],
)
def test_a_failure_to_connect_sends_and_saves_nothing(with_server, mailbox, saved, change, words):
    with pytest.raises(ToolException, match=f"not sent.*{words}"):
        send(with_server(**change), HELLO)
    assert (mailbox.envelopes, saved("sent"), saved("outbox")) == ([], [], [])


def test_a_server_that_is_down_is_a_plain_sentence(settings):
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        down = mailing(settings, port=silent.getsockname()[1])
        with pytest.raises(ToolException, match="could not be reached"):
            send(down, HELLO)
