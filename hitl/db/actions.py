"""The actions of reviews: what was asked, who decided what, and whether an approval is used.

The guard reads only these rows and the journal. The audit records are written from them.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

import sqlalchemy as sa

from hitl.db import lookups, records
from hitl.db.tables import actions, reviews, threads
from hitl.domain import events
from hitl.domain.decisions import Decision, Edit, from_dict
from hitl.domain.events import Text
from hitl.domain.records import Decider, Identity, Outcome, lets_proceed
from hitl.domain.review import Interrupt, StoredAction, StoredReview

# An action is "open" until its review is settled. A decision that lets it go on is then "unused",
# "in_use" while its call has no outcome, and "used". The agent never took one that is "taken_back".
State = Literal["open", "refused", "unused", "in_use", "used", "taken_back"]

_DECIDED = actions.select().where(actions.c.state != "open").order_by(actions.c.id)
_OF_THREAD = _DECIDED.where(actions.c.thread_id == sa.bindparam("thread"))
_OF_TURN = _DECIDED.where(records.IN_TURN)
_UNSETTLED = _OF_THREAD.where(actions.c.state.in_(["unused", "in_use"]))
_REFUSED = _OF_THREAD.where(actions.c.state == "refused")
_OF_PROPOSAL = _OF_THREAD.where(actions.c.proposal == sa.bindparam("proposal"))
_OF_CALL = _DECIDED.where(actions.c.call_key == sa.bindparam("call"))
_OF_REVIEW = _DECIDED.where(actions.c.review_id == sa.bindparam("review"))
_IDS: sa.BindParameter[Any] = sa.bindparam("ids", expanding=True)
_BODIES = sa.select(actions.c.review_id, actions.c.body, actions.c.decision)
_BODIES = _BODIES.where(actions.c.review_id.in_(_IDS)).order_by(actions.c.id)
_INTERRUPTS = sa.select(reviews.c.id, reviews.c.asks).where(reviews.c.id.in_(_IDS))
_UPDATE = actions.update().filter_by(review_id=sa.bindparam("review"), position=sa.bindparam("at"))


@dataclass(eq=False)
class DecidedAction:
    """One action with its decision. Unlike its audit record, it has the arguments unmasked."""

    review_id: str
    position: int
    action: StoredAction
    decision: Decision
    decider: Decider
    decided_at: datetime
    state: State
    call_key: str | None  # the call that used the approval up, or that had started when it asked
    latest_replies: list[str]  # the keys of the models' latest messages when it was asked
    # The interrupt that it answers. It is None unless the action came from `with_interrupts`.
    interrupt: Interrupt | None = None

    @property
    def approved(self) -> dict[str, Any] | None:
        """The arguments that may run, or None if nothing may."""
        if isinstance(self.decision, Edit):
            return self.decision.args
        return self.action.args if self.decision.type == "approve" else None

    @property
    def goes_on(self) -> bool:
        """Whether the decision lets something happen."""
        return lets_proceed(self.action.kind, self.decision.type)

    @property
    def is_usable(self) -> bool:
        """Whether this is an approval on which a call may still start."""
        return self.approved is not None and not self.call_key and self.state != "taken_back"


def add(
    tx: sa.Connection,
    thread_id: str,
    review_id: str,
    new: Sequence[StoredAction],
    latest_replies: Sequence[str],
) -> None:
    """Store the actions of a review that has just opened, as part of the thread's present turn."""
    [thread] = lookups.find(tx, threads, id=thread_id)
    shared = {name: getattr(thread, name) for name in ("turn_id", "requester", "requested_at")}
    shared |= {"thread_id": thread_id, "review_id": review_id, "state": "open"}
    shared["latest_replies"] = list(latest_replies)
    rows = [
        {**shared, "position": position, "proposal": one.proposal, "body": one.to_json()}
        for position, one in enumerate(new)
    ]
    if rows:
        lookups.add(tx, actions, *rows)


def rewrite(tx: sa.Connection, review: StoredReview, deciders: Sequence[Decider] = ()) -> None:
    """Store the review's actions as they are given, with its decisions if it has any.

    With `deciders` the decisions take effect. Without, a follow-up review has replaced this one.
    """
    rows: list[dict[str, Any]] = []
    for position, action in enumerate(review.actions):
        row: dict[str, Any] = {"review": review.id, "at": position, "body": action.to_json()}
        rows.append(row)
        if review.decisions:
            row["decision"] = review.decisions[position].to_dict()
        if deciders:
            by, goes_on = deciders[position], lets_proceed(action.kind, row["decision"]["type"])
            row |= {"decided_by": events.to_json(by.by), "decided_at": review.decided_at}
            row |= {"identity": by.identity, "approvers": by.approvers}
            row["state"] = "unused" if goes_on else "refused"
            row["call_key"] = action.running_call if goes_on else None
    if rows:
        tx.execute(_UPDATE, rows)


