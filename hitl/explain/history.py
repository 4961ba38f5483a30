"""Compares an action with earlier approvals: a new recipient, a high amount or a repeated call."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal
from typing import Any

import sqlalchemy as sa

from hitl.db import precedents
from hitl.domain.review import StoredAction, StoredReview
from hitl.errors import NotFound
from hitl.explain.arguments import Argument, recipients, scalars
from hitl.explain.explanation import ActionWarning
from hitl.explain.quantities import currencies_in, money_of, number_of
from hitl.forms.kinds.dates import spell_date
from hitl.i18n import _
from hitl.team import rights
from hitl.team.rights import Person

# An amount is unusual at more than this many times the highest of at least this many earlier ones.
_FACTOR = 3
_FEWEST_AMOUNTS = 3
_MOST_COMPARED = 25  # recipients or amounts of one action
_MOST_THREADS = 300  # whose rights are looked up one by one


class History:
    """The approvals before a review. Those that the reader may not see count for nothing."""

    def __init__(self, tx: sa.Connection, person: Person, review: StoredReview) -> None:
        self._tx, self._person, self._review = tx, person, review
        # A reviewer may open every thread that has had a review, unless it was deleted.
        self._sees_all = person.has("reviewer") or person.has("auditor")
        self._readable = {review.thread_id: True}

    def first_times(
        self, action: StoredAction, title: str, values: Sequence[Argument]
    ) -> Iterator[ActionWarning]:
        """Warn of each new recipient. On a tool's first use all are new, which says nothing."""
        named = [(one, who) for one in values for who in recipients(one.key, one.value)]
        if not named or not any(self._approved(action.name)):
            return
        for argument, who in named[:_MOST_COMPARED]:
            earlier = (
                _folded(other)
                for past in self._approved(action.name, who if "@" in who else who.split()[0][:4])
                for key, value in scalars(past.args)
                for other in recipients(key, value)
            )
            if _folded(who) not in earlier:
                text = _(
                    "This is the first “{action}” to {recipient}.", action=title, recipient=who
                )
                yield ActionWarning("first_time", argument.path, self._qualified(text))

    def unusual(
        self, action: StoredAction, values: Sequence[Argument], units: Mapping[str, str]
    ) -> Iterator[ActionWarning]:
        """Warn of each amount that is far above all earlier ones of its field and currency."""
        amounts = [(one, money) for one in values if (money := money_of(one, units))]
        amounts.sort(key=lambda pair: -abs(pair[1].amount))
        for argument, money in amounts[:_MOST_COMPARED]:
            size, currencies = abs(Decimal(str(argument.value))), currencies_in(argument.siblings)
            earlier = (
                abs(number)
                for past in self._approved(action.name)
                for holder in _objects(past.args)
                if argument.key in holder and currencies_in(holder) == currencies
                for _key, value in scalars(holder[argument.key])
                if (number := number_of(value)) is not None
            )
            lower = []
            for number in earlier:
                if number * _FACTOR >= size:
                    break
                lower.append(number)
            else:
                if len(lower) >= _FEWEST_AMOUNTS:
                    text = _(
                        "{label}: {amount} is far above the highest approved before, {highest}.",
                        label=argument.label,
                        amount=money,
                        highest=money_of(replace(argument, value=max(lower)), units),
                    )
                    yield ActionWarning("unusual", argument.path, self._qualified(text))

    def repeated(self, name: str, args: dict[str, Any]) -> ActionWarning | None:
        """Warn if a call with these very arguments was approved, and has run or still may."""
        # 80 and 80.0 are the same amount, so only the part before the point is sought.
        texts = {str(v).split(".")[0][:100] for _key, v in scalars(args) if not isinstance(v, bool)}
        for past in self._approved(name, *sorted(texts, key=len, reverse=True)) if args else ():
            if past.args == args and past.outcome == "queued":
                text = _("The same action has been approved, and has not started yet.")
                return ActionWarning("repeated", (), text)
            if past.args == args and past.outcome in ("started", "succeeded", "unknown"):
                day = spell_date(past.at.astimezone().date())
                if past.outcome == "succeeded":
                    text = _("The same action already ran on {day}.", day=day)
                else:
                    text = _("The same action was started on {day}, and may have run.", day=day)
                return ActionWarning("repeated", (), text)
        return None

    def _approved(self, name: str, *holding: str) -> Iterator[precedents.Approved]:
        """Return the tool's earlier approvals that the reader may see and that hold these texts."""
        person = self._person
        found = precedents.approved(self._tx, self._review, name, holding)
        if not person.has("auditor"):
            found = (past for past in found if past.owner is not None)
        if not (person.may_review or self._sees_all):
            return (past for past in found if person.is_named(past.owner))
        return (past for past in found if self._may_read(past.thread_id))

    def _may_read(self, thread_id: str) -> bool:
        if self._sees_all:
            return True
        if thread_id not in self._readable and len(self._readable) <= _MOST_THREADS:
            self._readable[thread_id] = False
            with suppress(NotFound):
                rights.readable(self._tx, self._person, thread_id)
                self._readable[thread_id] = True
        return self._readable.get(thread_id, False)

    def _qualified(self, text: str) -> str:
        """Add to a warning that it rests on only some threads, if it does."""
        if self._sees_all:
            return text
        return text + " " + _("Only the conversations that you may open were compared.")


def _objects(value: Any) -> Iterator[dict[str, Any]]:
    if isinstance(value, dict):
        yield value
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _objects(item)


def _folded(recipient: str) -> str:
    return "".join(recipient.casefold().split())
