"""The open reviews of all threads, and the runs and approved calls that went wrong."""

import functools
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import timedelta
from itertools import islice
from typing import Any

import sqlalchemy as sa

from hitl.db import entries, inbox, records, reviews, secrets, threads
from hitl.db.columns import now
from hitl.db.inbox import Order as Order
from hitl.domain import events
from hitl.domain.decisions import Edit
from hitl.domain.records import Filter, Record, search_text, search_words
from hitl.domain.review import StoredAction, StoredReview
from hitl.domain.thread import Entry, Thread
from hitl.domain.values import Schema
from hitl.explain import explanation
from hitl.explain.explanation import ActionWarning
from hitl.explain.records import record_line
from hitl.forms.masking import SecretMask, scrub
from hitl.forms.shape import Shape
from hitl.forms.wording import describe
from hitl.i18n import _
from hitl.team import eligibility, rights
from hitl.team.eligibility import Eligibility
from hitl.team.rights import Access, Person
from hitl.team.rules import rulebook

COUNT_LIMIT = 100
FAILURE_DAYS = 14
_MOST_ACTIONS, _LONGEST_VALUE, _LONGEST_LINE = 3, 80, 300


@dataclass(frozen=True)
class Row:
    """A review in a list. `actions` holds its actions with their secrets masked."""

    review: StoredReview
    actions: list[StoredAction]
    asked_by: str
    thread_title: str
    eligibility: Eligibility
    displays: explanation.Displays

    def title(self, action: StoredAction) -> str:
        """Return what an action is called. A question is called by its words."""
        words = _(events.show(action.description_event or action.description))
        question = one_line(words) if action.kind == "question" else ""
        return question or explanation.title(action.name, self.displays)

    def summary(self) -> list[tuple[str, str]]:
        """Return the title of each of the first actions, with its values."""
        lines = []
        for action in self.actions[:_MOST_ACTIONS]:
            args = {name: v for name, v in action.args.items() if v != action.description}
            lines.append((self.title(action), values_line(args, action.schema)))
        more = len(self.actions) - _MOST_ACTIONS
        return lines + [(_("and {count} more", count=more), "")] * (more > 0)

    def about(self) -> str:
        """Return the first record behind an action's id on one line, or "" if there is none."""
        return next(filter(None, map(record_line, self.actions)), "")

    def warnings(self, of_actions: list[list[ActionWarning]]) -> list[str]:
        """Return all that the cards would warn of, given the warnings of each action."""
        found = []
        for action, explained in zip(self.actions, of_actions, strict=True):
            found += [warning.text for warning in explained]
            if action.kind == "uncertain":
                found.append(_("This may already have happened"))
            if action.original_args is not None:
                found.append(_("A colleague has changed what the assistant proposed."))
            if action.rejected_by:
                name = events.show(action.rejected_by)
                found.append(_("{name} rejected exactly this before.", name=name))
            if action.reenters:
                again = _(
                    "“{action}” starts again after your decision, and may repeat what it did."
                )
                found.append(again.format(action=explanation.title(action.reenters, self.displays)))
            if action.over_limit:
                found.append(events.show(action.over_limit))
        return list(dict.fromkeys(found))


@dataclass(frozen=True)
class Failure:
    """An approved call that went wrong, with its `record`, or a failed run, with its `error`."""

    thread: Thread
    record: Record | None
    error: Entry | None


