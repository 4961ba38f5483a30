"""Many conversations at once, each with a slow model call, beside one of them."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from statistics import median

from benchmarks.speed import agent
from benchmarks.speed.conversations import OnDesk, open_desk
from benchmarks.speed.sampling import timed
from benchmarks.speed.table import Row, times
from hitl.desk import Desk

SENDERS = 8


def measure(folder: Path, quick: bool) -> list[Row]:
    """From the first message until the last review is open. Then all are approved and checked."""
    size, rounds = (5, 1) if quick else (200, 3)
    alone, together = [], []
    with open_desk(folder, delay=1) as desk:
        OnDesk(desk).grow(1)
        for _ in range(rounds):
            alone.append(_at_once(desk, 1)[0])
            seconds, threads = _at_once(desk, size)
            together.append(seconds)
        lost = _lost(desk, threads)
    row = times(f"{size} conversations at once", median(together), median(alone), "one", 8)
    ours, goal = f"{row.ours}, {lost} lost", f"{row.goal}, nothing lost"
    return [replace(row, ours=ours, goal=goal, broken=lost > 0)]


def _at_once(desk: Desk, size: int) -> tuple[float, list[OnDesk]]:
    threads = [OnDesk(desk) for _ in range(size)]
    for number, thread in enumerate(threads):
        thread.order = number  # each asks about an order of its own

    def ask_all() -> None:
        with ThreadPoolExecutor(SENDERS) as senders:
            list(senders.map(OnDesk.send, threads))
        if missing := sum(desk.wait(thread.id, 120) != "waiting" for thread in threads):
            raise RuntimeError(f"{missing} conversations never reached their review.")

    return timed(ask_all), threads


def _lost(desk: Desk, threads: list[OnDesk]) -> int:
    agent.refunds.clear()
    for thread in threads:
        [review] = desk.pending(thread.id)
        desk.decide(review.id, [{"type": "approve"}], by="ben")
    return sum(not _whole(desk, thread) for thread in threads)


def _whole(desk: Desk, thread: OnDesk) -> bool:
    return (
        desk.wait(thread.id, 120) == "idle"
        and agent.refunds[thread.order] == 1
        and desk.transcript(thread.id)[-1].text == agent.reply(thread.order)
        and [record.outcome for record in desk.audit(thread.id)] == ["succeeded"]
    )
