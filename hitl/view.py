"""What the pages read: indexed, bounded queries on the store, and never the graph."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from hitl.errors import NotFound
from hitl.review import Action, Review
from hitl.runtime.agent import Agent
from hitl.settings import Settings
from hitl.store import entries, records, reviews, threads
from hitl.store.database import Database
from hitl.store.entries import Entry
from hitl.store.records import Record
from hitl.store.threads import Thread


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
        return Conversation(thread, _lines(shown, made, asked), len(found) > limit, review)

    def review(self, review_id: str) -> Review:
        """A review, open or not."""
        with self._database.read() as tx:
            return reviews.get(tx, review_id)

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
        ran = results.pop(record.call_key or "", None) if record and record.kind == "tool" else None
        action = asked[record.review_id].actions[record.position] if record else None
        lines.append(Line(entry, record, action, ran))
    return [line for line in lines if line.entry.role != "tool" or line.entry.key in results]
