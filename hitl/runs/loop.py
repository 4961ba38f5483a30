"""The one event loop of the process, on which all agents are built and run.

MCP tools and many clients are tied to the loop that first used them, and a module's agent
outlives any one desk, so the loop lasts as long as the process.
"""

import asyncio
import functools
import logging
import os
import threading
from collections.abc import Coroutine
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

T = TypeVar("T")

log = logging.getLogger(__name__)

# Sync tools, sync nodes and our queries all wait on this pool, so slow tools must not fill it.
_THREADS = 512
_starting = threading.Lock()


def event_loop() -> asyncio.AbstractEventLoop:
    """Return the loop, which is started on first use."""
    with _starting:
        return _loop_of(os.getpid())


def call(work: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine on the loop, and wait for its result. It sees the caller's context."""
    if not can_wait():
        work.close()
        raise RuntimeError("Async code cannot be called synchronously from other async code.")
    return asyncio.run_coroutine_threadsafe(work, event_loop()).result()


def can_wait() -> bool:
    """Return whether this thread can wait for the loop, which the loop's own thread cannot."""
    try:
        return asyncio.get_running_loop() is not event_loop()
    except RuntimeError:
        return True


@functools.cache
def _loop_of(pid: int) -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    loop.set_default_executor(ThreadPoolExecutor(_THREADS, thread_name_prefix="hitl"))
    threading.Thread(target=_serve, args=(loop,), name="hitl-loop", daemon=True).start()
    return loop


def _serve(loop: asyncio.AbstractEventLoop) -> None:
    while True:
        try:
            loop.run_forever()
        except (SystemExit, KeyboardInterrupt):
            # asyncio lets these out of any task. One agent must not end the runs of all others.
            log.warning("An agent's code tried to exit the process.")
