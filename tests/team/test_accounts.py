import time
from datetime import timedelta

import pytest

from hitl import DeskError, NotAllowed
from hitl.db import columns
from hitl.team import credentials
from hitl.team.credentials import ProviderLogin
from hitl.team.rules.rule import Rule
from tests.kit import agent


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


def account(admin, name):
    return next(found for found in admin.people() if found.name == name)


def test_a_form_saves_only_its_own_changes_wholly_or_not_at_all(desk):
    admin = desk.admin("ana")
    seen = admin.add("ben", None, ["admin", "reviewer", "auditor"])
    admin.set_roles("ben", ["reviewer", "auditor", "legal"])
    with pytest.raises(DeskError, match="at least 8"):
        admin.save_account(seen, [], "short")
    assert admin.save_account(seen, ["admin", "reviewer", "finance"], "a new password")
    assert account(admin, "ben").roles == ["finance", "legal", "reviewer"]
    with pytest.raises(DeskError, match="just changed this password"):
        admin.save_account(seen, [], "another password")
    with pytest.raises(DeskError, match="no admin"):
        admin.save_account(account(admin, "ana"), [], "another password")
    with pytest.raises(DeskError, match="account already"):
        admin.add("second", None, only_first=True)
    assert account(admin, "ben").roles == ["finance", "legal", "reviewer"]
    assert desk.accounts.sign_in("ana", "correct horse")


def test_a_stale_form_neither_undoes_nor_revives_a_rule(desk):
    admin = desk.admin("ana")
    seen, theirs, mine = (Rule.read({"name": "Big", "approvals": n}) for n in (2, 3, 4))
    admin.save_rule(seen)
    admin.save_rule(theirs, seen)
    for stale in (lambda: admin.save_rule(mine, seen), lambda: admin.remove_rule("Big", seen)):
        with pytest.raises(DeskError, match="Someone else has changed or removed"):
            stale()
    assert admin.rules() == [(theirs, "page")]
    admin.remove_rule("Big", theirs)
    with pytest.raises(DeskError, match="Someone else has changed or removed"):
        admin.save_rule(mine, theirs)


def test_changing_ones_password_needs_the_old_one_and_ends_only_other_sessions(desk):
    accounts = desk.accounts
    here, there = (accounts.sign_in("ana", "correct horse") for _ in range(2))
    with pytest.raises(NotAllowed, match="current password"):
        accounts.change_password("ana", "a guess", "a new password", here)
    accounts.change_password("ana", "correct horse", "a new password", here)
    assert [accounts.holder(secret, "session") for secret in (here, there)] == ["ana", None]
    assert accounts.sign_in("ana", "a new password")


def test_an_account_binds_to_its_first_subject_until_an_admin_unlinks_it(desk):
    def login(issuer, sub, age=0):
        return ProviderLogin("kim@example.com", True, sub, issuer, sub, time.time() - age)

    admin, find = desk.admin("ana"), desk.accounts.provider_account
    admin.add("kim@example.com", None)
    first = login("one", "7", age=60)
    assert find(first) == "kim@example.com"
    for other in (login("one", "8"), login("two", "7")):
        with pytest.raises(NotAllowed, match="another sign-in"):
            find(other)
    admin.unlink(account(admin, "kim@example.com"))
    assert find(first) is None
    assert find(login("one", "8")) == "kim@example.com"
    with pytest.raises(NotAllowed, match="another sign-in"):
        find(first)
