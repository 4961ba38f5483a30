"""Servers and workers that share the campaign's PostgreSQL desk, and are shot at too."""

import os
import random
import signal
import sys
import time
from collections.abc import Iterable, Iterator
from multiprocessing.process import BaseProcess
from typing import Self

import psycopg

from benchmarks.faults.agents import AGENTS
from benchmarks.faults.processes import FORK
from benchmarks.faults.trial import Trial
from hitl import Desk
from hitl.runs import postgres_queue
from hitl.ui import server
from tests.server import free_port

SILENT_SECONDS = 2  # or every kill would cost the full wait for a heartbeat
BETWEEN_SHOTS = (0.2, 1.5)
MOST_LAG_SECONDS = 0.08
FREEZES = 0.3


class Fleet:
    """A keeper process holds the members alive, starting a new one for each that it kills."""

    def __init__(self, database: str, servers: int, workers: int, seed: int) -> None:
        self._database, self._chance = database, random.Random(seed)
        self._serves = [True] * servers + [False] * workers
        self._ids = FORK.Array("q", len(self._serves), lock=False)  # as the runs' rows name them
        self._shooting, self._ending, self._trigger = FORK.Event(), FORK.Event(), FORK.Lock()
        self.kills, self.freezes = FORK.Value("i", 0), FORK.Value("i", 0)

    def __enter__(self) -> Self:
        postgres_queue.SILENT_SECONDS = SILENT_SECONDS
        self._keeper = FORK.Process(target=self._keep)
        self._keeper.start()
        while self._keeper.is_alive() and not all(self._ids):
            time.sleep(0.1)
        return self

    def __exit__(self, *error: object) -> None:
        self._ending.set()
        self._keeper.join()

    def shot_at(self, trials: Iterable[Trial]) -> Iterator[Trial]:
        """The trials, during which members that hold a run are killed or frozen."""
        self._shooting.set()
        yield from trials
        self._shooting.clear()
        with self._trigger:  # the last frozen one has woken, and has had time to do harm
            time.sleep(1)

    def _keep(self) -> None:
        members = [self._start(place) for place in range(len(self._serves))]
        try:
            while not self._ending.wait(self._chance.uniform(*BETWEEN_SHOTS)):
                with self._trigger:
                    if (place := self._busy_place()) is not None:
                        members[place] = self._shoot(members[place], place)
        finally:
            for member in members:
                member.kill()
                member.join()

    def _busy_place(self) -> int | None:
        # A run that is shot at each of its takeovers would outlast the reviewer's patience.
        held = "SELECT worker::bigint FROM hitl_runs WHERE state = 'running' AND attempt < 3"
        with psycopg.connect(self._database, autocommit=True) as connection:
            while self._shooting.is_set() and not self._ending.wait(0.01):
                for (worker,) in connection.execute(held):
                    if worker in self._ids:
                        return list(self._ids).index(worker)
        return None

    def _shoot(self, member: BaseProcess, place: int) -> BaseProcess:
        assert member.pid is not None
        time.sleep(self._chance.uniform(0, MOST_LAG_SECONDS))
        if self._chance.random() < FREEZES:
            os.kill(member.pid, signal.SIGSTOP)
            time.sleep(SILENT_SECONDS * self._chance.uniform(1, 2.5))
            os.kill(member.pid, signal.SIGCONT)
            self.freezes.value += 1
            return member
        member.kill()
        member.join()
        self.kills.value += 1
        return self._start(place)

    def _start(self, place: int) -> BaseProcess:
        member = FORK.Process(target=self._live, args=(place,))
        member.start()
        return member

    def _live(self, place: int) -> None:
        desk = Desk.open(AGENTS, self._database)
        self._ids[place] = int(desk._worker.id)
        if self._serves[place]:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            server.serve(desk, {"server.port": free_port()})
        signal.pause()
