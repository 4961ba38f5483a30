"""The resident memory of a desk's process over many turns."""

import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks.speed.conversations import OnDesk, open_desk
from benchmarks.speed.table import Row, progress, sizes

FLAT = 1.1


def measure(folder: Path, quick: bool) -> list[Row]:
    """In a new process, where no memory that another measure freed can hide the growth."""
    warm_up, threads, turns = (1, 2, 2) if quick else (10, 100, 10)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        before, after = process.submit(_play, folder, warm_up, threads, turns).result()
    name, beside = f"Memory after {threads * turns:,} more turns", f"after {warm_up * turns} turns"
    return [sizes(name, after, before, beside, FLAT)]


def _play(folder: Path, warm_up: int, threads: int, turns: int) -> tuple[int, int]:
    with open_desk(folder) as desk:
        for _ in range(warm_up):
            OnDesk(desk).grow(turns)
        before = _resident()
        for played in range(1, threads + 1):
            OnDesk(desk).grow(turns)
            if played % 20 == 0:
                progress(f"  {played * turns} turns: {_resident() / 1e6:.1f} MB")
        return before, _resident()


def _resident() -> int:
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")
