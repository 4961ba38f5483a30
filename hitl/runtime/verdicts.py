"""What the model is told in place of a result, for a call that the desk did not let run."""

import json
from dataclasses import dataclass
from typing import Any

from langchain_core.messages import ToolMessage, add_notification_metadata

from hitl.i18n import N_
from hitl.store.calls import Call
from hitl.store.records import Record

MAY_HAVE_RUN = N_("It was broken off while running, so it may or may not have happened.")
_NO_RETRY = "Do not repeat it unless the user asks you to."


@dataclass(frozen=True)
class Verdict:
    """A result that no tool's body made."""

    text: str
    failed: bool = True
    decision: str | None = None

    def message(self, name: str, call_id: str, message_id: str | None = None) -> ToolMessage:
        """The result of this call. A decision is marked as LangChain's middleware marks it."""
        status = "error" if self.failed else "success"
        made = ToolMessage(self.text, id=message_id, tool_call_id=call_id, name=name, status=status)
        if self.decision is None:
            return made
        data = {"decision": self.decision}
        return add_notification_metadata(made, source="hitl_interrupt_decision", data=data)


ALTERED = Verdict("Not run: the arguments were changed after the reviewer approved them.")
NOT_RUN = Verdict("Not run: the turn ended before this call started.")


def declined(record: Record, call_id: str | None) -> Verdict:
    """For a call that was rejected, or answered by a person."""
    if record.decision == "respond":
        return Verdict(str(record.message), failed=False, decision="respond")
    why = f"reason: {record.message}" if record.message else f"id {call_id}. {_NO_RETRY}"
    return Verdict(f"User rejected the tool call for `{record.name}` with {why}", decision="reject")


def ended(call: Call) -> Verdict:
    """For a call that had started before."""
    if call.state == "succeeded":
        return Verdict(call.result or "", failed=False)
    if call.state == "failed":
        return Verdict(f"The call failed: {call.result}\nIt may have had its effect. {_NO_RETRY}")
    if call.state == "released":
        return Verdict("The call was waiting for an answer when the turn ended.")
    return Verdict(f"{MAY_HAVE_RUN} {_NO_RETRY}")


def with_edit_notice(output: Any, call: Call) -> Any:
    """The model's history keeps its own arguments, so its result says which ones ran."""
    if not isinstance(output, ToolMessage) or not isinstance(output.content, str):
        return output
    notice = (
        "Note: a human reviewer changed this call on purpose; do not repeat your version. "
        f"Executed instead: {call.name} with arguments {json.dumps(call.args)}."
    )
    return output.model_copy(update={"content": f"{notice}\n\nTool response:\n{output.content}"})
