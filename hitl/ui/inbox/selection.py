"""The reviews that are ticked, on whichever page of the list they are."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import streamlit as st

from hitl.reviews.batch import MOST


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


def current() -> Selection:
    """Return this tab's selection, with the latest ticks."""
    selection: Selection = st.session_state.setdefault("inbox-selection", Selection())
    selection.read_boxes()
    return selection
