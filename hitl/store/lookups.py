"""Plain reads and writes by column values.

Building a statement costs SQLAlchemy several times what running it does, so each is built once.
"""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import sqlalchemy as sa


def find(
    tx: sa.Connection, table: sa.Table, order: str | None = None, lock: bool = False, **where: Any
) -> Sequence[sa.Row[Any]]:
    """Return the rows that have these values."""
    return tx.execute(_select(table, tuple(where), order, lock), _bound(where)).all()


def add(tx: sa.Connection, table: sa.Table, *rows: Mapping[str, Any]) -> None:
    tx.execute(_insert(table), rows)


def change(tx: sa.Connection, table: sa.Table, values: Mapping[str, Any], **where: Any) -> int:
    """Set columns of the rows that have these values, and return how many there were."""
    return tx.execute(_update(table, tuple(where)), {**values, **_bound(where)}).rowcount


def _bound(where: Mapping[str, Any]) -> dict[str, Any]:
    return {f"where_{name}": value for name, value in where.items()}


def _matching(table: sa.Table, columns: tuple[str, ...]) -> list[sa.ColumnElement[bool]]:
    return [table.c[name] == sa.bindparam(f"where_{name}") for name in columns]


@functools.cache
def _select(
    table: sa.Table, columns: tuple[str, ...], order: str | None, lock: bool
) -> sa.Select[Any]:
    query = table.select().where(*_matching(table, columns))
    query = query.order_by(table.c[order]) if order else query
    return query.with_for_update() if lock else query


@functools.cache
def _insert(table: sa.Table) -> sa.Insert:
    return table.insert()


@functools.cache
def _update(table: sa.Table, columns: tuple[str, ...]) -> sa.Update:
    return table.update().where(*_matching(table, columns))
