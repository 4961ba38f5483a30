"""Threads and reviews as one person may read them: bounded queries that never run an agent."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

import sqlalchemy as sa

from hitl.agent import Agent
from hitl.db import entries, metrics, records, reviews, secrets, threads, workspace
from hitl.desk.inbox import Inbox
from hitl.desk.trail import Trail
from hitl.domain.records import Record
from hitl.domain.review import StoredAction, StoredReview
from hitl.domain.thread import Entry, Grant, Status, Thread
from hitl.domain.values import Schema, title_of
from hitl.errors import NotFound
from hitl.explain import explanation
from hitl.explain.explainer import Edits, Explainer
from hitl.explain.explanation import ActionWarning, Explanation
from hitl.i18n import _
from hitl.reviews import shown as shown_warnings
from hitl.runs import thread_context
from hitl.settings import Settings
from hitl.team import rights
from hitl.team.eligibility import Eligibility
from hitl.team.rights import Access, Person
from hitl.team.rules import rulebook

T = TypeVar("T")


@dataclass(frozen=True)
class Line:
    """A transcript entry. A decision's line also has its record, its action and its call."""

    entry: Entry
    record: Record | None = None
    action: StoredAction | None = None
    call: Entry | None = None


@dataclass(frozen=True)
class Conversation:
    """A consistent snapshot of a thread, for its page."""

    thread: Thread
    lines: list[Line]
    has_earlier: bool
    review: StoredReview | None
    grants: list[Grant]
    own: bool  # whether the reader may write in it


