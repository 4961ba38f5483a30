"""The scripted model and the tools, which note all that they do in their case's world."""

import asyncio
import re
import time
import uuid
from dataclasses import dataclass, field

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import StructuredTool, tool
from langgraph.types import interrupt

WORLDS = {}  # by seed, which every message and every call carries
SWITCHES = ("allow_accept", "allow_edit", "allow_ignore", "allow_respond")
DATA = re.compile(r"Paid \d+|Reading \d+")  # found only in what a tool that ran has returned


@dataclass
class World:
    """One playing of a case, on the desk or on plain LangGraph."""

    case: object
    turns: list  # the calls that the model proposes in each of its turns
    plain: bool = False
    effects: list = field(default_factory=list)
    ended: list = field(default_factory=list)  # (tool, amount, outcome, result)
    told: list = field(default_factory=list)  # (call id, status, text) of the final results
    readings: list = field(default_factory=list)  # what a node got from its own reads

    def end(self, name, amount, text, fails=False):
        self.ended.append((name, amount, "failed" if fails else "succeeded", text))
        if fails:
            raise ConnectionError(text)
        return text


def world_of(messages):
    return WORLDS[int(messages[0].text.split()[0])]


def turns_taken(messages):
    said = " ".join(message.text for message in messages if message.type == "ai")
    return max(map(int, re.findall(r"Step (\d+)", said)), default=0)


def speak(messages, rename=None, fresh_ids=False):
    """The model's next message. Once it has no more to propose, it notes what it was told."""
    world, taken = world_of(messages), turns_taken(messages)
    for number, calls in enumerate(world.turns[taken:], taken + 1):
        if calls or (world.case.reads and number == world.case.paying_turn):
            made = [
                {
                    "name": rename or call["name"],
                    "args": dict(call["args"]),
                    "id": uuid.uuid4().hex if fresh_ids else call["id"],
                }
                for call in calls
            ]
            return AIMessage(f"Step {number}", tool_calls=made)
    world.told = [(m.tool_call_id, m.status, m.text) for m in messages if m.type == "tool"]
    return AIMessage("Finished")


class Model(BaseChatModel):
    speaks: object = speak

    @property
    def _llm_type(self):
        return "planned"

    def bind_tools(self, tools, **options):
        return self

    def _generate(self, messages, stop=None, run_manager=None, **options):
        return ChatResult(generations=[ChatGeneration(message=self.speaks(messages))])


def ask(args):
    """Ask about a payment, and return the arguments that may run, if any."""
    if WORLDS[args["case"]].plain:
        return args
    request = {"action": "pay", "args": args}
    [answer] = interrupt([{"action_request": request, "config": dict.fromkeys(SWITCHES, True)}])
    if answer["type"] == "edit":
        return answer["args"]["args"]
    return args if answer["type"] == "accept" else None


def as_tool(name, sync, awaited, is_async):
    body = {"coroutine": awaited} if is_async else {"func": sync}
    return StructuredTool.from_function(name=name, description="Pays.", **body)


def _reader(name):
    """A read whose answer differs each time. In a flaky case, the first one fails."""

    def body(case: int) -> str:
        world = WORLDS[case]
        world.effects.append((name,))
        count = world.effects.count((name,))
        fails = count == 1 and world.case.flaky == name
        return world.end(name, None, "No line." if fails else f"Reading {count}.", fails)

    return StructuredTool.from_function(body, name=name, description="Reads.")


look, read = _reader("look"), _reader("read")  # the model proposes one, and nodes call the other


@tool
def stamp(case: int, amount: int) -> str:
    """Stamps a payment."""
    WORLDS[case].effects.append(("stamp", amount))
    return f" Stamped {amount}."


def paying(is_async, asks=False):
    """A tool whose smaller payments take longer, so that an unordered run ends out of order."""

    def begin(**args):
        if args := ask(args) if asks else args:
            WORLDS[args["case"]].effects.append(("start", args["amount"], args["to"], args["note"]))
        return args

    def end(case, amount, to, note):
        world = WORLDS[case]
        stamps = [stamp.invoke({"case": case, "amount": amount}) for _ in range(world.case.stamps)]
        world.effects.append(("end", amount))
        # Plain LangGraph would retry a failed payment, which an approval does not allow.
        if world.case.fails and not (world.plain and world.case.repeats):
            return world.end("pay", amount, f"The bank hung up on {amount}.", fails=True)
        return world.end("pay", amount, f"Paid {amount} to {to}.{''.join(stamps)}")

    def sync(case: int, amount: int, to: str, note: str | None = None) -> str:
        args = begin(case=case, amount=amount, to=to, note=note)
        time.sleep(0.02 / amount)
        return end(**args) if args else "Kept"

    async def awaited(case: int, amount: int, to: str, note: str | None = None) -> str:
        args = begin(case=case, amount=amount, to=to, note=note)
        await asyncio.sleep(0.02 / amount)
        return end(**args) if args else "Kept"

    return as_tool("pay", sync, awaited, is_async)


def tools(is_async, asks=False):
    """All that the model can propose. `tip` calls `pay` in its own body."""
    pay = paying(is_async, asks)

    def sync(case: int, amount: int, to: str) -> str:
        paid = pay.invoke({"case": case, "amount": amount, "to": to})
        return WORLDS[case].end("tip", amount, f"Tip: {paid}")

    async def awaited(case: int, amount: int, to: str) -> str:
        paid = await pay.ainvoke({"case": case, "amount": amount, "to": to})
        return WORLDS[case].end("tip", amount, f"Tip: {paid}")

    return [pay, as_tool("tip", sync, awaited, is_async), look]
