"""How far decisions on different threads go side by side on PostgreSQL."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import Any
from unittest.mock import patch

import psycopg

from benchmarks.speed import agent
from benchmarks.speed.conversations import OnDesk
from benchmarks.speed.sampling import timed
from benchmarks.speed.table import Row, duration
from hitl.db import chain
from hitl.desk import Desk
from tests.postgres import PostgresServer

THREADS = 16
DELAY_SECONDS = 0.005


def measure(folder: Path, quick: bool) -> list[Row]:
    """Time decisions from one thread and from many, and the part of each under the chain's lock."""
    rounds = 1 if quick else 8
    with ExitStack() as stack:
        url = stack.enter_context(PostgresServer()).new_database()
        desk = stack.enter_context(Desk.open({"clerk": agent.build()}, url))
        waiting = [OnDesk(desk) for _ in range(1 + rounds * (2 + THREADS))]
        for conversation in waiting:
            conversation.ask()
        waiting.pop().approve()

        held = _time_under_lock(stack)
        decision = sum(waiting.pop().approve() for _ in range(rounds)) / rounds
        locked = sum(held) / rounds
        _delay_round_trips(stack)
        one = rounds / sum(waiting.pop().approve() for _ in range(rounds))
        with ThreadPoolExecutor(THREADS) as pool:
            many = len(waiting) / timed(lambda: list(pool.map(OnDesk.approve, waiting)))
    return [
        Row(
            "PostgreSQL: a decision's time under the lock that all threads need",
            duration(locked),
            f"{duration(decision)}, all of it",
            f"{locked / decision:.1%}",
            "at most 10%",
            locked / decision <= 0.1,
        ),
        Row(
            f"PostgreSQL, 5 ms away: decisions a second from {THREADS} threads",
            f"{many:.2f}",
            f"{one:.2f}, from one",
            f"{many / one:.2f}×",
            "at least 5×",
            many / one >= 5,
        ),
    ]


def _time_under_lock(stack: ExitStack) -> list[float]:
    """Collect the seconds from each append to the chain until its transaction has committed."""
    held: list[float] = []
    since: dict[object, float] = {}
    append, commit = chain.append_deferred, psycopg.Connection.commit

    def appending(tx: Any, lock: Any) -> None:
        if tx.info["chain"]:
            since[tx.connection.driver_connection] = time.perf_counter()
        append(tx, lock)

    def committing(connection: Any) -> None:
        commit(connection)
        if began := since.pop(connection, None):
            held.append(time.perf_counter() - began)

    stack.enter_context(patch.object(chain, "append_deferred", appending))
    stack.enter_context(patch.object(psycopg.Connection, "commit", committing))
    return held


def _delay_round_trips(stack: ExitStack) -> None:
    """Sleep before each statement and each commit, as if the server were further away."""

    def delayed(original: Any) -> Any:
        return lambda *args, **options: time.sleep(DELAY_SECONDS) or original(*args, **options)

    async def execute(*args: Any, **options: Any) -> Any:  # Procrastinate's own statements
        await asyncio.sleep(DELAY_SECONDS)
        return await at_once(*args, **options)

    at_once = psycopg.AsyncCursor.execute
    stack.enter_context(patch.object(psycopg.AsyncCursor, "execute", execute))
    for owner, name in (
        (psycopg.Cursor, "execute"),
        (psycopg.Cursor, "executemany"),
        (psycopg.Connection, "commit"),
    ):
        stack.enter_context(patch.object(owner, name, delayed(getattr(owner, name))))
