"""What the tools did and what the reviewers were told, kept apart from the system under test."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Ledger:
    """A file of events. Each is one short append, which a kill cannot tear."""

    path: Path

    def add(self, event: str, **facts: Any) -> None:
        """Append an event."""
        with self.path.open("a") as file:
            file.write(json.dumps({"event": event, **facts}) + "\n")

    def events(self, *kinds: str) -> list[dict[str, Any]]:
        """Return the events of these kinds, or all, in order."""
        lines = self.path.read_text().splitlines() if self.path.exists() else []
        return [one for one in map(json.loads, lines) if not kinds or one["event"] in kinds]
