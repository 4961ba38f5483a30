"""Lets a tool check, from inside, that its call was approved."""

from dataclasses import dataclass
from datetime import datetime

import sqlalchemy as sa

from hitl.db import actions, calls, people
from hitl.domain.records import Decider
from hitl.domain.values import title_of
from hitl.errors import NotAllowed
from hitl.runs.guard import guard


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
    with running.guard.database.read() as tx:
        call = calls.get(tx, running.call.key)
        # Whoever had an uncertain call run again did not approve it in the first place.
        found = sorted(actions.of_call(tx, running.call.key), key=_is_first_approval)
        # The guard has compared the arguments, unless the tool asked from inside.
        fitting = [
            one for one in found if not one.action.running_call or one.approved == running.call.args
        ]
        if not (call and call.state == "started" and fitting):
            raise NotAllowed(
                f"“{name}” needs an approval for exactly these arguments, and has none."
            )
        approval = fitting[-1]
        if role is not None and (lacking := _lacking(tx, approval.decider, role)):
            raise NotAllowed(f"“{name}” needs the {role} role, which {lacking} does not have.")
    return Approval(str(approval.decider.by), approval.decided_at, call.key)


def _is_first_approval(decided: actions.DecidedAction) -> bool:
    return decided.action.kind != "uncertain"


def _lacking(tx: sa.Connection, decider: Decider, role: str) -> str | None:
    for name in decider.approvers or [str(decider.by)]:
        account = people.get(tx, name) if decider.identity == "verified" else None
        if account is None or account.disabled or role.lower() not in account.roles:
            return name
    return None
