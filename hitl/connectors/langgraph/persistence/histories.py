"""Stores each message of a thread once, however many checkpoints hold it.

A checkpoint would repeat the whole history, so storage would grow with the square of the turns.
Here each message is a row that points to the one before it, and a checkpoint refers to the last.
"""

import hashlib
from typing import Any, NamedTuple

import sqlalchemy as sa
from langchain_core.messages import BaseMessage
from langgraph.checkpoint.base import Checkpoint
from langgraph.checkpoint.serde.base import SerializerProtocol
from langgraph.checkpoint.serde.encrypted import EncryptedSerializer

from hitl.db import graph_state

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
