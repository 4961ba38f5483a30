"""A LangGraph checkpoint saver in the desk's own database, whichever kind that is.

LangGraph's own savers store every message again in each checkpoint, and cannot refuse the writes of
a worker that has lost its run. Here each message is a row that points to the one before it, and a
checkpoint refers to the last.
"""

import asyncio
import builtins
import hashlib
import json
import random
from collections.abc import AsyncIterator, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple

import sqlalchemy as sa
from langchain_core.messages import BaseMessage
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import (
    WRITES_IDX_MAP,
    BaseCheckpointSaver,
    ChannelVersions,
    Checkpoint,
    CheckpointMetadata,
    CheckpointTuple,
    DeltaChannelHistory,
    PendingWrite,
    get_checkpoint_id,
    get_checkpoint_metadata,
    writes_sort_key,
)
from langgraph.checkpoint.serde.base import SerializerProtocol
from langgraph.checkpoint.serde.encrypted import EncryptedSerializer
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer

from hitl.connectors.langgraph.patches import ERROR, continue_ids_from
from hitl.connectors.langgraph.tools.shortening import shorten_error
from hitl.db import graph_state, runs
from hitl.db.database import Database
from hitl.db.graph_state import Row, key_of
from hitl.errors import StoreUnavailable

_REFERENCE = "__hitl_history__"


class Link(NamedTuple):
    """A message, the digest of the history that ends with it, and that of the history before it."""

    message: BaseMessage
    digest: bytes
    previous: bytes | None


def split(
    thread_id: str, checkpoint: Checkpoint, serde: SerializerProtocol
) -> tuple[Checkpoint, list[list[Link]]]:
    """Return the checkpoint with a reference for each list of messages, and those lists."""
    values, chains = dict(checkpoint["channel_values"]), []
    for name, value in values.items():
        if type(value) is list and value and all(isinstance(m, BaseMessage) for m in value):
            chains.append(links := _links(value, serde))
            values[name] = {_REFERENCE: [thread_id, links[-1].digest.hex()]}
    return {**checkpoint, "channel_values": values}, chains


def save(tx: sa.Connection, thread_id: str, links: list[Link], serde: SerializerProtocol) -> None:
    """Add the messages that are new. Once one is there, so are all before it."""
    for message, digest, previous in reversed(links):
        kind, body = serde.dumps_typed(message)
        row = {"digest": digest, "previous": previous, "type": kind, "body": body}
        if not graph_state.add_message(tx, {"thread_id": thread_id, **row}):
            return


def referred_to(tx: sa.Connection, value: Any) -> list[tuple[str, bytes]] | None:
    """Return the serialized messages that a channel's value refers to, if it is a reference."""
    if not (isinstance(value, dict) and _REFERENCE in value):
        return None
    thread_id, digest = value[_REFERENCE]
    # Earlier versions wrote bytes, which not every serializer takes.
    digest = bytes.fromhex(digest) if isinstance(digest, str) else digest
    if not (rows := graph_state.history(tx, thread_id, digest)):
        raise LookupError("The messages of this checkpoint are missing from the database.")
    return [(kind, body) for kind, body in rows]


def _links(history: list[BaseMessage], serde: SerializerProtocol) -> list[Link]:
    # A cipher gives other bytes each time, so the digest is of the bytes that it is given.
    plain = serde.serde if isinstance(serde, EncryptedSerializer) else serde
    links, previous = [], None
    for message in history:
        digest = hashlib.sha256((previous or b"") + plain.dumps_typed(message)[1]).digest()[:16]
        links.append(Link(message, digest, previous))
        previous = digest
    return links


# The run whose graph is executing. Once another worker has taken it over, its writes are refused.
current_run: ContextVar[runs.Run | None] = ContextVar("hitl_writer", default=None)

_DEFAULT_SERDE = JsonPlusSerializer()


