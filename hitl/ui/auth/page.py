"""The sign-in form, which replaces every page until the person has signed in."""

import html
from urllib.parse import urlencode

import streamlit as st

from hitl.errors import NotAllowed
from hitl.i18n import _
from hitl.team.credentials import WRONG_PASSWORD
from hitl.ui import internals, text
from hitl.ui.auth import identity, routes
from hitl.ui.server import desk

# A real form, because password managers need one, and only a response can set an HttpOnly cookie.
_FORM = """
<form class="hitl-sign-in" method="post" action="{action}">
  <input type="hidden" name="next" value="{link}">
  <label>{name}
    <input name="username" autocomplete="username" autocapitalize="none" spellcheck="false"
      required>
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
        st.html(_FORM.format(action=routes.PATH, link=html.escape(link), **labels))


def _problem_with_login() -> str | None:
    """Return why someone whom a provider has signed in is still not let in."""
    try:
        if login := identity.provider_login(st.context.cookies):
            desk().accounts.provider_account(login)
    except NotAllowed as refusal:
        return str(refusal)
    return None
