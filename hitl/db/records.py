"""Stores audit records. Each change to one is also appended to the hash chain."""

import json
from collections.abc import Collection, Iterator, Mapping
from typing import Any, Literal

import sqlalchemy as sa

from hitl.db import chain, lookups, secrets
from hitl.db.columns import storable
from hitl.db.tables import actions, records, threads
from hitl.domain import events
from hitl.domain.decisions import DECISION_TYPES, Edit, Reject, Respond
from hitl.domain.events import Event, Text
from hitl.domain.records import (
    Decider,
    Filter,
    Outcome,
    Record,
    Step,
    lets_proceed,
    logged_steps,
    search_text,
    search_words,
    with_last_step,
)
from hitl.domain.review import StoredReview
from hitl.domain.values import canonical
from hitl.forms.masking import SecretMask

_NOT_REHEARSAL = records.c.rehearsal == sa.false()
_STEPS = sa.type_coerce(records.c.steps, sa.Text)
_SEARCH = sa.literal("\n") + records.c.search + "\n"
_IN_ORDER = records.select().order_by(records.c.id)
_OF_REVIEWS = _IN_ORDER.where(records.c.review_id.in_(sa.bindparam("ids", expanding=True)))
_TURN = sa.select(threads.c.turn_id).where(threads.c.id == sa.bindparam("thread"))
# Whether an action belongs to the present turn of the thread that is bound as "thread".
IN_TURN = sa.and_(
    actions.c.thread_id == sa.bindparam("thread"), actions.c.turn_id == _TURN.scalar_subquery()
)
_OF_TURN = _IN_ORDER.where(records.c.review_id.in_(sa.select(actions.c.review_id).where(IN_TURN)))


def add(
    tx: sa.Connection, review: StoredReview, deciders: list[Decider], types: list[str]
) -> list[Record]:
    """Record each decision of a review that was just closed, and return the records.

    `types` are what the last deciders chose: "approve" where they approved another's edit.
    """
    assert review.decided_at is not None
    requests = lookups.find(tx, actions, review_id=review.id, position=0)
    asked = [Step("ask", row.requester, row.requested_at) for row in requests if row.requester]
    approvals, rows = chain.approvals(tx, review), []
    for position, (decider, kind) in enumerate(zip(deciders, types, strict=True)):
        row = _row(tx, review, position, decider)
        edited = row["edited_args"] if kind == "edit" else None
        last = Step(kind, storable(row["person"]), review.decided_at, edited)
        steps = with_last_step(asked + logged_steps(approvals, position), last)
        search = search_text(row["args"], steps)
        rows.append({**row, "steps": [step.to_json() for step in steps], "search": search})
    lookups.add(tx, records, *rows)
    added = of_reviews(tx, [review.id])
    for record in [] if review.rehearsal else added:
        form = form_digest(review.actions[record.position].to_json())
        logged = {"record": record.facts(), "events": record.events, "form": form}
        chain.append(tx, "decision", record.thread_id, **logged)
    return added


def set_outcome(
    tx: sa.Connection,
    review_id: str,
    position: int,
    outcome: Outcome,
    result: Text | None,
    call_key: str | None,
) -> None:
    """Store what has come of a decision."""
    [record] = _where(tx, review_id=review_id, position=position)
    text = result and storable(secrets.masked(tx, record.thread_id, str(result)))
    if (outcome, text) == (record.outcome, record.result):
        return
    coded = {name: event for name, event in (record.events or {}).items() if name != "result"}
    coded |= _events(tx, record.thread_id, result=result)
    values = {"outcome": outcome, "result": text, "call_key": call_key}
    lookups.change(tx, records, {**values, "events": coded or None}, id=record.id)
    if not record.rehearsal:
        logged = {"outcome": outcome, "result": text, "result_event": coded.get("result")}
        chain.append(tx, "outcome", record.thread_id, id=record.id, **logged)


