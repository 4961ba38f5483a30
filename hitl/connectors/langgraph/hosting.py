"""Gives a loaded graph what LangGraph's server would give it, and prepares it for one thread."""

from langgraph.store.base import BaseStore

from hitl.runtime.agent import Agent, Graph
from hitl.store.checkpoints import Checkpoints
from hitl.store.database import Database
from hitl.store.threads import Thread


async def hosted(graph: Graph, database: Database | None, store: BaseStore) -> Graph:
    """Return a copy of the graph with the desk's checkpointer, and this store if it has none."""
    saver = Checkpoints.of(database) if database else None
    return graph.copy({"checkpointer": saver, "store": graph.store or store})


def graph_for(agent: Agent, thread: Thread) -> Graph:
    """Return the graph on which this thread runs."""
    return agent.graph
