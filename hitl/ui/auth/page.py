"""The forms for signing in, and for one's own password and notices."""

import html
from collections.abc import Callable
from urllib.parse import urlencode

import streamlit as st

from hitl.errors import DeskError, NotAllowed
from hitl.i18n import _
from hitl.team.credentials import SHORTEST_PASSWORD, WRONG_PASSWORD
from hitl.ui import assets, internals, text
from hitl.ui.auth import identity, routes
from hitl.ui.server import desk

# A real form, because password managers need one, and only a response can set an HttpOnly cookie.
_FORM = """
<form class="hitl-sign-in" method="post" action="{action}">
  <input type="hidden" name="next" value="{link}">
  <label>{name}
    <input name="username" autocomplete="username" autocapitalize="none" spellcheck="false"
      value="{tried}" required>
  </label>
  <label>{password}
    <input name="password" type="password" autocomplete="current-password" required>
  </label>
  <button type="submit">{sign_in}</button>
</form>
"""
# Streamlit keeps an emptied sidebar, which on a phone would cover the form.
_AROUND_THE_FORM = """<style>
[data-testid="stSidebar"], [data-testid="stExpandSidebarButton"] { display: none !important; }
.st-key-language-switch { width: 100% !important; max-width: 22rem !important; margin: 0 auto; }
</style>"""


def draw_sign_in(page: str) -> None:
    """Draw the ways to sign in. Each leads back to this page, with the link's parameters."""
    refused = st.query_params.pop(routes.REFUSED, None)
    query = urlencode(st.query_params.to_dict())
    link = f"/{page}?{query}" if query else f"/{page}"
    st.html(_AROUND_THE_FORM)
    with st.container(key="hitl-sign-in"):
        text.write(_("Sign in to Approval Desk"), "title")
        if problem := _(WRONG_PASSWORD) if refused else _problem_with_login():
            text.write(problem, "problem")
        providers = identity.providers()
        if providers and not internals.available("single sign-on"):
            text.write(_("Single sign-on is not working here. Tell an admin."), "problem")
            providers = []
        for provider in providers:
            words = _("Continue with {provider}", provider=provider.title())
            if provider == identity.UNNAMED_PROVIDER:
                words = _("Continue with your organisation")
            st.button(text.label(words), on_click=st.login, args=(provider,), width="stretch")
        if providers:
            text.write(_("Or use a password:"), "quiet")
        labels = {"name": _("Name"), "password": _("Password"), "sign_in": _("Sign in")}
        tried = html.escape(assets.read_cookie(routes.TRIED_COOKIE))
        st.html(_FORM.format(action=routes.PATH, link=html.escape(link), tried=tried, **labels))


def _problem_with_login() -> str | None:
    """Return why someone whom a provider has signed in is still not let in."""
    try:
        if login := identity.provider_login(st.context.cookies):
            desk().accounts.provider_account(login)
    except NotAllowed as refusal:
        return str(refusal)
    return None


def draw_change(name: str) -> None:
    """Draw the form in an expander, if the account has a password."""
    if not desk().accounts.has_password(name):
        return
    with st.expander(
        _("Change password"), key="own-password", on_change="rerun", type="compact"
    ) as box:
        if not box.open:
            return
        with st.form("own-password-form", border=False, clear_on_submit=True):
            label = _("Current password")
            current = st.text_input(label, type="password", autocomplete="current-password")
            draw_new(_("New password"), "own-new-password")
            pressed = st.form_submit_button(_("Change it"))
        if pressed:
            _change(name, current)


def draw_notices(signed_in: Callable[[], str]) -> None:
    """Draw the switch for a person's own notices, if the desk can send them any."""

    def switch() -> None:
        desk().accounts.set_muted(signed_in(), not st.session_state["own-notices"])

    if account := desk().accounts.with_address(signed_in()):
        st.session_state["own-notices"] = not account.muted
        tip = text.label(_("They go to {address}.", address=account.address))
        st.toggle(_("Send me notices"), key="own-notices", help=tip, on_change=switch)


def draw_new(label: str, key: str) -> None:
    """Draw the two fields for a new password."""
    least = _("At least {least} characters", least=SHORTEST_PASSWORD)
    st.text_input(label, key=key, type="password", autocomplete="new-password", placeholder=least)
    st.text_input(_("Once more"), key=f"{key}-again", type="password", autocomplete="new-password")


def read_new(key: str) -> str:
    """Return the password in the fields of `draw_new`, or raise `DeskError` if they differ."""
    new: str = st.session_state[key]
    if new != st.session_state[f"{key}-again"]:
        raise DeskError(_("The two passwords differ."))
    return new


def _change(name: str, current: str) -> None:
    session = st.context.cookies.get(identity.COOKIE)
    try:
        desk().accounts.change_password(name, current, read_new("own-new-password"), session)
    except DeskError as error:
        st.error(text.label(str(error)))
    else:
        st.success(_("Your password is changed, and your other browsers are signed out."))
