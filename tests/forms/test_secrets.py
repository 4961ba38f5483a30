"""A secret is masked however it is spelled, and an edit around its mask keeps it."""

import base64
import html
import json
import random
import shlex
from urllib.parse import quote, quote_plus

import httpx
import pytest
from langchain.tools import tool
from pydantic import BaseModel, Json, SecretStr, TypeAdapter, ValidationError

from hitl.forms.masking import MASK, SecretMask, scrub
from hitl.lab.export import FORMATS
from hitl.lab.saving import as_yaml
from tests.kit import Ledger, agent, approve, calls

SPELLINGS = {
    "plain": str,
    "one line": lambda text: " ".join(text.split()),
    "Windows lines": lambda text: text.replace("\n", "\r\n"),
    "indented": lambda text: text.replace("\n", "\n    "),
    "capitals": str.upper,
    "URL": quote,
    "query": quote_plus,
    "URL in a URL": lambda text: quote(quote(text, safe="")),
    "JSON": json.dumps,
    "JSON in UTF-8": lambda text: json.dumps(text, ensure_ascii=False),
    "JSON from PHP": lambda text: json.dumps(text).replace("/", "\\/"),
    "JSON in JSON": lambda text: json.dumps(json.dumps(text)),
    "JSON in a repr": lambda text: repr(json.dumps(text)),
    "repr": repr,
    "ascii": ascii,
    "bytes": lambda text: repr(text.encode()),
    "HTML": html.escape,
    "shell": shlex.quote,
    "SQL": lambda text: text.replace("'", "''"),
    "CSV": lambda text: text.replace('"', '""'),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_secret_is_masked_in_each_spelling(spelling):
    chance = random.Random(spelling)
    for _ in range(40):
        middle = "".join(chance.choices("ab1 \n\t\\/\"'%+&<@=.ä密😀", k=chance.randint(0, 8)))
        secret = f"Qz{middle}Zq7Qz9"
        masked = scrub(f"got {SPELLINGS[spelling](secret)} back", [secret])
        assert masked.translate(dict.fromkeys(b"\"'\\")).replace(" b•", " •") == f"got {MASK} back"


@pytest.mark.parametrize("user", ["a", "an", "ana"])
def test_a_secret_is_masked_in_basic_authentication_and_hexadecimal(user):
    secret = "tulip?~4471>>"
    header = base64.b64encode(f"{user}:{secret}".encode()).decode()
    assert len(scrub(header, [secret]).replace(MASK, "")) <= 7
    assert scrub(secret.encode().hex(), [secret]) == MASK


def test_what_is_left_of_a_shortened_secret_is_masked():
    secret = "".join(random.Random(1).choices("ABCDEFGH", k=90))
    with pytest.raises(ValidationError) as refusal:
        TypeAdapter(int).validate_python(secret)
    assert f"'{MASK}...{MASK}'" in scrub(str(refusal.value), [secret])
    assert scrub(f"It is {secret[:20]}", [secret]) == f"It is {MASK}"
    assert scrub("Bad line: MIIEvQIBADAN", ["BEGIN\nMIIEvQIBADAN\nEND"]) == f"Bad line: {MASK}"


def test_other_text_stays_as_it_is():
    said = {"name": "Type the password", "text": "PASS... a\\b %20 Name"}
    assert scrub(said, ["password123", "name"]) == said
    assert scrub({"key-4471": 4471}, ["key-4471", "4471"]) == {MASK: MASK}


class Login(BaseModel):
    user: str
    password: SecretStr


class Arguments(BaseModel):
    login: Login | None = None
    logins: list[Login] = []
    packed: Json[Login] | None = None
    link: str = ""
    note: str = ""


SCHEMA = Arguments.model_json_schema()


@pytest.mark.parametrize("password", ["p@ss word", "Zq"])
@pytest.mark.parametrize("key", ["login", "logins", "packed"])
@pytest.mark.parametrize("write", [json.dumps, repr, lambda value: json.dumps(value)[:-1]])
def test_a_secret_inside_json_text_is_masked_and_comes_back(key, write, password):
    login = {"user": "kim", "password": password}
    args = {key: write([login] if key == "logins" else login)}
    mask = SecretMask(SCHEMA, args)
    assert password not in repr(mask.shown)
    assert (mask.restore(mask.shown), mask.hide(args)) == (args, mask.shown)


def test_a_repeat_in_another_argument_is_masked_and_survives_an_edit_only_there():
    login = {"user": "kim", "password": "p@ss word"}
    mask = SecretMask(SCHEMA, {"login": login, "link": "/in?key=p%40ss+word", "note": "Hello"})
    assert (mask.shown["link"], mask.texts) == (f"/in?key={MASK} (2)", ["p@ss word"])
    edited = {**mask.shown, "link": f"/new?key={MASK} (2)&a=1", "note": MASK}
    wanted = {"login": login, "link": "/new?key=p%40ss+word&a=1", "note": MASK}
    assert mask.restore(edited) == wanted


def test_a_secret_from_earlier_in_the_thread_is_masked_without_a_schema():
    mask = SecretMask(None, {"text": "It is tulip-4471."}, known=["tulip-4471"])
    assert mask.shown == {"text": f"It is {MASK}."}
    assert mask.restore({"text": f"Now {MASK}"}) == {"text": "Now tulip-4471"}


@tool
def connect(key: SecretStr, how: str, login: Login | None = None) -> dict:
    """Connects."""
    secret = key.get_secret_value()
    if how == "raise":
        raise ValueError(f"Cannot load {secret}")
    if how == "http":
        request = httpx.Request("GET", "http://127.0.0.1/", params={"key": secret})
        httpx.Response(401, request=request).raise_for_status()
    return {"key": secret, "body": json.dumps({"key": secret})}


@pytest.mark.parametrize(
    "args",
    [
        {"key": "-----BEGIN-----\nTULIP4471\n-----END-----", "how": "raise"},
        {"key": "p@ss TULIP", "how": "http"},
        {"key": 'ä"TULIP\\', "how": "return"},
        {"key": "p@ss TULIP", "how": "with p%40ss%20TULIP"},
        {"key": "other", "how": "return", "login": '{"user": "kim", "password": "TULIP"}'},
        {"key": "other", "how": "return", "login": "{'user': 'kim', 'password': 'TULIP'}"},
    ],
)
def test_no_spelling_reaches_the_transcript_the_trail_the_lab_or_the_log(chat, caplog, args):
    c = chat(agent(calls(("connect", args)), tools=[connect]))
    c.send()
    c.decide(approve())
    timeline = c.desk.lab("ana").recording(c.thread)
    writers = [*FORMATS.values(), as_yaml]
    shown = repr([c.transcript, c.audit, [write(timeline) for write in writers]])
    assert ("TULIP" in shown + caplog.text, MASK in shown) == (False, True)


@tool
def visit(link: str) -> str:
    """Opens a link."""
    Ledger().add("visit", link=link)
    return link


def repeats_a_secret():
    """Return an agent whose second call has the first one's secret in a plain argument."""
    first = calls(("connect", {"key": "hunter@one", "how": "return"}))
    return agent(first, calls(("visit", {"link": "/in?key=hunter%40one"})), tools=[connect, visit])
