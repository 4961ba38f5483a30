"""The input that starts a turn."""

import asyncio
from typing import Any

from langchain_core.messages import BaseMessage, ToolMessage
from langgraph.types import StateSnapshot

from hitl.connectors.langgraph.loading import context
from hitl.connectors.langgraph.messages import messages_of, proposals
from hitl.connectors.langgraph.running.streaming import GraphStream
from hitl.connectors.langgraph.tools.tool_hook import as_message
from hitl.guard import substitutes
from hitl.guard.matching import Proposal
from hitl.store import calls, records, runs
from hitl.store.database import Database


async def opening(passes: GraphStream, state: StateSnapshot) -> Any:
    """The person's message, after a result for each call that a broken-off turn left open.

    Providers refuse a history in which a call has no result.
    """
    run = passes.guard.run
    await asyncio.to_thread(_note_start, passes, state.config["configurable"].get("checkpoint_id"))
    if passes.agent.start_form is not None:
        return context.turn_input(passes.agent, run.message, run.id, [])
    if state.tasks:
        # New input drops what the unfinished step wrote, so look at the checkpoint alone.
        state = await passes.agent.graph.aget_state(state.config)
    history = messages_of(state.values)
    left_open = proposals(history) if history and history[-1].type in ("ai", "tool") else []
    closing: list[BaseMessage] = [
        await asyncio.to_thread(_closing, passes.guard.database, run.thread_id, proposal)
        for proposal in left_open
    ]
    passes.recorder.know(closing)
    return context.turn_input(passes.agent, run.message, run.id, closing)


def _note_start(passes: GraphStream, checkpoint_id: str | None) -> None:
    """A branch with another message starts from here."""
    if checkpoint_id:
        with passes.guard.database.write(flush=False) as tx:
            runs.change(tx, passes.guard.run.id, checkpoint_id=checkpoint_id)


def _closing(database: Database, thread_id: str, proposal: Proposal) -> ToolMessage:
    with database.read() as tx:
        call = calls.of_proposal(tx, thread_id, proposal.key)
        decided = records.of_proposal(tx, thread_id, proposal.key)
    result = substitutes.ended(call) if call else substitutes.NOT_RUN
    if not call and decided and not decided[-1].goes_on:
        result = substitutes.declined(decided[-1], proposal.id)
    return as_message(result, proposal.name, proposal.id, f"{proposal.key}:closed")
