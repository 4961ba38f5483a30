"""A scenario as it is replayed, and what it checks, in plain words."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import Any

from hitl.domain.values import title_of
from hitl.i18n import N_, _
from hitl.lab import leeway
from hitl.lab.leeway import Leeway

# The key that marks a file as a scenario. `hitl_pytest` looks for it too.
MARKER = "hitl_scenario"
# The key that names a step, for each kind of action.
KEYS = {"tool": "call", "question": "question", "plan": "plan", "delivery": "delivery"}


@dataclass(frozen=True, eq=False)
class Step:
    """One action to expect. A question's `name` is its wording. If `args` is None, any match."""

    line: int
    kind: str
    name: str
    args: dict[str, Any] | None = None
    partial: bool = False
    decision: str | None = None  # a decision's type, or "stop"; None where nobody is asked
    message: Any = None
    changes: dict[str, Any] = field(default_factory=dict)
    removes: list[str] = field(default_factory=list)
    result: str | None = None
    failed: bool = False
    output: dict[str, Any] = field(default_factory=dict)  # what the result holds beside its text
    may_vary: dict[str, Leeway] = field(default_factory=dict)
    required: bool = False  # it must come although look-ups are free


@dataclass
class Exchange:
    """A message and the steps that follow. Groups come in order, and steps within one in any."""

    line: int
    message: Any
    attachments: dict[str, bytes] = field(default_factory=dict)
    sent_on: date | None = None
    groups: list[list[Step]] = field(default_factory=list)
    replies: list[tuple[int, str]] = field(default_factory=list)  # a line and the text to find
    reply_like: tuple[int, str] | None = None
    lookups: list[Step] = field(default_factory=list)  # answers that the agent may ask for
    forbidden: list[Step] = field(default_factory=list)
    stops: bool = False
    may_fail: bool = False  # the run may fail once every step has come


@dataclass(frozen=True)
class Scenario:
    """The contents of one scenario file."""

    path: Path
    title: str
    agent: str
    agent_line: int
    exchanges: list[Exchange]
    context: dict[str, Any] | None = None
    free_lookups: bool = False

    @property
    def steps(self) -> list[Step]:
        """The steps that must come."""
        return [step for one in self.exchanges for group in one.groups for step in group]

    @property
    def lookups(self) -> list[Step]:
        """The answers that the agent may ask for."""
        return [step for one in self.exchanges for step in one.lookups]

    @property
    def has_checks(self) -> bool:
        """Whether it checks anything that needs no judge."""
        return bool(self.steps) or any(one.replies or one.forbidden for one in self.exchanges)


LEEWAYS: dict[Leeway | None, str] = {
    None: N_("Must stay the same"),
    "wording": N_("May be reworded"),
    "shape": N_("May be reworded, with as many items and the same sources"),
    "date": N_("Moves with the day, like “tomorrow”"),
    "weekday": N_("Moves with the week, like “Friday”"),
    "anything": N_("May be anything"),
}


def in_words(scenario: Scenario, judge: str | None) -> list[str]:
    """Return what a replay checks and what it leaves free. `judge` names the judging model."""
    said = [] if scenario.has_checks else [_("It holds the agent to no action.")]
    for exchange in scenario.exchanges:
        said += [" ".join(_about(step)) for group in exchange.groups for step in group]
        said += [
            _("“{action}” must not be proposed.", action=_title(s)) for s in exchange.forbidden
        ]
        said += [_("The reply must hold “{text}”.", text=t[:80]) for _line, t in exchange.replies]
    if free := dict.fromkeys(map(_title, scenario.lookups)):
        said.append(_("May come in any order, or not at all: {names}.", names=", ".join(free)))
    reworded = any(kind in leeway.REWORDED for s in scenario.steps for kind in s.may_vary.values())
    if reworded or any(one.reply_like for one in scenario.exchanges):
        said.append(
            _("The model {model} judges replies and other reworded text.", model=judge)
            if judge
            else _("A run with a reworded reply or text passes only once you mark that as right.")
        )
    return said


def _title(step: Step) -> str:
    return _(title_of(step.name))


def _about(step: Step) -> Iterator[str]:
    if step.kind == "question":
        yield _("A question must be asked.")
    elif step.decision:
        yield _("“{action}” must come up for review.", action=_title(step))
    else:
        yield _("“{action}” must be called.", action=_title(step))
    names: dict[str, list[str]] = {}
    for name, value in (step.args or {}).items():
        label, kind = _(title_of(name)), step.may_vary.get(name)
        names.setdefault(_(LEEWAYS[kind]), []).append(label)
        if kind == "shape" and isinstance(value, list):
            yield _("The number of “{name}” must be {count}.", name=label, count=len(value))
        if kind == "shape" and (sources := leeway.sources(value)):
            yield _("“{name}” must name {sources}.", name=label, sources=", ".join(sources))
    for rule, labels in names.items():
        yield _("{rule}: {names}.", rule=rule, names=", ".join(labels))
