"""The preview of SQL: what is read, changed or deleted, in which table and for which rows."""

import logging
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice, pairwise
from typing import ClassVar

import sqlglot
from sqlglot import TokenType, exp
from sqlglot.dialects.postgres import Postgres
from sqlglot.errors import SqlglotError
from sqlglot.tokenizer_core import Token

from hitl.explain.explanation import Step, StepsPreview, gravest
from hitl.explain.previews.sql.statements import Interpretation, not_understood
from hitl.explain.previews.steps import steps_preview
from hitl.forms.shape import Path
from hitl.i18n import _

_VERBS = ("ALTER", "DELETE", "DROP", "INSERT", "MERGE", "TRUNCATE", "UPDATE")
_OTHER_VERBS = "CHECKPOINT COMMIT DBCC FLUSH GRANT LOAD RECONFIGURE REVOKE SETUSER USE"
# These run the text that they are given.
_RUNS_TEXT = "do exec execute sp_executesql dblink dblink_exec openquery query_to_xml"
_TEXTS = (TokenType.STRING, TokenType.NATIONAL_STRING, TokenType.HEREDOC_STRING)


class _Tokenizer(Postgres.Tokenizer):
    COMMANDS: ClassVar[set[TokenType]] = set()  # or all that follows SHOW would be one token


def split_script(sql: str) -> list[str]:
    """Split a script where each statement seems to start. SQL Server needs no semicolons."""
    verbs = {*_VERBS, *_OTHER_VERBS.split(), "GO"}
    words = (t for t in _tokens(sql) if t.token_type not in (*_TEXTS, TokenType.IDENTIFIER))
    cuts = [0, *(token.start for token in words if token.text.upper() in verbs), len(sql)]
    parts = (sql[start:end] for start, end in pairwise(cuts))
    return [text for part in parts if (text := re.sub(r"(?i)^go\b", "", part).strip())]


def fragments(sql: str) -> Iterator[str]:
    """Yield each part that starts like a change, also from a text that the SQL runs."""
    tokens, runs_text = _tokens(sql), False
    for position, token in enumerate(tokens):
        if token.token_type in _TEXTS:
            yield from fragments(token.text) if runs_text else ()
        elif token.token_type != TokenType.IDENTIFIER:
            runs_text |= token.text.lower() in _RUNS_TEXT.split()
            if token.text.upper() in _VERBS:
                yield sql[token.start : _end(tokens[position:], len(sql))]


def _tokens(sql: str) -> list[Token]:
    tokenizer = _Tokenizer()
    with suppress(SqlglotError):
        tokenizer.tokenize(sql)
    return tokenizer.tokens


def _end(tokens: list[Token], default: int) -> int:
    """Return where the statement that starts these tokens ends, or the bracket around it."""
    depth = 0
    for token in tokens:
        depth += (token.token_type == TokenType.L_PAREN) - (token.token_type == TokenType.R_PAREN)
        if depth < 0 or token.token_type == TokenType.SEMICOLON:
            return token.start
    return default


# sqlglot would log each statement that it only half understands, with the values in it.
logging.getLogger("sqlglot").setLevel(logging.ERROR)

_DIALECTS = ("postgres", "mysql", "sqlite", "tsql", "snowflake")
_MOST_FRAGMENTS = 10
# Databases disagree on where the strings and comments that have these marks end.
_AMBIGUOUS = re.compile(r"[\\#$\[]|--|/\*|//|\|\|")
# MySQL and MariaDB run what stands in such a comment.
_RUNNING_COMMENT = re.compile(r"/\*M?!\d*(.*?)\*/", re.DOTALL)
# sqlglot parses none of these.
_SERVER_COMMAND = re.compile(r"(CHECKPOINT|DBCC|FLUSH|RECONFIGURE|SETUSER)( \w+)?;?", re.I)
_LOADS_FILE = re.compile(r"LOAD DATA\b[^;(]*\bINTO TABLE\b[^;(]*;?", re.I)
_SAVES_FILE = re.compile(r"\bINTO\s+(?:OUT|DUMP)FILE\s+'[^']*'", re.I)
_EXPLAIN = re.compile(
    r"\s*(\([^()]*\)|(?:(?:ANALY[SZ]E|VERBOSE|QUERY\s+PLAN)\s+)*)(.*)", re.I | re.S
)


