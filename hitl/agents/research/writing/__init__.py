"""Turns a report's Markdown into the files that a person can download."""

from collections.abc import Callable
from importlib import import_module

__all__ = ["FORMATS"]


def _markdown(title: str, markdown: str) -> bytes:
    return markdown.encode("utf-8", "backslashreplace")


def _on_first_use(module: str) -> Callable[[str, str], bytes]:
    def write(title: str, markdown: str) -> bytes:
        data: bytes = import_module(f"{__name__}.{module}").write(title, markdown)
        return data

    return write


FORMATS: dict[str, Callable[[str, str], bytes]] = {
    ".md": _markdown,
    ".html": _on_first_use("web"),
    ".docx": _on_first_use("word"),
    ".pdf": _on_first_use("pdf"),
}
