"""Traces an action's ids, addresses and amounts to a person's words or to a tool's result."""

import calendar
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from itertools import chain
from typing import Any

from hitl.domain.values import title_of
from hitl.explain.arguments import UUID, Argument, Role, scalars, word_set, words_of
from hitl.explain.evidence import Evidence, Mention, Statement, describe, mentions
from hitl.explain.explanation import ActionWarning, Source
from hitl.explain.quantities import Money, names_money, number_of
from hitl.i18n import _

_AROUND = 40  # characters on each side of a value in a quotation
_MOST_RESULTS = 8  # that are compared for the best record, the latest first
_AMOUNT = re.compile(r"(?<![A-Za-z_\d.,:/-])\d+(?:,\d{3})*(?:\.\d+)?(?![A-Za-z_\d]|[.,:/-]\d)")
# A number after a month or before a unit is a part of a date, or a quantity.
_NOT_AFTER_MONTH = "".join(rf"(?<!\b{name} )" for name in calendar.month_name[1:])
_UNIT = r" ?(%|(usd|eur|gbp|dollars?|euros?|pounds?|minutes|hours|days|weeks|months|years)\b)"
_ID_KEYS = word_set("id number no key owner author assignee parent user customer")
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
        self._chosen = {str(one.value)[:100].lower() for one in values}
        self._ids = [
            _Sought(i, "id") for one in values if one.role == "id" for i in one.identifiers
        ][:20]

    def source(self, argument: Argument, identifier: str) -> Source | None:
        """Return where an id or an address came from. A person's words come before a record."""
        sought = _Sought(identifier, argument.role or "id")
        for said in self._people:
            if sought.within(said.folded):
                return Source(argument.path, "person", sought.quote(said), said.name)
        found = list(self._results_with(argument, sought))[::-1][:_MOST_RESULTS]
        described = [each for one in found for each in self._records(argument, sought, one)]
        if not described:
            return None
        _rank, text, name = max(described, key=lambda each: each[0])
        return Source(argument.path, "tool", text, self._title(name))

    def amount_source(self, argument: Argument, money: Money) -> Source | None:
        """Return who named this amount. A result counts only beside one of the action's ids."""
        wanted = {abs(money.amount), Decimal(str(argument.value))}
        related = (t for t in reversed(self._tools) if any(i.within(t.folded) for i in self._ids))
        for said in chain(self._people, related):
            is_echo = any(number_of(value) in wanted for _key, value in scalars(said.args))
            if not is_echo and (text := next(self._amounts(said, wanted), "")):
                name = said.name if said.origin == "person" else self._title(said.name)
                return Source(argument.path, said.origin, text, name)
        return None

    def unsourced(self, argument: Argument, identifier: str) -> ActionWarning | None:
        """Return the warning for a value with no source, unless it is built from known parts."""
        if argument.role in ("url", "street") and self._has_parts(argument.role, identifier):
            return None
        if self._evidence.has_unread_attachments:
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

    def _amounts(self, said: Statement, wanted: set[Decimal]) -> Iterator[str]:
        if said.data is None:
            for found in _AMOUNT.finditer(said.text):
                if number_of(found[0].replace(",", "")) in wanted:
                    yield _quote(said.text, *found.span())
        for mention in mentions(said.data, lambda value: number_of(value) in wanted):
            fields = mention.holder if isinstance(mention.holder, dict) else {}
            is_related = any(one.equals(value) for one in self._ids for value in fields.values())
            if is_related and names_money(mention.key):
                yield f"{title_of(mention.key)}: {fields[mention.key]}"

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

    def _records(
        self, argument: Argument, sought: _Sought, result: Statement
    ) -> Iterator[tuple[tuple[int, ...], str, str]]:
        """Yield a rank, a description and the tool's name for each mention of the value."""
        found = list(mentions(result.data, sought.equals))[:50]
        is_nested = any(mention.is_own and mention.heading for mention in found)
        if isinstance(result.data, dict) and sought.within(result.asked) and not is_nested:
            # The tool was asked for this value's record, so its whole result describes it.
            found = [Mention(result.data, "id", "", True)]
        beside = {str(value)[:100] for value in argument.siblings.values()}
        for mention in found:
            if text := describe(mention, sought.equals, self._chosen):
                fields = mention.holder if isinstance(mention.holder, dict) else {}
                # Of two records of one flight, the one for the action's own date is meant.
                agrees = sum(isinstance(v, str) and v in beside for v in fields.values())
                is_own = mention.is_own and len(fields) > 1
                yield (
                    (1, is_own, mention.key.lower() == "id", agrees, len(fields)),
                    text,
                    result.name,
                )
        yield (0,), sought.quote(result) or _quote(result.searchable, 0, _AROUND), result.name


def _is_lookup(result: Statement, sought: _Sought) -> bool:
    """Return whether the model asked for this value's record, and the tool found one."""
    return any(sought.equals(v) and result.looks_up(k) for k, v in scalars(result.args))


def _fits(argument: Argument, sought: _Sought, result: Statement) -> bool:
    """Return whether a bare number stands in a result as an id, and not as a price or a count."""
    if not sought.text.isdigit() or len(sought.text) > 5 or result.data is None:
        return True
    related = _ID_KEYS | {word.removesuffix("s") for word in argument.words}
    return any(
        not words_of(key) or related.intersection(w.removesuffix("s") for w in words_of(key))
        for key in [mention.key for mention in mentions(result.data, sought.equals)]
    ) or any(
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
