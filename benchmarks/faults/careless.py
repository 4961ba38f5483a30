"""Five careless agents, and a person who talks to one of them while a trial goes on.

The message that each gets is the path of the trial's ledger.
"""

import os
import random
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain.tools import BaseTool, tool
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langgraph.graph import START, MessagesState, StateGraph

from benchmarks.faults.agents import REPLY, Model
from benchmarks.faults.ledger import Ledger
from hitl import Desk

FLOOD_CALLS = 2000
OUTPUT_CHARACTERS = 50_000_000
PATIENCE_SECONDS = 240
DEADLY = "kills its process"
HANGING = "hangs"


class Caller(Model):
    """Calls one tool a number of times at once, and then replies."""

    tool_name: str
    times: int

    def _generate(self, messages: list[BaseMessage], *args: Any, **options: Any) -> ChatResult:
        call = {"name": self.tool_name, "args": {"ledger": messages[0].text}}
        calls = [{**call, "id": f"call_{number}"} for number in range(self.times)]
        reply = AIMessage(REPLY) if messages[1:] else AIMessage("", tool_calls=calls)
        return ChatResult(generations=[ChatGeneration(message=reply)])


@tool
async def block(ledger: str) -> str:
    """Blocks its event loop until the trial's own conversation has ended."""
    _wait_for_ending(Ledger(Path(ledger)))
    return "Done"


@tool
def hang(ledger: str) -> None:
    """Never returns."""
    threading.Event().wait()


@tool
def flood(ledger: str) -> None:
    """Must never run, because every call of it is rejected."""
    Ledger(Path(ledger)).add("careless", as_expected=False)


@tool
def dump(ledger: str) -> str:
    """Returns far too much."""
    return "x" * OUTPUT_CHARACTERS


def die(state: MessagesState) -> None:
    """Kill the process, as the system does when it runs out of memory."""
    time.sleep(random.uniform(0, 0.3))
    Ledger(Path(state["messages"][0].text)).add("died")
    os.kill(os.getpid(), signal.SIGKILL)


def _calling(called: BaseTool, times: int = 1) -> Any:
    gate = HumanInTheLoopMiddleware({flood.name: True})
    return create_agent(Caller(tool_name=called.name, times=times), [called], middleware=[gate])


AGENTS = {
    DEADLY: StateGraph(MessagesState).add_node(die).add_edge(START, "die").compile(),
    "blocks its loop": _calling(block),
    HANGING: _calling(hang),
    "returns too much": _calling(dump),
    "floods": _calling(flood, FLOOD_CALLS),
}


@contextmanager
def beside(desk: Desk, agent: str, ledger: Ledger) -> Iterator[None]:
    """Hold a conversation with this agent in the background, and wait for it after the block."""
    person = threading.Thread(target=_converse, args=(desk, agent, ledger), daemon=True)
    person.start()
    yield
    person.join()


def _converse(desk: Desk, agent: str, ledger: Ledger) -> None:
    """Take the conversation from wherever it stands to its end, rejecting all that is asked."""
    thread = desk.start(agent, by="dee", key=ledger.path.name)
    if not desk.transcript(thread):
        desk.send(thread, str(ledger.path), by="dee")
    if agent == HANGING:
        _wait_for_ending(ledger)
        desk.stop(thread, by="dee")
    while (status := desk.wait(thread, PATIENCE_SECONDS)) != "idle":
        if status == "waiting":
            [review] = desk.pending(thread)
            desk.decide(review.id, [{"type": "reject"}] * len(review.actions), by="dee")
        elif agent != DEADLY and is_set_aside(desk, thread):  # by the campaign's own kills
            desk.retry(thread, by="dee")
        else:
            break
    ended_right = is_set_aside(desk, thread) if agent == DEADLY else status == "idle"
    is_short = all(len(entry.text) < OUTPUT_CHARACTERS for entry in desk.transcript(thread))
    ledger.add("careless", as_expected=ended_right and is_short)


def is_set_aside(desk: Desk, thread: str) -> bool:
    """Return whether a failed thread's run was set aside, because its worker kept dying."""
    errors = [entry for entry in desk.transcript(thread) if entry.role == "error"]
    return bool(errors and errors[-1].event and errors[-1].event.code == "run_set_aside")


def _wait_for_ending(ledger: Ledger) -> None:
    while not ledger.events("ended"):
        time.sleep(0.05)
