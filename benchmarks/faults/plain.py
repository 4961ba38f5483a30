"""The same agents on plain LangGraph, driven as a careful, ordinary program would."""

import sqlite3
import uuid
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from langchain_core.messages import ToolMessage
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.types import Command, StateSnapshot

from benchmarks.faults.agents import AGENTS
from benchmarks.faults.trial import PATIENCE_SECONDS, Pause, Trial
from hitl.domain.review import Decision


class Plain:
    """A `System` of `SqliteSaver` and `invoke`, with no journal or lock of its own."""

    def __init__(self, database: str) -> None:
        self._connection = sqlite3.connect(database, PATIENCE_SECONDS, check_same_thread=False)
        saver = SqliteSaver(self._connection)
        saver.setup()
        self._graphs = {name: graph.copy({"checkpointer": saver}) for name, graph in AGENTS.items()}

    def careless_beside(self, trial: Trial) -> AbstractContextManager[None]:
        return nullcontext()

    def start(self, agent: str) -> str:
        return f"{agent}/{uuid.uuid4()}"

    def has_message(self, thread: str) -> bool:
        return self._state(thread).created_at is not None

    def send(self, thread: str, message: str) -> None:
        self._invoke(thread, {"messages": [("user", message)]})

    def recover(self, thread: str) -> None:
        """Go on with no input, which uses any saved answers and else pauses again."""
        state = self._state(thread)
        if state.tasks and not _at_breakpoint(thread, state):
            self._invoke(thread, None)

    def retry_if_set_aside(self, thread: str) -> bool:
        return False

    def pause(self, thread: str) -> Pause | None:
        state = self._state(thread)
        if _at_breakpoint(thread, state):
            requests = state.values["messages"][-1].tool_calls
        else:
            values = [interrupt.value for interrupt in state.interrupts]
            requests = [one for value in values for one in value.get("action_requests", [value])]
        calls = [request["args"]["call"] for request in requests]
        return Pause(" ".join(calls), thread, calls) if calls else None

    def decide(self, pause: Pause, decisions: list[Decision], by: str) -> bool:
        """Resume by interrupt id, after checking that the same pause is still open."""
        state = self._state(pause.thread)
        if self.pause(pause.thread) != pause:
            return False
        if _at_breakpoint(pause.thread, state):
            self._amend(pause.thread, state, decisions[0])
            self._invoke(pause.thread, None)
        elif "action_requests" in state.interrupts[0].value:
            answer = {state.interrupts[0].id: {"decisions": decisions}}
            self._invoke(pause.thread, Command(resume=answer))
        else:
            ids = [interrupt.id for interrupt in state.interrupts]
            self._invoke(pause.thread, Command(resume=dict(zip(ids, decisions, strict=True))))
        return True

    def last_message(self, thread: str) -> str:
        return str(self._state(thread).values["messages"][-1].text)

    def recorded(self, thread: str) -> None:
        """There is no audit trail."""

    def chain_fault(self) -> None:
        """There is no hash chain."""

    def close(self) -> None:
        self._connection.close()

    def _amend(self, thread: str, state: StateSnapshot, decision: Decision) -> None:
        proposal = state.values["messages"][-1]
        [call] = proposal.tool_calls
        graph, config = self._graph(thread)
        if decision["type"] == "reject":
            refusal = ToolMessage("Rejected.", tool_call_id=call["id"])
            graph.update_state(config, {"messages": [refusal]}, as_node="tools")
        elif decision["type"] == "edit":
            call = {**call, "args": decision["edited_action"]["args"]}
            edited = proposal.model_copy(update={"tool_calls": [call]})
            graph.update_state(config, {"messages": [edited]}, as_node="model")

    def _graph(self, thread: str) -> tuple[Any, dict[str, Any]]:
        return self._graphs[thread.partition("/")[0]], {"configurable": {"thread_id": thread}}

    def _state(self, thread: str) -> StateSnapshot:
        graph, config = self._graph(thread)
        state: StateSnapshot = graph.get_state(config)
        return state

    def _invoke(self, thread: str, step: Any) -> None:
        graph, config = self._graph(thread)
        graph.invoke(step, config, durability="sync")


def _at_breakpoint(thread: str, state: StateSnapshot) -> bool:
    return thread.startswith("breakpoint/") and state.next == ("tools",)
