"""What a person has approved in advance, for one thread."""

import sqlalchemy as sa

from hitl.domain.thread import Grant
from hitl.store import chain, threads
from hitl.store.tables import grants


def of_thread(tx: sa.Connection, thread_id: str) -> list[Grant]:
    """The thread's grants."""
    rows = tx.execute(grants.select().where(grants.c.thread_id == thread_id))
    return [Grant(row.kind, row.name, row.person) for row in rows]


def switch(tx: sa.Connection, thread_id: str, grant: Grant, on: bool) -> bool:
    """Give the grant or take it back, on the record. False if it was so already."""
    key = {"thread_id": thread_id, "kind": grant.kind, "name": grant.name}
    if on == bool(tx.execute(grants.select().filter_by(**key)).first()):
        return False
    if on:
        tx.execute(grants.insert(), {**key, "person": grant.by})
    else:
        tx.execute(grants.delete().filter_by(**key))
    if not threads.get(tx, thread_id).rehearsal:
        chain.append(tx, "grant", **key, by=grant.by, on=on)
    return True
