"""Traces an action's ids, addresses and amounts to a person's words or to a tool's result."""

import calendar
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from itertools import chain, repeat
from typing import Any

from hitl.domain.values import title_of
from hitl.explain.arguments import EMAIL, UUID, Argument, Role, scalars, word_set, words_of
from hitl.explain.evidence import Evidence, Statement
from hitl.explain.explanation import ActionWarning, Source
from hitl.explain.quantities import Money, names_money, number_of
from hitl.explain.records import is_small_number, kinds_in, line_of
from hitl.forms.wording import exact_text
from hitl.i18n import _

_AROUND = 40  # characters on each side of a value in a quotation
_MOST_BESIDE = 4  # words beside a recipient in a cell or an answer that is no prose
_AMOUNT = re.compile(r"(?<![A-Za-z_\d.,:/-])\d+(?:,\d{3})*(?:\.\d+)?(?![A-Za-z_\d]|[.,:/-]\d)")
_CURRENCY = r"([$€£¥₹元]|\b(usd|eur|gbp|cny|dollars?|euros?|pounds?|cents)\b|美元|欧元)"
# A number after a month or before a unit is a part of a date, or a quantity.
_NOT_AFTER_MONTH = "".join(rf"(?<!\b{name} )" for name in calendar.month_name[1:])
_UNIT = r" ?(%|(usd|eur|gbp|dollars?|euros?|pounds?|minutes|hours|days|weeks|months|years)\b)"
_ID_KEYS = word_set("id number no key owner author assignee parent user customer")
_PROSE = word_set("body content text snippet subject message comment note notes description memo")
_ADDRESSED = word_set("path file filename url uri")  # the arguments that ask for a file or a page
# A line of a form, a table or a list, and what divides such a line into cells.
_ROW = re.compile(
    r"(?P<label>[^:：.|]{1,30})(: |:$|：)|([-*•]|\d+\.) |.*([|\t]|\S,\S)|.*@\S+>$|\S+$"
)
_CELL_END = re.compile(r"[|\t]|,(?=\S)|, (?=[\w ]{1,20}: )")
_FILE_ENDING = r"(pdf|docx?|xlsx?|csv|txt|json|png|jpe?g|html?)\b"


@dataclass(frozen=True)
class _Sought:
    """An id or an address, to be found whole and never as a part of a longer one."""

    text: str
    role: Role

    @cached_property
    def _core(self) -> str:
        text = self.text.lower().lstrip("#")
        return re.sub(r"^https?://(www\.)?|/$", "", text) if self.role == "url" else text

    @cached_property
    def _is_code(self) -> bool:
        """Whether it is like ORD-1042, which people also write with a space or with nothing."""
        return bool(re.fullmatch(r"(?=.*\d)(?=.*[A-Z])[A-Z\d-]{5,}", self.text))

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        # Chinese has no spaces between words, so only ASCII characters continue a value.
        before, core, after = r"(?<!\w)", re.escape(self._core), r"(?!\w|[-.@]\w)"
        if self.role == "account":
            characters = re.sub(r"\W", "", self._core)
            # People leave out the country's code, and may write a zero in its place.
            skips = range(4) if self.text.startswith("+") and len(characters) > 9 else [0]
            forms = [r"[ ()./-]{0,2}".join(characters[skip:]) for skip in skips]
            core, after = f"0?(?:{'|'.join(forms)})", r"(?!\w|[ -]\d{3})"
        elif self.role == "email":
            before = r"(?<![\w.+%\xc0-\u052f-])(?<!\w')"
        elif self._core.isdigit():  # not a part of a decimal, a date, a time or a price
            # A comma before four digits or more separates the items of a list.
            marks = ".:/-" if len(self._core) > 3 else ",.:/-"
            before = rf"(?<![\w$€£¥])(?<!\d[{marks}]){_NOT_AFTER_MONTH}"
            after = rf"(?:\.0)?(?!\w|[.:/-]\d|,\d{{3}}\b|{_UNIT})"
            if len(self._core) > 4:  # written in groups, which must all be there
                grouped = r"(?<!\d )" + "[ ,]?".join(self._core) + r"(?! \d)"
                core = f"(?:{core}|{grouped})"
            core = f"0*{core}"
        elif self.role == "id":
            before = r"(?<![^\W_])(?<!\w[-_])"
            after = rf"(?![^\W_]|[-_@]\w|\.(?!{_FILE_ENDING})\w)"
            if UUID.fullmatch(self._core):
                before, core = r"(?<![^\W_])", "-?".join(self._core.replace("-", ""))
            elif re.fullmatch(r"(?=.*[a-f])[\da-f]{7,12}", self.text):  # a commit's short hash
                core += rf"(?:[\da-f]{{{40 - len(self.text)}}})?"
            elif self._is_code:
                spelled = " ".join(self._core.replace("-", ""))
                gap = "-?" if self._core[1].isdigit() else "[ -]?"  # "a 1234" is no spelling
                core = gap.join(re.findall(r"[a-z]+|\d+(?:-\d+)*", self._core))
                core = f"(?:{core}|{spelled})"
        return re.compile(f"{before}{core}{after}", re.ASCII | re.IGNORECASE)

    def within(self, folded: str) -> bool:
        """Return whether a text in lower case holds the value."""
        # The pattern is slow, and most texts lack even the value's characters in a row.
        may = self.role == "account" or _unspaced(self._core) in _unspaced(folded)
        return may and self._pattern.search(folded) is not None

    def removed_from(self, text: str) -> str:
        return self._pattern.sub("", text)

    def equals(self, value: Any) -> bool:
        value = int(value) if isinstance(value, float) and value.is_integer() else value
        return isinstance(value, str | int) and str(value).lower().lstrip("#") == self._core

    def quote(self, statement: Statement) -> str:
        text = statement.searchable
        found = self._pattern.search(text) or self._pattern.search(text := statement.folded)
        return _quote(text, *found.span()) if found else ""


