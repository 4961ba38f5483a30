"""The person at this browser tab: who they are, what they may do, and their preferences."""

from collections.abc import Iterator
from contextlib import contextmanager

import streamlit as st

from hitl import i18n
from hitl.desk.rows import View
from hitl.errors import DeskError
from hitl.i18n import _
from hitl.ui import assets, internals, text, wording
from hitl.ui.auth import identity, page
from hitl.ui.server import desk

_LANGUAGE_COOKIE, _NAME_COOKIE = "hitl_language", "hitl_name"


def language() -> str:
    """Return the chosen language, or else the browser's. Outside a page, it is English."""
    if not internals.in_page():
        return "en"
    chosen = st.session_state.get("language") or assets.read_cookie(_LANGUAGE_COOKIE)
    if chosen in i18n.LANGUAGES:
        return str(chosen)
    return "zh_Hans" if str(st.context.locale).lower().startswith("zh") else "en"


def draw_language_switch() -> None:
    """Draw the switch. Until the person uses it, the page follows the browser's language."""
    if not internals.available("translation"):
        return

    def choose() -> None:
        st.session_state["language"] = st.session_state["language-switch"]

    st.session_state["language-switch"] = current = language()
    st.segmented_control(
        "Language · 语言",
        list(i18n.LANGUAGES),
        required=True,
        key="language-switch",
        format_func=i18n.LANGUAGES.__getitem__,
        on_change=choose,
        label_visibility="collapsed",
        size="small",
    )
    if "language" in st.session_state:
        assets.write_cookie(_LANGUAGE_COOKIE, current)
    assets.run_script("lang", f'document.documentElement.lang = "{current.replace("_", "-")}"')


def typed_name() -> str:
    """Return the name that the person typed, on a desk where nobody signs in."""
    if "name" in st.session_state:
        return str(st.session_state["name"])
    return assets.read_cookie(_NAME_COOKIE)


def draw_name_field() -> None:
    """Ask for a name. A cookie keeps it over a reload, since a link must never carry it."""
    st.session_state.setdefault("name", typed_name())
    st.text_input(
        _("Your name"),
        key="name",
        placeholder=_(wording.GUEST),
        max_chars=80,
        help=_("Recorded with each decision that you make."),
        persist_state="session",
    )
    assets.write_cookie(_NAME_COOKIE, typed_name())
    assets.keep_browser_id()


def name() -> str:
    """Return the name for the record. A tab outlasts its sign-in, so each call checks again."""
    return account() or typed_name().strip() or wording.GUEST


def account() -> str | None:
    """Return the signed-in account or raise `SignedOut`. Return None where nobody signs in."""
    return identity.account(st.context.cookies)


def view() -> View:
    """Return the desk as this person may read it."""
    wording.use_titles(desk().view)
    return desk().view.of(name())


def agent_title(agent: str) -> str:
    """Return the agent's title in this person's language."""
    return _(view().agent_title(agent))


def draw_name() -> None:
    """Show who is signed in, or else ask for a name. Only the first call on a page draws."""
    if st.session_state.get("name_drawn"):
        return
    st.session_state["name_drawn"] = True
    if signed_in := account():
        with st.container(gap="xsmall"):
            text.spans([(_("Signed in as") + " ", "quiet"), (signed_in, "strong")])
            page.draw_notices(name)
            page.draw_change(signed_in)
            st.button(_("Sign out"), icon=":material/logout:", on_click=_sign_out)
    else:
        draw_name_field()


def _sign_out() -> None:
    identity.sign_out(st.context.cookies)
    st.logout()  # this also reloads the home page


def tell(message: str) -> None:
    """Keep a message for `draw_message`, since a callback cannot draw in the right place."""
    st.session_state["feedback"] = message


@contextmanager
def reporting_errors() -> Iterator[None]:
    """Catch a `DeskError` in a callback, and keep its text for `draw_message`."""
    try:
        yield
    except DeskError as error:
        tell(str(error))


def draw_message() -> None:
    """Show the message that the last callback left, once."""
    if message := st.session_state.pop("feedback", None):
        st.warning(text.label(message), icon=":material/info:")
