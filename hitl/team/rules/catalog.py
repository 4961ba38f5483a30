"""The agents, actions and arguments that a rule can name, under the labels that cards use."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import sqlalchemy as sa

from hitl.agent import Agent
from hitl.db import reviews
from hitl.domain.values import Schema, title_of
from hitl.forms.shape import BLANK, Shape, infer
from hitl.forms.wording import all_of, place
from hitl.i18n import _
from hitl.settings import ToolDisplay
from hitl.team.rules.rule import RECORD, Rule

_LOOK_BACK = 300  # how many open reviews, and how many decided ones, are read
_DEEPEST = 3
_SAMPLES = 10  # how many of the latest records behind an argument give their fields

Displays = Mapping[str, ToolDisplay]


@dataclass(frozen=True)
class Argument:
    """An argument that holds a single value or a list of them. `shape` is that of one value."""

    label: str
    shape: Shape


@dataclass(frozen=True)
class KnownAction:
    """A tool or a gate of one agent. `decisions` is empty if they are not known."""

    agent: str
    name: str
    schema: Schema | None
    is_reviewed: bool
    decisions: tuple[str, ...] = ()
    labels: Mapping[str, str] = field(default_factory=dict)  # the operator's, by field name
    is_sometimes_unseen: bool = False  # whether its agent runs some calls with no review
    # The records that recent calls had behind each argument, by its path.
    records: Mapping[str, list[Any]] = field(default_factory=dict)

    def arguments(self) -> dict[str, Argument]:
        """Return the arguments and the records' fields that a condition can test, by path."""
        found = dict(_arguments(Shape.of(self.schema, {}), [], [], self.labels))
        for path, seen in self.records.items():
            owner = found[path].label if path in found else title_of(path.rpartition(".")[2])
            for key, one in _arguments(_single(Shape.of(infer(seen), {})), [], [], {}):
                label = _("{field} (in the record of {argument})", field=one.label, argument=owner)
                found[f"{RECORD}.{path}.{key}"] = Argument(label, one.shape)
        return found

    def argument(self, path: str, by_label: bool) -> Argument | None:
        """Return the argument at a path, or None if the schema leaves no room for one there."""
        if path.startswith(f"{RECORD}."):
            return self.arguments().get(path)
        shape, labels = Shape.of(self.schema, {}), []
        for word in path.split("."):
            if shape.types and "object" not in shape.types and not shape.branches:
                return None
            keys = (k for k in shape.properties if by_label and title_of(k) == word)
            key = word if word in shape.properties else next(keys, word)
            forms = [replace(shape, keywords=branch) for branch in shape.branches] or [shape]
            if not (holder := next((form for form in forms if form.allows(key)), None)):
                return None
            labels.append(self.labels.get(key) or holder.label(key))
            shape = _single(holder.child(key, BLANK))
        return Argument(place(labels), shape)


