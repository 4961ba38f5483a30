"""Checks decisions against their actions, before the graph or the record sees any."""

from typing import Any

from hitl import fields
from hitl.connectors.langgraph.loading.agent import Agent
from hitl.connectors.langgraph.tools import arguments
from hitl.domain.review import Action, Decision, Review, verb_for, well_formed
from hitl.errors import AlreadyDecided, InvalidDecision
from hitl.i18n import _, stored
from hitl.threads.messaging import in_words


def checked(review: Review, decisions: Any, agent: Agent) -> list[Decision]:
    """The decisions in standard form, if the graph can take every one."""
    if review.state != "open":
        raise too_late(review)
    good = well_formed(review.actions, decisions)
    for position, (action, decision) in enumerate(zip(review.actions, good, strict=True)):
        if problems := _problems(action, decision, agent, review.thread_id):
            part = ("edited_action", "args") if decision["type"] == "edit" else ("message",)
            wrong = {(position, *part, *problem.path): problem.message for problem in problems}
            raise InvalidDecision(
                _("{subject}: {problem}", subject=stored(action.title), problem=in_words(problems)),
                wrong,
            )
    return good


def too_late(review: Review) -> AlreadyDecided:
    """The refusal of a decision on a closed review."""
    by = review.decided_by
    name = stored(str(by))
    refusals = {
        "approved": _("{name} already approved this, so nothing was changed.", name=name),
        "edited and approved": _(
            "{name} already edited and approved this, so nothing was changed.", name=name
        ),
        "rejected": _("{name} already rejected this, so nothing was changed.", name=name),
        "answered": _("{name} already answered this, so nothing was changed.", name=name),
        "decided": _("{name} already decided this, so nothing was changed.", name=name),
    }
    return AlreadyDecided(refusals[verb_for(review.decisions)], by)


def _problems(
    action: Action, decision: Decision, agent: Agent, thread_id: str
) -> list[fields.Problem]:
    if decision["type"] == "edit":
        edited = decision["edited_action"]["args"]
        found = agent.tools.find(action.name, action.asker, thread_id) if action.proposal else None
        return fields.problems(action.schema, edited, action.args) or (
            arguments.problems(found.tool, edited, action.args) if found else []
        )
    if decision["type"] == "respond" and action.kind == "question" and action.schema:
        return fields.problems(action.schema, decision["message"])
    return []