@dataclass(frozen=True)
class View:
    """The desk as one person may see it. `broken` says why each other agent did not load."""

    _access: Access
    agents: Mapping[str, Agent]
    broken: Mapping[str, str]
    settings: Settings

    @property
    def inbox(self) -> Inbox:
        return Inbox(self._access, self.settings.tools)

    @property
    def trail(self) -> Trail:
        return Trail(self._access)

    @property
    def _explainer(self) -> Explainer:
        return Explainer(self._access, self.agents, self.settings.tools)

    def of(self, by: str | None) -> "View":
        """Return the same desk as this person may see it."""
        return replace(self, _access=replace(self._access, by=by))

    def person(self) -> Person:
        """Return who is looking, with their roles."""
        return self._access.person()

    def metrics(self) -> metrics.Metrics:
        """Return the metrics of the whole desk, which only auditors may read."""
        with self._access.read() as (tx, person):
            person.must_have("auditor")
            return metrics.read(tx)

    def agent(self, name: str) -> Agent:
        """Return the agent, or raise `NotFound` with the reason why it is not served."""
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
        """Return what the pages call an agent, whether or not it is served here."""
        return self.agents[name].title if name in self.agents else title_of(name)

    def makes_plans(self, name: str) -> bool:
        """Return whether the agent makes plans: as it declares, or else by its recent reviews."""
        if (declared := self.agent(name).makes_plans) is not None:
            return declared
        with self._access.read() as (tx, _person):
            return reviews.had_recent_plan(tx, name)

    def threads(self, search: str = "", limit: int = 20) -> list[Thread]:
        """Return this person's latest threads that mention `search`."""
        with self._access.read() as (tx, person):
            if not person.has("requester"):
                return []
            owner = person.name if person.verified else None
            return threads.search_recent(tx, owner, search.strip(), limit)

    def readable_threads(
        self, agent: str | None, status: Status | None, limit: int, skip: int
    ) -> list[Thread]:
        """Return a page of the threads that this person may open, the last changed first."""
        with self._access.read() as (tx, person):
            if not person.verified:
                found = threads.by_update_time(tx, agent=agent, status=status, skip=skip)
                return list(islice(found, limit))
            found = threads.by_update_time(
                tx,
                agent=agent,
                status=status,
                started_by=person.name,
                or_reviewed=person.may_review or person.has("auditor"),
            )
            readable = (thread for thread in found if rights.may_read(tx, person, thread))
            return list(islice(readable, skip, skip + limit))

    def thread(self, thread_id: str) -> Thread:
        """Return the thread. This is cheap enough to poll."""
        with self._access.read() as (tx, person):
            return rights.readable(tx, person, thread_id)

    def conversation(self, thread_id: str, limit: int) -> Conversation:
        """Return the thread with its last `limit` entries and its open review."""
        with self._access.read() as (tx, person):
            thread = rights.readable(tx, person, thread_id)
            found = entries.latest(tx, thread_id, limit + 1)
            shown = found[-limit:]
            decided = {entry.details["review"] for entry in shown if "review" in entry.details}
            records_by_id = {record.id: record for record in records.of_reviews(tx, decided)}
            reviews_by_id = {r.id: self._labelled(r) for r in reviews.several(tx, decided)}
            review = next(map(self._labelled, reviews.waiting(tx, thread_id)), None)
            grants = threads.list_grants(tx, thread_id)
        lines = _lines(shown, records_by_id, reviews_by_id)
        return Conversation(thread, lines, len(found) > limit, review, grants, person.owns(thread))

    def context(self, thread: Thread) -> dict[str, Any]:
        """Return the thread's context, with its secrets masked."""
        with self._read_thread(thread.id) as tx:
            return thread_context.masked(tx, self.agents.get(thread.agent), thread)

    def context_form(self, agent: Agent) -> Schema | None:
        """Return the schema of the context that this person may give a new thread, if any."""
        return thread_context.form(agent, self._access.by or "")

    def transcript(self, thread_id: str) -> list[Entry]:
        """Return all of the thread's entries."""
        with self._read_thread(thread_id) as tx:
            return entries.latest(tx, thread_id)

    def last_turn(self, thread_id: str) -> list[Entry]:
        """Return the last message from a person, and what the agent has said since."""
        with self._read_thread(thread_id) as tx:
            return entries.last_turn(tx, thread_id)

    def grants(self, thread_id: str) -> list[Grant]:
        """Return what was allowed for the rest of the thread."""
        with self._read_thread(thread_id) as tx:
            return threads.list_grants(tx, thread_id)

    def open_reviews(self, thread_id: str) -> list[StoredReview]:
        """Return the thread's open review in a list, which is empty if it has none."""
        with self._read_thread(thread_id) as tx:
            return reviews.waiting(tx, thread_id)

    def review(self, review_id: str) -> StoredReview:
        """Return a review, whether it is open or closed."""
        with self._access.read() as (tx, person):
            return self._labelled(rights.readable_review(tx, person, review_id))

    def eligibility(self, review: StoredReview) -> Eligibility:
        """Return what the rules require of the review, and whether this person may decide it."""
        with self._access.read() as (tx, person):
            rights.readable(tx, person, review.thread_id)
            return Eligibility.of(tx, person, review, rulebook.in_force(tx))

    def explain(self, review: StoredReview, edits: Edits | None = None) -> list[Explanation]:
        """Explain each action. `edits` holds the reviewer's arguments, by the action's position."""
        return self._explainer.explain(review, edits)

    def explain_to_program(self, review: StoredReview) -> list[Explanation]:
        """Explain each action, and remember the warnings for the record of the decision."""
        explained = self.explain(review)
        shown_warnings.note(self._access, review, explained)
        return explained

    def warnings(self, review: StoredReview) -> list[list[ActionWarning]]:
        """Return each action's warnings, without waiting for a parser or a tool's own preview."""
        return self._explainer.warnings(review)

    def title(self, action: StoredAction | Record) -> str:
        """Return what the pages call an action: the operator's title, or its name in words."""
        return explanation.title(action.name, self.settings.tools)

    def masked(self, thread_id: str, value: T) -> T:
        """Return the value with the thread's secrets masked."""
        with self._read_thread(thread_id) as tx:
            return secrets.masked(tx, thread_id, value)

    def secrets(self, thread_id: str) -> list[str]:
        """Return the thread's secrets, for a `SecretMask` to mask wherever they are repeated."""
        with self._read_thread(thread_id) as tx:
            return secrets.known(tx, thread_id)

    def file(self, thread_id: str, entry_id: int, number: int) -> Path:
        """Return the path of a file that a tool made, if it lies in the files folder."""
        with self._read_thread(thread_id) as tx:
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
        with self._read_thread(thread_id) as tx:
            found = workspace.download(tx, thread_id, entry_id) if entry_id < 2**31 else None
        if found is None:
            raise NotFound(_("That file is no longer there."))
        return found

    def _labelled(self, review: StoredReview) -> StoredReview:
        return explanation.labelled(review, self.settings.tools)

    @contextmanager
    def _read_thread(self, thread_id: str) -> Iterator[sa.Connection]:
        with self._access.read() as (tx, person):
            rights.readable(tx, person, thread_id)
            yield tx


def _lines(
    shown: list[Entry],
    records_by_id: Mapping[int, Record],
    reviews_by_id: Mapping[str, StoredReview],
) -> list[Line]:
    """Return a line for each entry. A reviewed call's result joins the line of its decision."""
    results = {entry.key: entry for entry in shown if entry.role == "tool"}
    lines = []
    for entry in shown:
        record = records_by_id.get(entry.details.get("record", 0))
        call = (
            results.pop(record.call_key or "", None)
            if record and record.kind in ("tool", "delivery")
            else None
        )
        action = reviews_by_id[record.review_id].actions[record.position] if record else None
        lines.append(Line(entry, record, action, call))
    return [line for line in lines if line.entry.role != "tool" or line.entry.key in results]
