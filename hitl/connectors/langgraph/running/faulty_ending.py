"""Fails a turn that ended on a faulty reply, so that Try again asks the model again.

Replaying the checkpoint would also repeat the nodes that ran beside the model's, and the whole of a
subgraph. So the thread is put back as it would be if only the model's node had failed.
"""

import asyncio
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import WRITES_IDX_MAP

from hitl.connectors.langgraph.internals import ERROR
from hitl.connectors.langgraph.messages import as_mapping, messages_of
from hitl.connectors.langgraph.models.model_watch import Watch
from hitl.connectors.langgraph.running.streaming import GraphStream
from hitl.errors import StoreUnavailable
from hitl.store import runs
from hitl.store.graph import graph_state, graph_tables

# LangChain's own `after_model` middleware that leaves a reply's text alone.
_NOT_GUARDRAILS = ("HumanInTheLoop", "TodoList", "ModelCallLimit", "ToolCallLimit")


async def check(stream: GraphStream, watch: Watch, values: Any) -> None:
    """If the graph finished on a faulty reply, take back the steps since then and raise."""
    messages = messages_of(values)
    found = watch.ended_on(messages[-1] if messages else None, as_mapping(values) or {"": values})
    if found is None:
        return
    config, error = found
    await asyncio.to_thread(_rewind, stream, config, error)
    if error.fault == "filtered":
        await stream.recorder.state((await stream.state()).values)  # takes its text off the chat
    raise error


def has_guardrail(graph: Any) -> bool:
    """Return whether the graph has middleware that may change a reply after the model's node."""
    graphs = [graph, *(inner for _, inner in graph.get_subgraphs(recurse=True))]
    return any(
        name.endswith((".after_model", ".after_agent")) and not name.startswith(_NOT_GUARDRAILS)
        for one in graphs
        for name in getattr(one, "nodes", ())
    )


def _rewind(stream: GraphStream, config: RunnableConfig, error: Exception) -> None:
    """Mark the task with this config as failed, and also each task that it ran inside."""
    run, writes = stream.guard.run, graph_tables.writes
    path = config["metadata"]["langgraph_checkpoint_ns"].split("|")
    task_ids = [part.rpartition(":")[2] for part in path]
    kind, body = stream.saver.serde.dumps_typed(repr(error))
    with stream.guard.database.write() as tx:
        if not runs.if_claimed(tx, run):
            raise StoreUnavailable("Another worker has taken this run over.")
        for namespace, checkpoint_id in config["configurable"]["checkpoint_map"].items():
            place = {"thread_id": run.thread_id, "checkpoint_ns": namespace}
            for table in (graph_tables.checkpoints, writes):
                later = table.c.checkpoint_id > checkpoint_id
                tx.execute(table.delete().filter_by(**place).where(later))
            own = writes.c.task_id.in_(task_ids) & (writes.c.checkpoint_id == checkpoint_id)
            # Interrupts and their answers have negative indexes, and stay.
            results = own & (writes.c.idx >= 0)
            tasks = {
                row.task_id: row._asdict()
                for row in tx.execute(writes.select().filter_by(**place).where(results))
            }
            tx.execute(writes.delete().filter_by(**place).where(results))
            failed = {"idx": WRITES_IDX_MAP[ERROR], "channel": ERROR, "type": kind, "value": body}
            if rows := [row | failed for row in tasks.values()]:
                graph_state.add(tx, writes, rows, replace=True)
