"""Approving several reviews together, after showing all of them."""

import streamlit as st

from hitl import fields
from hitl.domain.decisions import Approve
from hitl.domain.review import StoredReview
from hitl.errors import DeskError
from hitl.fields.masking import SecretMask
from hitl.i18n import _
from hitl.reviews.draft import is_quick_to_approve
from hitl.ui import text, wording
from hitl.ui.app import visitor
from hitl.ui.review import card
from hitl.ui.server import desk


def draw_checkbox(review: StoredReview, label: str) -> bool:
    """Draw the review's checkbox, and return whether it is ticked."""
    approvable = all(map(is_quick_to_approve, review.actions))
    key = f"tick-{review.id}"
    return st.checkbox(label, key=key, label_visibility="collapsed", disabled=not approvable)


def draw_button(ticked: list[StoredReview]) -> None:
    """Draw the button that shows the ticked reviews."""
    st.button(
        _("Look at the {count} ticked together", count=len(ticked))
        if ticked
        else _("Tick some to approve together"),
        disabled=not ticked,
        key="bulk-offer",
        on_click=st.session_state.update,
        args=({"bulk": ticked},),
    )


def draw() -> bool:
    """Draw the chosen reviews over one Approve button, and return whether any are chosen."""
    chosen: list[StoredReview] = st.session_state.get("bulk", [])
    if not chosen:
        return False
    with card.ignoring_early_clicks(f"bulk{chosen[0].id}"):
        for review in chosen:
            known = visitor.view().secrets(review.thread_id)
            with st.container(border=True, gap="xsmall"):
                text.write(visitor.view().thread(review.thread_id).title or "", "quiet")
                for action in review.actions:
                    text.write(_(action.title), "heading")
                    if action.reenters:
                        text.write(wording.restart_warning(action.reenters), "quiet")
                    shown = SecretMask(action.schema, action.args, known).shown
                    text.write(fields.readable(shown, action.schema))
        with st.container(horizontal=True):
            label = _("Approve all {count}", count=len(chosen))
            st.button(label, type="primary", on_click=_approve, args=(chosen,))
            st.button(_("Back"), on_click=st.session_state.pop, args=("bulk", None))
    return True


def _approve(chosen: list[StoredReview]) -> None:
    if st.session_state.pop("bulk", None) is None:
        return  # a second click
    refused = []
    for review in chosen:
        try:
            desk().reviewer(visitor.name()).decide(review.id, [Approve()] * len(review.actions))
        except DeskError as error:
            title = _(review.actions[0].title)
            refused.append(_("“{action}”: {error}", action=title, error=error))
        else:
            card.forget(review.id)
    approved = len(chosen) - len(refused)
    done = _("You approved {approved} of {count}.", approved=approved, count=len(chosen))
    visitor.tell(" ".join([done, *refused]))
