"""Takes apart SQL that cannot be understood as a whole."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise
from typing import ClassVar

from sqlglot import TokenType
from sqlglot.dialects.postgres import Postgres
from sqlglot.errors import SqlglotError
from sqlglot.tokenizer_core import Token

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
