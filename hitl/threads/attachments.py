"""Turns attached files into LangChain's standard content blocks."""

import base64
import mimetypes
from collections.abc import Mapping
from pathlib import PureWindowsPath
from typing import Any

from hitl import textfiles
from hitl.domain import limits
from hitl.errors import DeskError
from hitl.i18n import N_
from hitl.store.columns import storable

_TEXT = (".txt", ".md", ".markdown", ".csv", ".tsv", ".json", ".log", ".xml", ".yaml", ".yml")
_PICTURES = ("image/png", "image/jpeg", "image/gif", "image/webp")
_WORD = "application/vnd.openxmlformats-officedocument.wordprocessingml.document"


def blocks(
    files: Mapping[str, bytes], documents: bool
) -> tuple[dict[str, dict[str, Any]], list[str]]:
    """A block for each file by its name, and a sentence for each file that is left out.

    OpenAI's client refuses `text-plain` blocks, so only an agent that asks for `documents` gets
    them. Others get a text file as a `text` block.
    """
    made, left_out, total = {}, [], 0
    for given, data in files.items():
        if not isinstance(given, str) or not isinstance(data, bytes):
            raise DeskError("Give attachments as a mapping from a file's name to its bytes.")
        name = storable(given)
        if total + len(data) > limits.ATTACHED_BYTES:
            most = limits.ATTACHED_BYTES // 1_000_000
            left_out.append(
                N_("{name} is left out: a message takes {most} MB of files at most.").format(
                    name=name, most=most
                )
            )
        elif not data:
            left_out.append(N_("{name} is left out: it is empty.").format(name=name))
        else:
            total += len(data)
            made[name] = _block(name, data, documents)
    return made, left_out


def _block(name: str, data: bytes, documents: bool) -> dict[str, Any]:
    suffix = PureWindowsPath(name).suffix.lower()
    if suffix in _TEXT:
        try:
            text = textfiles.decode(data).replace("\r\n", "\n")
        except DeskError:
            pass  # the agent gets the bytes, and may know better
        else:
            if not documents:
                return {"type": "text", "text": f"\n\nAttached file {name}:\n{text}"}
            return {"type": "text-plain", "text": text, "mime_type": "text/plain", "title": name}
    known = _WORD if suffix == ".docx" else mimetypes.guess_type(f"file{suffix}")[0]
    return {
        "type": "image" if known in _PICTURES else "file",
        "base64": base64.b64encode(data).decode(),
        "mime_type": known or "application/octet-stream",
        "extras": {"filename": name},
    }
