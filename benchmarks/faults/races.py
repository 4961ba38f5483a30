"""Two reviewers decide one review at the same moment, from two threads or two processes."""

import random
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import replace
from itertools import cycle
from multiprocessing.synchronize import Barrier
from pathlib import Path

from benchmarks.faults import careless, people
from benchmarks.faults.processes import FORK, fork, kill_after
from benchmarks.faults.trial import PATIENCE_SECONDS, Opener, System, Trial

REVIEWERS = ["ben", "cy"]
BATCH = 50
MOST_LAG_SECONDS = 0.005


def run(
    system: Opener,
    database: str,
    folder: Path,
    seed: int,
    races: int,
    with_careless: bool = False,
    *,
    processes: bool,
) -> Iterator[Trial]:
    """Yield finished trials, one for each race."""
    name = f"{'processes' if processes else 'threads'}-{seed}"
    # The reviewers' processes must survive a batch, so the agent that kills them is left out.
    neighbours = cycle(agent for agent in careless.AGENTS if agent != careless.DEADLY)
    for first in range(0, races, BATCH):
        numbers = range(first, min(first + BATCH, races))
        trials = [Trial.draw(name, number, folder, most_turns=1) for number in numbers]
        if with_careless:
            trials[0] = replace(trials[0], careless=next(neighbours))
        line = FORK.Barrier(len(REVIEWERS), timeout=2 * PATIENCE_SECONDS)
        groups = [[by] for by in REVIEWERS] if processes else [REVIEWERS]
        children = [fork(_process, system, database, trials, line, group) for group in groups]
        for child in children:
            kill_after(child, len(trials) * PATIENCE_SECONDS + careless.PATIENCE_SECONDS)
        yield from trials


def _process(
    system: Opener, database: str, trials: list[Trial], line: Barrier, reviewers: list[str]
) -> None:
    running = system(database)
    beside = running.careless_beside(trials[0]) if REVIEWERS[0] in reviewers else nullcontext()
    with beside, ThreadPoolExecutor() as pool:
        list(pool.map(lambda by: _race(running, trials, line, by), reviewers))
    running.close()


def _race(system: System, trials: list[Trial], line: Barrier, by: str) -> None:
    leads = by == REVIEWERS[0]
    for trial in trials:
        if leads:
            system.pause(people.send(system, trial))
        line.wait()
        pause = system.pause(people.thread_of(trial))
        assert pause is not None
        line.wait()
        time.sleep(random.Random(f"{trial.seed}/{by}").uniform(0, MOST_LAG_SECONDS))
        try:
            people.decide(system, trial, pause, by)
        except Exception as error:  # one race's error must not spoil the rest of the batch
            trial.ledger.add("raised", error=repr(error))
        line.wait()
        if leads:
            people.note_ending(system, trial)
