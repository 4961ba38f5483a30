"""One agent whose context chooses its model. Only model "a" always refunds the right amount."""

from dataclasses import dataclass
from itertools import cycle

from langchain_core.messages import AIMessage
from langgraph.runtime import get_runtime

from tests.kit import agent, calls

USAGE = {"input_tokens": 100, "output_tokens": 10, "total_tokens": 110}


@dataclass
class Context:
    model: str = "a"
    site: str = "north"


def tiered():
    amounts = {"a": cycle([80]), "b": cycle([800]), "fickle": cycle([80, 800, 80])}

    def turn(messages):
        context, said = get_runtime().context, AIMessage("Done")
        if messages[-1].type == "human":
            said = calls(("refund", {"order": 1, "amount": next(amounts[context.model])}))
        about = {"model_name": f"{context.model} in the {context.site}"}
        return said.model_copy(update={"usage_metadata": USAGE, "response_metadata": about})

    return agent(turn, turn, context_schema=Context)