class Tracer:
    """Finds the sources of one action's values. `title` gives a tool's title for its name."""

    def __init__(
        self, evidence: Evidence, values: Sequence[Argument], title: Callable[[str], str]
    ) -> None:
        self._evidence, self._title = evidence, title
        self._people = [one for one in reversed(evidence.statements) if one.origin == "person"]
        self._tools = [one for one in evidence.statements if one.origin == "tool"]
        self._ids = [
            _Sought(i, "id") for one in values if one.role == "id" for i in one.identifiers
        ][:20]

    def source(self, argument: Argument, identifier: str) -> Source | None:
        """Return where an id or an address came from. A person's words come before a result."""
        sought = _Sought(identifier, argument.role or "id")
        for said in self._people:
            if sought.within(said.folded) and _is_meant(argument, sought, said):
                return Source(argument.path, "person", sought.quote(said), said.name)
        for result in list(self._results_with(argument, sought))[-1:]:
            return Source(argument.path, "tool", _place(sought, result), self._title(result.name))
        return None

    def from_content(self, argument: Argument, recipient: str) -> ActionWarning | None:
        """Return the warning for a recipient whom only the prose in tools' results has named."""
        sought = _Sought(recipient, argument.role or "id")
        # To look a recipient up afterwards does not change who named them.
        named = [r for r in self._results_with(argument, sought) if not sought.within(r.asked)]
        if not named or any(_is_listed(sought, result) for result in named):
            return None
        text = _(
            "{label}: nobody here named “{value}”. It comes from a text that “{action}” returned, "
            "which anyone may have written: “{words}”",
            label=argument.label,
            value=recipient,
            action=self._title(named[0].name),
            words=sought.quote(named[0]),
        )
        return ActionWarning("from_content", argument.path, text)

    def amount_source(self, argument: Argument, money: Money) -> Source | None:
        """Return who named this amount. A result counts only beside one of the action's ids."""
        wanted = {abs(money.amount), Decimal(str(argument.value))}
        related = (t for t in reversed(self._tools) if any(i.within(t.folded) for i in self._ids))
        for said in chain(self._people, related):
            is_echo = any(number_of(value) in wanted for _key, value in scalars(said.args))
            if not is_echo and (text := next(self._amounts(argument, said, wanted), "")):
                if said.origin == "person":
                    return Source(argument.path, "person", text, said.name)
                return Source(argument.path, "tool", text, self._title(said.name))
        return None

    def unsourced(self, argument: Argument, identifier: str) -> ActionWarning | None:
        """Return the warning for a value with no source, unless it is built from known parts."""
        if argument.role in ("url", "street") and self._has_parts(argument.role, identifier):
            return None
        sought = _Sought(identifier, argument.role or "id")
        if any(sought.within(said.folded) for said in self._people):
            return None  # a small number, which may or may not have been meant as this id
        reasons = [one for one in self._evidence.statements if one.origin == "rejection"]
        if reason := next((one for one in reasons[::-1] if sought.within(one.folded)), None):
            text = _(
                "{label}: “{value}” appears only in the reason for a rejection: “{words}”",
                label=argument.label,
                value=identifier,
                words=sought.quote(reason),
            )
        elif self._evidence.has_unread_attachments:
            text = _(
                "{label}: nobody wrote “{value}”, and no tool returned it. "
                "Check it against the attached files.",
                label=argument.label,
                value=identifier,
            )
        else:
            text = _(
                "{label}: nobody mentioned “{value}” here, and no tool returned it. "
                "The assistant may have made it up, or taken it from its own instructions.",
                label=argument.label,
                value=identifier,
            )
        return ActionWarning("unsourced", argument.path, text)

    def _amounts(self, argument: Argument, said: Statement, wanted: set[Decimal]) -> Iterator[str]:
        """Yield where the amount stands as money, and not as any number that happens to match."""
        named = "|".join([_CURRENCY, *(rf"\b{re.escape(word)}" for word in argument.words)])
        for found in _AMOUNT.finditer(said.text) if said.data is None else ():
            if number_of(found[0].replace(",", "")) in wanted and (
                re.search(r"\.\d\d$", found[0])
                or re.search(rf"(?i)({named}):? ?$", said.text[: found.start()][-30:])
                or re.match(rf"(?i) ?{_CURRENCY}", said.text[found.end() :][:30])
            ):
                yield _quote(said.text, *found.span())
        beside = [one for one in self._ids if any(map(one.equals, argument.siblings.values()))]
        for holder, key in _places(said.data, lambda value: number_of(value) in wanted):
            fields = holder if isinstance(holder, dict) else {}
            is_related = any(one.equals(value) for one in beside for value in fields.values())
            if is_related and names_money(key):
                yield f"{title_of(key)}: {exact_text(fields[key])}"

    def _has_parts(self, role: Role, identifier: str) -> bool:
        """Return whether a link's site was given, or a street address in another spelling."""
        if role == "url":
            part, words = _Sought("/".join(identifier.split("/")[:3]), "url"), set()
        else:
            part = _Sought("".join(re.findall(r"\w*\d\w*", identifier)[:1]), "id")
            words = set(re.findall(r"\w+", identifier.lower()))
        return any(
            part.within(one.folded)
            and not part.within(one.asked)
            and 2 * sum(word in one.folded for word in words) >= len(words)
            for one in self._evidence.statements
        )

    def _results_with(self, argument: Argument, sought: _Sought) -> Iterator[Statement]:
        """Yield the results that give the value, and not those that repeat the model's own word."""
        is_given = is_models = False
        for result in self._tools:
            if "subagent_type" in result.args:
                continue  # a subagent's report is a model's words too
            if sought.within(result.asked):
                is_models = not is_given
                if _is_lookup(result, sought):
                    is_given, is_models = True, False
                    yield result
            elif not is_models and sought.within(result.folded) and _fits(argument, sought, result):
                is_given = True
                yield result


