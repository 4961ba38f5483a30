"""What a caller gets in place of a result, when the guard does not let its call start."""

from dataclasses import dataclass

from hitl.domain.events import Event
from hitl.domain.records import Record
from hitl.store.calls import Call

MAY_HAVE_RUN = Event("call_may_have_run")
NO_RETRY = "Do not repeat it unless the user asks you to."


@dataclass(frozen=True)
class SubstituteResult:
    """A result that the guard gives without running the tool."""

    text: str
    failed: bool = True
    decision: str | None = None  # the type of the decision that stopped the call
    output: tuple[str, bytes] | None = None  # what the tool returned earlier, serialized


ALTERED = SubstituteResult("Not run: the arguments were changed after the reviewer approved them.")
UNMATCHED = SubstituteResult(
    f"Not run: a reviewer decided on a call of this tool, but not on this one. {NO_RETRY}"
)
NOT_RUN = SubstituteResult("Not run: the turn ended before this call started.")


def declined(record: Record, call_id: str | None) -> SubstituteResult:
    """Return the result of a call that was rejected, or answered by a person."""
    if record.decision == "respond":
        return SubstituteResult(str(record.message), failed=False, decision="respond")
    why = f"id {call_id}. {NO_RETRY}" if call_id else f"no reason. {NO_RETRY}"
    why = f"reason: {record.message}" if record.message else why
    text = f"User rejected the tool call for `{record.name}` with {why}"
    return SubstituteResult(text, decision="reject")


def ended(call: Call) -> SubstituteResult:
    """Return the result of a call that has started before."""
    kept = (call.output_type, call.output) if call.output_type and call.output is not None else None
    if call.state == "succeeded":
        return SubstituteResult(call.result or "", failed=False, output=kept)
    if call.state == "not_run":
        return SubstituteResult(call.result or "", decision="reject")
    if call.state == "failed":
        text = f"The call failed: {call.result}\nIt may have had its effect. {NO_RETRY}"
        return SubstituteResult(text, output=kept)
    if call.state == "released":
        return SubstituteResult("The call was waiting for an answer when the turn ended.")
    return SubstituteResult(f"{MAY_HAVE_RUN} It may have had its effect. {NO_RETRY}")
