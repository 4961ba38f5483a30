"""Plain reads and writes by column values.

Building a statement costs SQLAlchemy several times what running it does, so each is built once.
"""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite


def find(
    tx: sa.Connection, table: sa.Table, order: str | None = None, **where: Any
) -> Sequence[sa.Row[Any]]:
    """Return the rows that have these values."""
    return tx.execute(_select(table, tuple(where), order), _bound(where)).all()


def add(tx: sa.Connection, table: sa.Table, *rows: Mapping[str, Any]) -> None:
    tx.execute(_insert(table), rows)


def put(
    tx: sa.Connection,
    table: sa.Table,
    *rows: Mapping[str, Any],
    key: tuple[str, ...] = (),
    replace: tuple[str, ...] = (),
) -> int:
    """Add rows, and return how many were written.

    A row that is there already, by `key` or else by the primary key, gets only the columns in
    `replace`.
    """
    return tx.execute(_upsert(tx.dialect.name, table, key, replace), rows).rowcount


def remove(tx: sa.Connection, table: sa.Table, **where: Any) -> None:
    """Delete the rows that have these values."""
    tx.execute(_delete(table, tuple(where)), _bound(where))


def change(tx: sa.Connection, table: sa.Table, values: Mapping[str, Any], **where: Any) -> int:
    """Set columns of the rows that have these values, and return how many there were."""
    return tx.execute(_update(table, tuple(where)), {**values, **_bound(where)}).rowcount


def _bound(where: Mapping[str, Any]) -> dict[str, Any]:
    return {f"where_{name}": value for name, value in where.items()}


def _matching(table: sa.Table, columns: tuple[str, ...]) -> list[sa.ColumnElement[bool]]:
    return [table.c[name] == sa.bindparam(f"where_{name}") for name in columns]


@functools.cache
def _select(table: sa.Table, columns: tuple[str, ...], order: str | None) -> sa.Select[Any]:
    query = table.select().where(*_matching(table, columns))
    return query.order_by(table.c[order]) if order else query


@functools.cache
def _insert(table: sa.Table) -> sa.Insert:
    return table.insert()


@functools.cache
def _upsert(
    dialect: str, table: sa.Table, key: tuple[str, ...], replace: tuple[str, ...]
) -> sa.Insert:
    new = postgresql.insert(table) if dialect == "postgresql" else sqlite.insert(table)
    new, unique = new.execution_options(preserve_rowcount=True), key or list(table.primary_key)
    if not replace:
        return new.on_conflict_do_nothing(index_elements=unique)
    values = {name: new.excluded[name] for name in replace}
    return new.on_conflict_do_update(index_elements=unique, set_=values)


@functools.cache
def _delete(table: sa.Table, columns: tuple[str, ...]) -> sa.Delete:
    return table.delete().where(*_matching(table, columns))


@functools.cache
def _update(table: sa.Table, columns: tuple[str, ...]) -> sa.Update:
    return table.update().where(*_matching(table, columns))
