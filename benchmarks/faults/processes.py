"""Children forked from a parent that has imported everything, but has no desk and no thread."""

import multiprocessing
import signal
import threading
from collections.abc import Callable
from multiprocessing.process import BaseProcess
from typing import Any

FORK = multiprocessing.get_context("fork")


def fork(work: Callable[..., None], *args: Any) -> BaseProcess:
    """Start a child."""
    if threading.active_count() > 1:
        raise RuntimeError("A child would inherit the locks of this process's other threads.")
    child = FORK.Process(target=work, args=args)
    child.start()
    return child


def kill_after(child: BaseProcess, seconds: float) -> bool:
    """Send SIGKILL unless the child ends in time. Return whether it died of SIGKILL."""
    child.join(seconds)
    child.kill()
    child.join()
    return child.exitcode == -signal.SIGKILL
