"""What a caller gets in place of a result, when the guard does not let its call start."""

from dataclasses import dataclass
from typing import Any

from hitl.db.actions import DecidedAction
from hitl.db.calls import Call
from hitl.domain.decisions import Reject, Respond
from hitl.domain.events import Event

MAY_HAVE_RUN = Event("call_may_have_run")
NO_RETRY = "Do not repeat it unless the user asks you to."


@dataclass(frozen=True)
class SubstituteResult:
    """A result that the guard gives without running the tool."""

    text: str
    failed: bool = True
    decision: str | None = None  # the type of the decision that stopped the call
    output: tuple[str, bytes] | None = None  # what the tool returned earlier, serialized
    error: dict[str, Any] | None = None  # what the tool raised earlier, to be raised again


REPEATED = SubstituteResult(f"Not run again: one approval lets a call start once. {NO_RETRY}")
UNMATCHED = SubstituteResult(
    f"Not run: a reviewer decided on a call of this tool, but not on this one. {NO_RETRY}"
)
NOT_RUN = SubstituteResult("Not run: the turn ended before this call started.")


def declined(decided: DecidedAction, call_id: str | None) -> SubstituteResult:
    """Return the result of a call that was rejected, or answered by a person."""
    decision = decided.decision
    if isinstance(decision, Respond):
        return SubstituteResult(str(decision.message), failed=False, decision="respond")
    why = f"id {call_id}. {NO_RETRY}" if call_id else f"no reason. {NO_RETRY}"
    if isinstance(decision, Reject) and decision.message:
        why = f"reason: {decision.message}"
    text = f"User rejected the tool call for `{decided.action.name}` with {why}"
    return SubstituteResult(text, decision="reject")


def ended(call: Call, *, raises: bool = False) -> SubstituteResult:
    """Return the result of a call that has started before. If it `raises`, so does its error."""
    kept = (call.output_type, call.output) if call.output_type and call.output is not None else None
    if call.state == "succeeded":
        return SubstituteResult(call.result or "", failed=False, output=kept)
    if call.state == "not_run":
        return SubstituteResult(call.result or "", decision="reject")
    if call.state == "failed":
        doubt = "" if call.read_only else f"\nIt may have had its effect. {NO_RETRY}"
        error = call.error if raises else None
        return SubstituteResult(f"The call failed: {call.result}{doubt}", output=kept, error=error)
    if call.state == "released":
        return SubstituteResult("The call was waiting for an answer when the turn ended.")
    return SubstituteResult(f"{MAY_HAVE_RUN} It may have had its effect. {NO_RETRY}")