class DatabaseSaver(BaseCheckpointSaver[str]):
    """Saves one agent's checkpoints with that agent's serializer."""

    def __init__(self, database: Database, serde: SerializerProtocol | None = None) -> None:
        super().__init__(serde=serde)
        self.database = database

    def get_next_version(self, current: str | int | None, channel: None) -> str:
        """Return the next number, and a random part that tells the versions of two forks apart."""
        number = int(str(current or 0).partition(".")[0])
        return f"{number + 1:032}.{random.random():016}"

    def get_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        with self.database.read() as tx:
            row = graph_state.checkpoint(tx, _key(config))
            if row:
                continue_ids_from(row.checkpoint_id)
            return self._tuple(tx, row) if row else None

    def list(
        self,
        config: RunnableConfig | None,
        *,
        filter: dict[str, Any] | None = None,
        before: RunnableConfig | None = None,
        limit: int | None = None,
    ) -> Iterator[CheckpointTuple]:
        where = _given_key(config) if config else {}
        end = get_checkpoint_id(before) if before else None
        with self.database.read() as tx:
            rows = graph_state.newest_first(tx, where, end, None if filter else limit)
        for row in [row for row in rows if _has_metadata(row, filter or {})][:limit]:
            with self.database.read() as tx:
                found = self._tuple(tx, row)
            yield found

    def get_delta_channel_history(
        self, *, config: RunnableConfig, channels: Sequence[str]
    ) -> Mapping[str, DeltaChannelHistory]:
        """Do what the base class does, with a few queries in place of two for each ancestor."""
        found: dict[str, DeltaChannelHistory] = {name: {"writes": []} for name in channels}
        unseeded = set(channels)
        with self.database.read() as tx:
            target = graph_state.checkpoint(tx, _key(config))
            for body, written in graph_state.ancestors(tx, target, channels) if target else ():
                if wanted := [write for write in written if write.channel in unseeded]:
                    for write in reversed(self._pending(wanted)):
                        found[write[1]]["writes"].append(write)
                values = self._load(*body)["channel_values"]
                for name in unseeded & values.keys():
                    found[name]["seed"] = self._with_messages(tx, values[name])
                    unseeded.remove(name)
                if not unseeded:
                    break
        for history in found.values():
            history["writes"].reverse()
        return found

    def put(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        key = {**_key(config), "checkpoint_id": checkpoint["id"]}
        row = {**key, "parent_checkpoint_id": get_checkpoint_id(config)}
        if current_run.get() and checkpoint["id"] < (row["parent_checkpoint_id"] or ""):
            raise StoreUnavailable(
                "A checkpoint would not count as the latest. The clock is behind."
            )
        row["metadata"] = json.dumps(get_checkpoint_metadata(config, metadata)).encode()
        without_messages, chains = split(key["thread_id"], checkpoint, self.serde)
        row["type"], row["checkpoint"] = self.serde.dumps_typed(without_messages)
        with self._write() as tx:
            for chain in chains:
                save(tx, key["thread_id"], chain, self.serde)
            graph_state.add(tx, graph_state.checkpoints, [row], replace=True)
        return {"configurable": key}

    def put_writes(
        self,
        config: RunnableConfig,
        writes: Sequence[tuple[str, Any]],
        task_id: str,
        task_path: str = "",
    ) -> None:
        task = {**_key(config), "task_id": task_id, "task_path": task_path}
        rows = []
        for position, (channel, value) in enumerate(writes):
            if channel == ERROR and isinstance(value, BaseException):
                shorten_error(value)
            kind, body = self.serde.dumps_typed(value)
            index = WRITES_IDX_MAP.get(channel, position)
            rows.append({**task, "idx": index, "channel": channel, "type": kind, "value": body})
        # A task's result is written once. Its errors, interrupts and answers change as it goes on.
        replace = all(channel in WRITES_IDX_MAP for channel, _ in writes)
        if rows:
            with self._write() as tx:
                graph_state.add(tx, graph_state.writes, rows, replace)

    def fail_task(self, run: runs.Run, config: RunnableConfig, error: Exception) -> None:
        """Put the thread back as it would be if the task with this config had raised the error.

        Each task that it ran inside fails too. The tasks that ran beside them keep their results.
        """
        path = config["metadata"]["langgraph_checkpoint_ns"].split("|")
        task_ids = [part.rpartition(":")[2] for part in path]
        kind, body = self.serde.dumps_typed(repr(error))
        failure = {"idx": WRITES_IDX_MAP[ERROR], "channel": ERROR, "type": kind, "value": body}
        with self._write(run) as tx:
            for namespace, checkpoint_id in config["configurable"]["checkpoint_map"].items():
                graph = {"thread_id": run.thread_id, "checkpoint_ns": namespace}
                graph_state.delete_after(tx, graph, checkpoint_id)
                key = {**graph, "checkpoint_id": checkpoint_id}
                graph_state.replace_results(tx, key, task_ids, failure)

    def go_back(self, run: runs.Run, config: RunnableConfig) -> None:
        """Delete the checkpoints that follow this one in its graph."""
        key = _key(config)
        with self._write(run) as tx:
            checkpoint_id = key.pop("checkpoint_id")
            graph_state.delete_after(tx, key, checkpoint_id)

    def copy_writes(
        self, run: runs.Run, source: RunnableConfig, target: RunnableConfig, ids: Mapping[str, str]
    ) -> None:
        """Give tasks of one checkpoint the results of another's. `ids` maps old ones to new."""
        with self._write(run) as tx:
            row = graph_state.checkpoint(tx, _key(source))
            copies = [
                {**write._asdict(), **_key(target), "task_id": ids[write.task_id]}
                for write in (graph_state.writes_of(tx, row) if row else ())
                if write.task_id in ids
            ]
            graph_state.add(tx, graph_state.writes, copies, replace=True)

    def delete_thread(self, thread_id: str) -> None:
        with self._write() as tx:
            graph_state.delete_thread(tx, str(thread_id))

    async def aget_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        return await asyncio.to_thread(self.get_tuple, config)

    async def alist(
        self, config: RunnableConfig | None, **filters: Any
    ) -> AsyncIterator[CheckpointTuple]:
        for found in await asyncio.to_thread(lambda: list(self.list(config, **filters))):
            yield found

    async def aget_delta_channel_history(self, **args: Any) -> Mapping[str, DeltaChannelHistory]:
        return await asyncio.to_thread(self.get_delta_channel_history, **args)

    async def aput(self, *args: Any, **kwargs: Any) -> RunnableConfig:
        return await asyncio.to_thread(self.put, *args, **kwargs)

    async def aput_writes(self, *args: Any, **kwargs: Any) -> None:
        await asyncio.to_thread(self.put_writes, *args, **kwargs)

    async def adelete_thread(self, thread_id: str) -> None:
        await asyncio.to_thread(self.delete_thread, thread_id)

    @contextmanager
    def _write(self, run: runs.Run | None = None) -> Iterator[sa.Connection]:
        """Yield a transaction, unless another worker has taken over the run that is writing."""
        run = run or current_run.get()
        with self.database.write_concurrently(run.thread_id if run else None) as tx:
            if run and not runs.if_claimed(tx, run):
                raise StoreUnavailable("Another worker has taken this run over.")
            yield tx

    def _tuple(self, tx: sa.Connection, row: Row) -> CheckpointTuple:
        key, parent = key_of(row), row.parent_checkpoint_id
        checkpoint = self._load(row.type, row.checkpoint)
        values = checkpoint["channel_values"]
        checkpoint["channel_values"] = {
            name: self._with_messages(tx, values[name]) for name in values
        }
        return CheckpointTuple(
            {"configurable": key},
            checkpoint,
            _metadata(row),
            {"configurable": {**key, "checkpoint_id": parent}} if parent else None,
            self._pending(graph_state.writes_of(tx, row)),
        )

    def _pending(self, written: Iterable[Row]) -> builtins.list[PendingWrite]:
        ordered = sorted(written, key=lambda w: writes_sort_key(w.task_path, w.task_id, w.idx))
        return [(w.task_id, w.channel, self._load(w.type, w.value)) for w in ordered]

    def _with_messages(self, tx: sa.Connection, value: Any) -> Any:
        """Return a channel's value, with the messages in place of a reference to them."""
        messages = referred_to(tx, value)
        return value if messages is None else [self._load(*message) for message in messages]

    def _load(self, kind: str, body: bytes) -> Any:
        try:
            return self.serde.loads_typed((kind, body))
        except Exception:
            # The thread may date from before its agent had a serializer of its own.
            if kind not in ("msgpack", "null") or type(self.serde) is JsonPlusSerializer:
                raise
            return _DEFAULT_SERDE.loads_typed((kind, body))


def _key(config: RunnableConfig) -> dict[str, Any]:
    return {"checkpoint_ns": "", **_given_key(config)}


def _given_key(config: RunnableConfig) -> dict[str, Any]:
    given = config["configurable"]
    return {name: str(given[name]) for name in graph_state.KEY if given.get(name) is not None}


def _metadata(row: Row) -> Any:
    return json.loads(row.metadata or "{}")


def _has_metadata(row: Row, wanted: Mapping[str, Any]) -> bool:
    metadata = _metadata(row)
    return all(metadata.get(name) == value for name, value in wanted.items())