@dataclass(frozen=True)
class Inbox:
    """A reviewer sees every open review. Someone with only a team's role sees that role's."""

    _access: Access
    _displays: explanation.Displays

    def waiting(
        self,
        agent: str | None = None,
        name: str | None = None,
        limit: int | None = None,
        skip: int = 0,
        *,
        for_me: bool = False,
        search: str = "",
        order: Order = "oldest",
    ) -> list[StoredReview]:
        """Return a page of the open reviews that have every word of `search`."""
        with self._as_decider() as (tx, person):
            words, sees_all = search_words(search), person.has("reviewer") and not for_me
            if sees_all and not words:
                return list(islice(reviews.in_inbox(tx, agent, name, skip, order), limit))
            found = reviews.in_inbox(tx, agent, name, order=order)
            found = _matching(tx, found, words, self._displays) if words else found
            found = found if sees_all else _visible(tx, person, found, for_me)
            return list(islice(islice(found, skip, None), limit))

    def rows(self, review_ids: Sequence[str]) -> list[Row]:
        """Return the rows of those of these reviews that this person may read, in this order."""
        with self._as_decider() as (tx, person):
            rules, requests = rulebook.in_force(tx), inbox.requests(tx, review_ids)
            by_id = {review.id: review for review in reviews.several(tx, review_ids)}
            return [
                Row(
                    review,
                    _masked_actions(tx, explanation.labelled(review, self._displays)),
                    *requests[review.id],
                    Eligibility.of(tx, person, review, rules),
                    self._displays,
                )
                for review in filter(None, map(by_id.get, review_ids))
                if rights.may_read(tx, person, threads.get(tx, review.thread_id))
            ]

    def still_waiting(self, review_ids: Collection[str]) -> set[str]:
        """Return those of the reviews that nobody has decided yet."""
        with self._as_decider() as (tx, _person):
            return inbox.still_waiting(tx, review_ids)

    def follow_up(self, review: StoredReview) -> str | None:
        """Return the id of the waiting review that holds a closed one's actions, as changed."""
        with self._as_decider() as (tx, _person):
            waiting = reviews.waiting(tx, review.thread_id)
        same = (one.id for one in waiting if one.opened_at == review.opened_at)
        return next((one for one in same if one != review.id), None)

    def count(self) -> int:
        """Return how many reviews wait. For a team's role, stop counting at `COUNT_LIMIT`."""
        with self._access.read() as (tx, person):
            if person.has("reviewer"):
                return reviews.count_open(tx)
            if not (person.may_review and person.roles):
                return 0
            needs, waiting = rulebook.requirements_by_id(tx), inbox.escalations(tx)
            found = (i for i in waiting if not needs(i).missing_roles(person.roles, waiting[i]))
            return len(list(islice(found, COUNT_LIMIT)))

    def version(self) -> object:
        """Return a value that changes when a review or a failure comes or goes, for polling."""
        with self._as_decider() as (tx, _person):
            return reviews.count_open(tx), inbox.last_opened(tx), list(_recent_failures(tx))

    def failures(self, limit: int, skip: int = 0) -> list[Failure]:
        """Return a page of what went wrong lately in the threads that they may read."""
        with self._as_decider() as (tx, person):
            page = islice(_readable_failures(tx, person), skip, skip + limit)
            return [_failure(tx, *ids) for ids in page]

    def count_failures(self) -> int:
        """Return how many `failures` there are, and stop counting at `COUNT_LIMIT`."""
        with self._as_decider() as (tx, person):
            return len(list(islice(_readable_failures(tx, person), COUNT_LIMIT)))

    def kinds(self) -> tuple[list[str], list[str]]:
        """Return the agents and the action names that occur in open reviews."""
        with self._as_decider() as (tx, _person):
            return reviews.kinds_open(tx)

    def recent_reasons(self, most: int = 4) -> list[str]:
        """Return short reasons that were recently given for rejections."""
        with self._as_decider() as (tx, person):
            whose = None if person.has("reviewer") else person.name
            found = records.newest(tx, Filter(person=whose, decision="reject"), 10 * most)
        own = (r for r in found if r.identity != "rule" and whose in (None, r.by))
        reasons = (str(r.message).strip() for r in own if r.message)
        return list(dict.fromkeys(reason for reason in reasons if len(reason) <= 80))[:most]

    @contextmanager
    def _as_decider(self) -> Iterator[tuple[sa.Connection, Person]]:
        with self._access.read() as (tx, person):
            if not person.may_review:
                person.must_have("reviewer")
            yield tx, person


