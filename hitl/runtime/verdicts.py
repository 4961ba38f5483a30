"""What the model is told in place of a result, for a call that the desk did not let run."""

from hitl.store.calls import Call
from hitl.store.records import Record

ALTERED = "Not run: the arguments were changed after the reviewer approved them."
NOT_RUN = "Not run: the turn ended before this call started."
MAY_HAVE_RUN = "It was broken off while running, so it may or may not have happened."
_NO_RETRY = "Do not repeat it unless the user asks you to."


def declined(record: Record) -> str:
    """For a call that was rejected, or answered by a person."""
    if record.decision == "respond":
        return str(record.message)
    reason = f" with reason: {record.message}" if record.message else "."
    return f"User rejected the tool call for `{record.name}`{reason}\nIt did not run. {_NO_RETRY}"


def ended(call: Call) -> str:
    """For a call that had started before."""
    if call.state == "succeeded":
        return call.result or ""
    if call.state == "failed":
        return f"The call failed: {call.result}\nIt may have had its effect anyway. {_NO_RETRY}"
    if call.state == "released":
        return "The call was waiting for an answer when the turn ended, and did not finish."
    return f"{MAY_HAVE_RUN} {_NO_RETRY}"
