"""Reads a plan out of an action's arguments, and marks what changed since its last version."""

from dataclasses import dataclass
from typing import Any, Literal

from hitl.domain.values import same, title_of
from hitl.forms.wording import readable
from hitl.i18n import N_, _

Mark = Literal["", "New", "Changed", "Moved", "Removed"]
MARKS = (N_("New"), N_("Changed"), N_("Moved"), N_("Removed"))
"""These put the marks into the catalog. A mark stays in English until a page draws it."""

# A planner's notes to its own code, which say nothing about what will be done.
_BOOKKEEPING = ("locale", "has_enough_context")


@dataclass(frozen=True)
class Part:
    """The goal, the reasoning or one step."""

    title: str
    details: str = ""
    mark: Mark = ""


@dataclass(frozen=True)
class Plan:
    """A plan to display. Only empty values and the planner's internal keys are left out."""

    about: list[Part]
    steps: list[Part]
    removed: list[Part]


def plan_of(args: dict[str, Any], previous: dict[str, Any] | None = None) -> Plan | None:
    """Return the plan, if the arguments have a list of `steps`."""
    if not isinstance(args.get("steps"), list):
        return None
    about = [
        Part(
            _(title_of(key)),
            readable(value),
            "Changed" if _differs(key, args, previous) else "",
        )
        for key, value in sorted(args.items(), key=lambda item: item[0] != "title")
        if key not in ("steps", *_BOOKKEEPING) and value not in (None, "")
    ]
    steps = [_step(step) for step in args["steps"]]
    if previous is None or not isinstance(previous.get("steps"), list):
        return Plan(about, steps, [])
    before = [_step(step) for step in previous["steps"]]
    titles = {step.title for step in steps}
    kept = [step.title for step in before if step.title in titles]
    order = [step.title for step in steps if step.title in kept]
    marked = []
    for step in steps:
        mark: Mark = "New" if step.title not in kept else "Changed" if step not in before else ""
        if not mark and kept.index(step.title) != order.index(step.title):
            mark = "Moved"
        marked.append(Part(step.title, step.details, mark))
    return Plan(
        about, marked, [Part(s.title, "", "Removed") for s in before if s.title not in titles]
    )


def _differs(key: str, args: dict[str, Any], previous: dict[str, Any] | None) -> bool:
    return previous is not None and not same(args[key], previous.get(key))


def _step(step: Any) -> Part:
    if not isinstance(step, dict):
        return Part(readable(step))
    name = next((key for key in ("title", "name", "description") if step.get(key)), None)
    rest = {key: value for key, value in step.items() if key != name and value is not None}
    lines = [readable(text)] if (text := rest.pop("description", None)) else []
    flat = not any(isinstance(value, dict | list) for value in rest.values())
    notes = [readable({key: value}) for key, value in rest.items()]
    lines += [(" · " if flat else "\n").join(notes)] if notes else []
    return Part(readable(step[name]) if name else _("Step"), "\n".join(lines))
