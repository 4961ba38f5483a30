"""One seeded conversation, and what a system must offer to be put through it."""

import json
import random
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from benchmarks.faults.agents import AGENTS, AMOUNT
from benchmarks.faults.ledger import Ledger
from hitl.domain.review import Decision

PATIENCE_SECONDS = 30


@dataclass(frozen=True)
class Pause:
    """An open review. `uncertain` means that it warns: this may already have happened."""

    id: str
    thread: str
    calls: list[str]
    uncertain: bool = False


@dataclass(frozen=True)
class Trial:
    """An agent, the calls that it proposes in each turn, and the seed of the decisions."""

    seed: str
    agent: str
    turns: list[list[str]]
    ledger: Ledger
    careless: str | None = None  # the agent that misbehaves in another thread meanwhile

    @classmethod
    def draw(cls, seed: str, number: int, folder: Path, most_turns: int) -> "Trial":
        """Return a trial. The agents take turns, and the rest is drawn from the seed."""
        chance = random.Random(f"{seed}-{number}")
        agent = list(AGENTS)[number % len(AGENTS)]
        # Plain LangGraph passes a breakpoint for all of a turn's calls, or for none.
        most_calls = 1 if agent == "breakpoint" else 3
        turns = [
            [f"{turn}.{call}" for call in range(chance.randint(1, most_calls))]
            for turn in range(chance.randint(1, most_turns))
        ]
        return cls(f"{seed}-{number}", agent, turns, Ledger(folder / f"{seed}-{number}.jsonl"))

    @property
    def message(self) -> str:
        """What the user sends."""
        return json.dumps([[self._args(call, AMOUNT) for call in turn] for turn in self.turns])

    @property
    def is_over(self) -> bool:
        """Whether its conversation has ended, and the careless agent's too."""
        ledger = self.ledger
        return bool(ledger.events("ended") and (not self.careless or ledger.events("careless")))

    def decision(self, call: str, by: str) -> Decision:
        """Return this reviewer's decision, which is the same however often they are asked."""
        chance = random.Random(f"{self.seed}/{call}/{by}")
        kind = chance.choice(["approve", "approve", "edit", "reject"])
        if kind != "edit":
            return {"type": kind}
        args = self._args(call, chance.randrange(1, AMOUNT))
        return {"type": kind, "edited_action": {"name": "pay", "args": args}}

    def verdict(self, call: str) -> Decision:
        """Return Run it again, It happened or Give up, drawn afresh after each start."""
        starts = sum(event["call"] == call for event in self.ledger.events("started"))
        happened = {"type": "respond", "message": "It happened."}
        chance = random.Random(f"{self.seed}/{call}/{starts}")
        return chance.choice([{"type": "approve"}, happened, {"type": "reject"}])

    def _args(self, call: str, amount: int) -> dict[str, str | int]:
        return {"ledger": str(self.ledger.path), "call": call, "amount": amount}


class System(Protocol):
    """The desk, or plain LangGraph, open on a database."""

    def careless_beside(self, trial: Trial) -> AbstractContextManager[None]:
        """Talk to the trial's careless agent, if it has one, while the block lasts."""

    def start(self, agent: str) -> str:
        """Start a thread, and return its id."""

    def has_message(self, thread: str) -> bool:
        """Return whether the user's message was kept."""

    def send(self, thread: str, message: str) -> None:
        """Send the user's message."""

    def recover(self, thread: str) -> None:
        """Do what the thread needs after a restart."""

    def retry_if_set_aside(self, thread: str) -> bool:
        """Press Try again if the kills had the run set aside, and return whether they had."""

    def pause(self, thread: str) -> Pause | None:
        """Wait for the thread to rest, and return its open review."""

    def decide(self, pause: Pause, decisions: list[Decision], by: str) -> bool:
        """Submit the decisions, and return whether they were accepted."""

    def last_message(self, thread: str) -> str:
        """Return the conversation's last message."""

    def recorded(self, thread: str) -> list[tuple[str, str, str]] | None:
        """Return the audit trail as (call, reviewer, decision), if there is one."""

    def chain_fault(self) -> str | None:
        """Return what is wrong with the hash chain, if there is one."""

    def close(self) -> None:
        """Close the database."""


Opener = Callable[[str], System]  # opens a system on a database
