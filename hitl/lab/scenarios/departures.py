"""Says where and how an agent left its scenario."""

import difflib
from dataclasses import dataclass
from typing import Any

from hitl.domain.review import Action
from hitl.fields.masking import SecretMask
from hitl.lab.scenarios import matching, notation
from hitl.lab.scenarios.scenario import KEYS, Step


@dataclass(eq=False)
class Departure(Exception):
    """The first thing that was not as the scenario says. `detail` is a diff, or what was said."""

    line: int
    cause: str
    detail: str = ""

    def __str__(self) -> str:
        return f"line {self.line}: {self.cause}\n{self.detail}".rstrip()


def between(line: int, cause: str, step: Step | None, action: Action | None) -> Departure:
    """A departure, with the diff from the step that was expected to the action that came."""
    expected: dict[str, Any] = {}
    actual: dict[str, Any] = {}
    if action:
        name = action.description if action.kind == "question" else action.name
        args = SecretMask(action.schema, action.args).shown
        actual = {KEYS.get(action.kind, action.kind): name, "args": args}
    if step:
        expected = {KEYS[step.kind]: step.name}
        if action and (step.kind, step.name) == (action.kind, action.name):
            wanted = actual["args"] if step.args is None else step.args
            expected["args"] = matching.aligned(wanted, actual["args"], step.partial)
        elif step.args is not None:
            expected["args"] = step.args
    before, after = (notation.dump(s).splitlines() if s else [] for s in (expected, actual))
    if before == after:
        return Departure(line, cause, "\n".join(f"  {row}" for row in after))
    rows = list(difflib.unified_diff(before, after, lineterm="", n=10))[3:]
    marked = ["  …" if row[0] == "@" else f"{row[0]} {row[1:]}" for row in rows]
    return Departure(line, cause, "\n".join(["--- expected", "+++ actual", *marked]))


def named(what: Step | Action) -> str:
    """A step or an action, in a sentence."""
    return "a question" if what.kind == "question" else f"{KEYS.get(what.kind, '')} “{what.name}”"