def values_line(args: dict[str, Any], schema: Schema | None = None) -> str:
    """Return the start of an action's values on one line, in the action's own order."""
    shape = Shape.of(schema, args)
    parts = []
    for name, label in shape.labels(args).items():
        if (value := args[name]) not in (None, "", [], {}):
            words = describe(value, shape.child(name, value)).removeprefix("• ")
            parts.append(f"{label}: " + one_line(words.replace("\n• ", ", ")))
    return one_line(" · ".join(parts), _LONGEST_LINE)


def one_line(text: str, longest: int = _LONGEST_VALUE) -> str:
    """Return the start of a text, short enough for a list."""
    line = " ".join(text.split())
    return line if len(line) <= longest else line[: longest - 1] + "…"


def _masked_actions(tx: sa.Connection, review: StoredReview) -> list[StoredAction]:
    """Return the actions with their secrets masked, and as edited if the review is closed."""
    known, actions = secrets.known(tx, review.thread_id), list(review.actions)
    for position, decision in enumerate(review.decisions):
        if isinstance(decision, Edit):
            actions[position] = replace(actions[position], args=decision.args, records={})
    return [
        replace(
            action,
            args={} if action.over_limit else SecretMask(action.schema, action.args, known).shown,
            description=scrub(action.description, known),
            records=scrub(action.records, known),
        )
        for action in actions
    ]


def _matching(
    tx: sa.Connection,
    found: Iterator[StoredReview],
    words: list[list[str]],
    displays: explanation.Displays,
) -> Iterator[StoredReview]:
    requests = inbox.requests(tx)
    title = functools.cache(lambda name: explanation.title(name, displays))

    def has_words(review: StoredReview, actions: list[StoredAction]) -> bool:
        shown = [[title(action.name), action.name, action.args] for action in actions]
        questions = [action.description for action in actions if action.kind == "question"]
        text = search_text([*requests[review.id], shown, questions], [])
        return all(any(one in f"\n{text}\n" for one in spellings) for spellings in words)

    # Masking is slow, so it only confirms a match. A search must not find a secret.
    for review in found:
        if has_words(review, review.actions) and has_words(review, _masked_actions(tx, review)):
            yield review


def _recent_failures(tx: sa.Connection) -> Iterator[tuple[str, str | None, int | None]]:
    return inbox.failures(tx, now() - timedelta(FAILURE_DAYS))


def _readable_failures(
    tx: sa.Connection, person: Person
) -> Iterator[tuple[Thread, str | None, int | None]]:
    for thread_id, review_id, record_id in _recent_failures(tx):
        if not review_id and _failed_in_approved_call(tx, thread_id):
            continue  # the call is listed
        if rights.may_read(tx, person, thread := threads.get(tx, thread_id)):
            yield thread, review_id, record_id


def _failed_in_approved_call(tx: sa.Connection, thread_id: str) -> bool:
    error = _last_error(tx, thread_id)
    in_call = bool(error and error.event and error.event.code == "call_failed")
    return in_call and any(map(inbox.went_wrong, records.of_turn(tx, thread_id)))


def _last_error(tx: sa.Connection, thread_id: str) -> Entry | None:
    errors = [entry for entry in entries.last_turn(tx, thread_id) if entry.role == "error"]
    return errors[-1] if errors else None


def _failure(
    tx: sa.Connection, thread: Thread, review_id: str | None, record_id: int | None
) -> Failure:
    if review_id:
        [record] = [r for r in records.of_reviews(tx, [review_id]) if r.id == record_id]
        return Failure(thread, record, None)
    return Failure(thread, None, _last_error(tx, thread.id))


def _visible(
    tx: sa.Connection, person: Person, found: Iterator[StoredReview], for_me: bool
) -> Iterator[StoredReview]:
    needs = rulebook.requirements_by_id(tx)
    for review in found:
        if person.missing_role(needs(review.id), review):
            continue
        if not for_me or eligibility.waits_for(tx, person, review, needs(review.id)):
            yield review
