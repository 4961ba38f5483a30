"""What a run gives its graph beside the input: the context, and who is asking."""

from typing import Any

from hitl.runtime.agent import Agent
from hitl.store.threads import Thread


def configurable(agent: Agent, thread: Thread) -> dict[str, Any]:
    """Return the `configurable` part of the config for this thread's runs."""
    return {"thread_id": thread.id}


def runtime_context(agent: Agent, thread: Thread) -> Any:
    """Return the value for `context=` in this thread's runs."""
    return None


def turn_input(agent: Agent, message: Any, message_id: str, before: list[Any]) -> Any:
    """Return the graph's input for a person's message, with the messages `before` it."""
    from langchain_core.messages import HumanMessage

    if agent.start_form is not None:
        return message
    return {"messages": [*before, HumanMessage(message, id=message_id)]}
