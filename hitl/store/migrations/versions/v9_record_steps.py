"""Gives records their steps, warnings and search text, and finds chain entries by thread.

Existing records get the steps that their entries in the chain tell. The chain stays as it is.
"""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import sqlalchemy as sa
from alembic import op

from hitl.domain.records import Step, released_facts, search_text
from hitl.store.columns import storable

revision = "9"
down_revision = "8"

# A row that was tampered with must not keep the desk from opening. Verification reports it.
_UNREADABLE = (ValueError, TypeError, AttributeError, LookupError)
_ENTRIES = "SELECT number, body FROM hitl_chain WHERE number > :after ORDER BY number LIMIT 1000"
_SET_THREAD = "UPDATE hitl_chain SET thread = :thread WHERE number = :number"
_SET_STEPS = "UPDATE hitl_records SET steps = :steps, search = :search WHERE id = :id"


def upgrade() -> None:
    for name, default in (("steps", "[]"), ("warnings", "[]"), ("search", "")):
        column = sa.Column(name, sa.Text(), nullable=False, server_default=default)
        op.add_column("hitl_records", column)
    op.add_column("hitl_chain", sa.Column("thread", sa.Text()))
    # No entry covers the events so far. Without them, a record shows its English text.
    op.execute("UPDATE hitl_records SET events = NULL WHERE events IS NOT NULL")
    _fill(op.get_bind())
    op.create_index("hitl_chain_by_thread", "hitl_chain", ["thread", "number"])


def _fill(tx: sa.Connection) -> None:
    waiting: dict[str, list[dict[str, Any]]] = {}  # by thread, the approvals of its open review
    thread_of: dict[int, str] = {}  # by record
    review_id, approvals = None, list[dict[str, Any]]()
    for batch in _batches(tx):
        threads, records = [], []
        for number, body in batch:
            with suppress(*_UNREADABLE):
                entry = json.loads(body)
                if entry["event"] == "approval":
                    thread = entry["thread_id"]
                    waiting.setdefault(thread, []).append(entry)
                elif entry["event"] == "decision":
                    facts = entry["record"]
                    thread = thread_of[facts["id"]] = facts["thread_id"]
                    if facts["review_id"] != review_id:
                        review_id, approvals = facts["review_id"], waiting.pop(thread, [])
                    records.append(_columns(released_facts(facts, approvals)))
                elif entry["event"] in ("outcome", "start"):
                    thread = thread_of[entry["id"]]
                else:
                    continue
                threads.append({"number": number, "thread": thread})
        for statement, rows in ((_SET_THREAD, threads), (_SET_STEPS, records)):
            if rows:
                tx.execute(sa.text(statement), rows)


def _batches(tx: sa.Connection) -> Iterator[list[Any]]:
    after = 0
    while rows := list(tx.execute(sa.text(_ENTRIES), {"after": after})):
        yield rows
        after = rows[-1].number


def _columns(facts: dict[str, Any]) -> dict[str, Any]:
    search = search_text(facts["args"], [Step.from_json(step) for step in facts["steps"]])
    return {"id": facts["id"], "steps": json.dumps(facts["steps"]), "search": storable(search)}
