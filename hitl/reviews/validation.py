"""Parses decisions and checks them against their actions, before anything is stored."""

from collections.abc import Mapping
from typing import Any

from hitl import forms
from hitl.agent import Agent
from hitl.domain import events, limits
from hitl.domain.decisions import Approve, Decision, Edit, Reject, Respond, verb
from hitl.domain.review import StoredAction, StoredReview
from hitl.domain.values import is_json
from hitl.errors import AlreadyDecided, InvalidDecision
from hitl.i18n import _


def validate(review: StoredReview, given: Any, agent: Agent) -> list[Decision]:
    """Return the given dicts as decisions, or raise `InvalidDecision` or `AlreadyDecided`."""
    if review.state != "open":
        raise already_decided(review)
    if not isinstance(given, list | tuple):
        raise InvalidDecision("Give the decisions as a list, one for each action.")
    if len(given) != len(review.actions):
        raise InvalidDecision(
            f"This review needs {len(review.actions)} decision(s), one for each action, "
            f"but {len(given)} came."
        )
    decisions = list(map(_parse, review.actions, given))
    for position, (action, decision) in enumerate(zip(review.actions, decisions, strict=True)):
        path: tuple[str, ...]
        if isinstance(decision, Edit):
            path = ("edited_action", "args")
            problems = forms.problems(action.schema, decision.args, action.args)
            if (action.proposal or action.running_call) and not problems:
                problems = agent.argument_problems(
                    action.name, action.subagent, review.thread_id, decision.args, action.args
                )
            elif not problems and any(one.format == "breakpoint" for one in review.interrupts):
                first = action.args if action.original_args is None else action.original_args
                problems = agent.state_problems(review.thread_id, decision.args, first)
        elif isinstance(decision, Respond) and action.kind == "question" and action.schema:
            path, problems = ("message",), forms.problems(action.schema, decision.message)
        else:
            continue
        if problems:
            raise InvalidDecision(
                _(
                    "{subject}: {problem}",
                    subject=_(action.title),
                    problem=forms.summarize(problems),
                ),
                {(position, *path, *problem.path): problem.message for problem in problems},
            )
    return decisions


def already_decided(review: StoredReview) -> AlreadyDecided:
    """Return the error for a decision on a closed review."""
    refusals = {
        "approved": _("{name} already approved this, so nothing was changed."),
        "edited and approved": _(
            "{name} already edited and approved this, so nothing was changed."
        ),
        "rejected": _("{name} already rejected this, so nothing was changed."),
        "answered": _("{name} already answered this, so nothing was changed."),
        "decided": _("{name} already decided this, so nothing was changed."),
    }
    refusal = refusals[review.verb]
    return AlreadyDecided(refusal.format(name=review.show_deciders()), review.decided_by)


def _parse(action: StoredAction, given: Any) -> Decision:
    if isinstance(given, Decision):
        given = given.to_dict()
    given = dict(given) if isinstance(given, Mapping) else {}
    kind = given.get("type")
    _check_allowed(action, kind)
    if excess := limits.excess(given):
        text = _("{action}: the decision is {excess}.")
        raise InvalidDecision(text.format(action=_(action.title), excess=events.show(excess)))
    known = {"type", {"approve": "type", "edit": "edited_action"}.get(kind, "message")}
    # An approval that carries other arguments was meant as an edit, so it must not run.
    if extra := [str(key) for key in given if key not in known and given[key] is not None]:
        raise InvalidDecision(f"{action.title}: “{kind}” does not take {', '.join(extra)}.")
    if not is_json(given):
        raise InvalidDecision(f"{action.title}: the decision holds a value that is not JSON.")

    if kind == "approve":
        return Approve()
    if kind == "edit":
        return _parse_edit(action, given.get("edited_action"))
    if kind == "respond" and action.kind == "question":
        if "message" not in given:
            raise InvalidDecision(_("The question needs an answer."))
        return Respond(given["message"])
    message = given.get("message")
    if message is not None and not isinstance(message, str):
        raise InvalidDecision(f"{action.title}: the message must be text.")
    message = message if message and message.strip() else None
    if kind == "reject":
        return Reject(message)
    if message is None:
        raise InvalidDecision(_("{action}: write an answer first.", action=_(action.title)))
    return Respond(message)


def _parse_edit(action: StoredAction, edited: Any) -> Edit:
    if not isinstance(edited, Mapping) or not isinstance(edited.get("args"), dict):
        raise InvalidDecision(f"{action.title}: an edit needs edited_action, with name and args.")
    if edited.get("name") != action.name:
        raise InvalidDecision(f"An edit must keep the action's name, “{action.name}”.")
    return Edit(action.name, edited["args"])


def _check_allowed(action: StoredAction, kind: Any) -> None:
    title = _(action.title)
    if action.final and kind not in action.allowed:
        refusal = {
            "rejected": _("{name} has rejected “{action}”, and that stands."),
            "answered": _("{name} has answered “{action}”, and that stands."),
            "asked for changes to": _(
                "{name} has asked for changes to “{action}”, and that stands."
            ),
            "confirmed": _("{name} has confirmed “{action}”, and that stands."),
            "gave up on": _("{name} has given up on “{action}”, and that stands."),
        }[verb(action.kind, action.final.decision.type)]
        raise InvalidDecision(refusal.format(name=action.final.by, action=title))
    if action.over_limit and kind in ("approve", "edit"):
        reason = events.show(action.over_limit)
        raise InvalidDecision(
            _("{action} cannot be approved: {reason}", action=title, reason=reason)
        )
    if kind not in action.allowed:
        asked = f"“{kind}”" if isinstance(kind, str) else "a decision without a type"
        allowed = ", ".join(action.allowed)
        raise InvalidDecision(
            _("{action} allows {allowed}; not {asked}.", action=title, allowed=allowed, asked=asked)
        )
