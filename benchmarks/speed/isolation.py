"""One agent's reply beside a careless agent, against the same reply alone."""

import threading
from pathlib import Path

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

    async def block(state: object) -> None:
        blocking.set()
        released.wait()

    flood = kit.agent(kit.calls(*[("refund", {"order": n, "amount": 1.0}) for n in range(count)]))
    agents = {"clerk": agent.build(), "blocks": kit.one_node(block), "floods": flood}
    with Desk.open(agents, folder / DESK_FILE) as desk:

        def reply() -> float:
            return timed(OnDesk(desk).ask)

        [alone] = by_turns([reply], rounds)
        desk.send(desk.start("blocks", by="ana"), "Go", by="ana")
        blocking.wait()
        [blocked] = by_turns([reply], rounds)
        released.set()

        chat, samples = kit.Chat(desk, agent="floods"), []
        chat.send()
        rejecting = threading.Thread(target=chat.decide, args=[kit.reject()] * count)
        rejecting.start()
        while rejecting.is_alive() or not samples:
            samples.append(reply())
    flooded = sum(samples) / len(samples)
    return [
        times("A reply, while another agent blocks its loop", blocked, alone, "alone", 3),
        times(f"A reply, while {count:,} calls are rejected (mean)", flooded, alone, "alone", 3),
    ]
