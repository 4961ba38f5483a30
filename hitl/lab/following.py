"""Follows one exchange of a scenario, comparing what it expects with what the agent asks."""

import difflib
import re
from dataclasses import replace
from datetime import datetime
from typing import Any

from hitl.domain.decisions import Approve, Decision, Edit, Reject, Respond
from hitl.domain.review import StoredAction, StoredReview
from hitl.forms.masking import MASK, SecretMask
from hitl.i18n import N_, _
from hitl.lab import leeway, notation
from hitl.lab.results import Departure, Prose
from hitl.lab.scenario import KEYS, Exchange, Scenario, Step

_MASKED = re.compile(rf"{MASK}(?: \((?:\d+|new)\))?")
_MOST_LOOKUPS = 200  # beyond those in the file; an answer never runs out, so a loop would not end


def matches(expected: Any, actual: Any, partial: bool = False) -> bool:
    """Return whether the values agree. With `partial`, any mapping may have further keys."""
    if _is_mask(expected) or _is_mask(actual):
        return True
    if isinstance(expected, dict) and isinstance(actual, dict):
        named = expected.keys() <= actual.keys() if partial else expected.keys() == actual.keys()
        return named and all(matches(item, actual[key], partial) for key, item in expected.items())
    if isinstance(expected, list) and isinstance(actual, list):
        both = zip(expected, actual, strict=False)
        return len(expected) == len(actual) and all(matches(e, a, partial) for e, a in both)
    if isinstance(expected, str) and isinstance(actual, str) and MASK in expected:
        return bool(re.fullmatch(".+".join(map(re.escape, expected.split(MASK))), actual, re.S))
    # A model writes 80 one day and 80.0 the next; true is never 1.
    return isinstance(expected, bool) == isinstance(actual, bool) and bool(expected == actual)


def _align(expected: Any, actual: Any, partial: bool) -> Any:
    """Return the expected value, spelled as the actual one where they match, for a clean diff."""
    if matches(expected, actual, partial):
        return actual
    if not (isinstance(expected, dict) and isinstance(actual, dict)):
        return expected
    shared = {
        key: _align(expected[key], item, partial) if key in expected else item
        for key, item in actual.items()
        if partial or key in expected
    }
    return shared | {key: item for key, item in expected.items() if key not in actual}


def restore_secrets(changed: Any, proposed: Any) -> Any:
    """Return an edit with each mask replaced by the secret that the agent proposed."""
    if isinstance(changed, dict) and isinstance(proposed, dict):
        return {key: restore_secrets(item, proposed.get(key)) for key, item in changed.items()}
    if isinstance(changed, list) and isinstance(proposed, list):
        return [*map(restore_secrets, changed, proposed), *changed[len(proposed) :]]
    return proposed if _is_mask(changed) and proposed is not None else changed


def _is_mask(value: Any) -> bool:
    return isinstance(value, str) and bool(_MASKED.fullmatch(value))


def departure_with_diff(
    line: int, cause: str, step: Step | None, action: StoredAction | None
) -> Departure:
    """Return a departure that shows the diff from the expected step to the actual action."""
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
            expected["args"] = _align(wanted, actual["args"], step.partial)
        elif step.args is not None:
            expected["args"] = step.args
    before, after = (notation.dump(s).splitlines() if s else [] for s in (expected, actual))
    if before == after:
        return Departure(line, cause, "\n".join(f"  {row}" for row in after))
    rows = list(difflib.unified_diff(before, after, lineterm="", n=10))[3:]
    marked = ["  …" if row[0] == "@" else f"{row[0]} {row[1:]}" for row in rows]
    return Departure(
        line, cause, "\n".join(["--- " + _("expected"), "+++ " + _("actual"), *marked])
    )


def describe(what: Step | StoredAction) -> str:
    """Return the words that name a step or an action in a sentence."""
    if what.kind == "question":
        return _("a question")
    words = {"plan": _("plan “{name}”"), "delivery": _("delivery “{name}”")}
    return words.get(what.kind, _("call “{name}”")).format(name=what.name)


