"""The preview of SQL: what is read, changed or deleted, in which table and for which rows."""

import logging
import re
from contextlib import suppress
from itertools import pairwise

import sqlglot
from sqlglot import exp
from sqlglot.errors import SqlglotError
from sqlglot.tokens import TokenType

from hitl.explain.previews.model import StepsPreview, gravest
from hitl.explain.previews.sql.statements import Reading, not_understood
from hitl.explain.previews.steps import steps_preview
from hitl.fields.shape import Path

# sqlglot would log each statement that it only half understands, with the values in it.
logging.getLogger("sqlglot").setLevel(logging.ERROR)

_DIALECTS = ("postgres", "mysql", "sqlite", "tsql", "snowflake")
# Databases disagree on where the strings and comments that have these marks end.
_AMBIGUOUS = re.compile(r"[\\#$\[]|--|/\*|//|\|\|")
# MySQL and MariaDB run what stands in such a comment.
_RUNNING_COMMENT = re.compile(r"/\*M?!\d*(.*?)\*/", re.DOTALL)
_EXPLAIN = re.compile(
    r"\s*(\([^()]*\)|(?:(?:ANALY[SZ]E|VERBOSE|QUERY\s+PLAN)\s+)*)(.*)", re.I | re.S
)


def preview(text: str, path: Path) -> StepsPreview:
    """Return what the SQL does. The database is not known, so the gravest reading is shown."""
    readings, ambiguous = [], _AMBIGUOUS.search(text)
    attempts = [(text, dialect) for dialect in _DIALECTS]
    if _RUNNING_COMMENT.search(text):
        attempts.insert(0, (_RUNNING_COMMENT.sub(r" \1 ", text), "mysql"))
    doubtful = False
    for source, dialect in attempts:
        reading = _read(source, dialect)
        if reading is None:
            doubtful = doubtful or source != text or _statements(source, dialect) > 1
        elif reading.steps:
            readings.append(reading)
            if not ambiguous and not_understood() not in reading.steps:
                break
    understood = [each for each in readings if each.steps != [not_understood()]] or readings
    if not understood:
        return steps_preview("sql", path, [not_understood()], {})
    effect = gravest(step.effect for reading in understood for step in reading.steps)
    chosen = max(
        (each for each in understood if any(step.effect == effect for step in each.steps)),
        key=lambda each: (
            sum(step.effect == effect for step in each.steps),
            "||" in text and bool(each.warnings),  # it means OR in MySQL
            not_understood() not in each.steps,
        ),
    )
    if ambiguous and doubtful:
        chosen.steps.append(not_understood())
    return steps_preview("sql", path, chosen.steps, chosen.warnings)


def _read(text: str, dialect: str) -> Reading | None:
    """Return what the text does in a dialect, or `None` if it is not valid there."""
    reading = Reading()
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


def _statements(text: str, dialect: str) -> int:
    """Count the statements that a dialect sees, as far as it can read the text."""
    tokenizer = sqlglot.Dialect.get_or_raise(dialect).tokenizer()
    with suppress(SqlglotError):
        tokenizer.tokenize(text)
    return 1 + sum(a.token_type == TokenType.SEMICOLON for a, _next in pairwise(tokenizer.tokens))
