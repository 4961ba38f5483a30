"""LangGraph's checkpoints on PostgreSQL.

LangGraph's own PostgreSQL saver has other tables, which branching and moving a desk would have to
know too, and it cannot refuse the writes of a worker that has lost its run.
"""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import sqlalchemy as sa
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint import base
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.checkpoint.sqlite.utils import load_pending_writes
from sqlalchemy.dialects.postgresql import insert

from hitl.errors import StoreUnavailable
from hitl.store import lookups, runs, tables
from hitl.store.checkpoints import Checkpoints, writer
from hitl.store.graph_tables import checkpoints, writes
from hitl.store.histories import Histories, Row
from hitl.store.postgres.database import Postgres


def _replacing(table: sa.Table) -> sa.Insert:
    new = insert(table)
    others = {c.name: new.excluded[c.name] for c in table.c if not c.primary_key}
    return new.on_conflict_do_update(constraint=table.primary_key, set_=others)


_PUT, _REPLACE = _replacing(checkpoints), _replacing(writes)
_ADD = insert(writes).on_conflict_do_nothing()
_KEEP = insert(tables.messages).on_conflict_do_nothing().returning(tables.messages.c.digest)


class PostgresCheckpoints(Checkpoints):
    """The saver."""

    def __init__(self, database: Postgres) -> None:
        self._histories = Histories(database)
        super().__init__(serde=self._histories)
        self._database = database

    def get_next_version(self, current: str | None, channel: None) -> str:
        return SqliteSaver.get_next_version(self, current, channel)  # type: ignore[arg-type]

    def get_tuple(self, config: RunnableConfig) -> base.CheckpointTuple | None:
        where = {"checkpoint_ns": "", **config["configurable"]}
        return next(self.list({"configurable": where}, limit=1), None)

    def put(
        self,
        config: RunnableConfig,
        checkpoint: base.Checkpoint,
        metadata: base.CheckpointMetadata,
        new_versions: base.ChannelVersions,
    ) -> RunnableConfig:
        place = _place(config)
        parent = place.get("checkpoint_id")
        place["checkpoint_id"] = checkpoint["id"]
        slim, histories = self._histories.split(place["thread_id"], checkpoint)
        kind, body = self.serde.dumps_typed(slim)
        about = json.dumps(base.get_checkpoint_metadata(config, metadata)).encode()
        row = {"parent_checkpoint_id": parent, "type": kind, "checkpoint": body, "metadata": about}
        with self._fenced() as tx:
            for rows in histories:
                _keep(tx, rows)
            tx.execute(_PUT, place | row)
        return {"configurable": place}

    def put_writes(
        self,
        config: RunnableConfig,
        writes: Sequence[tuple[str, Any]],
        task_id: str,
        task_path: str = "",
    ) -> None:
        task = {**_place(config), "task_id": task_id, "task_path": task_path}
        rows = []
        for position, (channel, value) in enumerate(writes):
            kind, body = self.serde.dumps_typed(value)
            index = base.WRITES_IDX_MAP.get(channel, position)
            rows.append({**task, "idx": index, "channel": channel, "type": kind, "value": body})
        special = all(channel in base.WRITES_IDX_MAP for channel, _ in writes)
        if rows:
            with self._fenced() as tx:
                tx.execute(_REPLACE if special else _ADD, rows)

    def list(
        self,
        config: RunnableConfig | None,
        *,
        filter: dict[str, Any] | None = None,
        before: RunnableConfig | None = None,
        limit: int | None = None,
    ) -> Iterator[base.CheckpointTuple]:
        query = checkpoints.select().filter_by(**(_place(config) if config else {}))
        if before:
            query = query.where(checkpoints.c.checkpoint_id < base.get_checkpoint_id(before))
        query = query.order_by(checkpoints.c.checkpoint_id.desc()).limit(None if filter else limit)
        with self._database.read() as tx:
            wanted = (filter or {}).items()
            rows = [r for r in tx.execute(query) if wanted <= json.loads(r.metadata).items()][
                :limit
            ]
            written = [lookups.find(tx, writes, None, False, **_place_of(row)) for row in rows]
        for row, own in zip(rows, written, strict=True):
            place, parent = _place_of(row), row.parent_checkpoint_id
            pending = [(w.task_id, w.channel, w.type, w.value, w.task_path, w.idx) for w in own]
            yield base.CheckpointTuple(
                {"configurable": place},
                self.serde.loads_typed((row.type, row.checkpoint)),
                json.loads(row.metadata),
                {"configurable": {**place, "checkpoint_id": parent}} if parent else None,
                load_pending_writes(pending, self.serde),
            )

    @contextmanager
    def _fenced(self) -> Iterator[sa.Connection]:
        with self._database.write_beside() as tx:
            if (run := writer.get()) and not runs.held(tx, run):
                raise StoreUnavailable("Another worker has taken this run over.")
            yield tx


def _place(config: RunnableConfig) -> dict[str, Any]:
    given = config["configurable"]
    names = ("thread_id", "checkpoint_ns", "checkpoint_id")
    return {name: str(given[name]) for name in names if given.get(name) is not None}


def _place_of(row: sa.Row[Any]) -> dict[str, Any]:
    return _place({"configurable": row._asdict()})


def _keep(tx: sa.Connection, rows: Sequence[Row]) -> None:
    """Add the messages that are new. Once one is there, so are all before it."""
    for row in reversed(rows):
        if not tx.execute(_KEEP, dict(zip(tables.messages.c.keys(), row, strict=True))).first():
            return
