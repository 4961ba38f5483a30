"""Records the results of a model's calls that did not pass the guard."""

from collections.abc import Container

import sqlalchemy as sa
from langchain_core.messages import BaseMessage
from langgraph.prebuilt import ToolNode

from hitl.connectors.langgraph.loading.agent import Agent
from hitl.connectors.langgraph.messages import proposal_of
from hitl.connectors.langgraph.tools.discovery import Place
from hitl.connectors.langgraph.transcript import content
from hitl.store import calls, entries, records, runs


class UnguardedResults:
    """The guard writes the results of the calls that it sees. This writes the others."""

    def __init__(self, run: runs.Run, agent: Agent, journaled: Container[str]) -> None:
        self._run = run
        self._agent = agent
        self._journaled = journaled

    def is_journaled(self, messages: list[BaseMessage], position: int) -> bool:
        answered = proposal_of(messages, position)
        return answered is not None and answered.key in self._journaled

    def write(self, tx: sa.Connection, messages: list[BaseMessage], position: int) -> None:
        """Write the tool message at this position, unless the guard has written its call."""
        message = messages[position]
        if (call := proposal_of(messages, position)) is None:
            return
        thread_id, key = self._run.thread_id, call.key
        decided = records.of_proposal(tx, thread_id, key)
        refused = decided and decided[-1].outcome == "not_run"
        if refused or calls.of_proposal(tx, thread_id, key):
            return
        # A node may have asked about the call, and then made it with arguments of its own.
        if any(record.call_key for record in decided):
            return
        result = content.of_message(message)
        state: records.Outcome = "failed" if result.failed else "succeeded"
        if decided and (tool := self._agent.tools.find(call.name, None)):
            # The journal saw no start. A tool node has no other way to run its tool; a node has.
            state = "not_run" if any(map(_is_tool_node, tool.places)) else "unknown"
        args = decided[-1].approved_args if decided else call.args
        details = {"name": call.name, "args": args, "state": state, **result.details}
        entries.add(tx, thread_id, "tool", result.text, key=key, **details)
        for record in decided:
            if record.outcome == "queued":
                records.set_outcome(tx, record, state, result.text, call_key=key)


def _is_tool_node(place: Place) -> bool:
    return isinstance(place.graph.nodes[place.node].bound, ToolNode)
