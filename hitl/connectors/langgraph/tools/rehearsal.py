"""In a rehearsal no tool's body runs. A call gets a recorded result, or one that a tester types."""

from dataclasses import replace
from typing import Any

import sqlalchemy as sa
from langchain_core.messages import ToolMessage
from langchain_core.tools import BaseTool
from langgraph.types import Command

from hitl.connectors.langgraph.loading.agent import LoadedGraph
from hitl.connectors.langgraph.messages import messages_of
from hitl.db import calls, threads
from hitl.db.calls import Call
from hitl.domain.events import Event
from hitl.domain.review import StoredAction
from hitl.domain.thread import Thread
from hitl.domain.values import same, title_of
from hitl.forms.masking import SecretMask
from hitl.i18n import N_

_RESULT_SCHEMA = {
    "type": "object",
    "properties": {
        "result": {"type": "string", "title": N_("Result"), "format": "multiline"},
        "failed": {"type": "boolean", "title": N_("It is an error")},
    },
    "required": ["result"],
}


def only_hands_on(tool: BaseTool) -> bool:
    """Return whether this is deepagents' `task`, which does nothing but run a subagent."""
    home = getattr(getattr(tool, "func", None), "__module__", "")
    return tool.name == "task" and home.startswith("deepagents.")


def recorded(tx: sa.Connection, call: Call) -> Call | None:
    """Return the same call with a result, in this thread or in one that it branched from."""
    thread: Thread | None = threads.get(tx, call.thread_id)
    while thread and thread.rehearsal != "strict":
        ended = calls.with_results(tx, thread.id, call.name)
        if alike := [earlier for earlier in ended if same(earlier.args, call.args)]:
            return next((c for c in alike if c.proposal == call.proposal), alike[-1])
        thread = threads.get(tx, thread.parent_id) if thread.parent_id else None
    return None


def readdressed(output: Any, call_id: str | None) -> Any:
    """Return a recorded output as the result of this call."""
    if isinstance(output, ToolMessage):
        fresh = {"id": None, "tool_call_id": call_id}
        return output.content if call_id is None else output.model_copy(update=fresh)
    if isinstance(output, Command) and isinstance(output.update, dict) and call_id is not None:
        messages = [readdressed(message, call_id) for message in messages_of(output.update)]
        return replace(output, update={**output.update, "messages": messages})
    return [readdressed(item, call_id) for item in output] if isinstance(output, list) else output


def question(call: Call, agent: LoadedGraph) -> StoredAction:
    """Return the action that asks the tester for a call's result."""
    tool = agent.tools.find(call.name, None)
    args = SecretMask(tool.schema if tool else None, call.args).shown
    asked = Event("rehearsal_result", action=title_of(call.name))
    return StoredAction(
        "question",
        call.name,
        str(asked),
        args,
        _RESULT_SCHEMA,
        ["respond"],
        running_call=call.key,
        description_event=asked,
    )
