"""Servers and workers that share the campaign's PostgreSQL desk, and are shot at too."""

import os
import random
import socket
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing.process import BaseProcess
from multiprocessing.sharedctypes import Synchronized
from multiprocessing.synchronize import Event

from benchmarks.faults.agents import AGENTS
from benchmarks.faults.processes import FORK
from hitl import Desk
from hitl.ui import server

BETWEEN_KILLS = (1.0, 5.0)


class Fleet:
    """`shooting` is set while members are killed, and `kills` counts them."""

    def __init__(self) -> None:
        self.shooting = FORK.Event()
        self.kills = FORK.Value("i", 0)


@contextmanager
def running(database: str, servers: int, workers: int, seed: int) -> Iterator[Fleet]:
    """Keep this many processes alive, starting a new one for each that is killed."""
    fleet, ending = Fleet(), FORK.Event()
    roles = [True] * servers + [False] * workers
    keeper = FORK.Process(
        target=_keep, args=(database, roles, seed, fleet.shooting, fleet.kills, ending)
    )
    keeper.start()
    try:
        yield fleet
    finally:
        ending.set()
        keeper.join()


def _keep(
    database: str,
    roles: list[bool],
    seed: int,
    shooting: Event,
    kills: "Synchronized[int]",
    ending: Event,
) -> None:
    def start(serves: bool) -> BaseProcess:
        member = FORK.Process(target=_member, args=(database, serves))
        member.start()
        return member

    chance, members = random.Random(seed), [start(serves) for serves in roles]
    try:
        while not ending.wait(chance.uniform(*BETWEEN_KILLS)):
            if members and shooting.is_set():
                victim = chance.randrange(len(members))
                members[victim].kill()
                members[victim].join()
                members[victim] = start(roles[victim])
                kills.value += 1
    finally:
        for member in members:
            member.kill()
            member.join()


def _member(database: str, serves: bool) -> None:
    desk = Desk.open(AGENTS, database)
    if serves:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            port = probe.getsockname()[1]
        server.serve(desk, {"server.port": port})
    while True:
        time.sleep(60)
