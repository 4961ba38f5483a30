"""Finds out whether a sed or an awk script does more than show text."""

import re

from hitl.explain.explanation import Effect

# Inside square brackets, a pattern's delimiter is an ordinary character.
_BRACKETS = r"\[\^?+\]?+(?:\[:\w+:\]|[^\]\n])*+\]"
_ADDRESS = rf"(?:\d+(?:~\d+)?|\$|[+~]\d+|/(?:\\.|{_BRACKETS}|[^\\/\n])*+/[IM]*)"
_SED_COMMAND = re.compile(
    rf"""[\s;]*+ (?:{_ADDRESS} (?:\s*,\s*{_ADDRESS})?)? [\s!]*
    (?: s(?P<s>[^\\\n]) (?:\\.|{_BRACKETS}|(?!(?P=s))[^\\])*+ (?P=s)
        (?:\\.|(?!(?P=s))[^\\])*+ (?P=s) [gpiImM\d]* (?P<flag>w[^\n]*)?
      | y(?P<y>[^\\\n]) (?:(?:\\.|(?!(?P=y))[^\\])*(?P=y)){{2}}
      | (?P<write>[wW][^\n]*)
      | [aic](?:\\.|[^\\\n])* | [rR\#][^\n]*
      | [:btT][ ]*\w* | [qQl][ ]*\d* | [{{}}=dDgGhHnNpPxzF]
    ) [\s;]*""",
    re.VERBOSE | re.DOTALL,
)
# A string, or a regular expression in a place where a slash cannot be a division.
_AWK_LITERAL = re.compile(r'"(?:\\.|[^"\\\n])*"|(?:^|(?<=[(,~!{};&|\n]))\s*/(?:\\.|[^/\\\n])+/')


def sed_effect(script: str) -> Effect:
    """Return "changes" if the script writes a file, and "unknown" if it may run a command."""
    effect: Effect = "reads"
    position = 0
    while position < len(script):
        found = _SED_COMMAND.match(script, position)
        if not found:
            return "unknown"
        if found["flag"] or found["write"]:
            effect = "changes"
        position = found.end()
    return effect


def awk_effect(script: str) -> Effect:
    """Return "changes" if the script writes a file, and "unknown" if it may run a command."""
    code = _AWK_LITERAL.sub(" ", script).replace("||", "&&")
    if re.search(r'\bsystem\b|[|@"]', code) or "/inet" in script:
        return "unknown"
    code = re.sub(r"([,\\&?:])\s*(#.*)?\n", r"\1", code)
    count = 1
    while count:  # Inside brackets, ">" compares.
        code, count = re.subn(r"\([^(){};#]*\)", " ", code)
    return "changes" if re.search(r"\bprintf?\b[^;}\n]*>", code) else "reads"
