"""Builds the input that starts a turn."""

from typing import Any

import sqlalchemy as sa
from langchain_core.messages import BaseMessage, ToolMessage
from langgraph.types import StateSnapshot

from hitl.connectors.langgraph.loading import context
from hitl.connectors.langgraph.messages import messages_of, proposals
from hitl.connectors.langgraph.running import left_calls
from hitl.connectors.langgraph.running.streaming import GraphStream
from hitl.connectors.langgraph.tools.tool_hook import as_message
from hitl.db import actions, calls, entries, runs
from hitl.runs.guard import substitutes
from hitl.runs.guard.matching import Proposal


async def opening(stream: GraphStream, state: StateSnapshot) -> Any:
    """Return the person's message, after a result for each call that the last turn left open.

    Providers refuse a history in which a call has no result.
    """
    run = stream.context.run
    if checkpoint_id := state.config["configurable"].get("checkpoint_id"):
        # A branch with another message starts from here.
        await stream.context.write(lambda tx: runs.change(tx, run.id, checkpoint_id=checkpoint_id))
    if stream.agent.start_form is not None:
        return context.turn_input(stream.agent, run.message, run.id, [])
    if state.tasks:
        # New input drops what the unfinished step wrote, so look at the checkpoint alone.
        state = await stream.graph.aget_state(state.config)
    history = messages_of(state.values)
    results: list[BaseMessage] = []
    if history and history[-1].type in ("ai", "tool") and (left_open := proposals(history)):
        results = await stream.context.read(
            lambda tx: [result_of(tx, run.thread_id, proposal) for proposal in left_open]
        )
    results += left_calls.closing(history)
    stream.recorder.mark_written(results)
    sent = await stream.context.read(lambda tx: entries.details(tx, run.thread_id, run.id))
    about = {"language": sent["language"]} if "language" in sent else {}
    return context.turn_input(stream.agent, run.message, run.id, results, **about)


def result_of(tx: sa.Connection, thread_id: str, proposal: Proposal) -> ToolMessage:
    """Return what the model is told of a call that its turn left without a result."""
    call = calls.of_proposal(tx, thread_id, proposal.key)
    decided = actions.of_proposal(tx, thread_id, proposal.key)
    result = substitutes.ended(call) if call else substitutes.NOT_RUN
    if not call and decided and not decided[-1].goes_on:
        result = substitutes.declined(decided[-1], proposal.id)
    return as_message(result, proposal.name, proposal.id, f"{proposal.key}:closed")
