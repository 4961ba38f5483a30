"""Following one exchange of a scenario: deciding each review, or finding the departure."""

from dataclasses import replace
from typing import Any

from hitl.domain.decisions import Approve, Decision, Edit, Reject, Respond
from hitl.domain.review import StoredAction, StoredReview
from hitl.fields.masking import SecretMask
from hitl.lab.scenarios.matching import (
    Departure,
    departure_with_diff,
    describe,
    matches,
    restore_secrets,
)
from hitl.lab.scenarios.scenario import Exchange, Step


class Follower:
    """The progress through one exchange: which steps are still to come."""

    def __init__(self, exchange: Exchange) -> None:
        self._exchange = exchange
        self._groups = [list(group) for group in exchange.groups]
        self._approved: dict[Step, dict[str, Any]] = {}  # with the arguments that may run
        self.line = exchange.line  # of the latest step that was reached

    def answer(self, review: StoredReview) -> list[Decision] | None:
        """Return the decisions on this review, or None if the scenario stops the agent here."""
        # With no interrupt behind it, this is the rehearsal asking for its calls' results.
        running = not review.interrupts
        actions = [replace(a, kind="tool", schema=None) if running else a for a in review.actions]
        left = dict(enumerate(actions))
        decisions: dict[int, Decision | None] = {}
        while left:
            if not (due := self._next_steps()) and self._exchange.stops:
                return None
            options = {i: [s for s in due if self._accepts(s, a, running)] for i, a in left.items()}
            if not (matched := [i for i in options if options[i]]):
                raise self._departure(due, list(left.values()), running)
            # The action with the fewest choices goes first, so a loose step is left for others.
            position = min(matched, key=lambda i: len(options[i]))
            action = left.pop(position)
            step = max(options[position], key=lambda s: _closeness(s, action))
            self.line = step.line
            decisions[position] = self._result(step) if running else self._decide(step, action)
        made = [decisions[position] for position in sorted(decisions)]
        return None if None in made else [decision for decision in made if decision]

    def finish(self, reply: str) -> None:
        """Check, at the end of the turn, that no step is left and that the reply is as expected."""
        for step in self._next_steps():
            did = "was approved, but did not run" if step in self._approved else "did not come"
            found = departure_with_diff(step.line, f"{describe(step)} {did}.", step, None)
            found.detail += f"\nThe agent said: {reply}" if reply else ""
            raise found
        for line, text in self._exchange.replies:
            if text not in reply:
                raise Departure(line, f"the reply lacks “{text}”.", f"The agent said: {reply}")

    def _next_steps(self) -> list[Step]:
        return next((group for group in self._groups if group), [])

    def _accepts(self, step: Step, action: StoredAction, running: bool) -> bool:
        if step in self._approved:
            # The agent's own code may add arguments between the review and the call.
            same_call = step.name == action.name and matches(
                self._approved[step], action.args, True
            )
            return running and same_call
        return (
            running == (step.decision is None)
            and _same_name(step, action)
            and _same_args(step, action)
        )

    def _result(self, step: Step) -> Decision:
        self._next_steps().remove(step)
        return Respond({"result": step.result, "failed": step.failed})

    def _decide(self, step: Step, action: StoredAction) -> Decision | None:
        """Return the step's decision on this action, or None if the step stops the agent."""
        if step.decision not in (*action.allowed, "stop"):
            allowed = ", ".join(action.allowed)
            raise Departure(step.line, f"{describe(step)} allows {allowed}; not {step.decision}.")
        args = action.args | restore_secrets(step.changes, action.args)
        args = {name: value for name, value in args.items() if name not in step.removes}
        if step.result is None:
            self._next_steps().remove(step)
        else:
            self._approved[step] = SecretMask(action.schema, args).shown
        decisions: dict[str | None, Decision] = {
            "approve": Approve(),
            "edit": Edit(action.name, args),
            "reject": Reject(step.message),
            "respond": Respond(step.message),
        }
        return decisions.get(step.decision)

    def _departure(self, due: list[Step], actions: list[StoredAction], running: bool) -> Departure:
        alike = [(step, action) for action in actions for step in due if _same_name(step, action)]
        if alike:
            step, action = max(alike, key=lambda pair: (_same_args(*pair), _count_same_args(*pair)))
            if step in self._approved:
                step = replace(step, args=self._approved[step], partial=True)
                cause = "ran with other arguments" if running else "is reviewed a second time"
            elif not _same_args(step, action):
                cause = "has other arguments"
            else:
                cause = "is no longer reviewed" if running else "is newly reviewed"
            return departure_with_diff(step.line, f"{describe(step)} {cause}.", step, action)
        action = actions[0]
        if waiting := [step for step in due if step not in self._approved]:
            cause = f"expected {describe(waiting[0])}, but got {describe(action)}."
            return departure_with_diff(waiting[0].line, cause, waiting[0], action)
        for step in (step for group in self._exchange.groups for step in group):
            unfinished = step.result is None and step.decision in ("approve", "edit")
            if running and unfinished and _same_name(step, action):
                return Departure(
                    step.line, f"{describe(step)} runs, so it needs “result” or “error”."
                )
        return departure_with_diff(
            self.line, f"after this step, {describe(action)} is extra.", None, action
        )


def _same_name(step: Step, action: StoredAction) -> bool:
    return step.kind == action.kind and (step.kind == "question" or step.name == action.name)


def _same_args(step: Step, action: StoredAction) -> bool:
    return step.args is None or matches(step.args, action.args, step.partial)


def _count_same_args(step: Step, action: StoredAction) -> int:
    return sum(
        matches({name: value}, action.args, True) for name, value in (step.args or {}).items()
    )


def _closeness(step: Step, action: StoredAction) -> tuple[bool, int]:
    """Rank a step for an action. A question's wording counts only among several at once."""
    return step.name == action.description, _count_same_args(step, action)
