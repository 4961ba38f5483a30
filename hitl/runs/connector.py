"""The seam between the desk and an agent. A new kind of agent implements these two classes."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from hitl.agent import Agent
from hitl.db.reviews import NewReview, Origin
from hitl.domain.events import Event, Text
from hitl.domain.review import StoredAction, StoredReview
from hitl.runs.context import RunContext


@dataclass(frozen=True)
class Failure:
    """Why a run failed."""

    sentence: Text  # what happened and what to do next, for a reviewer
    detail: str  # the error itself, for a tester
    trace: str  # for the log, without keys
    partial_reply: str = ""


@dataclass(frozen=True)
class NotResumed:
    """The agent was not given a review's decisions. Without a `reason`, they ended its turn."""

    reason: Event | None = None  # why the review is withdrawn
    review: NewReview | None = None  # what the agent asks now instead


class Connector(ABC):
    """Talks to one agent for one attempt at a run, and writes the transcript as it streams.

    The runner calls `start_turn`, `resume` or `catch_up`, and then `open_interrupts`. An earlier
    attempt may have done any part of the work, so each first finds out how far the agent has got.

    Replies and results are written with `context.write` and `store.entries.add`, under a `key` so
    that a later attempt does not repeat them. `context.live_reply` shows a reply as it streams.
    """

    def __init__(self, context: RunContext) -> None:
        self.context = context

    @contextmanager
    def connected(self) -> Iterator[None]:
        """Hold whatever the other methods need while the attempt lasts."""
        yield

    @abstractmethod
    async def uncertain_calls(self) -> list[StoredAction]:
        """Return an `uncertain` action for all that an earlier attempt may or may not have done."""

    @abstractmethod
    async def start_turn(self) -> None:
        """Give the agent the run's message, and stream it to its next pause or its end."""

    @abstractmethod
    async def resume(self, review: StoredReview, origin: Origin) -> NotResumed | None:
        """Give the agent a review's decisions, and stream it to its next pause or its end.

        Call `context.note_resumed` just before the agent can see any of them.
        """

    @abstractmethod
    async def open_interrupts(self) -> NewReview | None:
        """Return all that the agent now waits for, or None if it has finished its turn.

        A review without `interrupts` is the desk's own question, after which this same run goes on.
        """

    @abstractmethod
    def explain_failure(self, error: BaseException) -> Failure:
        """Say why one of the other methods raised this."""

    async def catch_up(self) -> None:
        """Write what other programs have done in the thread. Only a `SharedAgent` is asked to."""
        raise NotImplementedError

    async def cancel(self) -> Event | None:
        """End the work that would go on elsewhere after Stop. Return a sentence if that fails."""
        return None

    def guards(self, tool: str) -> bool:
        """Return whether calls of this tool pass the guard, whose journal then has the outcome."""
        return False


class ServedAgent(Agent, ABC):
    """An agent together with the way to run it."""

    @cached_property
    def loop_name(self) -> str:
        """The name of the event loop that it runs on. Agents that share clients share a loop."""
        return f"agent {self.name}"

    @abstractmethod
    def connector(self, context: RunContext) -> Connector:
        """Return the connector for one attempt at a run."""

    def abandon_threads(self) -> None:
        """Let the process exit even if the agent's code still hangs in a thread."""


@dataclass(frozen=True)
class Standing:
    """Where a thread stands with an agent that other programs use too."""

    pause: str | None  # names its open pause, as `NewReview.build` does; None if it has none
    run_id: str  # the desk's run that last moved it on, if one did
    since: datetime  # when it was last moved on


class SharedAgent(ServedAgent, ABC):
    """An agent whose threads other programs also start and answer. `runs.watching` follows them."""

    @abstractmethod
    async def paused_threads(self) -> dict[str, str]:
        """Return the id of each paused thread, with a stamp that changes when the thread does."""

    @abstractmethod
    async def standing(self, thread_id: str) -> Standing | None:
        """Return where the thread stands, or None if the agent does not know it."""
