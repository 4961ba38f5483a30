import asyncio
import io

import pytest
import streamlit as st

from hitl import NotAllowed
from hitl.cli import main
from hitl.errors import SetupError
from hitl.ui import server
from tests.kit import agent


@pytest.fixture
def user(database, monkeypatch, capsys):
    """Runs `hitl user`, and returns all that it printed."""

    def run(*words, typed="", status=0):
        monkeypatch.setattr("sys.stdin", io.StringIO(typed))
        assert main(["user", *words, "--database", database]) == status
        out, err = capsys.readouterr()
        return err if status else out

    return run


def test_accounts_are_added_changed_and_listed(user):
    assert "everyone must sign in" in user("add", "Root", typed="long enough\n")
    user("add", "kim@example.com", "--no-password", "--role", "finance", "--role", "reviewer")
    user("add", "ana", "--no-password")
    assert user("role", "Ana", "auditor") == "ana now has: auditor.\n"
    user("disable", "ana")
    assert user("list").splitlines() == [
        "ana              auditor (disabled) (no password)",
        "kim@example.com  finance, reviewer (no password)",
        "root             admin, auditor, requester, reviewer",
    ]
    user("disable", "ana", "--undo")
    user("role", "ana")
    assert user("list").splitlines()[0] == "ana              no roles (no password)"


def test_a_new_password_replaces_the_old_and_ends_its_sign_ins(user, open_desk):
    user("add", "ana", typed=" first one \r\n")
    accounts = open_desk(agent()).accounts
    secret = accounts.sign_in("ana", " first one ")
    user("password", "ana", typed="second one")
    assert accounts.holder(secret, "session") is None
    assert accounts.holder(accounts.sign_in("ana", "second one"), "session") == "ana"
    with pytest.raises(NotAllowed):
        accounts.sign_in("ana", " first one ")


def test_a_terminal_is_asked_twice(database, monkeypatch, capsys):
    answers = iter(["first one", "frist one"])
    monkeypatch.setattr("sys.stdin.isatty", lambda: True)
    monkeypatch.setattr("getpass.getpass", lambda prompt: next(answers))
    assert main(["user", "add", "ana", "--database", database]) == 2
    assert capsys.readouterr().err == "hitl: The two passwords differ.\n"


def test_a_token_stands_alone_and_needs_no_account(user, open_desk):
    [token] = user("token", "bot").splitlines()
    accounts = open_desk(agent()).accounts
    assert (accounts.holder(token, "token"), accounts.exist()) == ("bot", False)
    assert user("token", "bot", "--revoke") == ""
    assert accounts.holder(token, "token") is None


def test_mistakes_get_one_line(user):
    assert "There is no desk at" in user("list", status=2)
    assert "at least 8 characters" in user("add", "ana", typed="short", status=2)
    assert user("role", "ana", "admin", status=2) == "hitl: There is no account named ana.\n"


@pytest.fixture
def serve(monkeypatch):
    """Runs `hitl serve` up to the point where it would listen."""
    monkeypatch.setattr(server, "serve", lambda desk, options: None)
    return lambda *words: main(["serve", "tests.browser.agents:twice", *words])


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "192.0.2.1", "desk.example"])
def test_serving_other_machines_with_no_accounts_is_refused(serve, capsys, host):
    assert serve("--host", host) == 2
    assert f"anyone who reaches {host} could approve" in capsys.readouterr().err


@pytest.mark.parametrize("host", ["127.0.0.2", "::1", "localhost"])
def test_loopback_needs_no_accounts(serve, host):
    assert serve("--host", host) == 0


def test_the_operators_word_lifts_the_refusal(serve):
    assert serve("--host", "0.0.0.0", "--allow-anonymous") == 0


def test_an_account_lifts_the_refusal(serve):
    main(["user", "add", "ana", "--no-password"])
    assert serve("--host", "0.0.0.0") == 0


@pytest.mark.parametrize("address", ["0.0.0.0", None])
def test_streamlits_own_address_option_is_refused_at_start_up(open_desk, monkeypatch, address):
    async def start():
        async with server.lifespan(None):
            pass

    monkeypatch.setattr(server, "_desk", open_desk(agent()))
    monkeypatch.setattr(st, "get_option", {"server.address": address}.get)
    with pytest.raises(SetupError, match="HITL_ALLOW_ANONYMOUS"):
        asyncio.run(start())