def preview(text: str, path: Path) -> StepsPreview:
    """Return what the SQL does, or as much of that as can be told."""
    whole = _gravest_reading(text)
    if whole.effect == "unknown" and (script := _as_script(text)):
        whole = script
    elif whole.effect == "unknown":
        for part in map(_gravest_reading, islice(fragments(text), _MOST_FRAGMENTS)):
            known = [step for step in part.steps if step.effect != "unknown"]
            whole.steps += [step for step in known if step not in whole.steps]
            whole.warnings |= part.warnings
    if (unread := not_understood()) in whole.steps:
        whole.warnings[unread.text] = "unreadable"
    return steps_preview("sql", path, whole.steps, whole.warnings)


def _as_script(text: str) -> Interpretation | None:
    """Read the statements one by one. The split is a guess, so it never proves a mere read."""
    parts, script = split_script(text), Interpretation()
    if len(parts) > _MOST_FRAGMENTS or _AMBIGUOUS.search(text):
        return None
    for part in parts:
        if _SERVER_COMMAND.fullmatch(part):
            script.steps.append(Step("changes", _("Changes how the database is set up or stored.")))
        elif _LOADS_FILE.fullmatch(part):
            script.steps.append(Step("changes", _("Loads rows from a file into a table.")))
        elif not re.fullmatch(r"(?i)use \w+;?", part):
            query, saves = _SAVES_FILE.subn(" ", part)
            reading = _gravest_reading(query)
            script.steps += (
                reading.steps + [Step("changes", _("Creates or overwrites files."))] * saves
            )
            script.warnings |= reading.warnings
    is_known = all(step.effect != "unknown" for step in script.steps)
    return script if is_known and script.effect in ("changes", "deletes") else None


def _gravest_reading(text: str) -> Interpretation:
    """Return the gravest of the dialects' readings, since the database is not known."""
    readings, ambiguous = [], _AMBIGUOUS.search(text)
    valid, invalid = [], []
    for dialect in _DIALECTS:
        if (reading := _read(text, dialect)) is None:
            invalid.append(dialect)
            continue
        valid.append(dialect)
        readings.append(reading)
        if not ambiguous and not_understood() not in reading.steps:
            break
    # A database runs the statements that come before one that it cannot parse.
    doubtful = bool(ambiguous and _breaks(text, invalid) - _breaks(text, valid))
    if _RUNNING_COMMENT.search(text):
        uncovered = _read(_RUNNING_COMMENT.sub(r" \1 ", text), "mysql")
        readings[:0] = [uncovered] if uncovered else []
        doubtful = doubtful or not uncovered or not_understood() in uncovered.steps
    readings = [reading for reading in readings if reading.steps]
    understood = [each for each in readings if each.steps != [not_understood()]] or readings
    if not understood:
        return Interpretation([not_understood()])
    effect = gravest(step.effect for reading in understood for step in reading.steps)
    chosen = max(
        (each for each in understood if any(step.effect == effect for step in each.steps)),
        key=lambda each: (
            sum(step.effect == effect for step in each.steps),
            "||" in text and bool(each.warnings),  # it means OR in MySQL
            not_understood() not in each.steps,
        ),
    )
    if doubtful:
        chosen.steps.append(not_understood())
    return chosen


def _read(text: str, dialect: str) -> Interpretation | None:
    """Return what the text does in a dialect, or `None` if it is not valid there."""
    reading = Interpretation()
    try:
        for statement in sqlglot.parse(text, dialect):
            if statement and not isinstance(statement, exp.Semicolon):
                reading.add(_reparsed(statement, dialect))
    except SqlglotError:
        return None
    return reading


def _reparsed(statement: exp.Expr, dialect: str) -> exp.Expr:
    """Parse the REPLACE and EXPLAIN statements, which sqlglot leaves as text."""
    if isinstance(statement, exp.Command):
        verb, rest = statement.name.upper(), statement.text("expression")
        if verb == "REPLACE":
            return sqlglot.parse_one(f"INSERT OR REPLACE {rest}", dialect)
        if verb == "EXPLAIN" and (found := _EXPLAIN.match(rest)):
            return exp.Describe(this=sqlglot.parse_one(found[2], dialect), style=found[1])
    return statement


def _breaks(text: str, dialects: list[str]) -> set[int]:
    """Return where these dialects see a further statement start, as far as they can read."""
    places = set()
    for dialect in dialects:
        tokenizer = sqlglot.Dialect.get_or_raise(dialect).tokenizer()
        with suppress(SqlglotError):
            tokenizer.tokenize(text)
        places |= {t.start for t in tokenizer.tokens[:-1] if t.token_type == TokenType.SEMICOLON}
    return places
