"""The person at this browser tab: who they are, what they may read, and what to tell them."""

from collections.abc import Iterator
from contextlib import contextmanager

import streamlit as st

from hitl.desk.rows import View
from hitl.errors import DeskError
from hitl.i18n import _
from hitl.ui import text, wording
from hitl.ui.app import preferences
from hitl.ui.auth import identity, password
from hitl.ui.server import desk


def name() -> str:
    """Return the name for the record. A tab outlasts its sign-in, so each call checks again."""
    return account() or preferences.typed_name().strip() or wording.GUEST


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
            password.draw_change(signed_in)
            st.button(_("Sign out"), icon=":material/logout:", on_click=_sign_out)
    else:
        preferences.draw_name_field()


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
