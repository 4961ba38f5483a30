"""The person at this browser tab: their name, their clock, and what they need to be told."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import streamlit as st
from babel.dates import format_date

from hitl import i18n
from hitl.errors import DeskError
from hitl.i18n import N_, _
from hitl.queries.view import View
from hitl.ui import text
from hitl.ui.app import cookies
from hitl.ui.app.server import desk
from hitl.ui.auth import identity as sign_in

NO_NAME = N_("Guest")
_COOKIE = "hitl_name"


def name() -> str:
    """The name that goes on the record. A tab outlasts its sign-in, so each call checks anew."""
    return account() or _typed().strip() or NO_NAME


def account() -> str | None:
    """The signed-in account, or `SignedOut`. None where nobody signs in."""
    return sign_in.account(st.context.cookies)


def view() -> View:
    """The desk as this person may see it."""
    return desk().view.of(name())


def name_field() -> None:
    """Show who is signed in, or else ask for a name. Only the first call on a page draws."""
    if st.session_state.get("name_drawn"):
        return
    st.session_state["name_drawn"] = True
    if signed_in := account():
        with st.container(gap="xsmall"):
            text.spans([(_("Signed in as") + " ", "quiet"), (signed_in, "strong")])
            st.button(_("Sign out"), icon=":material/logout:", on_click=_sign_out)
    else:
        _ask_for_name()


def _sign_out() -> None:
    sign_in.end(st.context.cookies)
    st.logout()  # which also loads the bare address afresh


def _ask_for_name() -> None:
    """A cookie keeps the name over a reload, since a link must never carry it."""
    st.session_state.setdefault("name", _typed())
    st.text_input(
        _("Your name"),
        key="name",
        placeholder=_(NO_NAME),
        max_chars=80,
        help=_("Recorded with each decision that you make."),
        persist_state="session",
    )
    cookies.keep(_COOKIE, _typed())


def clock(moment: datetime) -> str:
    """A time as this person would say it: "at 14:02", or "on Mar 3, 2031 at 14:02"."""
    local = moment.astimezone(zone())
    time = f"{local:%H:%M}"
    if local.date() == datetime.now(zone()).date():
        return _("at {time}", time=time)
    day = format_date(local.date(), locale=i18n.language())
    return _("on {day} at {time}", day=day, time=time)


def zone() -> tzinfo:
    """The browser's time zone."""
    try:
        return ZoneInfo(st.context.timezone or "UTC")
    except (ZoneInfoNotFoundError, ValueError, TypeError):
        return UTC


@contextmanager
def told_of_refusals() -> Iterator[None]:
    """For callbacks: keep the desk's refusal for `draw_notice`."""
    try:
        yield
    except DeskError as error:
        tell(str(error))


def tell(notice: str) -> None:
    """Keep a sentence for `draw_notice`."""
    st.session_state["notice"] = notice


def draw_notice() -> None:
    """Show what the last action had to say, once."""
    if notice := st.session_state.pop("notice", None):
        st.warning(text.label(notice), icon=":material/info:")


def _typed() -> str:
    if "name" in st.session_state:
        return str(st.session_state["name"])
    return cookies.read(_COOKIE)
