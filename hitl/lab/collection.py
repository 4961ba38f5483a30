"""The scenarios that a tester keeps in the Lab, as ordinary files in the data folder."""

import hashlib
import re
import uuid
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from hitl.desk import Desk
from hitl.desk.workbench import INSIDE_A_TOOL
from hitl.domain.records import Record
from hitl.errors import DeskError, NotFound, SetupError
from hitl.i18n import _
from hitl.lab import notation, reading, saving
from hitl.lab.following import Departure
from hitl.lab.replaying import replay
from hitl.lab.scenario import MARKER, Scenario


@dataclass
class Trial:
    """The replays of one kept scenario. `text` is the file as it was played."""

    text: str
    passed: int = 0
    departures: list[Departure] = field(default_factory=list)
    error: str | None = None


class Collection:
    """One requester's scenarios. On a desk with no accounts, everyone shares them."""

    def __init__(self, desk: Desk, by: str) -> None:
        person = desk.view.of(by).person()
        person.must_have("requester")
        self._desk, self._by = desk, by
        own = hashlib.sha256(person.name.encode()).hexdigest()[:16] if person.verified else ""
        self._folder = desk.view.settings.data_dir / "scenarios" / own

    def names(self) -> list[str]:
        """Return the scenarios' names, which are those of their files without the suffix."""
        return sorted(path.stem for path in self._folder.glob("*.yaml"))

    def scenario(self, name: str) -> Scenario | None:
        """Return a scenario, or None if its file is broken. Running it says why."""
        try:
            return reading.read(self._path(name))
        except SetupError:
            return None

    def text(self, name: str) -> str:
        """Return the text of a scenario's file."""
        return self._path(name).read_text(encoding="utf-8", errors="replace")

    def keep(self, thread_id: str, choices: saving.Choices | None = None) -> str:
        """Keep a thread as a scenario, and return its name."""
        recording = self._desk.lab(self._by).recording(thread_id)
        return self._add(recording.thread.title, saving.as_yaml(recording, choices))

    def keep_correction(self, record: Record) -> str:
        """Keep a scenario that holds the agent to this edit or rejection, and return its name."""
        recording = self._desk.lab(self._by).recording(record.thread_id)
        if not (text := saving.from_correction(recording, record)):
            raise DeskError(_(INSIDE_A_TOOL))
        return self._add(recording.thread.title, text)

    def remove(self, name: str) -> None:
        """Delete a scenario."""
        self._path(name).unlink()

    def run(self, name: str, repeat: int, tick: Callable[[], object] = lambda: None) -> Trial:
        """Replay a scenario this many times, and call `tick` after each."""
        trial = Trial(self.text(name))
        try:
            scenario = reading.read(self._path(name))
            for _attempt in range(repeat):
                if departure := replay(self._desk, scenario, self._by):
                    trial.departures.append(departure)
                else:
                    trial.passed += 1
                tick()
        except DeskError as error:
            trial.error = str(error)
        return trial

    def accept(self, name: str, trial: Trial, departure: Departure) -> None:
        """Make what happened at this departure the scenario's new expectation."""
        if departure.fix is None or self.text(name) != trial.text:
            raise DeskError(_("The scenario has changed since this run. Run it again."))
        root = notation.parse(trial.text)
        steps = _fixed(notation.pairs(root, MARKER)["steps"][1], departure.line, departure.fix)
        self._write(name, notation.dump({**notation.value_of(root), "steps": steps}))

    def _add(self, title: str | None, text: str) -> str:
        # The same text gets the same name, so a second press adds nothing.
        words = "-".join(re.findall(r"\w+", (title or "").lower()))[:40] or "scenario"
        name = f"{words}-{hashlib.sha256(text.encode()).hexdigest()[:8]}"
        self._write(name, text)
        return name

    def _write(self, name: str, text: str) -> None:
        partial = self._folder / f".{uuid.uuid4().hex}"
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            partial.write_text(text, encoding="utf-8")
            partial.replace(self._folder / f"{name}.yaml")
        except OSError as error:
            raise DeskError(
                _("The scenario was not saved: {cause}", cause=error.strerror)
            ) from error

    def _path(self, name: str) -> Path:
        if name not in self.names():
            raise NotFound(_("There is no such scenario."))
        return self._folder / f"{name}.yaml"


def _fixed(steps: yaml.Node, line: int, fix: dict[str, Any]) -> list[Any]:
    """Return the steps as values, with the fix applied to the one that has this line."""
    nodes = notation.items(steps)
    position = max(i for i, node in enumerate(nodes) if notation.line_of(node) <= line)
    values = [notation.value_of(node) for node in nodes]
    if together := notation.pairs(nodes[position], "a step").get("together"):
        rest = _fixed(together[1], line, fix)
        changed = {"together": rest} if rest else {}
    else:
        changed = {
            k: v for k, v in (values[position] | fix).items() if fix.get(k, True) is not None
        }
        changed = changed if fix else {}
    values[position : position + 1] = [changed] if changed else []
    return values
