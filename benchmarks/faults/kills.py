"""Kills the process at seeded random moments, and restarts it until the conversation ends."""

import random
import time
from collections.abc import Iterator
from dataclasses import replace
from itertools import count
from multiprocessing.synchronize import Event
from pathlib import Path

from benchmarks.faults import people
from benchmarks.faults.ledger import Ledger
from benchmarks.faults.processes import FORK, fork, kill_after
from benchmarks.faults.trial import PATIENCE_SECONDS, System, Trial

# How likely the process that recovers from a kill is to be killed too.
AGAIN = 0.6


def run(
    system: type[System], database: str, folder: Path, seed: int, kills: int
) -> Iterator[Trial]:
    """Yield finished trials, until this many kills have landed in unfinished conversations."""
    lengths: dict[tuple[str, int], float] = {}
    for number in count():
        if kills <= 0:
            return
        trial = Trial.draw(f"kill-{seed}", number, folder, most_turns=2)
        if (shape := (trial.agent, len(trial.turns))) not in lengths:
            rehearsal = replace(trial, ledger=Ledger(trial.ledger.path.with_suffix(".rehearsal")))
            lengths[shape] = play(system, database, rehearsal)
        chance = random.Random(trial.seed)
        length = lengths[shape]
        while kills > 0:
            moment = chance.uniform(0, length)
            play(system, database, trial, moment)
            if trial.ledger.events("ended"):
                break
            trial.ledger.add("killed")
            kills -= 1
            # Recovery has only the rest of the cycle to do, so it is killed sooner.
            length = max(length - moment, lengths[shape] / 3)
            if chance.random() > AGAIN:
                break
        if not trial.ledger.events("ended"):
            play(system, database, trial)
        yield trial


def play(system: type[System], database: str, trial: Trial, seconds: float | None = None) -> float:
    """Play the trial in a process that is killed after `seconds`, and return how long it ran."""
    opened = FORK.Event()
    child = fork(_converse, system, database, trial, opened)
    opened.wait(PATIENCE_SECONDS)
    began = time.monotonic()
    killed = kill_after(child, 2 * PATIENCE_SECONDS if seconds is None else seconds)
    if not killed and not trial.ledger.events("ended"):
        trial.ledger.add("ended", replied=False)  # it failed by itself, and gets no second chance
    return time.monotonic() - began


def _converse(system: type[System], database: str, trial: Trial, opened: Event) -> None:
    running = system(database)
    opened.set()
    people.converse(running, trial)
    running.close()
