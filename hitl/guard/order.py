"""Makes a call wait for the calls that must end before it starts."""

import time
from collections.abc import Iterable
from typing import Literal

# How long a call waits for one that shows no sign of coming. Code may skip an approved call, or
# make the calls in another order.
ARRIVAL_SECONDS = 5.0
# How long the graph gets to stop after a call has raised, before the next call starts.
FAILURE_SECONDS = 1.0

State = Literal["expected", "present", "paused", "ended"]


class CallOrder:
    """Where each call stands in one pass over the graph. Calls are known by any of their names."""

    def __init__(self, ended: Iterable[str]) -> None:
        self._states: dict[str, State] = dict.fromkeys(ended, "ended")
        self._failed_at: dict[str, float] = {}

    def note(self, names: Iterable[str], state: State, *, raised: bool = False) -> None:
        """Note where a call stands."""
        for name in names:
            if self._states.get(name) != "ended":
                self._states[name] = state
            if raised:
                self._failed_at[name] = time.monotonic()

    def expect(self, names: Iterable[str]) -> None:
        """Note that a task has begun which is about to make these calls."""
        for name in names:
            self._states.setdefault(name, "expected")

    def forget(self, names: Iterable[str]) -> None:
        """Note that a call went away before it started. It may come again."""
        for name in names:
            if self._states.get(name) == "present":
                del self._states[name]

    @property
    def ended(self) -> list[str]:
        """The names of the calls that have ended."""
        return [name for name, state in list(self._states.items()) if state == "ended"]

    def state(self, name: str) -> State | None:
        """Return where a call stands, or None if nothing has been seen of it."""
        return self._states.get(name)

    def first_open(self, names: Iterable[str], waiting_since: float) -> str | None:
        """Return the first of these calls that a later call still has to wait for."""
        now = time.monotonic()
        for name in names:
            state = self._states.get(name)
            if state is None and now > waiting_since + ARRIVAL_SECONDS:
                self._states[name] = "ended"
            elif state != "ended" or now < self._failed_at.get(name, -1e9) + FAILURE_SECONDS:
                return name
        return None
