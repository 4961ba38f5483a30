"""Takes samples of several things by turns, so that a slow moment falls on all of them."""

import time
from collections.abc import Callable
from statistics import median


def by_turns(samplers: list[Callable[[], float]], rounds: int, warm_up: int = 1) -> list[float]:
    """Each sampler's median. Another one goes first in each round."""
    samples: list[list[float]] = [[] for _ in samplers]
    for number in range(warm_up + rounds):
        for step in range(len(samplers)):
            which = (number + step) % len(samplers)
            samples[which].append(samplers[which]())
    return [median(taken[warm_up:]) for taken in samples]


def timed(work: Callable[[], object]) -> float:
    """The seconds that `work` takes."""
    began = time.perf_counter()
    work()
    return time.perf_counter() - began
