"""Lets a tool check, from inside, that its call was approved."""

from dataclasses import dataclass
from datetime import datetime

import sqlalchemy as sa

from hitl.domain.records import Record
from hitl.domain.values import title_of
from hitl.errors import NotAllowed
from hitl.guard import decisions, guard
from hitl.store import calls, people, records


@dataclass(frozen=True)
class Approval:
    """Who approved the running call, and when. The key stays the same if the call is run again."""

    by: str
    at: datetime
    idempotency_key: str


def require_approval(role: str | None = None) -> Approval:
    """Return the running call's approval for exactly its arguments, or raise `NotAllowed`.

    With `role`, everyone who approved must have that role at this moment.
    """
    running = guard.running.get()
    if running is None:
        raise NotAllowed("This needs an approval, and was called outside the desk.")
    name = title_of(running.call.name)
    running.guard.checked.add(running.call.key)
    with running.guard.database.read() as tx:
        call = calls.get(tx, running.call.key)
        decided = decisions.of_records(tx, records.of_call(tx, running.call.key))
        fitting = [d.record for d in decided if call and decisions.equal(d.approved, call.args)]
        if not (call and call.state == "started" and fitting):
            raise guard.no_approval(running.call.name)
        # Whoever had an uncertain call run again did not approve it in the first place.
        record = ([record for record in fitting if record.kind != "uncertain"] or fitting)[-1]
        if role is not None and (lacking := _lacking(tx, record, role)):
            raise NotAllowed(f"“{name}” needs the {role} role, which {lacking} does not have.")
    return Approval(record.by, record.at, call.key)


def _lacking(tx: sa.Connection, record: Record, role: str) -> str | None:
    for name in record.approvers or [record.by]:
        account = people.get(tx, name) if record.identity == "verified" else None
        if account is None or account.disabled or role.lower() not in account.roles:
            return name
    return None
