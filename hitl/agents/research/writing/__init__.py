"""Turns a report's Markdown into the files that a person can download."""

from collections.abc import Callable

from hitl.agents.markdown import escape
from hitl.agents.research import splitting
from hitl.agents.research.writing import markup, pdf, word


def _write_markdown(title: str, markdown: str) -> bytes:
    text = f"# {escape(splitting.one_line(title))}\n\n{markdown}"
    return text.encode("utf-8", "backslashreplace")


# Each writer takes the title and the Markdown.
FORMATS: dict[str, Callable[[str, str], bytes]] = {
    ".md": _write_markdown,
    ".html": markup.write_html,
    ".docx": word.write,
    ".pdf": pdf.write,
}
