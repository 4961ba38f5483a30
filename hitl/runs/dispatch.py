"""How work reaches this process: runs that it may claim, and chores that are due."""

from collections.abc import Callable, Collection, Mapping
from typing import Protocol

from hitl.runs.presence import Presence
from hitl.runs.ticker import Ticker
from hitl.store.database import Database
from hitl.store.runs import Run
from hitl.store.sqlite import Sqlite

Chores = Mapping[str, Callable[[], object]]


class Dispatch(Protocol):
    """`id` is the name under which this process holds its runs."""

    id: str

    def begin(self, wake: Callable[[], None], chores: Chores) -> None:
        """Start doing the chores. `wake` makes the worker ask for runs now."""

    def claimable(self, unfinished: list[Run]) -> list[Run]:
        """Of runs that this process is not working on, those that it should try to claim."""

    def close(self) -> None:
        """Stop, and give up this process's runs."""


def dispatch_for(database: Database, agents: Collection[str]) -> Dispatch:
    """On SQLite each process looks for itself. On PostgreSQL, Procrastinate hands work out."""
    if isinstance(database, Sqlite):
        return _OneMachine(database)
    from hitl.runs.cluster import Cluster

    return Cluster(database, agents)


class _OneMachine:
    def __init__(self, database: Sqlite) -> None:
        self._presence = Presence(database.path)
        self._tickers: list[Ticker] = []
        self.id = self._presence.id

    def begin(self, wake: Callable[[], None], chores: Chores) -> None:
        self._tickers = [Ticker(name, chore) for name, chore in chores.items()]

    def claimable(self, unfinished: list[Run]) -> list[Run]:
        others = {run.worker for run in unfinished if run.worker and run.worker != self.id}
        alive = {worker for worker in others if self._presence.alive(worker)}
        return [run for run in unfinished if run.worker not in alive]

    def close(self) -> None:
        for ticker in self._tickers:
            ticker.close()
        self._presence.leave()
