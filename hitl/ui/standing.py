"""Says on a card why a review needs this person, and who else it waits for."""

import streamlit as st

from hitl.review import Review
from hitl.team.demands import Standing
from hitl.ui import text, visitor


def draw(review: Review, standing: Standing) -> None:
    """Draws nothing where no rule applies and the person may decide."""
    said = []
    if standing.roles or standing.approvals > 1:
        who = "one person" if standing.approvals == 1 else f"{standing.approvals} different people"
        roles = f" with the {' and '.join(standing.roles)} role" if standing.roles else ""
        said.append(f"This needs {who}{roles}.")
    if standing.approved_by:
        said.append(f"Approved so far by {' and '.join(standing.approved_by)}.")
    if review.escalated_to:
        said.append(f"It has been passed on to {' and '.join(review.escalated_to)} as well.")
    if standing.deadline:
        said.append(f"It is rejected {visitor.clock(standing.deadline)} if nobody has decided.")
    if standing.because:
        said.append(f"Rule: {'; '.join(standing.because)}.")
    if standing.cannot_decide:
        said.append("You cannot decide it." if standing.roles else "It waits for a reviewer.")
    elif standing.cannot_approve:
        said.append(standing.cannot_approve)
    if said:
        st.info(text.label(" ".join(said)), icon=":material/group:")
