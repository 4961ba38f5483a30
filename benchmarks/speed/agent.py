"""The agent under every measure: each request makes one reviewed call, then one reply."""

import asyncio
import time
from collections import Counter
from typing import Any, Self

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain.tools import tool
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langgraph.checkpoint.base import BaseCheckpointSaver

MESSAGES_PER_TURN = 4  # the request, the call, its result and the reply
refunds: Counter[int] = Counter()


def request(order: int) -> str:
    """What a person asks."""
    return f"The parcel arrived damaged, so please refund order {order}"


def reply(order: int) -> str:
    """What the agent says once the refund is made. No other message holds these words."""
    return f"Order {order} is settled, and the money should arrive within three working days."


class Script(BaseChatModel):
    """Proposes a refund after `delay` seconds, and replies to its result at once."""

    delay: float = 0

    @property
    def _llm_type(self) -> str:
        return "script"

    def bind_tools(self, tools: Any, **options: Any) -> Self:
        return self

    def _generate(self, messages: list[BaseMessage], *args: Any, **options: Any) -> ChatResult:
        if self.delay and messages[-1].type == "human":
            time.sleep(self.delay)
        return _answer(messages[-1])

    async def _agenerate(
        self, messages: list[BaseMessage], *args: Any, **options: Any
    ) -> ChatResult:
        if self.delay and messages[-1].type == "human":
            await asyncio.sleep(self.delay)
        return _answer(messages[-1])


@tool
def refund(order: int, amount: float) -> str:
    """Refunds an order."""
    refunds[order] += 1
    return f"Refunded {amount} on order {order}"


def build(saver: BaseCheckpointSaver[Any] | None = None, delay: float = 0) -> Any:
    """The graph."""
    gate = HumanInTheLoopMiddleware({"refund": True})
    return create_agent(Script(delay=delay), [refund], middleware=[gate], checkpointer=saver)


def _answer(last: BaseMessage) -> ChatResult:
    order = int(last.text.split()[-1])
    call = {"name": "refund", "args": {"order": order, "amount": 80.0}, "id": f"call_{order}"}
    said = AIMessage("", tool_calls=[call]) if last.type == "human" else AIMessage(reply(order))
    return ChatResult(generations=[ChatGeneration(message=said)])


clerk = build()
