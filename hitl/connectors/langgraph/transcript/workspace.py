"""Reads the files and the to-do list that an agent keeps in its state, as deepagents does."""

import base64
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from hitl.connectors.langgraph.messages import as_mapping
from hitl.domain.values import plain

# deepagents moves long tool results and old messages, hidden ones too, into these folders.
_INTERNAL_FOLDERS = {"large_tool_results", "conversation_history"}


def files_of(state: Mapping[str, Any]) -> dict[str, str | bytes] | None:
    """Return each file's content by its path, or None if the state keeps no files."""
    if not isinstance(files := state.get("files"), Mapping):
        return None
    contents = {str(path): _content(file) for path, file in files.items() if file is not None}
    if contents and all(content is None for content in contents.values()):
        return None
    return {
        path: content
        for path, content in contents.items()
        if content is not None and _INTERNAL_FOLDERS.isdisjoint(path.split("/")[:-1])
    }


def todos_of(state: Mapping[str, Any]) -> list[dict[str, str]] | None:
    """Return each to-do's `content` and `status`, or None if the state keeps no such list."""
    todos = plain(state.get("todos"))
    if isinstance(todos, list) and all({"content", "status"} <= set(as_mapping(t)) for t in todos):
        return [{"content": str(t["content"]), "status": str(t["status"])} for t in todos]
    return None


def _content(file: Any) -> str | bytes | None:
    content = file.get("content") if isinstance(file, Mapping) else file
    if isinstance(file, Mapping):
        if isinstance(content, list):  # earlier versions kept a list of lines
            content = "\n".join(map(str, content))
        if isinstance(content, str) and file.get("encoding") == "base64":
            with suppress(ValueError):
                return base64.b64decode(content)
    return content if isinstance(content, str | bytes) else None
