"""Makes a call wait for the calls that must end before it starts."""

import threading
import time
from collections.abc import Iterable, Sequence
from concurrent.futures import Future
from typing import Literal

# How long a call waits for one that shows no sign of coming. Code may skip an approved call, or
# make the calls in another order.
ARRIVAL_SECONDS = 5.0
# How long the graph gets to stop after a call has raised, before the next call starts.
FAILURE_SECONDS = 1.0

State = Literal["coming", "paused", "raised", "ended"]


class CallOrder:
    """Where each call stands in one pass over the graph. Calls are known by any of their names."""

    def __init__(self, ended: Iterable[str]) -> None:
        self._states: dict[str, State] = dict.fromkeys(ended, "ended")
        self._changes: dict[str, Future[None]] = {}
        self._lock = threading.RLock()

    @property
    def ended(self) -> list[str]:
        """The names of the calls that have ended."""
        with self._lock:
            return [name for name, state in self._states.items() if state in ("ended", "raised")]

    def state(self, name: str) -> State | None:
        """Return where a call stands, or None if nothing has been seen of it."""
        return self._states.get(name)

    def note(self, names: Sequence[str], state: State) -> None:
        """Note where a call stands, and wake the calls that wait for it to end or pause."""
        with self._lock:
            for name in names:
                if state == "ended" or self._states.get(name) not in ("ended", "raised"):
                    self._states[name] = state
            if state in ("paused", "ended"):
                self.wake(names)
        if state == "raised":
            timer = threading.Timer(FAILURE_SECONDS, self.note, (names, "ended"))
            timer.daemon = True
            timer.start()

    def forget(self, names: Iterable[str]) -> None:
        """Note that a call went away before it started. It may come again."""
        with self._lock:
            for name in names:
                if self._states.get(name) == "coming":
                    del self._states[name]

    def obstacle(self, names: Sequence[str], waiting_since: float) -> str | None:
        """Return the first of these calls that has paused, or else the last that has not ended."""
        is_patient = time.monotonic() < waiting_since + ARRIVAL_SECONDS
        found = None
        for name in names:
            if (state := self._states.get(name)) == "paused":
                return name
            if state is None and not is_patient:
                self.note([name], "ended")
            elif state != "ended":
                found = name
        return found

    def change(self, name: str) -> Future[None]:
        """Return a future that is done once this call has ended or paused."""
        with self._lock:
            change = self._changes.setdefault(name, Future())
            if self._states.get(name) in ("paused", "ended"):
                self.wake([name])
            return change

    def wake(self, names: Iterable[str] | None = None) -> None:
        """Wake whatever waits for these calls, or for any."""
        with self._lock:
            for name in list(self._changes if names is None else names):
                if change := self._changes.pop(name, None):
                    change.set_result(None)