def count_start(tx: sa.Connection, review_id: str, position: int) -> None:
    """Store that the record's call, which had paused, was entered again."""
    [record] = _where(tx, review_id=review_id, position=position)
    starts = (record.starts or 1) + 1
    lookups.change(tx, records, {"starts": starts}, id=record.id)
    if not record.rehearsal:
        chain.append(tx, "start", record.thread_id, id=record.id, starts=starts)


def stream(tx: sa.Connection, wanted: Filter) -> Iterator[Record]:
    """Yield the matching records, oldest first, without loading them all."""
    query = records.select().where(_condition(wanted)).order_by(records.c.id)
    yield from map(_record, tx.execute(query.execution_options(yield_per=500)))


def count(tx: sa.Connection, wanted: Filter) -> int:
    """Return how many records match."""
    query = sa.select(sa.func.count()).select_from(records).where(_condition(wanted))
    return tx.execute(query).scalar_one()


def form_digest(action: Mapping[str, Any]) -> str:
    """Return a hash of the parts of a stored action that shape how its record is shown."""
    parts = [action.get(key) for key in ("kind", "name", "schema", "allowed", "excess")]
    return chain.digest(canonical(parts))


def as_shown(tx: sa.Connection) -> Iterator[tuple[Record, bool, str | None]]:
    """Yield each record that a reader can reach, for verification.

    Each comes with a flag that says whether its stored search text is right, and with the
    `form_digest` of its action if the review is still stored.
    """
    rehearsals = sa.select(threads.c.id).where(threads.c.rehearsal.is_not(None))
    query = _IN_ORDER.where(_NOT_REHEARSAL | records.c.thread_id.not_in(rehearsals))
    for rows in tx.execute(query.execution_options(yield_per=500)).partitions():
        wanted = actions.c.review_id.in_({row.review_id for row in rows})
        stored = tx.execute(sa.select(*actions.c["review_id", "position", "body"]).where(wanted))
        bodies = {(action.review_id, action.position): action.body for action in stored}
        for row in rows:
            record, body = _record(row), bodies.get((row.review_id, row.position))
            form = None if body is None else form_digest(body)
            yield record, row.search == storable(search_text(record.args, record.steps)), form


def newest(tx: sa.Connection, wanted: Filter, limit: int, skip: int = 0) -> list[Record]:
    """Return a page of the matching records, newest first."""
    query = records.select().where(_condition(wanted)).order_by(records.c.id.desc())
    return [_record(row) for row in tx.execute(query.limit(limit).offset(skip))]


def timings(tx: sa.Connection, wanted: Filter, limit: int) -> list[tuple[str, str, float]]:
    """Return the name, decision and seconds to decide of the newest matching records."""
    query = sa.select(records.c.name, records.c.decision, records.c.at, records.c.asked_at)
    rows = tx.execute(query.where(_condition(wanted)).order_by(records.c.id.desc()).limit(limit))
    return [(name, decision, (at - asked).total_seconds()) for name, decision, at, asked in rows]


def one_of_each(tx: sa.Connection, column: Literal["person", "name"]) -> Iterator[Record]:
    """Yield one record for each value of a column. It steps through the index, to stay quick."""
    later = _NOT_REHEARSAL & (records.c[column] > sa.bindparam("last"))
    query, last = records.select().where(later).order_by(records.c[column]).limit(1), ""
    while row := tx.execute(query, {"last": last}).first():
        last = getattr(row, column)
        yield _record(row)


def in_trail(tx: sa.Connection, thread_id: str) -> bool:
    """Return whether the audit trail has records of this thread, which may be deleted."""
    return any(not record.rehearsal for record in newest(tx, Filter(thread_id), 1))


def of_reviews(tx: sa.Connection, review_ids: Collection[str]) -> list[Record]:
    """Return the records of these reviews, oldest first."""
    return [_record(row) for row in tx.execute(_OF_REVIEWS, {"ids": list(review_ids)})]


