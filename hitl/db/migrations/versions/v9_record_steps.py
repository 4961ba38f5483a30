"""Gives records their steps, warnings and search text, and finds chain entries by thread.

Existing records get the steps that their entries in the chain tell. The chain stays as it is.
"""

import json
import re
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from typing import Any

import sqlalchemy as sa
from alembic import op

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
                    records.append(_columns(facts, _steps(facts, approvals)))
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


def _steps(facts: dict[str, Any], approvals: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Return a record's steps: the approvals that led up to its decision, then that decision."""
    steps, position = [], facts["position"]
    for entry in approvals:
        kind = entry["types"][position]
        args = entry["actions"][position]["args"] if kind == "edit" else None
        steps.append(_step(kind, entry["by"], entry["time"], args))
        if kind not in ("approve", "edit"):  # later reviewers could not change that
            break
    edits = [step["args"] for step in steps if step["type"] == "edit"]
    kind, args = facts["decision"], facts["edited_args"]
    if kind == "edit" and edits and _canonical(edits[-1]) == _canonical(args):
        kind, args = "approve", None
    last = _step(kind, facts["by"], facts["at"], args)
    repeats_refusal = kind not in ("approve", "edit") and any(
        (step["type"], step["by"]) == (kind, last["by"]) for step in steps
    )
    return steps if repeats_refusal else [*steps, last]


def _step(kind: str, by: str, at: str, args: Any) -> dict[str, Any]:
    return {"type": kind, "by": by, "at": datetime.fromisoformat(at).isoformat(), "args": args}


def _canonical(value: Any) -> str:
    return json.dumps(value, sort_keys=True)


def _columns(facts: dict[str, Any], steps: list[dict[str, Any]]) -> dict[str, Any]:
    versions = [facts["args"], *(step["args"] for step in steps)]
    search = "\n".join(sorted(set(map(_normalized, _lines(versions)))))
    storable = search.encode("utf-8", "backslashreplace").decode().replace("\0", "\\x00")
    return {"id": facts["id"], "steps": json.dumps(steps), "search": storable}


def _normalized(text: str) -> str:
    folded = " ".join(unicodedata.normalize("NFKC", text).casefold().split())
    return re.sub(r"(?<=\d),(?=\d)", "", folded)


def _lines(value: Any) -> Iterator[str]:
    waiting = [value]  # no recursion, since a rejected action may be nested very deeply
    while waiting:
        item = waiting.pop()
        if isinstance(item, dict):
            waiting += [part for pair in item.items() for part in pair]
        elif isinstance(item, list):
            waiting += item
        elif item is not None:
            yield str(item)
            if isinstance(item, float) and round(item, 2) == item:
                yield f"{item:.2f}"  # as an amount of money is written