def note_outcome(
    tx: sa.Connection,
    decided: DecidedAction,
    outcome: Outcome,
    result: Text | None = None,
    call_key: str | None = None,
) -> None:
    """Use up an approval, by this call if one is named, and write its outcome to its record."""
    state: State = "in_use" if outcome == "started" else "used"
    _change(tx, decided, state, call_key or decided.call_key)
    records.set_outcome(tx, decided.review_id, decided.position, outcome, result, decided.call_key)


def take_back(
    tx: sa.Connection, decided: DecidedAction, outcome: Outcome | None, reason: Text
) -> None:
    """Note that the agent never took this decision. With `outcome`, its record says so too."""
    _change(tx, decided, "taken_back", None if outcome else decided.call_key)
    if outcome:
        records.set_outcome(tx, decided.review_id, decided.position, outcome, reason, None)


def void_approvals(tx: sa.Connection, thread_id: str) -> None:
    """Give a last outcome to each of the thread's approvals that has none, as its turn ends."""
    for decided in _read(tx, _UNSETTLED, thread=thread_id):
        # A call that had started was waiting for an answer of its own.
        note_outcome(tx, decided, "not_run" if decided.state == "unused" else "unknown")


def of_turn(tx: sa.Connection, thread_id: str) -> list[DecidedAction]:
    """Return what was decided in the thread's present turn, oldest first."""
    return _read(tx, _OF_TURN, thread=thread_id)


def of_review(tx: sa.Connection, review_id: str) -> list[DecidedAction]:
    """Return a settled review's actions, in order."""
    return _read(tx, _OF_REVIEW, review=review_id)


def of_proposal(tx: sa.Connection, thread_id: str, proposal: str) -> list[DecidedAction]:
    """Return the decisions on one of the model's calls, oldest first."""
    return _read(tx, _OF_PROPOSAL, thread=thread_id, proposal=proposal)


def of_call(tx: sa.Connection, call_key: str) -> list[DecidedAction]:
    """Return the decisions that take their outcome from this call."""
    return _read(tx, _OF_CALL, call=call_key)


def refusals(tx: sa.Connection, thread_id: str) -> list[DecidedAction]:
    """Return the thread's rejected and answered actions, oldest first."""
    return _read(tx, _REFUSED, thread=thread_id)


def with_interrupts(tx: sa.Connection, found: list[DecidedAction]) -> list[DecidedAction]:
    """Return those of the actions that the agent asked about, each with its interrupt."""
    rows = tx.execute(_INTERRUPTS, {"ids": list({one.review_id for one in found})}) if found else ()
    by_position = {
        review_id: [one for asked in stored for one in [Interrupt(**asked)] * asked["count"]]
        for review_id, stored in rows
    }
    for one in found:
        if interrupts := by_position[one.review_id]:
            one.interrupt = interrupts[one.position]
    return [one for one in found if one.interrupt]


def bodies(tx: sa.Connection, review_ids: Collection[str]) -> Iterable[Sequence[Any]]:
    """Return the review's id, the stored action and its decision, for each action in order."""
    return tx.execute(_BODIES, {"ids": list(review_ids)})


def latest_replies(tx: sa.Connection, review_id: str) -> list[str]:
    """Return the keys of the models' latest messages when the review opened."""
    rows = lookups.find(tx, actions, review_id=review_id, position=0)
    return list(rows[0].latest_replies) if rows else []


def _change(tx: sa.Connection, decided: DecidedAction, state: State, call_key: str | None) -> None:
    decided.state, decided.call_key = state, call_key
    where = {"review": decided.review_id, "at": decided.position}
    tx.execute(_UPDATE, {**where, "state": state, "call_key": call_key})


def _read(tx: sa.Connection, query: sa.Executable, **values: str) -> list[DecidedAction]:
    found = []
    for row in tx.execute(query, values):
        identity: Identity = row.identity
        decider = Decider(events.from_json(row.decided_by), identity, row.approvers)
        action, decision = StoredAction.from_json(row.body), from_dict(row.decision)
        rest = row.decided_at, row.state, row.call_key, row.latest_replies
        found.append(DecidedAction(row.review_id, row.position, action, decision, decider, *rest))
    return found
