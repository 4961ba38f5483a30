"""The previews that only draw a value: Markdown or HTML, code and tables."""

import csv
import io
from typing import Any

from markdown_it import MarkdownIt

from hitl.explain.explanation import CodePreview, MarkdownPreview, TablePreview
from hitl.explain.previews.markup import inert
from hitl.forms import readable
from hitl.forms.hidden import reveal
from hitl.forms.shape import Path, Shape
from hitl.i18n import _, ngettext

_MARKDOWN = MarkdownIt("commonmark", {"html": False, "breaks": True})
_MARKDOWN.enable(["table", "strikethrough"])
_MOST_ROWS = 20


def markdown(text: str, path: Path) -> MarkdownPreview:
    """Return Markdown as it will look."""
    return page(_MARKDOWN.render(text), path)


def page(source: str, path: Path) -> MarkdownPreview:
    """Return HTML as it will look."""
    shown, warnings = inert(source, path)
    return MarkdownPreview(path=path, html=shown, warnings=warnings)


def code(text: str, path: Path, language: str, runs: bool) -> CodePreview:
    """Return source code. What it does when it runs cannot be told."""
    return CodePreview(
        path=path,
        code=reveal(text),
        language=language,
        effect="unknown" if runs else None,
        summary=_("Runs program code, whose effect is unknown.") if runs else "",
    )


def table(value: str | list[Any], path: Path) -> TablePreview:
    """Return CSV text, a list of records or a list of rows as a table."""
    columns: list[str] = []
    rows: list[list[Any]]
    if isinstance(value, str):
        delimiter = max(",\t;", key=value.partition("\n")[0].count)
        columns, *rows = csv.reader(io.StringIO(value, newline=""), delimiter=delimiter)
    elif all(isinstance(row, dict) for row in value):
        keys = list(dict.fromkeys(key for row in value[:_MOST_ROWS] for key in row))
        rows = [[row.get(key, "") for key in keys] for row in value[:_MOST_ROWS]]
        columns = list(Shape({}, {}).labels(keys).values())
    else:
        rows = [row if isinstance(row, list) else [row] for row in value]
    width = max(map(len, [columns, *rows]))
    columns += map(str, range(len(columns) + 1, width + 1))
    total = len(rows if isinstance(value, str) else value)
    summary = ngettext("{count} row.", "{count} rows.", total)
    if total > _MOST_ROWS:
        summary = _("The first {shown} of {total} rows.", shown=_MOST_ROWS, total=total)
    return TablePreview(
        path=path,
        summary=summary,
        columns=tuple(map(reveal, columns)),
        rows=tuple(
            tuple("" if cell == "" else readable(cell) for cell in row + [""] * (width - len(row)))
            for row in rows[:_MOST_ROWS]
        ),
    )
