"""Fails a turn that ended on a faulty reply, so that Try again asks the model again.

Replaying the checkpoint would also repeat the nodes that ran beside the model's, and the whole of a
subgraph. So the thread is put back as it would be if only the model's node had failed.
"""

import asyncio
from typing import Any

from hitl.connectors.langgraph.messages import messages_of
from hitl.connectors.langgraph.running.streaming import GraphStream

# LangChain's own `after_model` middleware that leaves a reply's text alone.
_NOT_GUARDRAILS = ("HumanInTheLoop", "TodoList", "ModelCallLimit", "ToolCallLimit")


async def check(stream: GraphStream, values: Any) -> None:
    """If the graph finished on a faulty reply, take back the steps since then and raise."""
    messages = messages_of(values)
    found = stream.watch.ended_on(messages[-1]) if messages else None
    if found is None:
        return
    config, error = found
    if "checkpoint_map" in config["configurable"]:  # a node's own thread has no config
        await asyncio.to_thread(stream.saver.fail_task, stream.context.run, config, error)
    raise error


def has_guardrail(graph: Any) -> bool:
    """Return whether the graph has middleware that may change a reply after the model's node."""
    graphs = [graph, *(inner for _, inner in graph.get_subgraphs(recurse=True))]
    return any(
        name.endswith((".after_model", ".after_agent")) and not name.startswith(_NOT_GUARDRAILS)
        for one in graphs
        for name in getattr(one, "nodes", ())
    )
