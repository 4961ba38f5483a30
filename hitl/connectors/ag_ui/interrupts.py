"""Turns AG-UI's interrupts into actions, and decisions into its resume entries.

A refusal is sent only in a form that is known to mean no to the agent. Where none is known, there
is no entry, and the pause must be left unanswered.
"""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any

from ag_ui import core

from hitl.connectors.ag_ui.adapters import adapter_of, metadata_of, named_call
from hitl.connectors.langgraph.messages import as_mapping
from hitl.connectors.langgraph.running.pauses import tie_to_calls
from hitl.domain.decisions import Approve, Decision, Edit, Reject, Respond
from hitl.domain.events import Event
from hitl.domain.review import Interrupt, StoredAction
from hitl.domain.values import canonical
from hitl.reviews import formats
from hitl.runs.guard.matching import Proposal

# The format of an interrupt here, beside those of `hitl.reviews.formats` for a LangGraph payload.
_PROTOCOL = "ag_ui"
_CANCELLED = object()
# LangGraph hands out answers by id only if each id looks like this.
_LANGGRAPH_ID = re.compile(r"[0-9a-f]{32}")
# How ADK asks for a tool that it will itself hold back on a no. Other tools ask in their own code.
_ADK_ASKS = "by responding with a FunctionResponse with an expected ToolConfirmation payload."


@dataclass(frozen=True)
class Answer:
    """The decisions on one interrupt, and the format in which it was read."""

    raised: core.Interrupt
    format: str
    decisions: list[Decision]


def read(
    raised: Sequence[core.Interrupt], state: Mapping[str, Any], open_calls: list[Proposal]
) -> list[tuple[Interrupt, list[StoredAction]]]:
    """Return each interrupt with its actions. `state` holds the agent's state and its messages."""
    if len({one.id for one in raised}) < len(raised):
        raise ValueError("Several interrupts have the same id.")
    found = []
    tied: set[str | None] = set()
    for one in raised:
        named = named_call(one)
        call_id = named.id if named else one.tool_call_id
        calls = [call for call in open_calls if call.id == call_id]
        if len(calls) > 1:
            raise ValueError(f"Several calls have the id {call_id!r}.")
        if "raw" in metadata_of(one) and not _is_approval(one):
            name, actions = _read_payload(one, state, tied)
        else:
            name, actions = _PROTOCOL, [_read_interrupt(one, next(iter(calls), None))]
        tied.update(action.proposal for action in actions)
        payload = one.model_dump(mode="json", by_alias=True)
        found.append((Interrupt(one.id, name, len(actions), payload), actions))
    return found


def entries(answers: Sequence[Answer]) -> list[core.ResumeEntry] | None:
    """Return the resume that says these decisions, or None if one of them cannot be said."""
    values = {one.raised.id: _value(one) for one in answers}
    if any(value is formats.UNANSWERABLE for value in values.values()):
        return None
    if answers and all(_goes_by_id(one.raised) for one in answers):
        # This adapter drops the id of one entry, and passes several on in a form of its own.
        values = {answers[0].raised.id: values}
    return [
        core.ResumeEntry(interrupt_id=key, status="cancelled")
        if value is _CANCELLED
        else core.ResumeEntry(interrupt_id=key, status="resolved", payload=value)
        for key, value in values.items()
    ]


def refusals(
    waiting: Sequence[core.Interrupt], reasons: Mapping[str, str]
) -> list[core.ResumeEntry] | None:
    """Return the resume that declines these beside a new message, or None if there is none.

    `reasons` has a text for the model by the id of each call.
    """
    if any(adapter_of(one) in ("langgraph", "mastra") for one in waiting):
        return None  # these take a resume or a message, but not both
    return entries(
        [Answer(one, _PROTOCOL, [Reject(reasons.get(one.tool_call_id or ""))]) for one in waiting]
    )


def can_be_answered_again(stored: Interrupt) -> bool:
    """Return whether a repeated answer can reach only this interrupt.

    The questions of one LangGraph node share an id, so it could reach the next of them.
    """
    adapter = adapter_of(core.Interrupt.model_validate(stored.payload))
    return adapter != "langgraph" or stored.format == "middleware"


def has_expired(raised: core.Interrupt) -> bool:
    """Return whether the agent's own time for an answer is over."""
    with suppress(ValueError):
        at = datetime.fromisoformat(raised.expires_at or "")
        return at.replace(tzinfo=at.tzinfo or UTC) < datetime.now(UTC)
    return False


def _read_payload(
    raised: core.Interrupt, state: Mapping[str, Any], tied: set[str | None]
) -> tuple[str, list[StoredAction]]:
    """Read a LangGraph interrupt as it is read in this process. A question can be declined too."""
    pause = formats.RaisedInterrupt(metadata_of(raised)["raw"], raised.response_schema, state)
    name, actions = formats.read(pause)
    actions, _ = tie_to_calls(actions, pause, tied)
    return name, [
        replace(
            action,
            allowed=["respond", "reject"] if action.allowed == ["respond"] else action.allowed,
            proposal=None if action.proposal in tied else action.proposal,
        )
        for action in actions
    ]