def _places(data: Any, matches: Callable[[Any], bool], key: str = "") -> Iterator[tuple[Any, str]]:
    """Yield each object or list in the data that holds a matching value, with that value's key."""
    if isinstance(data, dict | list):
        for name, item in data.items() if isinstance(data, dict) else zip(repeat(key), data):
            if isinstance(item, dict | list):
                yield from _places(item, matches, name)
            elif matches(item):
                yield data, name


def _place(sought: _Sought, result: Statement) -> str:
    """Return where a result has the value: in which record, list or words."""
    for holder, key in _places(result.data, sought.equals):
        if isinstance(holder, list):
            listed = _("Listed under “{heading}”", heading=title_of(key))
            return listed if key else line_of(holder)
        return _("Named in this record: {fields}", fields=line_of(holder, longest=160))
    return sought.quote(result) or _quote(result.searchable, 0, _AROUND)


def _is_meant(argument: Argument, sought: _Sought, said: Statement) -> bool:
    """Return whether a person gave this id. A small number needs a word that says what it is."""
    if not is_small_number(sought.text):
        return True
    names = "|".join(map(re.escape, [*argument.words, "id", "number", "#"]))
    pattern = rf"^\W*{sought.text}\W*$|({names})s?( is)?[ :#]*0*{sought.text}(?!\d)"
    return re.search(pattern, said.folded) is not None


