"""Logging for a server or a worker. A line names its thread and review, and holds no secret."""

import json
import logging
import os
import re
import warnings
from collections.abc import Iterator
from contextvars import ContextVar
from datetime import UTC, datetime
from typing import Any
from urllib.parse import unquote, urlsplit

from hitl.settings import Settings

# The ids of the run that the current task works on. An agent's own lines get them too.
run_ids: ContextVar[dict[str, Any] | None] = ContextVar("hitl_about", default=None)

_events = logging.getLogger("hitl.events")
_SECRET_NAME = re.compile("KEY|TOKEN|SECRET|PASSWORD")
_URL_PASSWORD = re.compile(r"(://[^/\s:@]*:)[^/\s@]+@")
_SHORTEST_SECRET = 6  # a shorter value would be masked inside ordinary words
_MASK = "********"


def event(name: str, **facts: Any) -> None:
    """Log a committed change. The facts are ids, names and counts, and never message content."""
    _events.info(name, extra={"facts": facts})


def set_up(settings: Settings) -> None:
    """Give every log handler the chosen format. Events are logged only in the JSON format."""
    logging.basicConfig()
    # These quote values, such as the context that LangChain hands to a tool with its arguments.
    warnings.filterwarnings("ignore", "Pydantic serializer warnings")
    formatter = _Formatter(settings)
    _events.setLevel(logging.INFO if settings.log_format == "json" else logging.WARNING)
    # Streamlit and Uvicorn keep handlers of their own.
    for logger in (logging.root, *list(logging.root.manager.loggerDict.values())):
        for handler in getattr(logger, "handlers", ()):
            handler.setFormatter(formatter)


class _Formatter(logging.Formatter):
    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self._as_json = settings.log_format == "json"
        found = {text for text in _secrets(settings) if text and len(text) >= _SHORTEST_SECRET}
        self._secrets = sorted(found, key=len, reverse=True)

    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        message = _URL_PASSWORD.sub(rf"\1{_MASK}@", super().format(record))
        for secret in self._secrets:
            message = message.replace(secret, _MASK)
        facts = getattr(record, "facts", None) or run_ids.get() or {}
        facts = {name: value for name, value in facts.items() if value is not None}
        if self._as_json:
            line = {"time": time, "level": record.levelname.lower(), "logger": record.name}
            return json.dumps({**line, "message": message, **facts})
        ids = "".join(f" {name}={value}" for name, value in facts.items())
        return f"{time} {record.levelname} {record.name}{ids}: {message}"


def _secrets(settings: Settings) -> Iterator[str | None]:
    yield from (value for name, value in os.environ.items() if _SECRET_NAME.search(name.upper()))
    yield from (settings.webhook_secret, settings.webhook_url, settings.search_url)
    yield from (*settings.notify, settings.notify_people)
    yield from (pair.partition("=")[2] for pair in settings.notify_roles)
    yield from (value for given in settings.remote_headers.values() for value in given.values())
    yield settings.smtp.password if settings.smtp else None
    if found := _URL_PASSWORD.search(settings.database):
        yield unquote(urlsplit(f"x{found[0]}x").password or "")
