"""The event loops on which agents are built and run.

Each agent has its own loop, so that one which blocks its loop holds up no other. MCP tools and many
clients are tied to the loop that first used them, and a module's agent outlives any one desk, so a
loop lasts as long as the process.
"""

import asyncio
import functools
import logging
import os
import sys
import threading
from collections.abc import Coroutine
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import ContextVar, copy_context
from typing import Any, TypeVar

T = TypeVar("T")

log = logging.getLogger(__name__)

# Sync tools, sync nodes and a run's queries all wait on its loop's pool, so it must be large.
_THREADS = 512
_DESK = ""  # the name of the loop for work outside any run
QUEUE = "queue"  # the name of the loop on which Procrastinate runs, and nothing else
_current: ContextVar[str] = ContextVar("hitl_loop", default=_DESK)
_starting = threading.Lock()


def event_loop(name: str | None = None) -> asyncio.AbstractEventLoop:
    """Return the loop of this name, or else the loop of the agent whose code is running."""
    with _starting:
        return _start(os.getpid(), _current.get() if name is None else name)


def submit(work: Coroutine[Any, Any, T], name: str | None = None) -> Future[T]:
    """Start a coroutine on a loop. It sees the caller's context variables."""
    context = copy_context()
    if name is not None:
        context.run(_current.set, name)
    return context.run(asyncio.run_coroutine_threadsafe, work, event_loop(name))


def call(work: Coroutine[Any, Any, T], name: str | None = None) -> T:
    """Run a coroutine on a loop, and wait for its result."""
    if not can_wait(name):
        work.close()
        raise RuntimeError("Async code cannot be called synchronously from other async code.")
    return submit(work, name).result()


def can_wait(name: str | None = None) -> bool:
    """Return whether this thread can wait for the loop, which the loop's own thread cannot."""
    try:
        return asyncio.get_running_loop() is not event_loop(name)
    except RuntimeError:
        return True


@functools.cache
def _start(pid: int, name: str) -> asyncio.AbstractEventLoop:
    # Each query gives up the interpreter's lock, and by default would wait 5 ms to get it back
    # from an agent that computes without pause. A shorter interval slows dozens of busy threads.
    sys.setswitchinterval(min(sys.getswitchinterval(), 0.0002))
    # On Windows, psycopg needs a selector loop, and an agent's subprocesses need the default one.
    loop = asyncio.SelectorEventLoop() if name == QUEUE else asyncio.new_event_loop()
    loop.set_default_executor(ThreadPoolExecutor(_THREADS, thread_name_prefix="hitl"))
    threading.Thread(target=_serve, args=(loop,), name="hitl-loop", daemon=True).start()
    return loop


def _serve(loop: asyncio.AbstractEventLoop) -> None:
    while True:
        try:
            loop.run_forever()
        except (SystemExit, KeyboardInterrupt):
            # asyncio lets these out of any task. One run must not end all the others.
            log.warning("An agent's code tried to exit the process.")