def of_turn(tx: sa.Connection, thread_id: str) -> list[Record]:
    """Return the thread's records since a person's last message, oldest first."""
    return [_record(row) for row in tx.execute(_OF_TURN, {"thread": thread_id})]


def _row(
    tx: sa.Connection, review: StoredReview, position: int, decider: Decider
) -> dict[str, Any]:
    action, decision = review.actions[position], review.decisions[position]
    args = action.args
    message = decision.message if isinstance(decision, Reject | Respond) else None
    edited = decision.args if isinstance(decision, Edit) else None
    if action.kind == "question":
        answer = SecretMask(action.schema, message)
        message, new_secrets = answer.shown, answer.texts
    else:
        mask, new_secrets = SecretMask(action.schema, args), SecretMask(action.schema, edited).texts
        args, edited = mask.shown, mask.hide(edited)
    secrets.learn(tx, review.thread_id, new_secrets)
    content = {"description": action.description, "args": args, "edited_args": edited}
    texts = {"by": decider.by, "message": decider.reason, "description": action.description_event}
    proceeds = lets_proceed(action.kind, decision.type)
    return {
        **secrets.masked(tx, review.thread_id, {**content, "message": message}),
        "events": _events(tx, review.thread_id, **texts) or None,
        "thread_id": review.thread_id,
        "review_id": review.id,
        "position": position,
        "agent": review.agent,
        "rehearsal": review.rehearsal,
        "asked_at": review.opened_at,
        "at": review.decided_at,
        "person": str(decider.by),
        "identity": decider.identity,
        "approvers": decider.approvers,
        "warnings": decider.warnings,
        "kind": action.kind,
        "name": action.name,
        "decision": decision.type,
        "outcome": "queued" if proceeds else "not_run",
        "proposal": action.proposal,
        "call_key": action.running_call if proceeds else None,
    }


def _events(tx: sa.Connection, thread_id: str, **texts: Text | None) -> dict[str, Any]:
    """Return the events among these texts as JSON, with secrets masked."""
    coded = {name: events.to_json(text) for name, text in texts.items() if isinstance(text, Event)}
    return secrets.masked(tx, thread_id, coded)


def _condition(wanted: Filter) -> sa.ColumnElement[bool]:
    exact = ("thread_id", "name", "decision", "outcome")
    given = {name: value for name in exact if (value := getattr(wanted, name)) is not None}
    terms = [records.c[name] == storable(value) for name, value in given.items()]
    if wanted.thread_id is None:
        terms.append(_NOT_REHEARSAL)
    if wanted.person is not None:
        # A step's JSON starts with its type and its person.
        own = (json.dumps({"type": kind, "by": wanted.person})[:-1] for kind in DECISION_TYPES)
        took_part = (_STEPS.contains(f'{start}, "at"', autoescape=True) for start in own)
        terms.append(sa.or_(records.c.person == wanted.person, *took_part))
    terms += [records.c.at >= wanted.since] if wanted.since else []
    terms += [records.c.at < wanted.until] if wanted.until else []
    for spellings in search_words(storable(wanted.search or "")):
        by = f'"by": {json.dumps(spellings[0])[:-1]}'
        places = [(_SEARCH, one) for one in spellings] + [
            (records.c.name, spellings[0]),
            (_STEPS, by),
        ]
        terms.append(sa.or_(*(text.icontains(part, autoescape=True) for text, part in places)))
    return sa.and_(sa.true(), *terms)


def _where(tx: sa.Connection, **values: Any) -> list[Record]:
    return [_record(row) for row in lookups.find(tx, records, "id", **values)]


def _record(row: sa.Row[Any]) -> Record:
    columns = row._asdict()
    del columns["search"]
    steps = [Step.from_json(step) for step in columns.pop("steps")]
    return Record(by=columns.pop("person"), steps=steps, **columns)
