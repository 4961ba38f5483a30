"""Lets a tool check, from inside, that its call was approved."""

from dataclasses import dataclass
from datetime import datetime

from hitl.errors import NotAllowed
from hitl.runtime import intercept
from hitl.runtime.guard import Started
from hitl.runtime.words import Word
from hitl.store import calls, records
from hitl.values import same, title_of


@dataclass(frozen=True)
class Approval:
    """Who approved the running call, and when. The key stays the same if the call is run again."""

    by: str
    at: datetime
    idempotency_key: str


def require_approval() -> Approval:
    """The running call's approval for exactly its arguments, or `NotAllowed`."""
    running = intercept.running.get()
    if not isinstance(running, Started):
        raise NotAllowed("This needs an approval, and was called outside the desk.")
    with running.guard.database.read() as tx:
        call = calls.get(tx, running.call.key)
        words = [Word.of(tx, record) for record in records.of_call(tx, running.call.key)]
    if call and call.state == "started":
        fitting = [word.record for word in words if same(word.approved, call.args)]
        # Whoever had an uncertain call run again did not approve it in the first place.
        if first_hand := [record for record in fitting if record.kind != "uncertain"] or fitting:
            return Approval(first_hand[-1].by, first_hand[-1].at, call.key)
    name = title_of(running.call.name)
    raise NotAllowed(f"“{name}” needs an approval for exactly these arguments, and has none.")
