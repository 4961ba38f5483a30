"""Recognises an action's previews from its schema, names and values.

Everything is parsed, and nothing is run or fetched. Each parser is imported when it is first
needed, since most actions need none.
"""

import json
import logging
import posixpath
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from hitl.explain.arguments import parts_of, snake_case
from hitl.explain.explanation import ActionWarning, FilePreview, Kind, Preview
from hitl.explain.previews import files as file_changes
from hitl.explain.previews.files import EarlierCall
from hitl.i18n import _

_log = logging.getLogger(__name__)

_LONGEST_PROGRAM = 20_000
_LONGEST_TEXT = 200_000

_SQL_PRODUCTS = {"sqlite", "mysql", "postgres", "postgresql", "bigquery", "snowflake", "duckdb"}
_SQL_TOOL = _SQL_PRODUCTS | {"sql", "db", "database", "warehouse"}
_SQL_KEYS = {"sql", "query", "queries", "statement", "statements", "stmt"}
_SQL_START = re.compile(
    r"(?:[\s(;]|--[^\n]*+|/\*.*?\*/)*+(select\b.*\bfrom\b|select\s+(\d|\w+\()|with\s.*\bas\s*\("
    r"|(insert|replace|merge)\s+(\w+\s+){0,2}into\b|update\b.*\bset\b|delete\s+from\b|truncate\s"
    r"|(drop|alter|create)\s+(\w+\s+){0,3}(table|database|schema|view|index)\b|show\s+tables\b)",
    re.IGNORECASE | re.DOTALL,
)
_SHELL_TOOL = {"shell", "bash", "sh", "zsh", "terminal"}
_SHELL_KEYS = {"command", "commands", "cmd"}
_PROGRAM_KEYS = {"input", "script", "code", "__arg1"}  # the last is that of a tool with one text
_RUNS = {"run", "execute", "exec", "eval", "repl", "interpreter"}
_PLAIN_RUNNER = _RUNS | _SHELL_KEYS | {"system", "os", "local", "host", "sandbox", "in", "tool"}
_MESSAGE_TOOL = {"email", "mail", "gmail", "message", "sms", "slack"}
_SENDS = {"send", "post", "reply", "forward", "notify"}
_BODY_KEYS = re.compile(
    r"((html|text|plain|email|message)_)?(body|content|text|html|message)(_html|_text)?"
)
_LANGUAGES = {"python", "javascript", "typescript", "powershell", "java", "ruby", "json", "yaml"}
_MARKDOWN = re.compile(
    r"^(#{1,6} \S|```|\|? ?:?-{3,}+:? ?\|)|(?<!\S)\*\*\w[^*\n]*+\*\*", re.MULTILINE
)
_FILE_KINDS = {".md": "markdown", ".html": "html", ".htm": "html", ".csv": "table", ".tsv": "table"}
# The argument that an operator's kind applies to, where none is recognised as that kind.
_LIKELY_KEYS = _SQL_KEYS | _SHELL_KEYS | {"code", "script", "body", "content", "text", "message"}


def previews(
    name: str,
    args: Mapping[str, Any],
    schema: Mapping[str, Any] | None = None,
    *,
    kind: Kind | None = None,
    earlier: Sequence[EarlierCall] = (),
    files: Mapping[str, str] | None = None,
) -> list[Preview]:
    """Return an action's previews. One that is too large or whose parser fails only says so.

    `kind` is the kind that an operator named for the tool. The `earlier` calls, oldest first, and
    the `files` in the graph's state show what a write would replace.
    """
    if kind == "none":
        return []
    action = _Action(name, args, schema or {}, kind)
    if kind in (None, "file"):
        try:
            change = file_changes.preview(name, args, earlier, files, certain=kind == "file")
        except Exception as error:
            return [_failed((), "file", error)]
        if change:
            return [change, *action.file_content(change)]
    return [action.preview(key, found) for key, found in action.kinds().items()]


