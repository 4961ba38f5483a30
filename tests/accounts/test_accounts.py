from datetime import timedelta

import pytest

from hitl import DeskError, NotAllowed
from hitl.accounts import credentials
from hitl.store import columns
from tests.kit import agent

pytestmark = pytest.mark.both_databases


@pytest.fixture
def desk(open_desk):
    desk = open_desk(agent())
    desk.admin(None).add("Ana", "correct horse")
    return desk


def test_a_sign_in_lasts_until_it_is_ended_and_only_hashes_are_kept(desk):
    [account] = desk.admin("ana").people()
    assert (account.password[:9], len(account.roles)) == ("$argon2id", 4)
    secret = desk.accounts.sign_in("ANA", "correct horse")
    assert (desk.accounts.holder(secret, "session"), desk.accounts.holder(secret, "token")) == (
        "ana",
        None,
    )
    desk.accounts.sign_out(secret)
    assert desk.accounts.holder(secret, "session") is None


@pytest.mark.slow
def test_after_failures_even_the_right_password_must_wait(desk, monkeypatch):
    moment = columns.now()
    monkeypatch.setattr(credentials, "now", lambda: moment)
    for name, password in [("nobody", "x"), *[("ana", "wrong")] * 3, ("ana", "correct horse")]:
        with pytest.raises(NotAllowed, match="name or password is not right"):
            desk.accounts.sign_in(name, password)
    moment += timedelta(seconds=3)
    assert desk.accounts.sign_in("ana", "correct horse")


def test_disabling_ends_tokens_and_the_last_admin_cannot_lock_everyone_out(desk):
    admin = desk.admin("ana")
    admin.add("ben", None)
    token = admin.token("ben")
    admin.set_disabled("ben", True)
    admin.set_disabled("ben", False)
    assert desk.accounts.holder(token, "token") is None
    with pytest.raises(DeskError, match="no admin"):
        admin.set_roles("ana", ["reviewer"])
    assert [c.get("disabled") for c in desk.view.trail.changes(2)] == [False, True]


def test_a_token_made_before_accounts_does_not_become_an_accounts(open_desk):
    desk = open_desk(agent())
    token = desk.admin(None).token("ana")
    assert desk.accounts.holder(token, "token") == "ana"
    desk.admin(None).add("ana", None)
    assert desk.accounts.holder(token, "token") is None