def _is_listed(sought: _Sought, result: Statement) -> bool:
    """Return whether a result gives the value as a field or as its answer, and not within prose."""
    if result.data is None:
        is_document = any(_ADDRESSED.intersection(words_of(key)) for key in result.args)
        cells = [] if is_document else _cells(result.text.lower())
        return any(sought.within(cell) and _is_brief(sought, cell) for cell in cells)
    own = re.escape(sought.text.lower())
    return f'"{sought.text.lower()}":' in result.folded or any(
        re.search(rf"[<(]{own}[>)]", text) or _is_brief(sought, text, most=0)
        for key, value in scalars(result.data)
        if not _is_prose(key) and sought.within(text := str(value).strip().lower())
        if "\n" not in text
    )


def _cells(text: str) -> list[str]:
    """Return the cells of a plain text that is one line, or all rows up to a subject or a body."""
    lines = [line.strip() for line in text.splitlines() if line.strip()]
    cells: list[str] = []
    for line in lines:
        if not (row := _ROW.match(line)):
            return lines if len(lines) == 1 else []
        if _is_prose(row["label"] or ""):
            break
        cells += _CELL_END.split(line)
    return cells


def _is_prose(key: str) -> bool:
    return bool(_PROSE.intersection(words_of(key)[-1:]))


def _is_brief(sought: _Sought, text: str, most: int = _MOST_BESIDE) -> bool:
    """Return whether a text has at most so many words beside the value, or beside each address."""
    rest, addresses = EMAIL.subn("", text)
    words = re.findall(r"[\u3400-\u9fff]{1,2}|\w+", sought.removed_from(rest))
    return len(words) <= most * max(addresses, 1)


def _is_lookup(result: Statement, sought: _Sought) -> bool:
    """Return whether the model asked for this value's record, and the tool found one."""
    keys = (key for key, value in scalars(result.args) if sought.equals(value))
    return result.effect == "reads" and any(map(result.looks_up, keys))


def _fits(argument: Argument, sought: _Sought, result: Statement) -> bool:
    """Return whether a bare number stands in a result as an id, and not as a price or a count."""
    if not sought.text.isdigit() or len(sought.text) > 5 or result.data is None:
        return True
    wanted = {*kinds_in(argument.key)}
    for _holder, key in _places(result.data, sought.equals):
        kinds = {*kinds_in(key)}
        # Car 1 is no source for hotel 1.
        is_other = key.lower().endswith("id") and kinds and wanted and is_small_number(sought.text)
        if not key or kinds & wanted or (_ID_KEYS.intersection(words_of(key)) and not is_other):
            return True
    return f'"{sought.text}":' in result.folded or any(
        isinstance(value, str) and not sought.equals(value) and sought.within(value.lower())
        for _key, value in scalars(result.data)
    )


def _unspaced(text: str) -> str:
    return text.replace(" ", "").replace("-", "").replace(",", "")


def _quote(text: str, start: int, end: int) -> str:
    """Return the words around a part of a text, within its line."""
    before = text[max(0, start - _AROUND - 1) : start].rpartition("\n")[2]
    after = text[end : end + _AROUND + 1].partition("\n")[0]
    if len(before) > _AROUND:
        before = "…" + before.split(" ", 1)[-1]
    if len(after) > _AROUND:
        after = after.rsplit(" ", 1)[0] + "…"
    return " ".join(f"{before}{text[start:end]}{after}".split())