def _read_interrupt(raised: core.Interrupt, call: Proposal | None) -> StoredAction:
    """Return a tool action for the approval of a call, or else a question."""
    text, schema = _text(raised), raised.response_schema or None
    fields = _approval_fields(raised)
    if call and fields is not None:
        edits = as_mapping(fields.get("editedArgs"))
        return StoredAction(
            "tool",
            call.name,
            "" if f"{call.name}(" in text else text,  # that would only repeat the call, as code
            call.args,
            dict(edits) if edits.get("properties") else None,
            ["approve", "edit", "reject"] if "editedArgs" in fields else ["approve", "reject"],
            proposal=call.key,
        )
    about = {call.name: call.args} if call else {}
    if asked := metadata_of(raised).get("suspendPayload"):  # Mastra's
        about = {**about, "question": asked}
    lacks_call = not call and (_is_approval(raised) or raised.reason == "tool_call")
    if lacks_call or not (text or about or _asks_for_a_value(schema)):
        unshown = StoredAction("tool", "unknown_action", text, allowed=["reject"])
        return replace(unshown, over_limit=Event("action_not_described"))
    allowed = ["respond" if fields is None else "approve", "reject"]
    return StoredAction("question", "question", text or raised.reason, about, schema, allowed)


def _text(raised: core.Interrupt) -> str:
    if adapter_of(raised) != "adk":
        return raised.message or ""
    asked = as_mapping(metadata_of(raised).get("toolConfirmation"))
    hint, payload = str(asked.get("hint") or ""), asked.get("payload")
    said = "" if hint.endswith(_ADK_ASKS) else hint
    return said if payload is None else f"{said}\n\n{canonical(payload)}".strip()


def _value(answer: Answer) -> Any:
    """Return the payload of an interrupt's entry, `_CANCELLED` or `UNANSWERABLE`."""
    raised, decision = answer.raised, answer.decisions[0]
    said, is_yes = metadata_of(raised), not isinstance(decision, Reject)
    if answer.format in formats.FORMATS:
        pause = formats.RaisedInterrupt(said["raw"], raised.response_schema)
        return formats.FORMATS[answer.format].answer(pause, answer.decisions)
    if adapter_of(raised) == "adk":
        asked = as_mapping(said.get("toolConfirmation"))
        if is_yes:
            return {"confirmed": True, "payload": asked.get("payload")}
        holds_back = str(asked.get("hint")).endswith(_ADK_ASKS)
        return {"confirmed": False} if holds_back else formats.UNANSWERABLE
    if isinstance(decision, Respond):
        return decision.message
    fields = _approval_fields(raised)
    if not is_yes and adapter_of(raised) == "langgraph":
        # `cancelled` reaches the graph as a truthy value. So would an object it did not ask for.
        if fields is None or not raised.response_schema:
            return formats.UNANSWERABLE
    elif not is_yes and (has_expired(raised) or not (fields or raised.response_schema)):
        return _CANCELLED
    if fields is None:
        return _CANCELLED
    if not fields:
        return is_yes
    payload: dict[str, Any] = {"approved": isinstance(decision, Approve | Edit)}
    if isinstance(decision, Edit):
        payload["editedArgs"] = decision.args
    if isinstance(decision, Reject) and decision.message and "reason" in fields:
        payload["reason"] = decision.message
    return payload


def _goes_by_id(raised: core.Interrupt) -> bool:
    return "raw" in metadata_of(raised) and bool(_LANGGRAPH_ID.fullmatch(raised.id))


def _is_approval(raised: core.Interrupt) -> bool:
    """Return whether the interrupt asks for a yes or no about a call."""
    return raised.tool_call_id is not None and _approval_fields(raised) is not None


def _approval_fields(raised: core.Interrupt) -> dict[str, Any] | None:
    """Return the fields of an approval's answer, none for a bare yes or no, or else None."""
    schema, is_about_call = raised.response_schema, raised.tool_call_id is not None
    if not schema:
        if is_about_call and raised.reason in ("tool_call", "mastra:tool_approval"):
            return {"approved": {}}
        return {} if raised.reason == "confirmation" else None
    if not is_about_call:
        return None
    if schema.get("type") == "boolean":
        return {} if raised.reason in ("tool_call", "confirmation") else None
    fields = dict(as_mapping(schema.get("properties")))
    is_flag = as_mapping(fields.get("approved")).get("type") == "boolean"
    return fields if is_flag and schema.get("required", []) in ([], ["approved"]) else None


def _asks_for_a_value(schema: Mapping[str, Any] | None) -> bool:
    """Return whether an answer's schema is a question by itself, as a yes or no never is."""
    parts = [schema, *as_mapping(as_mapping(schema).get("properties")).values()]
    return bool(schema) and all(as_mapping(part).get("type") != "boolean" for part in parts)
