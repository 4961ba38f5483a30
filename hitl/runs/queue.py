"""How work reaches this process: the runs that it may claim, and periodic tasks."""

import logging
import threading
from collections.abc import Callable, Mapping
from typing import Protocol

from hitl.errors import StoreUnavailable
from hitl.runs.presence import Presence
from hitl.store.runs import Run
from hitl.store.sqlite import Sqlite

log = logging.getLogger(__name__)

PeriodicTasks = Mapping[str, Callable[[], object]]


class Queue(Protocol):
    """This process's view of the queue of runs. It claims runs under the name `id`."""

    id: str

    def start(self, wake: Callable[[], None], periodic: PeriodicTasks) -> None:
        """Start the periodic tasks. Calling `wake` makes the worker ask for runs at once."""

    def claimable(self, unfinished: list[Run]) -> list[Run]:
        """Return those of these runs that this process should try to claim."""

    def close(self) -> None:
        """Stop, and give up this process's runs."""


class LocalQueue:
    """The queue of a SQLite desk, in which each process on the machine looks for work itself."""

    def __init__(self, database: Sqlite) -> None:
        self._presence = Presence(database.path)
        self._tickers: list[Ticker] = []
        self.id = self._presence.id

    def start(self, wake: Callable[[], None], periodic: PeriodicTasks) -> None:
        self._tickers = [Ticker(name, task) for name, task in periodic.items()]

    def claimable(self, unfinished: list[Run]) -> list[Run]:
        others = {run.worker for run in unfinished if run.worker and run.worker != self.id}
        alive = {worker for worker in others if self._presence.alive(worker)}
        return [run for run in unfinished if run.worker not in alive]

    def close(self) -> None:
        for ticker in self._tickers:
            ticker.close()
        self._presence.leave()


class Ticker:
    """Repeats a task on a thread of its own. A failure is logged, and the task is tried again."""

    def __init__(self, name: str, task: Callable[[], object], seconds: float = 0.5) -> None:
        self._closing = threading.Event()
        self._thread = threading.Thread(None, self._serve, name, (task, seconds), daemon=True)
        self._thread.start()

    def close(self) -> None:
        """Let the task finish, and stop."""
        self._closing.set()
        self._thread.join()

    def _serve(self, task: Callable[[], object], seconds: float) -> None:
        while True:
            try:
                task()
            except Exception as error:
                known = isinstance(error, StoreUnavailable)
                log.warning("%s must wait: %s", self._thread.name, error, exc_info=not known)
            if self._closing.wait(seconds):
                return
