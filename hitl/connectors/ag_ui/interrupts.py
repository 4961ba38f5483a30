"""Turns AG-UI's interrupts into actions, and decisions into its resume entries."""

from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from ag_ui import core

from hitl.connectors.langgraph.messages import as_mapping
from hitl.domain.decisions import Approve, Decision, Edit, Reject, Respond
from hitl.domain.review import Interrupt, StoredAction
from hitl.guard.matching import Proposal


def read(
    raised: core.Interrupt, open_calls: list[Proposal]
) -> tuple[Interrupt, list[StoredAction]]:
    """Return a tool action for the approval of a known call, or else a question."""
    calls = [call for call in open_calls if call.id == raised.tool_call_id]
    if len(calls) > 1:
        raise ValueError(f"Several calls have the id {raised.tool_call_id!r}.")
    fields, text = _approval_fields(raised), raised.message or ""
    if calls and fields is not None:
        [call], edits = calls, as_mapping(fields.get("editedArgs"))
        action = StoredAction(
            "tool",
            call.name,
            "" if f"{call.name}(" in text else text,  # that would only repeat the call, as code
            call.args,
            dict(edits) if edits.get("properties") else None,
            ["approve", "edit", "reject"] if "editedArgs" in fields else ["approve", "reject"],
            proposal=call.key,
        )
    else:
        about, schema = {call.name: call.args for call in calls}, raised.response_schema or None
        allowed = ["respond", "reject"]
        action = StoredAction("question", "question", text or raised.reason, about, schema, allowed)
    payload = raised.model_dump(mode="json", by_alias=True)
    return Interrupt(raised.id, "ag_ui", 1, payload), [action]


def entry(raised: core.Interrupt, decision: Decision) -> core.ResumeEntry:
    """Return the resume entry that says this decision, as far as the schema can carry it."""
    fields = _approval_fields(raised)
    payload: Any
    if isinstance(decision, Respond):
        payload = decision.message
    elif fields is None:
        return core.ResumeEntry(interrupt_id=raised.id, status="cancelled")
    elif not fields:
        payload = isinstance(decision, Approve)
    else:
        payload = {"approved": isinstance(decision, Approve | Edit)}
        if isinstance(decision, Edit):
            payload["editedArgs"] = decision.args
        if isinstance(decision, Reject) and decision.message and "reason" in fields:
            payload["reason"] = decision.message
    return core.ResumeEntry(interrupt_id=raised.id, status="resolved", payload=payload)


def has_expired(raised: core.Interrupt) -> bool:
    """Return whether the agent's own time for an answer is over."""
    with suppress(ValueError):
        at = datetime.fromisoformat(raised.expires_at or "")
        return at.replace(tzinfo=at.tzinfo or UTC) < datetime.now(UTC)
    return False


def _approval_fields(raised: core.Interrupt) -> dict[str, Any] | None:
    """Return the fields of an approval's answer, none for a bare yes or no, or else None."""
    schema = raised.response_schema
    if raised.tool_call_id is None:
        return None
    if not schema:
        return {"approved": {}} if raised.reason == "tool_call" else None
    if schema.get("type") == "boolean":
        return {} if raised.reason == "tool_call" else None
    fields = dict(as_mapping(schema.get("properties")))
    is_flag = as_mapping(fields.get("approved")).get("type") == "boolean"
    return fields if is_flag and schema.get("required", []) in ([], ["approved"]) else None
