"""A scripted model, and tools that write their effects to a ledger. Everything else is real."""

import asyncio
import json
import os
import re
import time
from pathlib import Path
from typing import Any

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain.tools import tool
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AIMessageChunk
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult
from langgraph.graph import START, MessagesState, StateGraph


class Ledger:
    """Effects and signals, kept in files so that other processes share them."""

    def __init__(self, folder=None):
        self.folder = Path(folder or os.environ["TEST_LEDGER"])

    def add(self, name, /, **args):
        with (self.folder / "ledger").open("a") as file:
            file.write(json.dumps([name, args], default=str) + "\n")

    @property
    def calls(self):
        path = self.folder / "ledger"
        lines = path.read_text().splitlines() if path.exists() else []
        return [tuple(json.loads(line)) for line in lines]

    def signal(self, name):
        (self.folder / f"signal-{name}").touch()

    def signalled(self, name):
        return (self.folder / f"signal-{name}").exists()


def until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
    return found


def calls(*proposed, text=""):
    """One turn of the model's, from (name, args) pairs. Ids repeat, as with some providers."""
    numbered = enumerate(proposed)
    return AIMessage(
        text, tool_calls=[{"name": n, "args": a, "id": f"call_{i}"} for i, (n, a) in numbered]
    )


class Script(BaseChatModel):
    """Plays its turns after each human message, then repeats the results that it was given."""

    turns: list[Any]

    @property
    def _llm_type(self):
        return "script"

    def bind_tools(self, tools, **options):
        return self

    def _generate(self, messages, stop=None, run_manager=None, **options):
        owed = []
        for message in messages:
            if message.type == "tool":
                owed.remove(message.tool_call_id)
            else:
                assert not owed, "a provider refuses a call that has no result"
                made = [
                    *getattr(message, "tool_calls", []),
                    *getattr(message, "invalid_tool_calls", []),
                ]
                owed = [call["id"] for call in made]
        assert not owed, "a provider refuses a call that has no result"
        start = max(i for i, message in enumerate(messages) if message.type == "human")
        played = sum(message.type == "ai" for message in messages[start:])
        if played < len(self.turns):
            turn = self.turns[played]
            turn = turn(messages) if callable(turn) else turn
        else:
            turn = " | ".join(["Results", *(m.text for m in messages[start:] if m.type == "tool")])
        reply = AIMessage(turn) if isinstance(turn, str) else turn.model_copy(deep=True)
        return ChatResult(generations=[ChatGeneration(message=reply)])


class Talker(BaseChatModel):
    """Streams the first half of a sentence, and the rest on the signal "go-on"."""

    @property
    def _llm_type(self):
        return "talker"

    def _generate(self, messages, stop=None, run_manager=None, **options):
        raise AssertionError("replies must stream")

    async def _astream(self, messages, stop=None, run_manager=None, **options):
        for word in re.findall(r"\S+ ?", "The first half, and the second."):
            while word == "and " and not Ledger().signalled("go-on"):
                await asyncio.sleep(0.01)
            yield ChatGenerationChunk(message=AIMessageChunk(word))


@tool
def refund(order: int, amount: float) -> str:
    """Refunds an order. Only the first sentence is for the reviewer."""
    Ledger().add("refund", order=order, amount=amount)
    return f"Refunded {amount} on {order}"


@tool
def note(text: str) -> str:
    """Adds a note."""
    Ledger().add("note", text=text)
    return f"Noted: {text}"


@tool
def charge(cents: int) -> str:
    """Charges a card."""
    Ledger().add("charge", cents=cents)
    raise TimeoutError("The bank did not confirm")


@tool
def transfer(amount: int) -> str:
    """Sends money, and returns on the signal "bank"."""
    ledger = Ledger()
    ledger.add("transfer", amount=amount)
    until(lambda: ledger.signalled("bank") or not ledger.folder.exists())
    return f"Sent {amount}"


@tool
async def upload(name: str) -> str:
    """Uploads a file, and returns on the signal "bank"."""
    Ledger().add("upload", name=name)
    while not Ledger().signalled("bank"):
        await asyncio.sleep(0.01)
    return f"Uploaded {name}"


REFUND = ("refund", {"order": 1042, "amount": 80.0})
TOOLS = [refund, note, charge, transfer, upload]


def agent(*turns, review=None, mode="batched", tools=TOOLS, middleware=(), **options):
    """An agent whose tools are all reviewed, but for `note`."""
    review = {t.name: True for t in tools if t is not note} if review is None else review
    gate = HumanInTheLoopMiddleware(review, interrupt_mode=mode)
    model = Script(turns=list(turns))
    return create_agent(model, tools, middleware=[gate, *middleware], **options)


def one_node(node, name="only"):
    """A graph of one function, or of one subgraph."""
    return StateGraph(MessagesState).add_node(name, node).add_edge(START, name).compile()


def approve():
    return {"type": "approve"}


def edit(name, /, **args):
    return {"type": "edit", "edited_action": {"name": name, "args": args}}


def reject(message=None):
    return {"type": "reject", **({} if message is None else {"message": message})}


def respond(message):
    return {"type": "respond", "message": message}


class Chat:
    """One thread on a desk. Ana asks, and Ben decides."""

    def __init__(self, desk, thread=None, agent="agent"):
        self.desk = desk
        self.thread = thread or desk.start(agent, by="ana")

    def send(self, message="Go"):
        self.desk.send(self.thread, message, by="ana")
        return self.wait()

    def decide(self, *decisions):
        self.desk.decide(self.review.id, list(decisions), by="ben")
        return self.wait()

    def retry(self):
        self.desk.retry(self.thread, by="ana")
        return self.wait()

    def wait(self):
        return self.desk.wait(self.thread, timeout=60)

    @property
    def review(self):
        """The open review, with its internal fields."""
        [review] = self.desk.view.open_reviews(self.thread)
        return review

    @property
    def transcript(self):
        return self.desk.transcript(self.thread)

    @property
    def last(self):
        return self.transcript[-1].text

    @property
    def audit(self):
        return self.desk.audit(self.thread)

    @property
    def outcomes(self):
        return [record.outcome for record in self.audit]
