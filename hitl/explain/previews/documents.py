"""The previews that draw a value: a message, a document, code or a table."""

import csv
import html
import io
import re
from collections.abc import Mapping
from typing import Any

from markdown_it import MarkdownIt

from hitl.explain.arguments import parts_of, snake_case
from hitl.explain.explanation import (
    CodePreview,
    Effect,
    MarkdownPreview,
    MessagePreview,
    TablePreview,
)
from hitl.explain.previews.markup import inert, link_warnings, links_in
from hitl.explain.previews.steps import listed
from hitl.forms import readable
from hitl.forms.hidden import reveal
from hitl.forms.shape import Path, Shape
from hitl.i18n import N_, _, ngettext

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
        complete=not runs,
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


_RECIPIENTS = {
    N_("To"): "to recipient recipients to_email to_emails to_address to_addresses to_recipients"
    " recipient_email channel channel_id chat_id to_number",
    N_("Copy to"): "cc cc_recipients cc_emails",
    N_("Hidden copy to"): "bcc bcc_recipients bcc_emails",
}
# These may be the recipient's, or the sender's.
_ADDRESSES = "email email_address phone phone_number"
_HEADERS = {
    N_("From"): "from from_ from_email from_address sender",
    **_RECIPIENTS,
    N_("Replies go to"): "reply_to",
    N_("Subject"): "subject",
    N_("Attachments"): "attachment attachments",
}
_TAG = re.compile(
    r"<(a[\s/][^<>]*href|img\s[^<>]*src|br\s*/?>|/(p|div|b|i|td|li|h\d|span|strong|html)>)", re.I
)


def has_recipient(args: Mapping[str, Any]) -> bool:
    """Return whether the arguments may say whom a message is for."""
    return any(_header(args, names) for names in (*_RECIPIENTS.values(), _ADDRESSES))


def preview(
    name: str, args: Mapping[str, Any], key: str, field: Mapping[str, Any], sends: bool
) -> MessagePreview:
    """Return the message whose body is the argument `key`, which has the schema `field`."""
    body, path = args[key], (key,)
    if is_html := _is_html(args, key, field):
        shown, warnings = inert(body, path)
    else:
        shown = "<p>" + html.escape(reveal(body)).replace("\n", "<br>") + "</p>"
        warnings = link_warnings(links_in(body), path)
    # Any other argument may name a further recipient, or make one of these the sender.
    known = {name for names in _HEADERS.values() for name in names.split()}
    others = [other for other, value in args.items() if value and value is not True]
    is_known = all(other == key or snake_case(other) in known for other in others)
    shown_headers = _HEADERS if is_known else {"Subject": _HEADERS["Subject"]}
    headers = [(_(label), _header(args, names)) for label, names in shown_headers.items()]
    recipients = listed(each for names in _RECIPIENTS.values() for each in _header(args, names))
    effect: Effect | None = None
    summary = ""
    if sends and ("draft" not in parts_of(name) or "send" in parts_of(name)):
        effect = "sends"
        summary = _("Sends this to {who}.", who=recipients) if recipients and is_known else ""
    return MessagePreview(
        path=path,
        effect=effect,
        summary=summary,
        warnings=warnings,
        headers=tuple((label, ", ".join(values)) for label, values in headers if values),
        is_plain=not is_html,
        html=shown,
    )


def _is_html(args: Mapping[str, Any], key: str, field: Mapping[str, Any]) -> bool:
    declared = [key, field.get("contentMediaType"), field.get("format")]
    declared += [args.get(other) for other in ("content_type", "mime_type", "body_type", "format")]
    declared += [other for other, value in args.items() if value is True]
    return any("html" in parts_of(str(each)) for each in declared) or bool(_TAG.search(args[key]))


def _header(args: Mapping[str, Any], names: str) -> list[str]:
    values = [value for key, value in args.items() if snake_case(key) in names.split() and value]
    items = [item for value in values for item in (value if isinstance(value, list) else [value])]
    return [" ".join(readable(item).split()) for item in items]
