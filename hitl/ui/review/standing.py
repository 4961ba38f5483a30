"""Says on a card why a review needs this person, and who else it waits for."""

import streamlit as st

from hitl.domain.review import Review
from hitl.i18n import _, ngettext, stored
from hitl.rules.eligibility import Standing
from hitl.ui import text, wording
from hitl.ui.app import visitor


def draw(review: Review, standing: Standing) -> None:
    """Draws nothing where no rule applies and the person may decide."""
    said = []
    if standing.roles:
        said.append(
            ngettext(
                "This needs one person with the {roles} role.",
                "This needs {count} different people with the {roles} role.",
                standing.approvals,
                roles=wording.all_of(map(wording.role, standing.roles)),
            )
        )
    elif standing.approvals > 1:
        said.append(_("This needs {count} different people.", count=standing.approvals))
    if standing.approved_by:
        names = wording.all_of(map(wording.person, standing.approved_by))
        said.append(_("Approved so far by {names}.", names=names))
    if review.escalated_to:
        roles = wording.all_of(map(wording.role, review.escalated_to))
        said.append(_("It has been passed on to {roles} as well.", roles=roles))
    if standing.deadline:
        when = visitor.clock(standing.deadline)
        said.append(_("It is rejected {when} if nobody has decided.", when=when))
    if standing.because:
        said.append(_("Rule: {names}.", names="; ".join(standing.because)))
    if standing.cannot_decide:
        said.append(_("You cannot decide it.") if standing.roles else _("It waits for a reviewer."))
    elif standing.cannot_approve:
        said.append(stored(standing.cannot_approve))
    if said:
        st.info(text.label(" ".join(said)), icon=":material/group:")
