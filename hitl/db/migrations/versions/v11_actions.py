"""Gives turns an id and actions a table, and brings the pauses of format 1 up to date."""

import json
from collections import Counter
from typing import Any

import ormsgpack
import sqlalchemy as sa
from alembic import op

revision = "11"
down_revision = "10"

Json = dict[str, Any]

_LAST_MESSAGE = (
    "(SELECT {} FROM hitl_entries WHERE thread_id = hitl_threads.id AND role = 'user' "
    "ORDER BY id DESC LIMIT 1)"
)
_OF_THREAD = " WHERE thread_id = :thread ORDER BY "


def upgrade() -> None:
    for name, kind in (("turn_id", sa.Text), ("requester", sa.Text), ("requested_at", sa.DateTime)):
        op.add_column("hitl_threads", sa.Column(name, kind()))
    op.add_column("hitl_calls", sa.Column("error", sa.Text()))
    op.add_column(
        "hitl_calls",
        sa.Column("counts_with_task", sa.Boolean(), nullable=False, server_default=sa.false()),
    )
    op.create_table(
        "hitl_actions",
        sa.Column("id", sa.Integer(), primary_key=True),
        sa.Column("thread_id", sa.Text(), sa.ForeignKey("hitl_threads.id"), nullable=False),
        sa.Column("review_id", sa.Text(), nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("turn_id", sa.Text(), nullable=False),
        sa.Column("requester", sa.Text()),
        sa.Column("requested_at", sa.DateTime()),
        sa.Column("proposal", sa.Text()),
        sa.Column("latest_replies", sa.Text(), nullable=False),
        sa.Column("body", sa.Text(), nullable=False),
        sa.Column("decision", sa.Text()),
        sa.Column("decided_by", sa.Text()),
        sa.Column("identity", sa.Text()),
        sa.Column("approvers", sa.Text()),
        sa.Column("decided_at", sa.DateTime()),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("call_key", sa.Text()),
    )
    op.create_index(
        "hitl_actions_by_review", "hitl_actions", ["review_id", "position"], unique=True
    )
    op.create_index("hitl_actions_by_turn", "hitl_actions", ["thread_id", "turn_id"])
    op.create_index("hitl_actions_by_proposal", "hitl_actions", ["thread_id", "proposal"])
    op.create_index("hitl_actions_by_call", "hitl_actions", ["call_key"])
    key, person, at = map(_LAST_MESSAGE.format, ("key", "person", "at"))
    op.execute(
        f"UPDATE hitl_threads SET turn_id = coalesce({key}, id), requester = {person}, "
        f"requested_at = {at}"
    )
    tx = op.get_bind()
    for thread_id, status in tx.execute(sa.text("SELECT id, status FROM hitl_threads")).all():
        _Thread(tx, thread_id, is_unfinished=status != "idle").upgrade()
    op.drop_column("hitl_reviews", "actions")
    op.drop_column("hitl_reviews", "decisions")
    op.drop_index("hitl_records_by_call", "hitl_records")


class _Thread:
    def __init__(self, tx: sa.Connection, thread_id: str, is_unfinished: bool) -> None:
        self.tx, self.id, self.is_unfinished = tx, thread_id, is_unfinished
        self.calls = self.rows(
            "SELECT key, task, state FROM hitl_calls" + _OF_THREAD + "started_at"
        )
        self.answers: dict[str, list[bool]] = {}  # by task, whether each answer was a tool's

    def rows(self, query: str, **values: Any) -> list[Any]:
        return list(self.tx.execute(sa.text(query), {"thread": self.id, **values}))

    def change(self, statement: str, **values: Any) -> None:
        self.tx.execute(sa.text(statement), {"thread": self.id, **values})

    def upgrade(self) -> None:
        messages = self.rows(
            "SELECT key, person, at FROM hitl_entries WHERE role = 'user' AND thread_id = :thread "
            "ORDER BY id"
        )
        replies = self.rows("SELECT key, at FROM hitl_turns" + _OF_THREAD + "at")
        found = self.rows("SELECT * FROM hitl_records" + _OF_THREAD + "id")
        records = {(record.review_id, record.position): record for record in found}
        queued = self.rows(
            "SELECT review_id FROM hitl_runs WHERE thread_id = :thread AND NOT resumed"
        )
        not_given = {run.review_id for run in queued}
        for review in self.rows("SELECT * FROM hitl_reviews" + _OF_THREAD + "opened_at, id"):
            asked = [message for message in messages if message.at <= review.opened_at]
            turn = tuple(asked[-1]) if asked else (self.id, None, None)
            since = turn[2] or review.opened_at
            heard = [reply.key for reply in replies if since <= reply.at <= review.opened_at]
            bodies = json.loads(review.actions)
            was_given = (review.id, 0) in records and review.id not in not_given
            self.update_interrupts(review, bodies, was_given)
            decisions = json.loads(review.decisions)
            for position, body in enumerate(bodies):
                proposal = body.get("proposal")
                row = {
                    **dict(zip(("turn_id", "requester", "requested_at"), turn, strict=True)),
                    "thread_id": self.id,
                    "review_id": review.id,
                    "position": position,
                    "proposal": proposal,
                    "latest_replies": json.dumps(
                        [*heard, *([proposal.partition(":")[0]] if proposal else [])]
                    ),
                    "body": json.dumps(body),
                    "decision": json.dumps(decisions[position]) if decisions else None,
                    **_decided(records.get((review.id, position)), review.state),
                }
                names, marks = ", ".join(row), ", ".join(f":{name}" for name in row)
                self.change(f"INSERT INTO hitl_actions ({names}) VALUES ({marks})", **row)
        if self.is_unfinished and self.calls and sa.inspect(self.tx).has_table("checkpoints"):
            self.number_subgraphs()
            self.remove_tools_answers()

    def update_interrupts(self, review: Any, bodies: list[Json], was_given: bool) -> None:
        """Give format 1's interrupts their scope and the calls that they were raised in."""
        interrupts, start = json.loads(review.asks), 0
        if all(one.get("within") is not None for one in interrupts):
            return
        for one in interrupts:
            own, start = bodies[start : start + one["count"]], start + one["count"]
            inside, task = own[0].get("inside"), one.get("task", "")
            around = [
                call.key
                for call in reversed(self.calls)
                if call.state == "released" and task.startswith(f"{call.task}|")
            ]
            one |= {"scope": inside, "within": [*([inside] if inside else []), *around]}
            if was_given:
                self.answers.setdefault(task, []).append(bool(inside))
            # Calls with one id had one name. A breakpoint lists them all, in their places.
            names = Counter(body.get("proposal") for body in own)
            for place, body in enumerate(own):
                if (name := body.get("proposal")) and names[name] > 1:
                    body["proposal"] = f"{name}#{place}" if one["format"] == "breakpoint" else None
        statement = "UPDATE hitl_reviews SET asks = :asks WHERE id = :id"
        self.change(statement, asks=json.dumps(interrupts), id=review.id)

    def number_subgraphs(self) -> None:
        """Mark the calls whose subgraphs were numbered with those of their task."""
        saved = self.rows(
            "SELECT DISTINCT checkpoint_ns FROM checkpoints WHERE thread_id = :thread"
        )
        places = [f"{row.checkpoint_ns}|" for row in saved]
        written = self.rows("SELECT task_id, task_path FROM writes WHERE thread_id = :thread")
        sent = {row.task_id for row in written if "__pregel_push" in row.task_path}
        first: dict[str, str] = {}
        for call in self.calls:
            is_first = first.setdefault(call.task, call.key) == call.key
            if call.state == "succeeded" or not call.task:
                continue
            own = f"{call.task}|{(int(call.key[:10], 16) + 1) * 1000}|"
            numbered = [place for place in places if place.startswith(f"{call.task}|")]
            with_task = numbered and not any(place.startswith(own) for place in numbered)
            if with_task or (is_first and call.task.rpartition(":")[2] in sent):
                statement = "UPDATE hitl_calls SET counts_with_task = :yes WHERE key = :key"
                self.change(statement, yes=True, key=call.key)

    def remove_tools_answers(self) -> None:
        """Take the answers to tools' questions out of the list that format 1 kept for a task."""
        where = " WHERE thread_id = :thread AND task_id = :task AND channel = '__resume__'"
        for task, of_tool in self.answers.items():
            task_id = task.rpartition(":")[2]
            for row in self.rows("SELECT type, value FROM writes" + where, task=task_id):
                if row.type == "msgpack" and any(of_tool):
                    options = ormsgpack.OPT_NON_STR_KEYS
                    saved = ormsgpack.unpackb(row.value, ext_hook=ormsgpack.Ext, option=options)
                    kept = [one for n, one in enumerate(saved) if of_tool[n : n + 1] != [True]]
                    value = ormsgpack.packb(kept, option=options)
                    self.change(
                        "UPDATE writes SET value = :value" + where, task=task_id, value=value
                    )


def _decided(record: Any, review_state: str) -> Json:
    """Return the columns that say who decided, and whether the approval is used."""
    if record is None:
        return {"state": "open"}
    goes_on = record.decision in ("approve", "edit") or (record.kind, record.decision) == (
        "question",
        "respond",
    )
    state = {"queued": "unused", "started": "in_use"}.get(record.outcome, "used")
    if review_state == "withdrawn" or (record.result and not record.call_key):
        state = "taken_back"
    elif not goes_on:
        state = "refused"
    return {
        "decided_by": json.dumps(json.loads(record.events or "{}").get("by") or record.person),
        "identity": record.identity,
        "approvers": record.approvers,
        "decided_at": record.at,
        "state": state,
        "call_key": record.call_key,
    }
