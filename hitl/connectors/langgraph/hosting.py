"""Prepares a loaded graph for one thread."""

from hitl.runtime.agent import Agent, Graph
from hitl.store.threads import Thread


def graph_for(agent: Agent, thread: Thread) -> Graph:
    """Return the graph on which this thread runs."""
    return agent.graph
