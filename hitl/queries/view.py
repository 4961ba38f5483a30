"""What the pages read: indexed, bounded queries on the store, and never the graph."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import sqlalchemy as sa

from hitl.accounts import rights
from hitl.accounts.rights import Person
from hitl.connectors.langgraph.loading.agent import Agent
from hitl.domain.review import Action, Review
from hitl.domain.thread import Grant
from hitl.domain.values import title_of
from hitl.errors import NotFound
from hitl.i18n import _
from hitl.queries.inbox import Inbox
from hitl.queries.reader import Reader
from hitl.queries.trail import Trail
from hitl.queries.vitals import Vitals
from hitl.rules import eligibility, rulebook
from hitl.settings import Settings
from hitl.store import entries, grants, records, reviews, secrets, threads, workspace
from hitl.store.database import Database
from hitl.store.entries import Entry
from hitl.store.records import Record
from hitl.store.threads import Thread
from hitl.threads import contexts

T = TypeVar("T")


@dataclass(frozen=True)
class Line:
    """A transcript entry. A decision's also has its record, its action and its call's entry."""

    entry: Entry
    record: Record | None = None
    action: Action | None = None
    call: Entry | None = None


@dataclass(frozen=True)
class Conversation:
    """One consistent look at a thread."""

    thread: Thread
    lines: list[Line]
    has_earlier: bool
    review: Review | None
    grants: list[Grant]
    own: bool  # the reader may write in it


class View(Reader):
    """The desk as one person may see it."""

    def __init__(
        self,
        database: Database,
        agents: Mapping[str, Agent],
        broken: Mapping[str, str],
        settings: Settings,
        by: str | None = None,
    ) -> None:
        super().__init__(database, by)
        self.agents = agents
        self.broken = broken
        self.settings = settings
        self.inbox = Inbox(database, by)
        self.trail = Trail(database, by)

    def of(self, by: str | None) -> "View":
        """The same desk, as this person may see it."""
        return View(self._database, self.agents, self.broken, self.settings, by)

    def person(self) -> Person:
        """Who is looking, and their roles."""
        with self._read() as (_tx, person):
            return person

    def vitals(self) -> Vitals:
        """The whole desk's health, for auditors."""
        with self._read() as (tx, person):
            person.must_have("auditor")
            return Vitals.read(tx)

    def agent(self, name: str) -> Agent:
        """The agent, or `NotFound` with the reason."""
        if name in self.agents:
            return self.agents[name]
        served = ", ".join(self.agents) or "none"
        missing = _(
            "The agent “{name}” is not served here. The agents are: {agents}.",
            name=name,
            agents=served,
        )
        raise NotFound(self.broken.get(name, missing))

    def agent_title(self, name: str) -> str:
        """What the pages call an agent, whether or not it is served here."""
        return self.agents[name].title if name in self.agents else title_of(name)

    def threads(self, search: str = "", limit: int = 20) -> list[Thread]:
        """Their latest threads that mention `search`."""
        with self._read() as (tx, person):
            whose = person.name if person.verified else None
            return (
                threads.latest(tx, whose, search.strip(), limit) if person.has("requester") else []
            )

    def thread(self, thread_id: str) -> Thread:
        """The thread's row: cheap enough to poll."""
        with self._read() as (tx, person):
            return rights.readable(tx, person, thread_id)

    def conversation(self, thread_id: str, limit: int) -> Conversation:
        """The thread, its last `limit` entries and its open review."""
        with self._read() as (tx, person):
            thread = rights.readable(tx, person, thread_id)
            found = entries.latest(tx, thread_id, limit + 1)
            shown = found[-limit:]
            decided = {entry.details["review"] for entry in shown if "review" in entry.details}
            made = {record.id: record for record in records.of_reviews(tx, decided)}
            asked = {review.id: review for review in reviews.several(tx, decided)}
            review = next(iter(reviews.waiting(tx, thread_id)), None)
            given = grants.of_thread(tx, thread_id)
        lines = _lines(shown, made, asked)
        return Conversation(thread, lines, len(found) > limit, review, given, person.owns(thread))

    def context(self, thread: Thread) -> dict[str, Any]:
        """Return the thread's context, with its secrets masked."""
        values = contexts.masked(self.agents.get(thread.agent), thread.context or {})
        return self.masked(thread.id, values)

    def transcript(self, thread_id: str) -> list[Entry]:
        """All of the thread's entries."""
        with self._in(thread_id) as tx:
            return entries.latest(tx, thread_id)

    def last_turn(self, thread_id: str) -> list[Entry]:
        """The request that the agent is working on, and what it has said since."""
        with self._in(thread_id) as tx:
            return entries.last_turn(tx, thread_id)

    def open_reviews(self, thread_id: str) -> list[Review]:
        """The thread's open review, if it has one."""
        with self._in(thread_id) as tx:
            return reviews.waiting(tx, thread_id)

    def review(self, review_id: str) -> Review:
        """A review, open or not."""
        with self._read() as (tx, person):
            return rights.readable_review(tx, person, review_id)

    def standing(self, review: Review) -> eligibility.Standing:
        """Why the review needs this person, and who else it waits for."""
        with self._read() as (tx, person):
            rights.readable(tx, person, review.thread_id)
            return eligibility.standing(tx, person, review, rulebook.in_force(tx))

    def masked(self, thread_id: str, value: T) -> T:
        """The value without the thread's secrets."""
        with self._in(thread_id) as tx:
            return secrets.masked(tx, thread_id, value)

    def secrets(self, thread_id: str) -> list[str]:
        """Return the thread's secrets, for a `SecretMask` to mask wherever they are repeated."""
        with self._in(thread_id) as tx:
            return secrets.known(tx, thread_id)

    def file(self, thread_id: str, entry_id: int, number: int) -> Path:
        """A file that a tool made. A tool can offer only what lies in the files folder."""
        with self._in(thread_id) as tx:
            entry = entries.get(tx, thread_id, entry_id) if entry_id < 2**31 else None
        names: list[str] = entry.details.get("files", []) if entry else []
        folder = self.settings.files_dir.resolve()
        if 0 <= number < len(names) and "\0" not in names[number]:
            path = (folder / names[number]).resolve()
            if path.is_relative_to(folder) and path.is_file():
                return path
        raise NotFound(_("That file is no longer there."))

    def download(self, thread_id: str, entry_id: int) -> workspace.Download:
        """Return a file that the agent keeps in its state."""
        with self._in(thread_id) as tx:
            found = workspace.download(tx, thread_id, entry_id) if entry_id < 2**31 else None
        if found is None:
            raise NotFound(_("That file is no longer there."))
        return found

    @contextmanager
    def _in(self, thread_id: str) -> Iterator[sa.Connection]:
        with self._read() as (tx, person):
            rights.readable(tx, person, thread_id)
            yield tx


def _lines(
    shown: list[Entry], made: Mapping[int, Record], asked: Mapping[str, Review]
) -> list[Line]:
    results = {entry.key: entry for entry in shown if entry.role == "tool"}
    lines = []
    for entry in shown:
        record = made.get(entry.details.get("record", 0))
        ran = (
            results.pop(record.call_key or "", None)
            if record and record.kind in ("tool", "delivery")
            else None
        )
        action = asked[record.review_id].actions[record.position] if record else None
        lines.append(Line(entry, record, action, ran))
    return [line for line in lines if line.entry.role != "tool" or line.entry.key in results]
