"""A conversation with the agent, through the desk or through LangGraph alone."""

import sqlite3
import uuid
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Any, Self

from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.types import Command

from benchmarks.speed import agent
from benchmarks.speed.sampling import timed
from hitl.desk import Desk

DESK_FILE, PLAIN_FILE = "desk.db", "plain.db"


def open_desk(folder: Path, delay: float = 0) -> Desk:
    """A desk on the folder's database."""
    return Desk.open({"clerk": agent.build(delay=delay)}, folder / DESK_FILE)


@contextmanager
def open_plain(folder: Path) -> Iterator[Any]:
    """The graph on LangGraph's own SQLite saver."""
    with closing(sqlite3.connect(folder / PLAIN_FILE, check_same_thread=False)) as connection:
        saver = SqliteSaver(connection)
        saver.setup()
        yield agent.build(saver)


class Conversation(ABC):
    """One thread. `order` is that of its latest request."""

    id: str
    order = 0

    @abstractmethod
    def ask(self) -> None:
        """Make the next request, and wait for its review."""

    @abstractmethod
    def approve(self) -> float:
        """Approve, and return the seconds until the turn has ended."""

    def grow(self, turns: int) -> Self:
        """Play whole turns."""
        for _ in range(turns):
            self.ask()
            self.approve()
        return self


class OnDesk(Conversation):
    """Ana asks, and Ben decides."""

    def __init__(self, desk: Desk) -> None:
        self.desk = desk
        self.id = desk.start("clerk", by="ana")

    def send(self) -> None:
        """Make the next request, and do not wait."""
        self.order += 1
        self.desk.send(self.id, agent.request(self.order), by="ana")

    def ask(self) -> None:
        self.send()
        self._reach("waiting")

    def approve(self) -> float:
        [review] = self.desk.pending(self.id)

        def decide() -> None:
            self.desk.decide(review.id, [{"type": "approve"}], by="ben")
            self._reach("idle")

        return timed(decide)

    def _reach(self, wanted: str) -> None:
        if (status := self.desk.wait(self.id)) != wanted:
            raise RuntimeError(f"The thread is {status}, and should be {wanted}.")


class OnGraph(Conversation):
    """`invoke` runs the graph on an input and a config."""

    def __init__(self, invoke: Callable[..., Any]) -> None:
        self.id = uuid.uuid4().hex
        self._invoke = partial(invoke, config={"configurable": {"thread_id": self.id}})

    def ask(self) -> None:
        self.order += 1
        self._invoke({"messages": [("user", agent.request(self.order))]})

    def approve(self) -> float:
        command, before = Command(resume={"decisions": [{"type": "approve"}]}), self._refunds()
        seconds = timed(partial(self._invoke, command))
        if self._refunds() != before + 1:
            raise RuntimeError("The resume did not run the tool.")
        return seconds

    def _refunds(self) -> int:
        return agent.refunds[self.order]
