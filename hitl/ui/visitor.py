"""The person at this browser tab: their name, their clock, and what they need to be told."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, tzinfo
from urllib.parse import quote, unquote
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import streamlit as st

from hitl.errors import DeskError
from hitl.ui import text
from hitl.ui.server import desk
from hitl.view import View

NO_NAME = "Guest"
_COOKIE = "hitl_name"


def name() -> str:
    """The name that goes on the record."""
    return _typed().strip() or NO_NAME


def view() -> View:
    """The desk as this person may see it."""
    return desk().view.of(name())


def name_field() -> None:
    """Ask for the name. A cookie keeps it over a reload, since a link must never carry it."""
    st.session_state.setdefault("name", _typed())
    st.text_input(
        "Your name",
        key="name",
        placeholder=NO_NAME,
        max_chars=80,
        help="Recorded with each decision that you make.",
        persist_state="session",
    )
    cookie = f"{_COOKIE}={quote(_typed(), safe='', errors='replace')}; path=/; max-age=31536000"
    with st.container(key="hitl-hidden-name"):
        script = f'<script>document.cookie = "{cookie}; samesite=strict";</script>'
        st.html(script, unsafe_allow_javascript=True)


def clock(moment: datetime) -> str:
    """A time as this person would say it: "at 14:02", or "on 3 Mar 2031 at 14:02"."""
    local = moment.astimezone(zone())
    if local.date() == datetime.now(zone()).date():
        return f"at {local:%H:%M}"
    return f"on {local.day} {local:%b %Y} at {local:%H:%M}"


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
    kept = st.context.cookies.get(_COOKIE)
    return unquote(kept) if isinstance(kept, str) else ""
