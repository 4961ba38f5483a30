"""LangGraph's checkpoints, in the desk's own database."""

import asyncio
import sqlite3
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from contextvars import ContextVar
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import (
    BaseCheckpointSaver,
    ChannelVersions,
    Checkpoint,
    CheckpointMetadata,
    CheckpointTuple,
    DeltaChannelHistory,
)
from langgraph.checkpoint.sqlite import SqliteSaver

from hitl.store import histories
from hitl.store.database import Database
from hitl.store.runs import Run
from hitl.store.sqlite import Sqlite

# The messages of the checkpoint that is being put, for `cursor` to save in the same transaction.
_unsaved: ContextVar[Sequence[list[histories.Row]]] = ContextVar("hitl_unsaved", default=())
# The attempt at a run that is writing. Where a worker can lose its run alive, this fences it off.
writer: ContextVar[Run | None] = ContextVar("hitl_writer", default=None)


class Checkpoints(BaseCheckpointSaver[str]):
    """A saver whose sync methods also serve async code."""

    @staticmethod
    def of(database: Database) -> "Checkpoints":
        """The saver for this database."""
        if isinstance(database, Sqlite):
            return _SqliteCheckpoints(database)
        from hitl.store.postgres.checkpoints import PostgresCheckpoints
        from hitl.store.postgres.database import Postgres

        assert isinstance(database, Postgres)
        return PostgresCheckpoints(database)

    def close(self) -> None:
        """Let go of what it holds."""

    async def aget_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        return await asyncio.to_thread(self.get_tuple, config)

    async def alist(
        self, config: RunnableConfig | None, **filters: Any
    ) -> AsyncIterator[CheckpointTuple]:
        for found in await asyncio.to_thread(lambda: list(self.list(config, **filters))):
            yield found

    async def aput(self, *args: Any, **kwargs: Any) -> RunnableConfig:
        return await asyncio.to_thread(self.put, *args, **kwargs)

    async def aput_writes(
        self,
        config: RunnableConfig,
        writes: Sequence[tuple[str, Any]],
        task_id: str,
        task_path: str = "",
    ) -> None:
        await asyncio.to_thread(self.put_writes, config, writes, task_id, task_path)

    async def aget_delta_channel_history(
        self, *, config: RunnableConfig, channels: Sequence[str]
    ) -> Mapping[str, DeltaChannelHistory]:
        return await asyncio.to_thread(
            self.get_delta_channel_history, config=config, channels=channels
        )


class _SqliteCheckpoints(Checkpoints, SqliteSaver):
    """LangGraph's SQLite saver, taking turns with our own writes."""

    def __init__(self, database: Sqlite) -> None:
        self._histories = histories.Histories(database)
        super().__init__(database.connect(), serde=self._histories)
        self._database = database
        with database.turn():
            self.setup()

    @contextmanager
    def cursor(self, transaction: bool = True) -> Iterator[sqlite3.Cursor]:
        with (
            self._database.turn() if transaction else self._database.named_faults(),
            self.lock,
            self.conn,
            closing(self.conn.cursor()) as cursor,
        ):
            if transaction:
                cursor.execute("BEGIN IMMEDIATE")
                for rows in _unsaved.get():
                    histories.keep(cursor, rows)
            yield cursor

    def put(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        slim, rows = self._histories.split(str(config["configurable"]["thread_id"]), checkpoint)
        token = _unsaved.set(rows)
        try:
            return super().put(config, slim, metadata, new_versions)
        finally:
            _unsaved.reset(token)

    def close(self) -> None:
        """Close the connection."""
        with self.lock:
            self.conn.close()
