"""Which warnings a decider was shown, for the record and so that none is approved unseen.

A page says what it drew, and a program may say so too. For a program that does not, the desk
takes the warnings that it last gave to it, or else those with which the review opened.
"""

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from hitl.db import drafts, reviews
from hitl.domain.decisions import Approve, Decision, Edit
from hitl.domain.review import MILD, WARNINGS, StoredReview
from hitl.errors import InvalidDecision
from hitl.explain.explainer import Explainer
from hitl.explain.explanation import Explanation, codes_of
from hitl.i18n import _
from hitl.team.rights import Access

Shown = Sequence[Sequence[str]]  # the codes of each action's warnings


def note(access: Access, review: StoredReview, explanations: Sequence[Explanation]) -> None:
    """Remember the warnings that a program is given, until the review closes."""
    codes = [codes_of(one.warnings) for one in explanations]
    with access.read() as (tx, person):
        if review.state != "open" or codes == last_given(tx, person.name, review):
            return
    with access.write(review.thread_id, flush=False) as (tx, person):
        if reviews.refreshed(tx, review).state == "open":
            drafts.put(tx, review, _owner(person.name), {"codes": codes}, edited=False)


def last_given(tx: sa.Connection, name: str, review: StoredReview) -> Shown:
    """Return the warnings last given to this person, or else to the program that holds the desk."""
    given = drafts.get(tx, review.id, _owner(name)) or drafts.get(tx, review.id, _owner(""))
    return given.get("codes") or [a.findings.codes if a.findings else [] for a in review.actions]


def check(
    explainer: Explainer, review: StoredReview, decisions: Sequence[Decision], shown: Any
) -> None:
    """Raise `InvalidDecision` if an action would be approved with a warning that was not shown."""
    if not _is_well_formed(shown, len(review.actions)):
        raise InvalidDecision(
            "Give “shown” as a list of warning codes for each action. "
            f"The codes are: {', '.join(WARNINGS)}."
        )
    if not any(isinstance(one, Approve | Edit) for one in decisions):
        return
    edits = {n: one.args for n, one in enumerate(decisions) if isinstance(one, Edit)}
    # Every recipient becomes a first time once the tool has its first approval, which is no news.
    # A program's edit has not been parsed, and its decision does not wait for that.
    exempt = {*MILD, "unchecked"} if edits else {*MILD}
    current = explainer.warnings(review, edits)
    for n, (decision, warnings) in enumerate(zip(decisions, current, strict=True)):
        known = {*exempt, *shown[n]}
        if _repeats_a_refused_action(review, decisions, n):
            known.add("repeated")
        new = [one.text for one in warnings if one.code not in known]
        if new and isinstance(decision, Approve | Edit):
            refusal = _("Nothing was approved, because there is a new warning: {warning}")
            raise InvalidDecision(refusal.format(warning=new[0]))


def _repeats_a_refused_action(
    review: StoredReview, decisions: Sequence[Decision], position: int
) -> bool:
    """Return whether an equal action above will not run. Its card may have been changed first."""
    action = review.actions[position]
    return any(
        (other.name, other.args) == (action.name, action.args)
        and not isinstance(decision, Approve | Edit)
        for other, decision in zip(review.actions[:position], decisions, strict=False)
    )


def _is_well_formed(shown: Any, count: int) -> bool:
    return (
        isinstance(shown, list | tuple)
        and len(shown) == count
        and all(isinstance(codes, list | tuple) for codes in shown)
        and all(isinstance(code, str) and code in WARNINGS for codes in shown for code in codes)
    )


def _owner(name: str) -> str:
    """Return whose draft holds the codes. No person's own draft has such an owner."""
    return f"shown:{name.casefold()}"
