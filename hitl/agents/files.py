"""Saves what a tool made, as a file that the page can offer to open."""

import secrets
from datetime import UTC, datetime

from langchain_core.tools import ToolException

from hitl.settings import Settings


def save(settings: Settings, folder: str, suffix: str, content: bytes) -> str:
    """Write a new file, and return its path relative to `settings.files_dir`."""
    # No part of the name comes from a model, so it can neither escape nor overwrite.
    name = f"{folder}/{datetime.now(UTC):%Y%m%d-%H%M%S}-{secrets.token_hex(6)}{suffix}"
    path = settings.files_dir / name
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("xb") as file:
            file.write(content)
    except OSError as error:
        raise ToolException(f"Nothing could be saved in {folder}: {error.strerror}.") from error
    return name
