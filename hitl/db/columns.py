"""Column types that behave alike on every database."""

import json
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa
from pydantic_core import from_json

from hitl.db.clock import now as now


class Json(sa.TypeDecorator[Any]):
    """JSON kept as text, so that key order, big integers and `10.0` survive."""

    impl = sa.Text
    cache_ok = True

    def process_bind_param(self, value: Any, dialect: sa.Dialect) -> str | None:
        return None if value is None else json.dumps(value)

    def process_result_value(self, value: str | None, dialect: sa.Dialect) -> Any:
        try:
            return None if value is None else from_json(value)
        except ValueError:  # the quick parser refuses half a surrogate pair, and deep nesting
            return json.loads(str(value))


class StorableText(sa.TypeDecorator[str]):
    """Text from any source, made storable on its way in."""

    impl = sa.Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: sa.Dialect) -> str | None:
        return None if value is None else storable(value)


class UtcDateTime(sa.TypeDecorator[datetime]):
    """A timezone-aware time, stored in UTC."""

    impl = sa.DateTime
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return None if value is None else value.astimezone(UTC).replace(tzinfo=None)

    def process_result_value(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return None if value is None else value.replace(tzinfo=UTC)


def storable(text: str) -> str:
    """Return the text with escapes for NUL and lone surrogates, which no database accepts."""
    return text.encode("utf-8", "backslashreplace").decode().replace("\0", "\\x00")
