"""A review as a row of a list: its words, and whether it is ticked."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime

import streamlit as st
from babel.dates import format_timedelta

from hitl import i18n
from hitl.desk.inbox import Row
from hitl.i18n import _
from hitl.reviews.batch import MOST
from hitl.ui import wording
from hitl.ui.text import Span


def summary(row: Row, between: str = "\n") -> list[Span]:
    """Return each of the first actions with its values, and then a line break."""
    parts: list[Span] = []
    for title, about in row.summary():
        parts += [(title, "strong"), (about and f" · {about}", "plain"), (between, "plain")]
    return [*parts[:-1], ("\n", "plain")]


def origin(row: Row) -> str:
    """Return who asked and how long ago, and the deadline if there is one."""
    name, opened = wording.person(row.asked_by), row.review.opened_at
    facts = [_("Asked by {name}", name=name), relative(min(opened, datetime.now(UTC)))]
    if deadline := row.eligibility.deadline:
        facts.append(_("Deadline {when}", when=relative(deadline)))
    if names := row.eligibility.approved_by:
        facts.append(_("Approved by {names}", names=wording.all_of(map(wording.person, names))))
    return " · ".join(facts)


def marked(sentences: list[str]) -> list[Span]:
    """Return each sentence as a line of its own, after a warning sign."""
    return [(f"\n⚠ {sentence}", "warning") for sentence in sentences]


def relative(moment: datetime) -> str:
    """Return a time as "5 minutes ago" or "in 2 hours"."""
    span = moment - datetime.now(UTC)
    if -90 < span.total_seconds() <= 0:
        return _("just now")
    return format_timedelta(
        span, "minute", threshold=1.5, add_direction=True, locale=i18n.language()
    )


@dataclass
class Selection:
    """The ticked ids, in the order of ticking. Streamlit forgets a box that it does not draw."""

    ids: list[str] = field(default_factory=list)
    _drawn: set[str] = field(default_factory=set)
    _round: int = 0  # part of each box's key, so that `replace` gives new boxes

    def draw_box(self, review_id: str, label: str) -> None:
        self._drawn.add(review_id)
        ticked = review_id in self.ids
        st.checkbox(label, ticked, self._key(review_id), label_visibility="collapsed")

    def replace(self, ids: Iterable[str]) -> None:
        """Tick exactly these reviews, as far as a batch can hold them."""
        self.ids = list(dict.fromkeys(ids))[:MOST]
        self._round += 1
        self._drawn.clear()

    def read_boxes(self) -> None:
        """Take over what the boxes hold. A callback for each could be lost to a quick click."""
        for review_id in list(self._drawn):
            ticked = st.session_state.get(self._key(review_id))
            if ticked is None:
                self._drawn.discard(review_id)
            elif ticked and review_id not in self.ids:
                self.ids.append(review_id)
            elif not ticked and review_id in self.ids:
                self.ids.remove(review_id)

    def _key(self, review_id: str) -> str:
        return f"tick-{review_id}-{self._round}"


def current_selection() -> Selection:
    """Return this tab's selection, with the latest ticks."""
    selection: Selection = st.session_state.setdefault("inbox-selection", Selection())
    selection.read_boxes()
    return selection
