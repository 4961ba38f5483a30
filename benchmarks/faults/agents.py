"""Four ordinary agents with one tool. The user's message lists the calls of each turn."""

import json
import time
from pathlib import Path
from typing import Any

from deepagents import create_deep_agent
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain.tools import tool
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition

from benchmarks.faults.ledger import Ledger

AMOUNT = 80
REPLY = "All done."
TOOL_SECONDS = 0.02


def await_answer() -> None:
    """Wait as if for a remote service's answer, which comes after the effect."""
    time.sleep(TOOL_SECONDS)


@tool
def pay(ledger: str, call: str, amount: int) -> str:
    """Pays an amount."""
    Ledger(Path(ledger)).add("started", call=call, amount=amount)
    await_answer()
    return f"Paid {amount}"


class Model(BaseChatModel):
    """Proposes the calls that the message lists, or hands the message to a subagent."""

    delegates: bool = False

    @property
    def _llm_type(self) -> str:
        return "campaign"

    def bind_tools(self, tools: Any, **options: Any) -> "Model":
        return self

    def _generate(self, messages: list[BaseMessage], *args: Any, **options: Any) -> ChatResult:
        request = next(message.text for message in messages if message.type == "human")
        turns = [[("pay", args) for args in turn] for turn in json.loads(request)]
        if self.delegates:
            turns = [[("task", {"subagent_type": "payer", "description": request})]]
        played = sum(message.type == "ai" for message in messages)
        calls = [
            {"name": name, "args": args, "id": f"call_{played}_{position}"}
            for position, (name, args) in enumerate(turns[played] if turns[played:] else [])
        ]
        reply = AIMessage("" if calls else REPLY, tool_calls=calls)
        return ChatResult(generations=[ChatGeneration(message=reply)])


def _with_middleware(mode: Any) -> Any:
    gate = HumanInTheLoopMiddleware({"pay": True}, interrupt_mode=mode)
    return create_agent(Model(), [pay], middleware=[gate])


def _with_subagent() -> Any:
    told = {"name": "payer", "description": "Pays.", "system_prompt": "Pay."}
    payer: Any = {**told, "model": Model(), "tools": [pay], "interrupt_on": {"pay": True}}
    return create_deep_agent(model=Model(delegates=True), subagents=[payer])


def _with_breakpoint() -> Any:
    builder = StateGraph(MessagesState).add_node("tools", ToolNode([pay]))
    builder.add_node("model", lambda state: {"messages": [Model().invoke(state["messages"])]})
    builder.add_edge(START, "model").add_conditional_edges("model", tools_condition)
    return builder.add_edge("tools", "model").compile(interrupt_before=["tools"])


AGENTS = {
    "batched": _with_middleware("batched"),
    "per_call": _with_middleware("per_call"),
    "subagent": _with_subagent(),
    "breakpoint": _with_breakpoint(),
}
