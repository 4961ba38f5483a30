"""Moves the store's items to the tables of LangGraph's stores, and rehearsals' to their own."""

import base64
import io
import json
import math
from datetime import UTC, datetime
from typing import Any

import numpy as np
import ormsgpack
import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import postgresql

revision = "12"
down_revision = "11"

_PACKED = "__hitl_packed__"
_DELETED = {"__hitl_deleted__": True}


def upgrade() -> None:
    tx = op.get_bind()
    on_postgres = tx.dialect.name == "postgresql"
    items, vectors = _create_langgraphs_tables(tx, on_postgres)
    rehearsed = op.create_table(
        "hitl_rehearsal_items",
        sa.Column("thread_id", sa.Text(), primary_key=True),
        sa.Column("namespace", sa.Text(), primary_key=True),
        sa.Column("key", sa.Text(), primary_key=True),
        sa.Column("value", sa.Text()),
        sa.Column("indexed", sa.Text()),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.Column("updated_at", sa.DateTime(), nullable=False),
        sa.Column("expires_at", sa.DateTime()),
    )
    old = sa.Table("hitl_store_items", sa.MetaData(), autoload_with=tx)
    # A search compares all vectors of a namespace, so only its latest embedder's are of use.
    embedders: dict[str, str] = {}
    for item_id in tx.scalars(sa.select(old.c.id).order_by(old.c.updated_at.desc())).all():
        row = tx.execute(old.select().filter_by(id=item_id)).one()
        prefix, value = row.namespace[:-1], _packed(row.type, row.value)
        times = {name: getattr(row, name) for name in ("created_at", "updated_at", "expires_at")}
        if row.thread_id:
            place = {"thread_id": row.thread_id, "namespace": prefix, "key": row.key}
            text = None if value == _DELETED else json.dumps(value)
            indexed = None if row.vectors else "false"
            tx.execute(rehearsed.insert(), {**place, **times, "value": text, "indexed": indexed})
            continue
        place = {"prefix": prefix, "key": _storable(json.loads(row.key))}
        times = {name: _in_utc(at) for name, at in times.items()}
        tx.execute(
            items.insert(), {**place, **times, "value": value, "ttl_minutes": row.ttl_minutes}
        )
        if row.vectors and embedders.setdefault(prefix, row.embedder) == row.embedder:
            for number, vector in enumerate(np.load(io.BytesIO(row.vectors))):
                embedding = vector.tolist() if on_postgres else vector.tobytes()
                field = {"field_name": f"$.{number}", "embedding": embedding}
                tx.execute(vectors.insert(), {**place, **field})
    op.drop_table("hitl_store_items")


def _create_langgraphs_tables(tx: sa.Connection, on_postgres: bool) -> tuple[sa.Table, sa.Table]:
    """Create the tables, and note which of the library's own migrations they stand for.

    Its `setup` cannot run in a transaction, and on PostgreSQL needs pgvector and a fixed size of
    vector. Here vectors are plain arrays until the first search by meaning.
    """
    metadata = sa.MetaData()

    def shared() -> list[sa.Column[Any]]:
        return [
            sa.Column("prefix", sa.Text(), primary_key=True),
            sa.Column("key", sa.Text(), primary_key=True),
            sa.Column("created_at", sa.TIMESTAMP(True), server_default=sa.func.now()),
            sa.Column("updated_at", sa.TIMESTAMP(True), server_default=sa.func.now()),
        ]

    items = sa.Table(
        "store",
        metadata,
        *shared(),
        sa.Column("value", postgresql.JSONB() if on_postgres else _JsonText(), nullable=False),
        sa.Column("expires_at", sa.TIMESTAMP(True)),
        sa.Column("ttl_minutes", sa.Float()),
        sa.Index("store_prefix_idx", "prefix", postgresql_ops={"prefix": "text_pattern_ops"}),
        sa.Index("idx_store_expires_at", "expires_at"),
    )
    vectors = sa.Table(
        "store_vectors",
        metadata,
        *shared(),
        sa.Column("field_name", sa.Text(), primary_key=True),
        sa.Column("embedding", sa.ARRAY(sa.REAL()) if on_postgres else sa.LargeBinary()),
        sa.ForeignKeyConstraint(
            ["prefix", "key"], [items.c.prefix, items.c.key], ondelete="CASCADE"
        ),
    )
    applied = (4, 3) if on_postgres else (5, 1)
    for table, name, count in zip((items, vectors), ("store", "vector"), applied, strict=True):
        # An agent may have opened one of LangGraph's stores on this database already.
        if not sa.inspect(tx).has_table(table.name):
            table.create(tx)
            version = sa.Column("v", sa.Integer(), primary_key=True, autoincrement=False)
            versions = op.create_table(f"{name}_migrations", version)
            op.bulk_insert(versions, [{"v": v} for v in range(count)])
    return items, vectors


class _JsonText(sa.TypeDecorator[Any]):
    impl = sa.Text
    cache_ok = True

    def process_bind_param(self, value: Any, dialect: sa.Dialect) -> str:
        return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def _packed(kind: str, body: bytes) -> dict[str, Any]:
    """Return a JSON object as it is, and any other value's bytes beside its JSON fields."""
    value: Any = body
    if kind == "msgpack":  # objects are not restored, because their classes may be missing
        value = ormsgpack.unpackb(
            body, ext_hook=lambda code, data: data, option=ormsgpack.OPT_NON_STR_KEYS
        )
    if isinstance(value, dict):
        fields = {k: v for k, v in value.items() if k != _PACKED and _is_json({k: v})}
        if len(fields) == len(value):
            return fields
    else:
        fields = {"value": value} if _is_json(value) else {}
    return {**fields, _PACKED: [kind, base64.b64encode(body).decode()]}


def _is_json(value: Any) -> bool:
    if isinstance(value, dict):
        return all(isinstance(k, str) and _is_json(k) and _is_json(v) for k, v in value.items())
    if isinstance(value, list):
        return all(map(_is_json, value))
    if isinstance(value, str):
        return _storable(value) == value
    if isinstance(value, float):
        return math.isfinite(value)
    return value is None or (isinstance(value, int) and abs(value) < 2**63)


def _storable(text: str) -> str:
    return text.encode("utf-8", "backslashreplace").decode().replace("\0", "\\x00")


def _in_utc(at: datetime | None) -> datetime | None:
    return at and at.replace(tzinfo=UTC)
