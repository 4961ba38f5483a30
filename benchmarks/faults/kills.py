"""Kills the process at seeded random moments, and restarts it until the conversation ends."""

import random
import time
from collections.abc import Iterator
from dataclasses import replace
from itertools import count, cycle
from multiprocessing.connection import Connection, wait
from pathlib import Path

from benchmarks.faults import careless, people
from benchmarks.faults.ledger import Ledger
from benchmarks.faults.processes import FORK, fork, kill_after
from benchmarks.faults.trial import PATIENCE_SECONDS, Opener, Trial

# How likely the process that recovers from a kill is to be killed too.
AGAIN = 0.6
# A careless agent is beside one conversation in this many, so that each meets every ordinary one.
CARELESS_EVERY = 3
MOST_DEATHS = 10


def run(
    system: Opener, database: str, folder: Path, seed: int, kills: int, with_careless: bool = False
) -> Iterator[Trial]:
    """Yield finished trials, until this many kills have landed in unfinished conversations."""
    lengths: dict[tuple[str, int], float] = {}
    neighbours = cycle(careless.AGENTS)
    for number in count():
        if kills <= 0:
            return
        trial = Trial.draw(f"kill-{seed}", number, folder, most_turns=2)
        if (shape := (trial.agent, len(trial.turns))) not in lengths:
            rehearsal = replace(trial, ledger=Ledger(trial.ledger.path.with_suffix(".rehearsal")))
            lengths[shape] = play(system, database, rehearsal)
        if with_careless and number % CARELESS_EVERY == 0:
            trial = replace(trial, careless=next(neighbours))
        if trial.careless == careless.DEADLY:  # it does the killing, and alone must be blamed
            starts = MOST_DEATHS
        else:
            starts = 1
            kills -= _kill_at_random(system, database, trial, lengths[shape], kills)
        for _ in range(starts):
            if not trial.is_over:
                play(system, database, trial)
        yield trial


def _kill_at_random(system: Opener, database: str, trial: Trial, whole: float, most: int) -> int:
    """Kill one process or several in a trial that takes `whole` seconds, and return how many."""
    chance, length = random.Random(trial.seed), whole
    for kills in range(most):
        moment = chance.uniform(0, length)
        play(system, database, trial, moment)
        if trial.ledger.events("ended"):
            return kills
        trial.ledger.add("killed")
        # Recovery has only the rest of the cycle to do, so it is killed sooner.
        length = max(length - moment, whole / 3)
        if chance.random() > AGAIN:
            return kills + 1
    return most


def play(system: Opener, database: str, trial: Trial, seconds: float | None = None) -> float:
    """Play the trial in a process that is killed after `seconds`, and return how long it ran."""
    opened, tell = FORK.Pipe(duplex=False)
    with opened, tell:
        child = fork(_converse, system, database, trial, tell)
        wait([opened, child.sentinel], PATIENCE_SECONDS)
        began = time.monotonic()
        patience = careless.PATIENCE_SECONDS if trial.careless else PATIENCE_SECONDS
        killed = kill_after(child, 2 * patience if seconds is None else seconds)
    if not killed and not trial.ledger.events("ended"):
        trial.ledger.add("ended", replied=False)  # it failed by itself, and gets no second chance
    return time.monotonic() - began


def _converse(system: Opener, database: str, trial: Trial, tell: Connection) -> None:
    running = system(database)
    tell.send("opened")
    with running.careless_beside(trial):
        if not trial.ledger.events("ended"):
            people.converse(running, trial)
    running.close()
