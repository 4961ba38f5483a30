"""What the pages read: indexed, bounded queries on the store, and never the graph."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from hitl.errors import NotFound
from hitl.review import Action, Review
from hitl.runtime.agent import Agent
from hitl.settings import Settings
from hitl.store import entries, grants, records, reviews, secrets, threads
from hitl.store.database import Database
from hitl.store.entries import Entry
from hitl.store.grants import Grant
from hitl.store.records import Filter, Record
from hitl.store.threads import Thread
from hitl.values import title_of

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


class View:
    """The desk as the pages see it."""

    def __init__(
        self,
        database: Database,
        agents: Mapping[str, Agent],
        broken: Mapping[str, str],
        settings: Settings,
    ) -> None:
        self._database = database
        self.agents = agents
        self.broken = broken
        self.settings = settings

    def thread(self, thread_id: str) -> Thread:
        """The thread's row: cheap enough to poll."""
        with self._database.read() as tx:
            return threads.get(tx, thread_id)

    def threads(self, search: str = "", limit: int = 20) -> list[Thread]:
        """The latest threads that mention `search`."""
        with self._database.read() as tx:
            return threads.latest(tx, search.strip(), limit)

    def conversation(self, thread_id: str, limit: int) -> Conversation:
        """The thread, its last `limit` entries and its open review."""
        with self._database.read() as tx:
            thread = threads.get(tx, thread_id)
            found = entries.latest(tx, thread_id, limit + 1)
            shown = found[-limit:]
            decided = {entry.details["review"] for entry in shown if "review" in entry.details}
            made = {record.id: record for record in records.of_reviews(tx, decided)}
            asked = {review.id: review for review in reviews.several(tx, decided)}
            review = next(iter(reviews.waiting(tx, thread_id)), None)
            given = grants.of_thread(tx, thread_id)
        return Conversation(thread, _lines(shown, made, asked), len(found) > limit, review, given)

    def review(self, review_id: str) -> Review:
        """A review, open or not."""
        with self._database.read() as tx:
            return reviews.get(tx, review_id)

    def review_state(self, review_id: str) -> str:
        """Whether a review is still open: cheap enough to poll."""
        with self._database.read() as tx:
            return reviews.state(tx, review_id)

    def agent_title(self, name: str) -> str:
        """What the pages call an agent, whether or not it is served here."""
        return self.agents[name].title if name in self.agents else title_of(name)

    def waiting_count(self) -> int:
        """How many reviews wait."""
        with self._database.read() as tx:
            return reviews.count_open(tx)

    def waiting_kinds(self) -> tuple[list[str], list[str]]:
        """The agents, and the names of the actions, that wait."""
        with self._database.read() as tx:
            return reviews.kinds_open(tx)

    def waiting(self, agent: str | None, name: str | None, limit: int, skip: int) -> list[Review]:
        """A page of the open reviews, oldest first."""
        with self._database.read() as tx:
            return reviews.oldest(tx, agent, name, limit, skip)

    def last_turn(self, thread_id: str) -> list[Entry]:
        """The request that the agent is working on, and what it has said since."""
        with self._database.read() as tx:
            return entries.last_turn(tx, thread_id)

    def masked(self, thread_id: str, value: T) -> T:
        """The value without the thread's secrets."""
        with self._database.read() as tx:
            return secrets.masked(tx, thread_id, value)

    def recent_reasons(self, most: int = 4) -> list[str]:
        """Short reasons that rejections were lately given."""
        with self._database.read() as tx:
            found = records.newest(tx, Filter(decision="reject"), 10 * most)
        reasons = (str(record.message).strip() for record in found if record.message)
        return list(dict.fromkeys(reason for reason in reasons if len(reason) <= 80))[:most]

    def recorded_kinds(self) -> tuple[list[str], list[str]]:
        """The people, and the names of the actions, in the audit trail."""
        with self._database.read() as tx:
            return records.distinct(tx, "person"), records.distinct(tx, "name")

    def trail(self, wanted: Filter, limit: int, skip: int) -> list[tuple[Record, Action]]:
        """A page of audit records, newest first, each with its action."""
        with self._database.read() as tx:
            found = records.newest(tx, wanted, limit, skip)
            asked = {r.id: r for r in reviews.several(tx, {record.review_id for record in found})}
        return [(record, asked[record.review_id].actions[record.position]) for record in found]

    def timings(self, wanted: Filter, limit: int) -> list[tuple[str, str, float]]:
        """The name, decision and seconds to decide of the newest records."""
        with self._database.read() as tx:
            return records.timings(tx, wanted, limit)

    def export(self, wanted: Filter) -> Iterator[Record]:
        """Every matching record, oldest first, from one moment of the database."""
        with self._database.read() as tx:
            yield from records.stream(tx, wanted)

    def file(self, thread_id: str, entry_id: int, number: int) -> Path:
        """A file that a tool made. A tool can offer only what lies in the files folder."""
        with self._database.read() as tx:
            entry = entries.get(tx, thread_id, entry_id)
        names: list[str] = entry.details.get("files", []) if entry else []
        folder = self.settings.files_dir.resolve()
        if 0 <= number < len(names) and "\0" not in names[number]:
            path = (folder / names[number]).resolve()
            if path.is_relative_to(folder) and path.is_file():
                return path
        raise NotFound("That file is no longer there.")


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
