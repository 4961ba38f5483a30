"""What the Lab does with a desk, as one person. It is not part of the public interface."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import sqlalchemy as sa

from hitl.accounts import rights
from hitl.accounts.rights import Person
from hitl.connectors.langgraph.loading.agent import Agent
from hitl.domain.review import Decision, Review
from hitl.errors import DeskError, NotFound
from hitl.i18n import _
from hitl.lab import branches, timeline
from hitl.store import entries, runs, threads, turns
from hitl.store.database import Database
from hitl.threads import contexts

if TYPE_CHECKING:
    from hitl.desk import Desk


class Workbench:
    """Whoever may read a thread may study it. A requester may also rehearse it."""

    def __init__(self, desk: "Desk", database: Database, by: str) -> None:
        self._desk = desk
        self._database = database
        self._by = by

    def timeline(self, thread_id: str) -> timeline.Timeline:
        """Return every step of the thread. The secrets in its context are masked."""
        view = self._desk.view.of(self._by)
        context = contexts.shown(view, view.thread(thread_id)) or None
        with self._database.read() as tx:
            thread = rights.readable(tx, Person.named(tx, self._by), thread_id)
            return timeline.read(tx, replace(thread, context=context))

    def branches(self, thread_id: str) -> list[threads.Thread]:
        """This person's branches of the thread, oldest first."""
        with self._database.read() as tx:
            person = Person.named(tx, self._by)
            return [thread for thread in threads.branches(tx, thread_id) if person.owns(thread)]

    def mark(self, thread_id: str, turn: str, good: bool, note: str) -> None:
        """Mark a model's turn as good or bad."""
        with self._database.write() as tx:
            person = Person.named(tx, self._by)
            rights.readable(tx, person, thread_id)
            turns.mark(tx, thread_id, turn, good, note, person.name)
            threads.touch(tx, thread_id)

    def branch(self, review_id: str) -> Review:
        """A rehearsal that waits on this review again. Returns its review."""
        with self._as_requester() as (tx, person):
            review = rights.readable_review(tx, person, review_id)
            return branches.at_review(tx, self._agent(review.agent), review, person.name)

    def try_each(self, review_id: str, position: int, given: Mapping[str, Decision]) -> list[str]:
        """One branch for each decision that an action allows. Other actions are decided as before.

        A branch whose edit or answer is not `given` is left waiting for it.
        """
        review = self._desk.view.of(self._by).review(review_id)
        ready = {"approve": {"type": "approve"}, "reject": {"type": "reject"}, **given}
        made = []
        for kind in review.actions[position].allowed:
            again = self.branch(review_id)
            made.append(again.thread_id)
            if kind in ready and (review.decisions or len(review.actions) == 1):
                decisions = [
                    *review.decisions[:position],
                    ready[kind],
                    *review.decisions[position + 1 :],
                ]
                self._desk.decide(again.id, decisions, by=self._by)
        return made

    def reword(self, thread_id: str, entry_id: int, message: str) -> str:
        """Start a rehearsal in which an earlier message has other words, and return its id.

        The inputs that were sent beside the message stay the same.
        """
        if not message.strip():
            raise DeskError(_("Write a message first."))
        with self._as_requester() as (tx, person):
            thread = rights.readable(tx, person, thread_id)
            entry = entries.get(tx, thread.id, entry_id)
            if entry is None or entry.role != "user":
                raise NotFound(_("There is no such message."))
            branch = branches.before_message(tx, self._agent(thread.agent), entry, person.name)
            sent = runs.get(tx, entry.key).message if "sent" in entry.details else {}
            dropped = () if person.is_(thread.started_by) else threads.WHO_ASKS
        inputs = {key: value for key, value in sent.items() if key not in dropped}
        self._desk.send(
            branch.id, {**inputs, "messages": message} if sent else message, by=self._by
        )
        return branch.id

    def start_strict(self, agent: str, context: Mapping[str, Any] | None = None) -> str:
        """A rehearsal that asks for the result of every call, also of one that it has seen."""
        thread_id = self._desk.start(agent, by=self._by, context=context, rehearsal=True)
        with self._database.write() as tx:
            threads.touch(tx, thread_id, rehearsal="strict")
        return thread_id

    @contextmanager
    def _as_requester(self) -> Iterator[tuple[sa.Connection, Person]]:
        with self._database.write() as tx:
            person = Person.named(tx, self._by)
            person.must_have("requester")
            yield tx, person

    def _agent(self, name: str) -> Agent:
        return self._desk.view.agent(name)
