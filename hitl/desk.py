"""The desk: each method checks, commits one transaction, and returns."""

import logging
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self

from hitl import catalog, deciding, messaging, standing
from hitl.errors import DeskError, NotFound, SetupError, ThreadBusy
from hitl.review import Decision, Review
from hitl.runtime import ending, loading, loop
from hitl.runtime.agent import Agent
from hitl.runtime.worker import Worker
from hitl.settings import Settings
from hitl.store import entries, grants, records, reviews, runs, threads
from hitl.store.checkpoints import Checkpoints
from hitl.store.database import Database
from hitl.view import View

log = logging.getLogger(__name__)

TITLE_LENGTH = 80


class Desk:
    """Stands between LangGraph agents and the people who answer for them. Make one with `open`."""

    def __init__(self, sources: Mapping[str, Any], database: str, settings: Settings) -> None:
        with ExitStack() as stack:
            self._database = Database(database)
            stack.callback(self._database.close)
            saver = Checkpoints(self._database)
            stack.callback(saver.close)
            self._agents, self._broken = _load(sources, saver)
            self._worker = Worker(self._database, saver, self._agents, standing.apply)
            stack.callback(self._worker.close)
            self._stack = stack.pop_all()
        self._closed = False
        # What the pages read. It is not part of the public interface.
        self.view = View(self._database, self._agents, self._broken, settings)

    @classmethod
    def open(
        cls,
        agents: Mapping[str, Any] | Sequence[str] | None = None,
        database: str | Path | None = None,
    ) -> Self:
        """Load the agents, open the database, and take up any runs that were left unfinished."""
        settings = Settings.load()
        if not isinstance(agents, Mapping):
            specs = [agents] if isinstance(agents, str) else agents or settings.agents
            agents = catalog.sources(specs, settings)
        return cls(agents, str(database or settings.database), settings)

    def close(self) -> None:
        """Let running tools finish, then stop. Unfinished runs go on when a desk next opens."""
        self._closed = True
        self._stack.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def start(self, agent: str, *, by: str) -> str:
        """Start a thread with an agent, and return its id."""
        by = self._person(by)
        self._agent(agent)
        with self._database.write() as tx:
            return threads.add(tx, agent, by)

    def send(
        self,
        thread_id: str,
        message: str | dict[str, Any],
        *,
        by: str,
        attachments: Mapping[str, bytes] | None = None,
    ) -> None:
        """Queue a run on this message. Raises `ThreadBusy` while one runs or a review is open."""
        by = self._person(by)
        agent = self._agent(self.view.thread(thread_id).agent)
        good = messaging.checked(agent, message, attachments or {})
        with self._database.write() as tx:
            thread = threads.get(tx, thread_id, lock=True)
            if thread.status == "waiting":
                raise ThreadBusy("The assistant is waiting for a decision. Decide that first.")
            if thread.status == "running":
                raise ThreadBusy("The assistant is still working. Wait for it, or stop it.")
            entries.add(tx, thread.id, "user", good.text, by=by, **good.details)
            if thread.title is None:
                threads.touch(
                    tx, thread.id, title=_title(good.text or ", ".join(attachments or ""))
                )
            runs.enqueue(tx, thread, message=good.content)
        self._worker.wake()

    def wait(self, thread_id: str, timeout: float | None = 60) -> threads.Status:
        """Block until the thread is not running, and return its status."""
        deadline = None if timeout is None else time.monotonic() + timeout
        while True:
            seen = self._database.commits
            with self._database.read() as tx:
                status = threads.get(tx, thread_id).status
            if status != "running":
                return status
            left = 0.1 if deadline is None else deadline - time.monotonic()
            if left <= 0:
                raise TimeoutError(f"The assistant is still working after {timeout} seconds.")
            self._database.await_commit(seen, min(left, 0.1))

    def pending(self, thread_id: str | None = None) -> list[Review]:
        """The open review of one thread, or those of all threads, oldest first."""
        with self._database.read() as tx:
            if thread_id is not None:
                threads.get(tx, thread_id)
            return reviews.waiting(tx, thread_id)

    def decide(self, review_id: str, decisions: Sequence[Decision], *, by: str) -> None:
        """Decide a review, once: one decision for each action, in order."""
        by = self._person(by)
        with self._database.read() as tx:
            review = reviews.get(tx, review_id)
            agent = self._agent(threads.get(tx, review.thread_id).agent)
        good = deciding.checked(review, decisions, agent)
        with self._database.write() as tx:
            thread = threads.get(tx, review.thread_id, lock=True)
            deciding.go_on(tx, thread, deciding.record(tx, thread, review, good, by))
        self._worker.wake()

    def stop(self, thread_id: str, *, by: str, review_id: str | None = None) -> None:
        """End the turn. An open review counts as rejected, and the agent does not go on.

        With `review_id`, the turn ends only if it still waits on that review.
        """
        by = self._person(by)
        with self._database.write() as tx:
            thread = threads.get(tx, thread_id, lock=True)
            if review_id and (meant := reviews.get(tx, review_id)).state != "open":
                raise deciding.too_late(meant)
            if thread.status == "running":
                run = runs.last(tx, thread.id)
                runs.change(tx, run.id, stopped_by=run.stopped_by or by)
            for review in reviews.waiting(tx, thread.id):
                deciding.record(tx, thread, review, [{"type": "reject"}] * len(review.actions), by)
                ending.dismiss(tx, thread.id, by)
        self._worker.wake()

    def retry(self, thread_id: str, *, by: str) -> None:
        """Have a failed run go on from where it was. No call that started is repeated."""
        self._person(by)
        with self._database.write() as tx:
            thread = threads.get(tx, thread_id, lock=True)
            self._agent(thread.agent)
            if thread.status != "failed":
                raise ThreadBusy("Nothing has failed here, so there is nothing to try again.")
            runs.requeue(tx, runs.last(tx, thread.id))
        self._worker.wake()

    def auto_accept(self, thread_id: str, on: bool, *, by: str) -> None:
        """Have the thread's plans from now on approved as they come, or no longer."""
        by = self._person(by)
        with self._database.write() as tx:
            thread = threads.get(tx, thread_id, lock=True)
            if grants.switch(tx, thread.id, grants.Grant("plan", "", by), on):
                threads.touch(tx, thread.id)

    def rename(self, thread_id: str, title: str, *, by: str) -> None:
        """Give the thread another title."""
        self._person(by)
        if not title.strip():
            raise DeskError("Write a title first.")
        with self._database.write() as tx:
            threads.touch(tx, threads.get(tx, thread_id, lock=True).id, title=_title(title))

    def transcript(self, thread_id: str) -> list[entries.Entry]:
        """Everything said, decided and done in the thread, in order."""
        with self._database.read() as tx:
            return entries.latest(tx, threads.get(tx, thread_id).id)

    def audit(self, thread_id: str | None = None) -> list[records.Record]:
        """One record for each decided action, of one thread or of all, oldest first."""
        with self._database.read() as tx:
            if thread_id is not None:
                threads.get(tx, thread_id)
            return list(records.stream(tx, records.Filter(thread_id)))

    def _person(self, by: str) -> str:
        """Every change names who makes it."""
        if self._closed:
            raise DeskError("This desk is closed.")
        if not isinstance(by, str) or not by.strip():
            raise DeskError("Say who you are first: the record needs a name.")
        return by.strip()

    def _agent(self, name: str) -> Agent:
        if name in self._agents:
            return self._agents[name]
        served = ", ".join(self._agents) or "none"
        missing = f"The agent “{name}” is not served here. The agents are: {served}."
        raise NotFound(self._broken.get(name, missing))


def _load(
    sources: Mapping[str, Any], saver: Checkpoints
) -> tuple[dict[str, Agent], dict[str, str]]:
    """The agents that load, and why each other did not."""
    agents, broken = {}, {}
    for name, source in sources.items():
        try:
            agents[name] = loop.call(loading.load(name, source, saver))
        except SetupError as error:
            broken[name] = str(error)
    if broken and not agents:
        raise SetupError("\n".join(broken.values()))
    for reason in broken.values():
        log.warning("%s", reason)
    return agents, broken


def _title(text: str) -> str:
    words = " ".join(text.split())
    return words if len(words) <= TITLE_LENGTH else words[: TITLE_LENGTH - 1] + "…"
