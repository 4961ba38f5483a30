"""The agents' email and the notices both name the true cause, against servers on loopback."""

import ssl
from datetime import UTC, datetime, timedelta

import pytest
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from langchain_core.tools import ToolException

from hitl.agents import mail
from hitl.settings import Settings
from hitl.team.notices import channels
from tests.server import free_port
from tests.team.notices.test_services import NOTICE

pytestmark = pytest.mark.slow


def self_signed(path):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string("CN=localhost")
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now, now + timedelta(1))
    pem = serialization.Encoding.PEM
    private = key.private_bytes(
        pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    path.write_bytes(private + builder.sign(key, hashes.SHA256()).public_bytes(pem))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(path)
    return context


@pytest.fixture
def port(tmp_path):
    server = Controller(
        object(),
        "127.0.0.1",
        free_port(),
        server_hostname="localhost",
        ready_timeout=60,
        tls_context=self_signed(tmp_path / "server.pem"),
        auth_require_tls=False,
        authenticator=lambda *args: AuthResult(success=False, handled=False),
    )
    server.start()
    yield server.port
    server.stop()


@pytest.mark.parametrize(
    ("security", "password", "cause"),
    [
        ("starttls", "hunter2", r"certificate is not trusted \(self.signed certificate\)"),
        ("none", "hünter2", "character outside ASCII"),
        ("none", "hunter2", "did not accept the user name and password"),
    ],
)
def test_a_failure_to_connect_is_named(port, monkeypatch, security, password, cause):
    settings = Settings(
        smtp_host="127.0.0.1",
        smtp_port=port,
        smtp_security=security,
        smtp_user="ana",
        smtp_password=password,
    )
    with pytest.raises(ToolException, match=cause) as failure:
        mail.send(settings, mail.Email(["kim@example.com"], "Hi", "Hello"))

    scheme = "mailto" if security == "none" else "mailtos"
    people = "from=desk@example.com&to=team@example.com"
    monkeypatch.setenv("HITL_NOTIFY", f"{scheme}://ana:{password}@127.0.0.1:{port}?{people}")
    [channel] = channels.from_settings(Settings.load())
    assert channel.send([NOTICE], "") == str(failure.value).replace("The email", "It")
    assert "nter2" not in str(failure.value)
