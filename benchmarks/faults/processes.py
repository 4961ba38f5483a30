"""Children forked from a parent that has imported everything, but has no desk and no thread."""

import multiprocessing
import random
import signal
import threading
import time
from collections.abc import Callable
from multiprocessing.process import BaseProcess
from typing import Any

import time_machine

FORK = multiprocessing.get_context("fork")
JUMP_SECONDS = 0.25


def fork(work: Callable[..., None], *args: Any) -> BaseProcess:
    """Start a child."""
    if threading.active_count() > 1:
        raise RuntimeError("A child would inherit the locks of this process's other threads.")
    child = FORK.Process(target=work, args=args)
    child.start()
    return child


def skew_clock(most: float) -> None:
    """Keep this process's clock up to `most` seconds wrong, by an amount that keeps changing."""
    chance = random.SystemRandom()
    offset = chance.uniform(-most, most)
    clock = time_machine.travel(time.time() + offset).start()

    def jump(offset: float) -> None:
        while True:
            time.sleep(JUMP_SECONDS)
            before, offset = offset, chance.uniform(-most, most)
            clock.shift(offset - before)

    threading.Thread(target=jump, args=(offset,), daemon=True).start()


def kill_after(child: BaseProcess, seconds: float) -> bool:
    """Send SIGKILL unless the child ends in time. Return whether it died of SIGKILL."""
    child.join(seconds)
    child.kill()
    child.join()
    return child.exitcode == -signal.SIGKILL
