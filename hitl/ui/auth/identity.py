"""Finds the account that a browser's cookies stand for, for the pages and the routes alike."""

import json
from collections.abc import Mapping
from contextlib import suppress

import streamlit as st

from hitl.errors import NotAllowed
from hitl.i18n import _
from hitl.team.credentials import ProviderLogin
from hitl.ui import internals
from hitl.ui.server import desk

COOKIE = "hitl_sign_in"
UNNAMED_PROVIDER = "default"


class SignedOut(NotAllowed):
    """Sign-in is required, and this browser has no valid one."""

    def __init__(self) -> None:
        super().__init__(_("Sign in first."))


def account(cookies: Mapping[str, str]) -> str | None:
    """Return the account's name or raise `SignedOut`. Return None where nobody signs in."""
    accounts = desk().accounts
    if not (accounts.exist() or providers()):
        return None
    if (secret := cookies.get(COOKIE)) and (name := accounts.holder(secret, "session")):
        return name
    with suppress(NotAllowed):  # the sign-in page gives the reason
        if (login := provider_login(cookies)) and (name := accounts.provider_account(login)):
            return name
    raise SignedOut


def sign_out(cookies: Mapping[str, str]) -> None:
    """End every sign-in that these cookies hold, in all tabs that have them."""
    if secret := cookies.get(COOKIE):
        desk().accounts.sign_out(secret)
    if (login := provider_login(cookies)) and login.email:
        desk().accounts.end_provider_login(login.email, login.id)


def providers() -> list[str]:
    """Return the providers in `.streamlit/secrets.toml`, as `st.login` names them."""
    try:
        auth = st.secrets.get("auth", {})
    except FileNotFoundError:
        return []
    named = [key for key, part in auth.items() if isinstance(part, Mapping) and "client_id" in part]
    return list(dict.fromkeys([UNNAMED_PROVIDER, *named])) if "client_id" in auth else named


def provider_login(cookies: Mapping[str, str]) -> ProviderLogin | None:
    """Return the login in Streamlit's signed cookie. Routes have no `st.user` to ask."""
    if not (known := providers()):
        return None
    claims = json.loads(internals.login_cookie(cookies) or "{}")
    if not claims.get("is_logged_in") or claims.get("provider") not in known:
        return None
    email = str(claims.get("email") or "")
    # Some providers send no such claim, and some send it as text.
    verified = bool(email) and claims.get("email_verified", True) in (True, "true")
    login_id = json.dumps([claims.get(claim) for claim in ("sub", "iat", "nonce")])
    issuer, sub = str(claims.get("iss")), str(claims.get("sub"))
    return ProviderLogin(email, verified, login_id, issuer, sub, float(claims.get("iat") or 0))
