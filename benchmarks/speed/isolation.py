"""One agent's reply beside a careless agent, against the same reply alone."""

import gc
import threading
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from statistics import mean, median

from benchmarks.speed import agent
from benchmarks.speed.conversations import DESK_FILE, OnDesk
from benchmarks.speed.sampling import by_turns, timed
from benchmarks.speed.table import Row, times
from hitl.desk import Desk
from tests import kit


def measure(folder: Path, quick: bool) -> list[Row]:
    """The careless agent blocks its event loop, or has all of its many calls rejected."""
    rounds, count = (2, 20) if quick else (15, 2000)
    blocking, released = threading.Event(), threading.Event()

    async def sleep(state: object) -> None:
        blocking.set()
        released.wait()

    async def compute(state: object) -> None:
        blocking.set()
        while not released.is_set():
            pass

    flood = kit.agent(kit.calls(*[("refund", {"order": n, "amount": 1.0}) for n in range(count)]))
    careless = {"sleeps": kit.one_node(sleep), "computes": kit.one_node(compute), "floods": flood}
    with ExitStack() as stack:
        agents = {"clerk": agent.build(), **careless}
        desk = stack.enter_context(Desk.open(agents, folder / DESK_FILE))
        gc.freeze()  # as `hitl serve` and `hitl worker` do
        stack.callback(gc.unfreeze)  # later measures run in this process too

        def reply() -> float:
            return timed(OnDesk(desk).ask)

        def reply_beside(name: str) -> float:
            blocking.clear()
            released.clear()
            desk.send(thread := desk.start(name, by="ana"), "Go", by="ana")
            blocking.wait()
            seconds = reply()
            released.set()
            desk.wait(thread)
            return seconds

        samplers = [reply, partial(reply_beside, "sleeps"), partial(reply_beside, "computes")]
        alone, sleeping, computing = by_turns(samplers, rounds)

        chat, samples = kit.Chat(desk, agent="floods"), []
        chat.send()
        rejecting = threading.Thread(target=chat.decide, args=[kit.reject()] * count)
        rejecting.start()
        while rejecting.is_alive() or not samples:
            samples.append(reply())
    flooded = f"A reply, while {count:,} calls are rejected"
    return [
        times("A reply, while another agent blocks its loop", sleeping, alone, "alone", 3),
        times("A reply, while another agent computes without pause", computing, alone, "alone", 3),
        times(f"{flooded} (median)", median(samples), alone, "alone", 3),
        times(f"{flooded} (mean)", mean(samples), alone, "alone", 3),
        times(f"{flooded} (slowest)", max(samples), alone, "alone", None),
    ]
