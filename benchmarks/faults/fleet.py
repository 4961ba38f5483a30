"""Servers and workers that share the campaign's PostgreSQL desk, and are killed and frozen."""

import ctypes
import os
import random
import signal
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from multiprocessing.process import BaseProcess
from typing import Self

import psycopg

from benchmarks.faults.processes import FORK
from benchmarks.faults.trial import Trial
from benchmarks.faults.with_desk import WithDesk
from hitl.runs import postgres_worker
from hitl.ui import server
from tests.server import free_port

SILENT_SECONDS = 2  # or every kill would cost the full wait for a heartbeat
BETWEEN_FAULTS = (0.2, 1.5)
MOST_LAG_SECONDS = 0.08
FREEZES = 0.3


class Fleet:
    """A keeper process kills and freezes the members, and replaces each that has died."""

    def __init__(
        self,
        open_desk: Callable[[], WithDesk],
        database: str,
        servers: int,
        workers: int,
        seed: int,
    ) -> None:
        self._open = open_desk
        self._database, self._chance = database, random.Random(seed)
        self._serves = [True] * servers + [False] * workers
        self._ids = [FORK.RawArray(ctypes.c_char, 64) for _ in self._serves]  # as in runs' rows
        self._disturbing, self._ending, self._in_fault = FORK.Event(), FORK.Event(), FORK.Lock()
        self.kills, self.freezes = FORK.Value("i", 0), FORK.Value("i", 0)

    def __enter__(self) -> Self:
        postgres_worker.SILENT_SECONDS = SILENT_SECONDS
        self._keeper = FORK.Process(target=self._keep)
        self._keeper.start()
        while self._keeper.is_alive() and not all(known.value for known in self._ids):
            time.sleep(0.1)
        return self

    def __exit__(self, *error: object) -> None:
        self._ending.set()
        self._keeper.join()

    def disturb(self, trials: Iterable[Trial]) -> Iterator[Trial]:
        """Yield the trials, during which members that hold a run are killed or frozen."""
        self._disturbing.set()
        yield from trials
        self._disturbing.clear()
        with self._in_fault:  # the last frozen one has woken, and has had time to do harm
            time.sleep(1)

    def _keep(self) -> None:
        self._members = [self._start(place) for place in range(len(self._serves))]
        try:
            while not self._ending.wait(self._chance.uniform(*BETWEEN_FAULTS)):
                with self._in_fault:
                    if member := self._busy_member():
                        self._kill_or_freeze(member)
                    self._replace_dead()
        finally:
            for member in self._members:
                member.kill()
                member.join()

    def _busy_member(self) -> BaseProcess | None:
        # A run that is disturbed at each of its takeovers would outlast the reviewer's patience.
        held = "SELECT worker FROM hitl_runs WHERE state = 'running' AND attempt < 3"
        with psycopg.connect(self._database, autocommit=True) as connection:
            while self._disturbing.is_set() and not self._ending.wait(0.01):
                for (worker,) in connection.execute(held):
                    for member, known in zip(self._members, self._ids, strict=True):
                        if known.value == worker.encode() and member.is_alive():
                            return member
                if not all(member.is_alive() for member in self._members):
                    break
        return None

    def _kill_or_freeze(self, member: BaseProcess) -> None:
        assert member.pid is not None
        time.sleep(self._chance.uniform(0, MOST_LAG_SECONDS))
        if self._chance.random() < FREEZES:
            os.kill(member.pid, signal.SIGSTOP)
            time.sleep(SILENT_SECONDS * self._chance.uniform(1, 2.5))
            os.kill(member.pid, signal.SIGCONT)
            self.freezes.value += 1
        else:
            member.kill()
            member.join()
            self.kills.value += 1

    def _replace_dead(self) -> None:
        for place, member in enumerate(self._members):
            if not member.is_alive():
                self._members[place] = self._start(place)

    def _start(self, place: int) -> BaseProcess:
        member = FORK.Process(target=self._serve, args=(place,))
        member.start()
        return member

    def _serve(self, place: int) -> None:
        desk = self._open().desk
        self._ids[place].value = desk._worker.id.encode()
        if self._serves[place]:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            server.serve(desk, {"server.port": free_port()})
        signal.pause()
