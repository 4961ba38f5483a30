"""Turns a report's Markdown into the files that a person can download."""

from collections.abc import Callable

from hitl.agents.research.writing import markup, pdf, word

# Each writer takes the title and the Markdown.
FORMATS: dict[str, Callable[[str, str], bytes]] = {
    ".md": lambda title, markdown: markdown.encode("utf-8", "backslashreplace"),
    ".html": markup.write_html,
    ".docx": word.write,
    ".pdf": pdf.write,
}
