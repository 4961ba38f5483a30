"""Graphs for real servers. They run on an older LangGraph too, and know nothing of the desk."""

import asyncio
import json
import operator
from pathlib import Path
from typing import Annotated

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain.tools import ToolException, tool
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AIMessageChunk
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult
from langgraph.func import entrypoint
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.runtime import Runtime
from langgraph.types import interrupt
from typing_extensions import TypedDict


def record(name, **args):
    with Path("ledger").open("a") as ledger:
        print(json.dumps([name, args]), file=ledger)


async def signalled(name):
    while not Path(f"signal-{name}").exists():
        await asyncio.sleep(0.02)


@tool
async def refund(order: str, amount: float) -> str:
    """Refund an order. One whose name starts with "slow" waits for the signal of that name."""
    record("refund", order=order, amount=amount)
    if order.startswith("slow"):
        await signalled(order)
    if order.startswith("broken"):
        raise RuntimeError("The bank did not confirm")
    if order.startswith("declined"):
        raise ToolException("The bank declined")
    return f"Refunded {amount} on {order}" + "." * (6_000_000 * order.startswith("huge"))


refund.handle_tool_error = True


class Clerk(BaseChatModel):
    """Reads "a+b c" as two refunds at once and then a third. It ends by repeating their results."""

    @property
    def _llm_type(self):
        return "clerk"

    def bind_tools(self, tools, **options):
        return self

    def _generate(self, messages, stop=None, run_manager=None, **options):
        asked = sum(len(getattr(message, "tool_calls", [])) for message in messages)
        assert asked == sum(m.type == "tool" for m in messages), "a call has no result"
        start = max(i for i, message in enumerate(messages) if message.type == "human")
        turn = messages[start:]
        if left := turn[0].text.split()[sum(message.type == "ai" for message in turn) :]:
            calls = [
                {"name": "refund", "args": {"order": order, "amount": 80.0}, "id": f"c{asked + i}"}
                for i, order in enumerate(left[0].split("+"))
            ]
            reply = AIMessage("", tool_calls=calls)
        else:
            reply = AIMessage(" | ".join(["Results", *(m.text for m in turn if m.type == "tool")]))
        return ChatResult(generations=[ChatGeneration(message=reply)])


class Talker(Clerk):
    """Streams half a sentence, and the rest on the signal that the person's message names."""

    async def _astream(self, messages, stop=None, run_manager=None, **options):
        yield ChatGenerationChunk(message=AIMessageChunk("The first half, "))
        await signalled(messages[-1].text)
        yield ChatGenerationChunk(message=AIMessageChunk("and the second."))


def chain(*nodes, state=MessagesState, context=None, **options):
    builder = StateGraph(state, context).add_sequence(nodes)
    return builder.add_edge(START, nodes[0].__name__).compile(**options)


def ask(state):
    """Raise each payload of the person's message, which is a JSON list, and repeat the answers."""
    answers = [interrupt(payload) for payload in json.loads(state["messages"][-1].text)]
    return {"messages": [AIMessage(f"Got {json.dumps(answers)}")]}


def pay(state):
    """Take any truthy answer as a yes."""
    order = state["messages"][-1].text
    if is_paid := interrupt(f"Pay {order}?"):
        record("pay", order=order, amount=700)
    return {"messages": [AIMessage("Paid" if is_paid else "Not paid")]}


def rehearse(state, config, runtime):
    """Ask, and then repeat the run's settings."""
    interrupt("Go on?")
    seen = [config["configurable"].get("dry_run"), (runtime.context or {}).get("office")]
    return {"messages": [AIMessage(f"Saw {seen}")]}


class Branch(TypedDict):
    office: str
    user_id: str


def greet(state, config, runtime: Runtime[Branch]):
    words = runtime.context["office"], runtime.context["user_id"], config["configurable"]["user_id"]
    return {"messages": [AIMessage(" ".join(words))]}


def fail(state):
    if not Path(f"signal-{state['messages'][-1].text}").exists():
        raise ValueError("The printer is jammed")
    return {"messages": [AIMessage("Printed")]}


class Job(TypedDict):
    topic: str
    report: Annotated[str, operator.add]


def write(state):
    record("write", topic=state["topic"])
    return {"report": f"All about {state['topic']}"}


@entrypoint()
def shouter(words: str) -> str:
    return words.upper()


decisions = {"allowed_decisions": ["approve", "edit", "reject", "respond"]}
refunds = create_agent(
    Clerk(), [refund], middleware=[HumanInTheLoopMiddleware({"refund": decisions})]
)
nested = StateGraph(MessagesState).add_node("clerk", refunds).add_edge(START, "clerk").compile()
stepper = create_agent(Clerk(), [refund], interrupt_before=["tools"])
twice = create_agent(
    Clerk(),
    [refund],
    middleware=[HumanInTheLoopMiddleware({"refund": decisions})],
    interrupt_after=["model"],
)
talker = create_agent(Talker(), [])
asker = chain(ask)
payer = chain(pay)
pair = StateGraph(MessagesState).add_node("one", pay).add_node("other", pay)
pair = pair.add_edge(START, "one").add_edge(START, "other").compile()
rehearser = chain(rehearse, context=Branch)
greeter = chain(greet, context=Branch)
printer = chain(fail)
writer = chain(write, state=Job, interrupt_before=["write"])