@dataclass(frozen=True)
class Catalog:
    """What the desk knows of its agents: their own lists of tools, and their recent reviews."""

    agents: Mapping[str, Agent]
    actions: list[KnownAction]
    displays: Displays

    @classmethod
    def read(
        cls, tx: sa.Connection | None, agents: Mapping[str, Agent], displays: Displays
    ) -> Self:
        """Return the catalog of these agents. `tx` is None where there is no database yet."""
        listed = [
            KnownAction(
                name,
                tool.name,
                tool.schema,
                tool.reviewed != "no",
                tool.decisions,
                is_sometimes_unseen=tool.reviewed == "when",
            )
            for name, agent in agents.items()
            for tool in agent.list_tools()
        ]
        with_tools = {action.agent for action in listed}
        asked = {
            (name, "plan"): KnownAction(name, "plan", None, True)
            for name, agent in agents.items()
            if agent.makes_plans
        }
        seen: dict[tuple[str, str], dict[str, list[Any]]] = {}
        recent = reviews.recent(tx, _LOOK_BACK) if tx else []
        # A program that asks from outside is known only by the label on its reviews.
        labels = {r.agent for r in recent if any(i.format == "outside" for i in r.interrupts)}
        agents = {**agents, **{name: Agent(name, {}) for name in sorted(labels - agents.keys())}}
        for review in reversed(recent):
            for action in review.actions if review.agent in agents else ():
                for key, data in action.records.items():
                    by_path = seen.setdefault((review.agent, action.name), {})
                    path = key.partition("=")[0]
                    by_path[path] = [*by_path.get(path, []), data][-_SAMPLES:]
                # A past call adds no tool to an agent that lists its own, since it may be gone.
                is_listed = action.proposal and not action.running_call
                if action.kind != "uncertain" and not (is_listed and review.agent in with_tools):
                    schema = None if action.kind == "question" else action.schema
                    known = KnownAction(
                        review.agent, action.name, schema or infer([action.args]), True
                    )
                    asked[review.agent, action.name] = known
        kept = [a for a in listed if a.is_reviewed or (a.agent, a.name) not in asked]
        reviewed = {(action.agent, action.name) for action in kept}
        actions = [
            replace(
                a,
                labels=displays[a.name].labels if a.name in displays else {},
                records=seen.get((a.agent, a.name), {}),
            )
            for a in [*kept, *(a for key, a in asked.items() if key not in reviewed)]
        ]
        return cls(agents, actions, displays)

    def title(self, name: str) -> str:
        """Return what cards call the action with this name."""
        return (name in self.displays and self.displays[name].title) or _(title_of(name))

    def agent_titles(self) -> dict[str, str]:
        """Return each agent's title, by its name."""
        return {name: _(agent.title) for name, agent in self.agents.items()}

    def action_titles(self, agent: str | None) -> dict[str, str]:
        """Return the title of each action that waits for a review, of one agent or of all."""
        names = {a.name for a in self.actions if a.is_reviewed and agent in (None, a.agent)}
        return {name: self.title(name) for name in sorted(names)}

    def arguments(self, agent: str | None, tool: str | None) -> dict[str, Argument]:
        """Return the arguments of the reviewed actions with this agent and name, by their paths."""
        return {
            path: argument
            for action in self.actions
            if action.is_reviewed and agent in (None, action.agent) and tool in (None, action.name)
            for path, argument in action.arguments().items()
        }

    def covered_by(self, rule: Rule) -> list[KnownAction]:
        """Return the actions that a rule is about."""
        return [action for action in self.actions if rule.covers(action.agent, action.name)]

    def blind_spot(self, rule: Rule) -> str:
        """Return a sentence on the calls that the rule names but never sees, if there are any."""
        actions = [] if rule.decide == "approve" else self.covered_by(rule)
        if not any(action.is_reviewed for action in actions):
            return ""
        unseen = {a.name for a in actions if a.is_sometimes_unseen or not a.is_reviewed}
        if not unseen:
            return ""
        return _(
            "It never sees the calls of {actions} that the agent runs without asking anyone.",
            actions=all_of([f"“{self.title(name)}”" for name in sorted(unseen)]),
        )

    def named_by(self, rule: Rule, path: str) -> list[Argument]:
        """Return the argument at this path in each of the rule's actions that can have it."""
        found = (a.argument(path, rule.decide != "approve") for a in self.covered_by(rule))
        return [argument for argument in found if argument]


def _arguments(
    shape: Shape, path: list[str], labels: list[str], own: Mapping[str, str]
) -> Iterator[tuple[str, Argument]]:
    for key, usual in shape.labels(shape.properties).items():
        child, label = _single(shape.child(key, BLANK)), own.get(key) or usual
        if "." in key:  # a rule cannot name it
            continue
        if child.properties and len(path) < _DEEPEST:
            yield from _arguments(child, [*path, key], [*labels, label], own)
        elif child.types != ["object"]:
            yield ".".join([*path, key]), Argument(place([*labels, label]), child)


def _single(shape: Shape) -> Shape:
    """Return the shape of one value, which for a list is that of an item."""
    for _level in range(_DEEPEST):
        if shape.types == ["array"]:
            shape = shape.child(0, BLANK)
    return shape
