"""Approving several reviews together, after showing all of them."""

import streamlit as st

from hitl import fields
from hitl.domain.review import Review
from hitl.errors import DeskError
from hitl.fields.masking import SecretMask
from hitl.i18n import _, stored
from hitl.ui import text, wording
from hitl.ui.app import visitor
from hitl.ui.app.server import desk
from hitl.ui.review import card


def tick_box(review: Review, label: str) -> bool:
    """Draw the review's tick box, and tell whether it is ticked."""
    plain = all(a.kind != "uncertain" and "approve" in a.allowed for a in review.actions)
    key = f"tick-{review.id}"
    return st.checkbox(label, key=key, label_visibility="collapsed", disabled=not plain)


def offer(ticked: list[Review]) -> None:
    """The button that shows the ticked reviews."""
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
    """Show every action of the chosen reviews, with one button. False if none are chosen."""
    chosen: list[Review] = st.session_state.get("bulk", [])
    if not chosen:
        return False
    with card.deaf_at_first(f"bulk{chosen[0].id}"):
        for review in chosen:
            known = visitor.view().secrets(review.thread_id)
            with st.container(border=True, gap="xsmall"):
                text.write(visitor.view().thread(review.thread_id).title or "", "quiet")
                for action in review.actions:
                    text.write(stored(action.title), "heading")
                    if action.reenters:
                        text.write(wording.reentry(action.reenters), "quiet")
                    shown = SecretMask(action.schema, action.args, known).shown
                    text.write(fields.readable(shown, action.schema))
        with st.container(horizontal=True):
            st.button(
                _("Approve all {count}", count=len(chosen)),
                type="primary",
                on_click=_approve,
                args=(chosen,),
            )
            st.button(_("Back"), on_click=st.session_state.pop, args=("bulk", None))
    return True


def _approve(chosen: list[Review]) -> None:
    if st.session_state.pop("bulk", None) is None:
        return  # a second click
    refused = []
    for review in chosen:
        try:
            desk().decide(review.id, [{"type": "approve"}] * len(review.actions), by=visitor.name())
        except DeskError as error:
            refused.append(
                _("“{action}”: {error}", action=stored(review.actions[0].title), error=error)
            )
        else:
            card.forget(review.id)
    done = _(
        "You approved {approved} of {count}.",
        approved=len(chosen) - len(refused),
        count=len(chosen),
    )
    visitor.tell(" ".join([done, *refused]))
