"""The desk's first tables."""

import sqlalchemy as sa
from alembic import op

revision = "1"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "hitl_chain",
        sa.Column("number", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("body", sa.Text(), nullable=False),
        sa.Column("hash", sa.Text(), nullable=False),
        sa.Column("recorded", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("number"),
    )
    op.create_index("hitl_chain_by_kind", "hitl_chain", ["recorded", "number"])
    op.create_table(
        "hitl_channels",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("label", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "hitl_credentials",
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("person", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("expires_at", sa.DateTime()),
        sa.PrimaryKeyConstraint("digest"),
    )
    op.create_table(
        "hitl_messages",
        sa.Column("thread_id", sa.Text(), nullable=False),
        sa.Column("digest", sa.LargeBinary(), nullable=False),
        sa.Column("previous", sa.LargeBinary()),
        sa.Column("type", sa.Text(), nullable=False),
        sa.Column("body", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("thread_id", "digest"),
    )
    op.create_table(
        "hitl_outbox",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("channel", sa.Text(), nullable=False),
        sa.Column("notice", sa.Text(), nullable=False),
        sa.Column("tries", sa.Integer(), nullable=False),
        sa.Column("due_at", sa.DateTime(), nullable=False),
        sa.Column("problem", sa.Text()),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("hitl_outbox_by_channel", "hitl_outbox", ["channel", "id"])
    op.create_table(
        "hitl_paused_writes",
        sa.Column("pause", sa.Text(), nullable=False),
        sa.Column("checkpoint_ns", sa.Text(), nullable=False),
        sa.Column("checkpoint_id", sa.Text(), nullable=False),
        sa.Column("task_id", sa.Text(), nullable=False),
        sa.Column("task_path", sa.Text(), nullable=False),
        sa.Column("idx", sa.Integer(), nullable=False),
        sa.Column("channel", sa.Text(), nullable=False),
        sa.Column("type", sa.Text()),
        sa.Column("value", sa.LargeBinary()),
    )
    op.create_index("hitl_paused_writes_by_pause", "hitl_paused_writes", ["pause"])
    op.create_table(
        "hitl_people",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("roles", sa.Text(), nullable=False),
        sa.Column("disabled", sa.Boolean(), nullable=False),
        sa.Column("password", sa.Text()),
        sa.Column("failures", sa.Integer(), nullable=False),
        sa.Column("locked_until", sa.DateTime()),
        sa.PrimaryKeyConstraint("name"),
    )
    op.create_table(
        "hitl_rules",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("body", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("name"),
    )
    op.create_table(
        "hitl_run_times",
        sa.Column("agent", sa.Text(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("bucket", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("runs", sa.BigInteger(), nullable=False),
        sa.Column("seconds", sa.Float(), nullable=False),
        sa.PrimaryKeyConstraint("agent", "status", "bucket"),
    )
    op.create_table(
        "hitl_threads",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("agent", sa.Text(), nullable=False),
        sa.Column("title", sa.Text()),
        sa.Column("started_by", sa.Text(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("version", sa.Integer(), nullable=False),
        sa.Column("draft", sa.Text(), nullable=False),
        sa.Column("updated_at", sa.DateTime(), nullable=False),
        sa.Column("rehearsal", sa.Text()),
        sa.Column("parent_id", sa.Text()),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("hitl_threads_by_parent", "hitl_threads", ["parent_id"])
    op.create_index("hitl_threads_by_person", "hitl_threads", ["started_by", "updated_at"])
    op.create_index("hitl_threads_by_time", "hitl_threads", ["updated_at"])
    op.create_table(
        "hitl_calls",
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("thread_id", sa.Text(), nullable=False),
        sa.Column("run_id", sa.Text(), nullable=False),
        sa.Column("task", sa.Text(), nullable=False),
        sa.Column("proposal", sa.Text()),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("args", sa.Text(), nullable=False),
        sa.Column("read_only", sa.Boolean(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("result", sa.Text()),
        sa.Column("output_type", sa.Text()),
        sa.Column("output", sa.LargeBinary()),
        sa.Column("started_at", sa.DateTime(), nullable=False),
        sa.Column("ended_at", sa.DateTime()),
        sa.ForeignKeyConstraint(["thread_id"], ["hitl_threads.id"]),
        sa.PrimaryKeyConstraint("key"),
    )
    op.create_index("hitl_calls_by_run", "hitl_calls", ["run_id", "state"])
    op.create_index("hitl_calls_by_thread", "hitl_calls", ["thread_id", "proposal"])
    op.create_table(
        "hitl_entries",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("thread_id", sa.Text(), nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("role", sa.Text(), nullable=False),
        sa.Column("text", sa.Text(), nullable=False),
        sa.Column("person", sa.Text()),
        sa.Column("at", sa.DateTime(), nullable=False),
        sa.Column("details", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["thread_id"], ["hitl_threads.id"]),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("hitl_entries_by_key", "hitl_entries", ["thread_id", "key"], unique=True)
    op.create_index("hitl_entries_by_thread", "hitl_entries", ["thread_id", "id"])
    op.create_table(
        "hitl_grants",
        sa.Column("thread_id", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("person", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["thread_id"], ["hitl_threads.id"]),
        sa.PrimaryKeyConstraint("thread_id", "kind", "name"),
    )
    op.create_table(
        "hitl_records",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("thread_id", sa.Text(), nullable=False),
        sa.Column("review_id", sa.Text(), nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("agent", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("description", sa.Text(), nullable=False),
        sa.Column("person", sa.Text(), nullable=False),
        sa.Column("identity", sa.Text(), nullable=False),
        sa.Column("approvers", sa.Text(), nullable=False),
        sa.Column("asked_at", sa.DateTime(), nullable=False),
        sa.Column("at", sa.DateTime(), nullable=False),
        sa.Column("decision", sa.Text(), nullable=False),
        sa.Column("args", sa.Text(), nullable=False),
        sa.Column("edited_args", sa.Text()),
        sa.Column("message", sa.Text()),
        sa.Column("outcome", sa.Text(), nullable=False),
        sa.Column("result", sa.Text()),
        sa.Column("rehearsal", sa.Boolean(), nullable=False),
        sa.Column("proposal", sa.Text()),
        sa.Column("call_key", sa.Text()),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index(
        "hitl_records_by_action", "hitl_records", ["review_id", "position"], unique=True
    )
    op.create_index("hitl_records_by_call", "hitl_records", ["call_key"])
    op.create_index("hitl_records_by_decision", "hitl_records", ["rehearsal", "decision", "id"])
    op.create_index("hitl_records_by_name", "hitl_records", ["rehearsal", "name", "id"])
    op.create_index("hitl_records_by_person", "hitl_records", ["rehearsal", "person", "id"])
    op.create_index("hitl_records_by_thread", "hitl_records", ["thread_id", "proposal"])
    op.create_index("hitl_records_in_order", "hitl_records", ["rehearsal", "id"])
    op.create_table(
        "hitl_reviews",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("thread_id", sa.Text(), nullable=False),
        sa.Column("run_id", sa.Text(), nullable=False),
        sa.Column("agent", sa.Text(), nullable=False),
        sa.Column("names", sa.Text(), nullable=False),
        sa.Column("checkpoint_id", sa.Text()),
        sa.Column("pause", sa.Text()),
        sa.Column("rehearsal", sa.Boolean(), nullable=False),
        sa.Column("build", sa.Text()),
        sa.Column("actions", sa.Text(), nullable=False),
        sa.Column("asks", sa.Text(), nullable=False),
        sa.Column("unreviewed", sa.Text(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("opened_at", sa.DateTime(), nullable=False),
        sa.Column("approved_by", sa.Text(), nullable=False),
        sa.Column("escalated_to", sa.Text(), nullable=False),
        sa.Column("decisions", sa.Text(), nullable=False),
        sa.Column("decided_by", sa.Text()),
        sa.Column("decided_at", sa.DateTime()),
        sa.ForeignKeyConstraint(["thread_id"], ["hitl_threads.id"]),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index(
        "hitl_reviews_by_kind", "hitl_reviews", ["state", "rehearsal", "agent", "names"]
    )
    op.create_index(
        "hitl_reviews_by_state", "hitl_reviews", ["state", "rehearsal", "opened_at", "id"]
    )
    op.create_index("hitl_reviews_by_thread", "hitl_reviews", ["thread_id", "state"])
    op.create_table(
        "hitl_runs",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("thread_id", sa.Text(), nullable=False),
        sa.Column("agent", sa.Text(), nullable=False),
        sa.Column("message", sa.Text()),
        sa.Column("review_id", sa.Text()),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("worker", sa.Text()),
        sa.Column("attempt", sa.Integer(), nullable=False),
        sa.Column("resumed", sa.Boolean(), nullable=False),
        sa.Column("checkpoint_id", sa.Text()),
        sa.Column("stopped_by", sa.Text()),
        sa.Column("queued_at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(["thread_id"], ["hitl_threads.id"]),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("hitl_runs_by_state", "hitl_runs", ["state", "queued_at"])
    op.create_index("hitl_runs_by_thread", "hitl_runs", ["thread_id", "queued_at"])
    op.create_table(
        "hitl_secrets",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("thread_id", sa.Text(), nullable=False),
        sa.Column("text", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["thread_id"], ["hitl_threads.id"]),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("hitl_secrets_by_thread", "hitl_secrets", ["thread_id"])
    op.create_table(
        "hitl_timers",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("thread_id", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("due_at", sa.DateTime(), nullable=False),
        sa.Column("rule", sa.Text(), nullable=False),
        sa.Column("role", sa.Text()),
        sa.ForeignKeyConstraint(["thread_id"], ["hitl_threads.id"]),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("hitl_timers_by_thread", "hitl_timers", ["thread_id"])
    op.create_index("hitl_timers_by_time", "hitl_timers", ["due_at"])
    op.create_table(
        "hitl_turns",
        sa.Column("thread_id", sa.Text(), nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("at", sa.DateTime(), nullable=False),
        sa.Column("seconds", sa.Float(), nullable=False),
        sa.Column("node", sa.Text(), nullable=False),
        sa.Column("subagent", sa.Text()),
        sa.Column("message", sa.Text(), nullable=False),
        sa.Column("good", sa.Boolean()),
        sa.Column("note", sa.Text()),
        sa.Column("marked_by", sa.Text()),
        sa.ForeignKeyConstraint(["thread_id"], ["hitl_threads.id"]),
        sa.PrimaryKeyConstraint("thread_id", "key"),
    )