def has_any(
    name: str, args: Mapping[str, Any], schema: Mapping[str, Any] | None, kind: Kind | None
) -> bool:
    """Return whether an argument has a preview of its own. This parses nothing."""
    return kind != "none" and bool(_Action(name, args, schema or {}, kind).kinds())


@dataclass(frozen=True)
class _Action:
    name: str
    args: Mapping[str, Any]
    schema: Mapping[str, Any]
    named: Kind | None

    def kinds(self) -> dict[str, str]:
        """Return the kind of preview for each argument that has one."""
        found = {key: kind for key in self.args if (kind := self._kind(key))}
        if self.named is None:
            return found
        wanted = "message" if self.named == "email" else self.named
        if wanted in found.values() or wanted == "file":
            return {key: kind for key, kind in found.items() if kind == wanted}
        keys = [
            key
            for key, value in self.args.items()
            if isinstance(value, str) or (wanted == "table" and isinstance(value, list))
        ]
        keys.sort(key=lambda key: (snake_case(key) in _LIKELY_KEYS, len(str(self.args[key]))))
        return dict.fromkeys(keys[-1:], wanted)

    def file_content(self, change: FilePreview) -> Iterator[Preview]:
        """Yield a written document as it will look, if the file's name tells its format."""
        key, kind = str(change.path[0]), _FILE_KINDS.get(posixpath.splitext(change.file)[1].lower())
        if kind and change.diff and change.replaces is not False and self.args[key]:
            yield self.preview(key, kind)

    def preview(self, key: str, kind: str) -> Preview:
        """Return one argument's preview."""
        value, runs = self.args[key], kind in ("sql", "shell")
        try:
            size = len(value if isinstance(value, str) else json.dumps(value, default=str))
            if size > (_LONGEST_PROGRAM if runs else _LONGEST_TEXT):
                return _missing((key,), kind, _("This is too long to preview."))
            return self._parse(key, kind)
        except Exception as error:
            return _failed((key,), kind, error)

    def _field(self, key: str) -> Mapping[str, Any]:
        properties = self.schema.get("properties")
        field = properties.get(key) if isinstance(properties, dict) else None
        return field if isinstance(field, dict) else {}

    def _kind(self, key: str) -> str | None:
        value, field = self.args[key], self._field(key)
        if not value or "enum" in field:
            return None
        tool, own = parts_of(self.name), parts_of(key)
        declared = parts_of(f"{field.get('contentMediaType', '')} {field.get('format', '')}")
        described = parts_of(str(field.get("description", "")))
        if isinstance(value, list) and len(value) > 1 and all(map(_is_flat_row, value)):
            return (
                "table" if len(value) > 3 or own & {"rows", "records", "values", "table"} else None
            )
        text = value[0] if isinstance(value, list) else value
        if not isinstance(text, str):
            return None
        is_query = snake_case(key).split("_")[-1] in _SQL_KEYS
        runnable = is_query or snake_case(key) in _SHELL_KEYS | _PROGRAM_KEYS
        if "sql" in declared or (is_query and "sql" in own):
            return "sql"
        language = self._language(key)
        if runnable and not (language or tool & _SHELL_TOOL) and _is_sql(text, tool | described):
            return "sql"
        if runnable and not language and self._is_shell(key, text):
            return "shell"
        if not isinstance(value, str):
            return None
        if _BODY_KEYS.fullmatch(snake_case(key)) and self._is_message():
            return "message"
        if (runnable and language) or (own & {"code", "script", "patch", "diff"} and "\n" in text):
            return "code"
        for word, kind in (("csv", "table"), ("html", "html"), ("markdown", "markdown")):
            if word in declared | own and ("\n" in text or "<" in text or word in declared):
                return kind
        return "markdown" if "\n" in text and _MARKDOWN.search(text[:_LONGEST_TEXT]) else None

    def _language(self, key: str) -> str:
        words = parts_of(f"{self.name} {key} {self.args.get('language', '')}")
        return min(words & _LANGUAGES, default="diff" if parts_of(key) & {"patch", "diff"} else "")

    def _is_shell(self, key: str, text: str) -> bool:
        tool = parts_of(self.name)
        hints = f"{key} {self.args.get('language', '')} {self._field(key).get('description', '')}"
        if (tool | parts_of(hints)) & _SHELL_TOOL:
            return True
        # In another tool, a command such as "turn on" or "ls" may mean anything.
        looks_like_one = re.search(r"\s-{1,2}[a-zA-Z]|\s[|>]\s|&&|^(sudo|rm) ", text)
        return snake_case(key) in _SHELL_KEYS and bool(tool <= _PLAIN_RUNNER or looks_like_one)

    def _is_message(self) -> bool:
        tool = parts_of(self.name)
        if tool & _MESSAGE_TOOL and tool & (_SENDS | {"draft"}):
            return True
        if not (tool & (_MESSAGE_TOOL | _SENDS) or "subject" in self.args):
            return False
        from hitl.explain.previews.documents import has_recipient

        return has_recipient(self.args)

    def _parse(self, key: str, kind: str) -> Preview:
        value, path, tool = self.args[key], (key,), parts_of(self.name)
        if kind == "sql":
            from hitl.explain.previews import sql

            return sql.preview(value if isinstance(value, str) else "\n;".join(value), path)
        if kind == "shell":
            from hitl.explain.previews import shell

            return shell.preview(self._command_line(key), path)
        from hitl.explain.previews import documents

        if kind == "message":
            sends = bool(self.named or tool & _SENDS or tool <= _MESSAGE_TOOL)
            return documents.preview(self.name, self.args, key, self._field(key), sends)
        if kind == "code":
            return documents.code(value, path, self._language(key), runs=bool(tool & _RUNS))
        if kind == "table":
            return documents.table(value, path)
        return (documents.page if kind == "html" else documents.markdown)(value, path)

    def _command_line(self, key: str) -> str:
        """Return a command as one text, though it came as several lines or as separate words."""
        value = self.args[key]
        if isinstance(value, list):
            lines = snake_case(key) == "commands" or " " in value[0]
            value = "\n".join(value) if lines else shlex.join(value)
        for other in ("args", "arguments", "argv"):
            if extra := self.args.get(other):
                value += " " + (extra if isinstance(extra, str) else shlex.join(map(str, extra)))
        return str(value)