class Follower:
    """The progress through one exchange: which steps are still to come."""

    def __init__(self, scenario: Scenario, exchange: Exchange, prose: list[Prose]) -> None:
        """`prose` receives each text whose meaning someone has to compare."""
        self._scenario, self._exchange, self._prose = scenario, exchange, prose
        self._lookups = scenario.lookups
        self._answered: list[Step] = []
        self._groups = [list(group) for group in exchange.groups]
        self._approved: dict[Step, dict[str, Any]] = {}  # with the arguments that may run
        self.line = exchange.line  # of the latest step that was reached
        self.used: dict[str | None, Any] = {}  # the approved arguments that each call started on
        self.ran: dict[str, Step] = {}  # the step that gave each call its result, by the call's key
        today = datetime.now().astimezone().date()
        self._days = (today - (exchange.sent_on or today)).days

    def answer(self, review: StoredReview) -> list[Decision] | None:
        """Return the decisions on this review, or None if the scenario stops the agent here."""
        # With no interrupt behind it, this is the rehearsal asking for its calls' results.
        running = not review.interrupts
        actions = [replace(a, kind="tool", schema=None) if running else a for a in review.actions]
        left = dict(enumerate(actions))
        decisions: dict[int, Decision | None] = {}
        while left:
            due = self._next_steps()
            options = {i: [s for s in due if self._accepts(s, a, running)] for i, a in left.items()}
            if not (matched := [i for i in options if options[i]]):
                self._refuse_forbidden(list(left.values()))
                stops = not due and self._exchange.stops
                if stops and not (running and self._exchange.forbidden):
                    return None
                if running and (answers := self._look_up(left)):
                    decisions |= answers
                    continue
                if stops:
                    return None
                raise self._departure(due, list(left.values()), running)
            # The action with the fewest choices goes first, so a loose step is left for others.
            position = min(matched, key=lambda i: len(options[i]))
            action = left.pop(position)
            step = max(options[position], key=lambda step: _closeness(step, action))
            self.line = step.line
            if step not in self._approved:
                self._note_rewording(step, action)
            if running or step.result is None:
                due.remove(step)
            decisions[position] = (self._result if running else self._decide)(step, action)
        made = [decisions[position] for position in sorted(decisions)]
        return None if None in made else [decision for decision in made if decision]

    @property
    def may_fail(self) -> bool:
        """Whether the saved conversation failed at this very point."""
        return self._exchange.may_fail and not self._next_steps()

    def finish(self, replies: list[str]) -> None:
        """Check, at the end of the turn, that no step is left and that the reply is as expected."""
        reply, last = "\n".join(replies), replies[-1] if replies else ""
        said = _("The agent said: {reply}", reply=reply)
        for step in self._next_steps():
            approved = step in self._approved
            did = (
                N_("{step} was approved, but did not run.")
                if approved
                else N_("{step} did not come.")
            )
            found = departure_with_diff(step.line, _(did, step=describe(step)), step, None)
            found.detail += f"\n{said}" if reply else ""
            raise replace(found, fix=None if approved else {})
        for line, text in self._exchange.replies:
            if text not in reply:
                fix = {"reply_contains": last} if last else {}
                raise Departure(line, _("the reply lacks “{text}”.", text=text), said, fix)
        if self._exchange.reply_like:
            line, text = self._exchange.reply_like
            if not last:
                raise Departure(line, _("the reply is missing."), fix={})
            self._prose.append(Prose(line, "", text, last))

    def _note_rewording(self, step: Step, action: StoredAction) -> None:
        shown = SecretMask(action.schema, action.args).shown
        for name, saved in (step.args or {}).items():
            if step.may_vary.get(name) in leeway.REWORDED and not matches(saved, shown.get(name)):
                before, after = (
                    v if isinstance(v, str) else notation.dump(v) for v in (saved, shown.get(name))
                )
                self._prose.append(Prose(step.line, name, before, after))

    def _look_up(self, left: dict[int, StoredAction]) -> dict[int, Decision]:
        """Answer the calls that are free look-ups, and take them out of `left`."""
        answers: dict[int, Decision] = {}
        for position, action in list(left.items()):
            if known := [step for step in self._lookups if self._accepts(step, action, True)]:
                self._answered.append(step := min(known, key=self._distance))
                answers[position] = self._result(step, left.pop(position))
        if len(self._answered) > len(self._lookups) + _MOST_LOOKUPS:
            raise Departure(self.line, _("after this step, the look-ups did not end."))
        if self._scenario.free_lookups and not answers:
            held = {step.name for step in self._scenario.steps}
            if not any(action.name in held for action in left.values()):
                action = next(iter(left.values()))
                asked = {"call": action.name, "args": action.args}
                cause = _("the file has no answer for {action}.", action=describe(action))
                raise Departure(self.line, cause, notation.dump(asked), unanswered=asked)
        return answers

    def _distance(self, lookup: Step) -> tuple[bool, int, bool, int]:
        """Rank the answers to one look-up. An action may change it, so the latest is best."""
        lines = [one.line for one in self._scenario.exchanges]
        lines += [step.line for step in self._scenario.steps]
        apart = sum(line < lookup.line for line in lines) - sum(line <= self.line for line in lines)
        is_used = lookup in self._answered
        return apart > 0, abs(apart), is_used, -lookup.line if is_used else lookup.line

    def _next_steps(self) -> list[Step]:
        return next((group for group in self._groups if group), [])

    def _accepts(self, step: Step, action: StoredAction, running: bool) -> bool:
        if step in self._approved:
            # The agent's code may add or respell arguments. The guard knows which approval it used.
            ran_on = self.used.get(action.running_call) or action.args
            return (
                running and step.name == action.name and matches(self._approved[step], ran_on, True)
            )
        return (
            running == (step.decision is None)
            and _same_name(step, action)
            and self._same_args(step, action)
        )

    def _expected(self, step: Step, action: StoredAction) -> Step:
        """Return the step with the action's own values wherever it lets them vary so."""
        args = step.args and {
            name: leeway.allow(value, action.args.get(name), step.may_vary[name], self._days)
            if name in step.may_vary
            else value
            for name, value in step.args.items()
        }
        if args is not None:
            for name in (name for name, kind in step.may_vary.items() if kind == "anything"):
                args = {key: value for key, value in args.items() if key != name}
                args |= {name: action.args[name]} if name in action.args else {}
        return replace(step, args=args)

    def _same_args(self, step: Step, action: StoredAction) -> bool:
        expected = self._expected(step, action).args
        return expected is None or matches(expected, action.args, step.partial)

    def _refuse_forbidden(self, actions: list[StoredAction]) -> None:
        for step in self._exchange.forbidden:
            for action in actions:
                if step.name == action.name and self._same_args(step, action):
                    cause = _("{step} must not be proposed, but was.", step=describe(action))
                    raise replace(departure_with_diff(step.line, cause, None, action), fix={})

    def _result(self, step: Step, action: StoredAction) -> Decision:
        self.ran[action.running_call or ""] = step
        return Respond({"result": step.result, "failed": step.failed})

    def _decide(self, step: Step, action: StoredAction) -> Decision | None:
        """Return the step's decision on this action, or None if the step stops the agent."""
        if step.decision not in (*action.allowed, "stop"):
            words, allowed = (
                _("{step} allows {allowed}; not {decision}."),
                ", ".join(action.allowed),
            )
            cause = words.format(step=describe(step), allowed=allowed, decision=step.decision)
            raise Departure(step.line, cause)
        args = action.args | restore_secrets(step.changes, action.args)
        args = {name: value for name, value in args.items() if name not in step.removes}
        if step.result is not None:
            self._approved[step] = SecretMask(action.schema, args).shown
        decisions: dict[str | None, Decision] = {
            "approve": Approve(),
            "edit": Edit(action.name, args),
            "reject": Reject(step.message),
            "respond": Respond(step.message),
        }
        return decisions.get(step.decision)

    def _departure(self, due: list[Step], actions: list[StoredAction], running: bool) -> Departure:
        known = due if running else [*due, *self._exchange.lookups]
        alike = [(step, action) for action in actions for step in known if _same_name(step, action)]
        if alike:
            step, action = max(alike, key=lambda p: (self._same_args(*p), _count_same_args(*p)))
            fix: dict[str, Any] | None = None
            if step in self._approved:
                step = replace(step, args=self._approved[step], partial=True, may_vary={})
                cause = (
                    N_("{step} ran with other arguments.")
                    if running
                    else N_("{step} is reviewed a second time.")
                )
            elif not self._same_args(step, action):
                cause = N_("{step} has other arguments.")
                shown = SecretMask(action.schema, action.args).shown
                kept = {name: shown[name] for name in step.args or {} if name in shown}
                fix = {"args_include": kept} if step.partial else {"args": shown}
                if self._days and leeway.moves_with_time(step.may_vary.values()):
                    fix = None  # today's dates would be moved a second time
            elif running:
                cause = N_("{step} is no longer reviewed.")
                if step.decision == "approve" and step.result is not None:
                    fix = {"decision": None, "required": True}
            else:
                cause, fix = N_("{step} is newly reviewed."), {"decision": "approve"}
            expected = self._expected(step, action)
            found = departure_with_diff(step.line, _(cause, step=describe(step)), expected, action)
            return replace(found, fix=fix)
        action = actions[0]
        if waiting := [step for step in due if step not in self._approved]:
            cause = _(
                "expected {step}, but got {action}.",
                step=describe(waiting[0]),
                action=describe(action),
            )
            return departure_with_diff(waiting[0].line, cause, waiting[0], action)
        for step in (step for group in self._exchange.groups for step in group):
            unfinished = step.result is None and step.decision in ("approve", "edit")
            if running and unfinished and _same_name(step, action):
                return Departure(
                    step.line,
                    _("{step} runs, so it needs “result” or “error”.", step=describe(step)),
                )
        return departure_with_diff(
            self.line,
            _("after this step, {action} is extra.", action=describe(action)),
            None,
            action,
        )


def _same_name(step: Step, action: StoredAction) -> bool:
    return step.kind == action.kind and (step.kind == "question" or step.name == action.name)


def _count_same_args(step: Step, action: StoredAction) -> int:
    return sum(
        matches({name: value}, action.args, True) for name, value in (step.args or {}).items()
    )


def _closeness(step: Step, action: StoredAction) -> tuple[bool, int]:
    """Rank a step for an action. A question's wording counts only among several at once."""
    return step.name == action.description, _count_same_args(step, action)
