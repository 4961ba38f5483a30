"""Checks decisions, and commits them together with their record."""

from typing import Any

import sqlalchemy as sa

from hitl import fields
from hitl.errors import AlreadyDecided, InvalidDecision
from hitl.messaging import in_words
from hitl.review import Action, Decision, Review, verb, verb_for, well_formed
from hitl.runtime import arguments, recovery
from hitl.runtime.agent import Agent
from hitl.store import entries, records, reviews, runs, threads
from hitl.store.columns import now


def checked(review: Review, decisions: Any, agent: Agent) -> list[Decision]:
    """The decisions in standard form, if the graph can take every one."""
    if review.state != "open":
        raise too_late(review)
    good = well_formed(review.actions, decisions)
    for action, decision in zip(review.actions, good, strict=True):
        if problems := _problems(action, decision, agent):
            raise InvalidDecision(f"{action.title}: {in_words(problems)}")
    return good


def record(
    tx: sa.Connection, thread: threads.Thread, review: Review, decisions: list[Decision], by: str
) -> Review:
    """Close the review, and write who decided what. Whoever comes second is refused."""
    won = reviews.close(tx, review.id, decisions, by, now())
    review = reviews.get(tx, review.id)
    if not won:
        raise too_late(review)
    for action, made in zip(review.actions, records.add(tx, review, thread.agent), strict=True):
        text = f"{by} {verb(action.kind, made.decision)} “{action.title}”."
        entries.add(tx, thread.id, "decision", text, by=by, review=review.id, record=made.id)
    return review


def go_on(tx: sa.Connection, thread: threads.Thread, review: Review) -> None:
    """Queue the run that takes a decided review to the agent."""
    if review.actions[0].kind == "uncertain":  # the graph never asked; its broken-off run goes on
        recovery.settle(tx, review)
        runs.requeue(tx, runs.get(tx, reviews.origin(tx, review.id).run_id))
    else:
        runs.enqueue(tx, thread, review_id=review.id)


def too_late(review: Review) -> AlreadyDecided:
    """The refusal of a decision on a closed review."""
    did = verb_for(review.decisions)
    return AlreadyDecided(f"{review.decided_by} already {did} this, so nothing was changed.")


def _problems(action: Action, decision: Decision, agent: Agent) -> list[fields.Problem]:
    if decision["type"] == "edit":
        edited = decision["edited_action"]["args"]
        found = agent.tools.find(action.name, action.asker) if action.proposal else None
        return fields.problems(action.schema, edited, action.args) or (
            arguments.problems(found.tool, edited, action.args) if found else []
        )
    if decision["type"] == "respond" and action.kind == "question" and action.schema:
        return fields.problems(action.schema, decision["message"])
    return []
