"""The entries of a thread's transcript."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from hitl.domain import events
from hitl.domain.events import Event

Role = Literal["user", "assistant", "tool", "decision", "error"]


@dataclass(frozen=True)
class Entry:
    """One line of a transcript. Where the desk wrote it, `text` is in English."""

    role: Role
    text: str
    by: str | None
    at: datetime
    id: int
    key: str
    details: dict[str, Any]

    @property
    def event(self) -> Event | None:
        """The event behind `text`, if the desk wrote that."""
        event: Event | None = events.from_json(self.details.get("event"))
        return event

    def show(self) -> str:
        """Return a sentence of the desk's in the reader's language."""
        return events.show(self.event or self.text)