def _is_sql(text: str, hints: set[str]) -> bool:
    """Return whether a query is SQL, and not words such as "select a gift from the shop"."""
    if "search" not in hints and hints & _SQL_TOOL:
        return True
    if start := _SQL_START.match(text[:2000]):
        plain_words = re.fullmatch(r"[a-z ]+", start[1][1:] + text[start.end() : 2000])
        return not plain_words or ("search" not in hints and start[1][:6].lower() != "select")
    return bool(re.match(r"\s*(CALL|EXEC|EXECUTE|GRANT|REVOKE|BEGIN|COPY|DO|SET|PRAGMA)\b", text))


def _is_flat_row(row: Any) -> bool:
    cells = list(row.values()) if isinstance(row, dict) else row
    return isinstance(cells, list) and not any(isinstance(cell, dict | list) for cell in cells)


def _failed(path: tuple[str, ...], kind: str, error: Exception) -> Preview:
    # The error's own text may quote the argument, which does not belong in the log.
    _log.warning("The %s preview failed with %s", kind, type(error).__name__)
    return _missing(path, kind, _("This could not be previewed."))


def _missing(path: tuple[str, ...], kind: str, reason: str) -> Preview:
    if kind in ("message", "html"):  # its links were not checked
        warning = ActionWarning("unreadable", path, reason)
        return Preview(path=path, summary=reason, warnings=(warning,), complete=False)
    if kind not in ("sql", "shell"):
        return Preview(path=path, summary=reason)
    summary = _("{reason} What it does is unknown.", reason=reason)
    warning = ActionWarning("unreadable", path, _("This could not be checked for what it deletes."))
    return Preview(
        path=path, effect="unknown", summary=summary, warnings=(warning,), complete=False
    )
