"""The scenarios that a tester keeps in the Lab, as ordinary files in the data folder."""

import hashlib
import re
import uuid
from itertools import count
from pathlib import Path
from typing import Any

import yaml

from hitl import textfiles
from hitl.desk import Desk
from hitl.desk.workbench import INSIDE_A_TOOL
from hitl.domain.records import Record
from hitl.errors import DeskError, NotFound, SetupError
from hitl.i18n import _
from hitl.lab import notation, reading, saving
from hitl.lab.results import Departure, Trial
from hitl.lab.scenario import MARKER, Scenario


class Collection:
    """One requester's scenarios. On a desk with no accounts, everyone shares them."""

    def __init__(self, desk: Desk, by: str) -> None:
        person = desk.view.of(by).person()
        person.must_have("requester")
        self.desk, self.by = desk, by
        own = hashlib.sha256(person.name.encode()).hexdigest()[:16] if person.verified else ""
        self.folder = desk.view.settings.data_dir / "scenarios" / own

    def names(self) -> list[str]:
        """Return the scenarios' names, which are those of their files without the suffix."""
        return sorted(path.stem for path in self.folder.glob("*.yaml"))

    def scenario(self, name: str) -> Scenario | None:
        """Return a scenario, or None if its file is broken. Running it says why."""
        try:
            return reading.read(self.path(name))
        except SetupError:
            return None

    def text(self, name: str) -> str:
        """Return the text of a scenario's file."""
        data = self.path(name).read_bytes()
        try:
            return textfiles.decode(data)
        except DeskError:
            return data.decode(errors="replace")

    def keep(self, thread_id: str, choices: saving.Choices | None = None) -> str:
        """Keep a thread as a scenario, and return its name."""
        recording = self.desk.lab(self.by).recording(thread_id)
        return self._add(saving.as_yaml(recording, choices))

    def keep_correction(self, record: Record) -> str:
        """Keep a scenario that holds the agent to this edit or rejection, and return its name."""
        recording = self.desk.lab(self.by).recording(record.thread_id)
        if not (text := saving.from_correction(recording, record)):
            raise DeskError(_(INSIDE_A_TOOL))
        return self._add(text)

    def remove(self, name: str) -> None:
        """Delete a scenario."""
        self.path(name).unlink()

    def rename(self, name: str, title: str) -> None:
        """Give a scenario another title."""
        if not title.strip():
            raise DeskError(_("Write a title first."))
        with textfiles.opened(self.path(name)) as text:
            self._write(name, _values(text) | {MARKER: title.strip()})

    def accept(self, trial: Trial, departure: Departure, answer: str = "") -> None:
        """Make what happened at this departure the scenario's new expectation.

        For a look-up that the file could not answer, `answer` is its result.
        """
        if self.text(trial.name) != trial.text:
            raise DeskError(_("The scenario has changed since this run. Run it again."))
        root = notation.parse(trial.text)
        nodes, values = notation.pairs(root, MARKER)["steps"][1], notation.value_of(root)
        if departure.unanswered:
            before = sum(notation.line_of(n) <= departure.line for n in notation.items(nodes))
            values["steps"].insert(before, {**departure.unanswered, "result": answer})
        elif departure.fix is not None:
            values["steps"] = _fixed(nodes, departure.line, departure.fix)
        self._write(trial.name, values)

    def _add(self, text: str) -> str:
        new, titles = _values(text), set()
        for name in self.names():
            if scenario := self.scenario(name):
                titles.add(scenario.title)
                if _values(self.text(name)) | {MARKER: ""} == new | {MARKER: ""}:
                    return name  # a second press adds nothing
        numbered = (f"{new[MARKER]} ({n})" if n > 1 else new[MARKER] for n in count(1))
        title = next(one for one in numbered if one not in titles)
        words = "-".join(re.findall(r"\w+", title.lower()))[:40] or "scenario"
        self._write(name := f"{words}-{uuid.uuid4().hex[:8]}", new | {MARKER: title})
        return name

    def _write(self, name: str, values: dict[str, Any]) -> None:
        write_whole(self.folder / f"{name}.yaml", notation.dump(values))

    def path(self, name: str) -> Path:
        """Return a scenario's file, or raise `NotFound`."""
        if name not in self.names():
            raise NotFound(_("There is no such scenario."))
        return self.folder / f"{name}.yaml"


def write_whole(path: Path, text: str) -> None:
    """Replace a file in one step, so that no reader sees a part of it."""
    partial = path.with_name(f".{uuid.uuid4().hex}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        partial.write_text(text, encoding="utf-8")
        partial.replace(path)
    except OSError as error:
        raise DeskError(_("The scenario was not saved: {cause}", cause=error.strerror)) from error


def _values(text: str) -> dict[str, Any]:
    return dict(notation.value_of(notation.parse(text)))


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
