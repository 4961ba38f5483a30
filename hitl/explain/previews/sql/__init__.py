"""The preview of SQL: what is read, changed or deleted, in which table and for which rows."""

import logging
import re

from sqlglot import Dialect, TokenType, exp
from sqlglot.errors import SqlglotError

from hitl.explain.explanation import StepsPreview, gravest
from hitl.explain.previews.sql import effects, sentences
from hitl.explain.previews.steps import NoWords, Steps, quoted, readable_length
from hitl.forms.shape import Path

# sqlglot would log each statement that it only half understands, with the values in it.
logging.getLogger("sqlglot").setLevel(logging.ERROR)

_DIALECTS = ("postgres", "mysql", "sqlite", "tsql", "snowflake")
# Databases disagree on where the strings and comments that have these marks end.
_AMBIGUOUS = re.compile(r"[\\#$\[]|--|/\*|//|\|\|")
_PLAIN_START = re.compile(r"(?i)(?:delete\s+from|update|insert\s+into)\s+(\w+|`[^`]+`)\s+(?!\.)")


def preview(text: str, path: Path) -> StepsPreview:
    """Return what the SQL does. The database is not known, so its dialects must agree."""
    ambiguous = bool(_AMBIGUOUS.search(text))
    readings = _readings(text, ambiguous, worded=True)
    if any(each.steps != readings[0].steps for each in readings):
        readings = _readings(text, ambiguous, worded=False)
    effect = gravest(each.effect for each in readings)
    alike = [each for each in readings if each.effect == effect]
    # MySQL takes `||` for OR, which may spare no row.
    found = max(alike, key=lambda each: "||" in text and bool(each.warnings), default=Steps())
    # A database runs the statements before one that it cannot parse. MySQL runs some comments.
    hidden = ambiguous and len(readings) < len(_DIALECTS) and ";" in text.rstrip("; \n")
    if not readings or hidden or "/*!" in text or "/*M!" in text:
        found = Steps(warnings=found.warnings)
        found.add("unknown", warning := effects.not_understood())
        found.warnings[warning] = "unreadable"
    elif any(each.steps != found.steps for each in readings):
        found = Steps(warnings=found.warnings)
        found.add(effect, effects.outline(effect), text)
    return found.preview("sql", path)


def _readings(text: str, ambiguous: bool, *, worded: bool) -> list[Steps]:
    """Return a reading for each dialect that takes the text, or one if they cannot differ."""
    readings = []
    for dialect in _DIALECTS:
        if (reading := _read(text, dialect, worded)).steps:
            if not ambiguous and reading.effect != "unknown":
                return [reading]
            readings.append(reading)
    return readings


def _read(text: str, name: str, worded: bool) -> Steps:
    """Return the steps in one dialect. There are none if the text is not valid there."""
    dialect, found = Dialect.get_or_raise(name), Steps()
    try:
        tokens = dialect.tokenize(text)
        ends = [n for n, token in enumerate(tokens) if token.token_type == TokenType.SEMICOLON]
        for before, end in zip([-1, *ends], [*ends, len(tokens)], strict=True):
            own = tokens[before + 1 : end]
            source = text[own[0].start : own[-1].end + 1] if own else ""
            for statement in filter(None, dialect.parser().parse(own, text)):
                _add(found, _reparsed(statement, name), source or text, worded)
    except SqlglotError:
        return Steps()
    return found


def _reparsed(statement: exp.Expr, dialect: str) -> exp.Expr:
    """Parse a REPLACE, and an EXPLAIN without options, which sqlglot leaves as text."""
    verb, rest = statement.name.upper(), statement.text("expression")
    if isinstance(statement, exp.Command) and verb == "REPLACE":
        return exp.maybe_parse(f"INSERT OR REPLACE {rest}", dialect=dialect)
    if isinstance(statement, exp.Command) and verb == "EXPLAIN":
        return exp.maybe_parse(f"EXPLAIN {rest}", dialect="mysql")
    return statement


def _add(found: Steps, statement: exp.Expr, source: str, worded: bool) -> None:
    effect = effects.effect_of(statement)
    try:
        # The parser keeps no trace of whether NULLS FIRST was written or is the default.
        if not worded or effect == "unknown" or "nulls" in source.lower():
            raise NoWords
        sentence = readable_length(sentences.sentence(statement))
    except NoWords:
        sentence = ""
    if sentence:
        found.add(effect, sentence)
    else:
        outline, start = effects.outline(effect, statement), _PLAIN_START.match(source)
        is_said = start and quoted(start[1].strip("`")) in outline
        found.add(effect, outline, source[start.end() :] if start and is_said else source)
    if effect == "unknown":
        found.warnings[effects.not_understood()] = "unreadable"
    for warning, is_certain in effects.every_row(statement):
        found.warnings[sentence if sentence and is_certain else warning] = "every_row"
