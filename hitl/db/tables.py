"""The tables as they are today. A change here needs a migration."""

import sqlalchemy as sa

from hitl.db.columns import Json, StorableText, UtcDateTime

metadata = sa.MetaData()


def _thread_id() -> sa.Column[str]:
    return sa.Column("thread_id", StorableText, sa.ForeignKey("hitl_threads.id"), nullable=False)


threads = sa.Table(
    "hitl_threads",
    metadata,
    sa.Column("id", StorableText, primary_key=True),
    sa.Column("agent", StorableText, nullable=False),
    sa.Column("title", StorableText),  # none until the first message
    sa.Column("started_by", StorableText, nullable=False),
    sa.Column("status", sa.Text, nullable=False),
    sa.Column("version", sa.Integer, nullable=False),  # rises whenever a page must redraw
    sa.Column("draft", StorableText, nullable=False),  # the reply so far
    sa.Column("updated_at", UtcDateTime, nullable=False),
    sa.Column("rehearsal", sa.Text),
    sa.Column("parent_id", StorableText),  # the thread that it branched from
    sa.Column("context", Json),  # the values that were given for the graph's context
    sa.Column("start_key", StorableText),  # the idempotency key of whoever started it
    sa.Column("turn_id", StorableText),  # of its present turn; its own id before any message
    sa.Column("requester", StorableText),  # whose message began that turn, and when
    sa.Column("requested_at", UtcDateTime),
    sa.Index("hitl_threads_by_start_key", "started_by", "start_key", unique=True),
    sa.Index("hitl_threads_by_parent", "parent_id"),
    sa.Index("hitl_threads_by_time", "updated_at"),
    sa.Index("hitl_threads_by_status", "status", "updated_at"),
    sa.Index("hitl_threads_by_person", "started_by", "updated_at"),
)

entries = sa.Table(
    "hitl_entries",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    _thread_id(),
    sa.Column(
        "key", StorableText, nullable=False
    ),  # lets a run that starts again write it only once
    sa.Column("role", sa.Text, nullable=False),
    sa.Column("text", StorableText, nullable=False),
    sa.Column("person", StorableText),
    sa.Column("at", UtcDateTime, nullable=False),
    sa.Column("details", Json, nullable=False),
    sa.Index("hitl_entries_by_thread", "thread_id", "id"),
    sa.Index("hitl_entries_by_key", "thread_id", "key", unique=True),
)

runs = sa.Table(
    "hitl_runs",
    metadata,
    sa.Column("id", StorableText, primary_key=True),
    _thread_id(),
    sa.Column("agent", StorableText, nullable=False),
    sa.Column("message", Json),  # with neither this nor a review, the run only catches up
    sa.Column("review_id", StorableText),
    sa.Column("state", sa.Text, nullable=False),  # queued, running, done
    sa.Column("worker", sa.Text),
    sa.Column("attempt", sa.Integer, nullable=False),
    sa.Column("crashes", sa.Integer, nullable=False, server_default="0"),  # of its workers
    sa.Column("resumed", sa.Boolean, nullable=False),  # the graph may have seen the decisions
    sa.Column("checkpoint_id", sa.Text),  # where the thread stood before its message
    sa.Column("stopped_by", StorableText),
    sa.Column("queued_at", UtcDateTime, nullable=False),
    sa.Index("hitl_runs_by_state", "state", "queued_at"),
    sa.Index("hitl_runs_by_thread", "thread_id", "queued_at"),
)

run_times = sa.Table(
    "hitl_run_times",
    metadata,
    sa.Column("agent", StorableText, primary_key=True),
    sa.Column("status", sa.Text, primary_key=True),
    sa.Column("bucket", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("runs", sa.BigInteger, nullable=False),
    sa.Column("seconds", sa.Float, nullable=False),
)

reviews = sa.Table(
    "hitl_reviews",
    metadata,
    sa.Column("id", StorableText, primary_key=True),
    _thread_id(),
    sa.Column("run_id", StorableText, nullable=False),
    sa.Column("agent", StorableText, nullable=False),
    sa.Column("names", Json, nullable=False),  # of its actions, for the inbox to filter by
    sa.Column("checkpoint_id", sa.Text),
    sa.Column("pause", sa.Text),  # names its rows in `paused_writes`
    sa.Column("rehearsal", sa.Boolean, nullable=False),
    sa.Column("build", sa.Text),  # which loading of the agent's code asked
    sa.Column("asks", Json, nullable=False),  # its interrupts
    sa.Column("unreviewed", Json, nullable=False),
    sa.Column("state", sa.Text, nullable=False),
    sa.Column("opened_at", UtcDateTime, nullable=False),
    sa.Column("approved_by", Json, nullable=False),  # so far, where it takes several people
    sa.Column("escalated_to", Json, nullable=False),
    sa.Column("escalations", Json, nullable=False, server_default="{}"),  # the role, by rule
    sa.Column("decided_by", StorableText),
    sa.Column("decided_at", UtcDateTime),
    sa.Column("deciders", Json),  # the names in `decided_by`, each as text or as an event
    sa.Index("hitl_reviews_by_state", "state", "rehearsal", "opened_at", "id"),
    sa.Index("hitl_reviews_by_kind", "state", "rehearsal", "agent", "names"),
    sa.Index("hitl_reviews_by_thread", "thread_id", "state"),
)

actions = sa.Table(
    "hitl_actions",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    _thread_id(),
    sa.Column("review_id", StorableText, nullable=False),
    sa.Column("position", sa.Integer, nullable=False),
    sa.Column("turn_id", StorableText, nullable=False),
    sa.Column("requester", StorableText),
    sa.Column("requested_at", UtcDateTime),
    sa.Column("proposal", StorableText),  # the model's message and the call's place in it
    sa.Column("latest_replies", Json, nullable=False),
    sa.Column("body", Json, nullable=False),
    sa.Column("decision", Json),
    sa.Column("decided_by", Json),  # as text or as an event
    sa.Column("identity", sa.Text),
    sa.Column("approvers", Json),
    sa.Column("decided_at", UtcDateTime),
    sa.Column("state", sa.Text, nullable=False),
    sa.Column("call_key", sa.Text),
    sa.Index("hitl_actions_by_review", "review_id", "position", unique=True),
    sa.Index("hitl_actions_by_turn", "thread_id", "turn_id"),
    sa.Index("hitl_actions_by_proposal", "thread_id", "proposal"),
    sa.Index("hitl_actions_by_call", "call_key"),
)

drafts = sa.Table(
    "hitl_drafts",
    metadata,
    sa.Column("owner", StorableText, primary_key=True),  # an account, a typed name or a browser
    sa.Column("review_id", StorableText, primary_key=True),
    _thread_id(),
    sa.Column("body", Json, nullable=False),
    sa.Column("edited", sa.Boolean, nullable=False),  # approving as proposed would go against it
    sa.Index("hitl_drafts_by_review", "review_id"),
)

records = sa.Table(
    "hitl_records",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("thread_id", StorableText, nullable=False),  # a record outlives its thread
    sa.Column("review_id", StorableText, nullable=False),
    sa.Column("position", sa.Integer, nullable=False),
    sa.Column("agent", StorableText, nullable=False),
    sa.Column("kind", sa.Text, nullable=False),
    sa.Column("name", StorableText, nullable=False),
    sa.Column("description", StorableText, nullable=False),
    sa.Column("person", StorableText, nullable=False),
    sa.Column("identity", sa.Text, nullable=False),
    sa.Column("approvers", Json, nullable=False),
    sa.Column("asked_at", UtcDateTime, nullable=False),
    sa.Column("at", UtcDateTime, nullable=False),
    sa.Column("decision", sa.Text, nullable=False),
    sa.Column("args", Json, nullable=False),
    sa.Column("edited_args", Json),
    sa.Column("message", Json),
    sa.Column("outcome", sa.Text, nullable=False),
    sa.Column("result", StorableText),
    sa.Column("rehearsal", sa.Boolean, nullable=False),  # these are no part of the audit trail
    sa.Column("proposal", StorableText),
    sa.Column("call_key", sa.Text),  # the call that used this approval up
    sa.Column("starts", sa.Integer),  # how often its call was entered; None until that is twice
    sa.Column("events", Json),  # by field, the events behind the text that the desk wrote
    sa.Column("steps", Json, nullable=False, server_default="[]"),
    sa.Column("warnings", Json, nullable=False, server_default="[]"),
    sa.Column("search", StorableText, nullable=False, server_default=""),  # see `search_text`
    sa.Index("hitl_records_by_action", "review_id", "position", unique=True),
    sa.Index("hitl_records_by_thread", "thread_id", "proposal"),
    sa.Index("hitl_records_in_order", "rehearsal", "id"),
    sa.Index("hitl_records_by_outcome", "outcome", "at"),
    sa.Index("hitl_records_by_person", "rehearsal", "person", "id"),
    sa.Index("hitl_records_by_name", "rehearsal", "name", "id"),
    sa.Index("hitl_records_by_decision", "rehearsal", "decision", "id"),
)

calls = sa.Table(
    "hitl_calls",
    metadata,
    sa.Column("key", sa.Text, primary_key=True),
    _thread_id(),
    sa.Column("run_id", StorableText, nullable=False),
    sa.Column(
        "task", StorableText, nullable=False
    ),  # LangGraph's namespace of the task that made it
    sa.Column("proposal", StorableText),
    sa.Column("name", StorableText, nullable=False),
    sa.Column("args", Json, nullable=False),
    sa.Column("read_only", sa.Boolean, nullable=False),  # as the tool says of itself
    sa.Column("state", sa.Text, nullable=False),  # started, released, succeeded, failed, unknown
    sa.Column("result", StorableText),
    sa.Column("output_type", sa.Text),  # with `output`, the very object that the tool returned
    sa.Column("output", sa.LargeBinary),
    sa.Column("started_at", UtcDateTime, nullable=False),
    sa.Column("ended_at", UtcDateTime),
    sa.Column("error", Json),  # what the tool raised, so that a replay raises the same
    sa.Column("counts_with_task", sa.Boolean, nullable=False, server_default=sa.false()),
    sa.Index("hitl_calls_by_run", "run_id", "state"),
    sa.Index("hitl_calls_by_thread", "thread_id", "proposal"),
)

chain = sa.Table(
    "hitl_chain",
    metadata,
    sa.Column("number", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("body", sa.Text, nullable=False),
    sa.Column("hash", sa.Text, nullable=False),
    sa.Column("recorded", sa.Boolean, nullable=False),  # an audit record holds the same
    # The thread whose records rest on it. A column named `thread_id` would have it pruned.
    sa.Column("thread", StorableText),
    sa.Index("hitl_chain_by_thread", "thread", "number"),
    sa.Index("hitl_chain_by_kind", "recorded", "number"),
)

secrets = sa.Table(
    "hitl_secrets",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    _thread_id(),
    sa.Column("text", Json, nullable=False),
    sa.Index("hitl_secrets_by_thread", "thread_id"),
)

grants = sa.Table(
    "hitl_grants",
    metadata,
    _thread_id(),
    sa.Column("kind", sa.Text, nullable=False),
    sa.Column("name", StorableText, nullable=False),
    sa.Column("person", StorableText, nullable=False),
    sa.PrimaryKeyConstraint("thread_id", "kind", "name"),
)

people = sa.Table(
    "hitl_people",
    metadata,
    sa.Column("name", StorableText, primary_key=True),
    sa.Column("roles", Json, nullable=False),
    sa.Column("disabled", sa.Boolean, nullable=False),
    sa.Column("password", sa.Text),
    sa.Column("failures", sa.Integer, nullable=False),
    sa.Column("locked_until", UtcDateTime),
    sa.Column("subject", sa.Text),
    sa.Column("unlinked_at", sa.Float),
    sa.Column("address", StorableText),  # for notices
    sa.Column("muted", sa.Boolean, nullable=False, server_default=sa.false()),
)

credentials = sa.Table(
    "hitl_credentials",
    metadata,
    sa.Column("digest", sa.Text, primary_key=True),
    sa.Column("person", StorableText, nullable=False),
    sa.Column("kind", sa.Text, nullable=False),
    sa.Column("expires_at", UtcDateTime),
)

rules = sa.Table(
    "hitl_rules",
    metadata,
    sa.Column("name", StorableText, primary_key=True),
    sa.Column("source", sa.Text, nullable=False),
    sa.Column("body", Json, nullable=False),
)

guidance = sa.Table(
    "hitl_guidance",
    metadata,
    sa.Column("tool", StorableText, primary_key=True),
    sa.Column("text", StorableText, nullable=False),
)

# A row is added before the judge model is asked, so that it is asked only once.
opinions = sa.Table(
    "hitl_opinions",
    metadata,
    sa.Column("review_id", StorableText, primary_key=True),
    _thread_id(),
    sa.Column("objections", Json, nullable=False),  # by the action's position
    sa.Index("hitl_opinions_by_thread", "thread_id"),
)

timers = sa.Table(
    "hitl_timers",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    _thread_id(),
    sa.Column("kind", sa.Text, nullable=False),
    sa.Column("due_at", UtcDateTime, nullable=False),
    sa.Column("rule", StorableText, nullable=False),
    sa.Column("role", StorableText),
    sa.Index("hitl_timers_by_time", "due_at"),
    sa.Index("hitl_timers_by_thread", "thread_id"),
)

# Where notices go. A desk that is opened without the settings still posts to them.
channels = sa.Table(
    "hitl_channels",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),  # a hash of its address, which may hold a secret
    sa.Column("label", StorableText, nullable=False),
    sa.Column("audience", StorableText),  # a role, or "*" for each person; none for every notice
)

outbox = sa.Table(
    "hitl_outbox",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("channel", sa.Text, nullable=False),
    sa.Column("notice", Json, nullable=False),
    sa.Column("tries", sa.Integer, nullable=False),
    sa.Column("due_at", UtcDateTime, nullable=False),
    sa.Column("problem", StorableText),
    sa.Column("person", StorableText, nullable=False, server_default=""),  # if it is for one
    sa.Index("hitl_outbox_by_channel", "channel", "id"),
)

# Reviews that were decided together, and what became of each.
batches = sa.Table(
    "hitl_batches",
    metadata,
    sa.Column("id", StorableText, primary_key=True),
    sa.Column("person", StorableText, nullable=False),
    sa.Column("at", UtcDateTime, nullable=False),
    sa.Column("body", Json, nullable=False),
)

turns = sa.Table(
    "hitl_turns",
    metadata,
    _thread_id(),
    sa.Column("key", StorableText, nullable=False),
    sa.Column("at", UtcDateTime, nullable=False),
    sa.Column("seconds", sa.Float, nullable=False),
    sa.Column("node", StorableText, nullable=False),
    sa.Column("subagent", StorableText),
    sa.Column("message", Json, nullable=False),
    sa.Column("good", sa.Boolean),
    sa.Column("note", StorableText),
    sa.Column("marked_by", StorableText),
    sa.PrimaryKeyConstraint("thread_id", "key"),
)

# Rows of LangGraph's `writes` table, as they stood at a pause.
paused_writes = sa.Table(
    "hitl_paused_writes",
    metadata,
    sa.Column("pause", sa.Text, nullable=False),
    sa.Column("checkpoint_ns", sa.Text, nullable=False),
    sa.Column("checkpoint_id", sa.Text, nullable=False),
    sa.Column("task_id", sa.Text, nullable=False),
    sa.Column("task_path", sa.Text, nullable=False),
    sa.Column("idx", sa.Integer, nullable=False),
    sa.Column("channel", sa.Text, nullable=False),
    sa.Column("type", sa.Text),
    sa.Column("value", sa.LargeBinary),
    sa.Index("hitl_paused_writes_by_pause", "pause"),
)

messages = sa.Table(
    "hitl_messages",
    metadata,
    sa.Column("thread_id", sa.Text, nullable=False),
    sa.Column("digest", sa.LargeBinary, nullable=False),  # of this message and all before it
    sa.Column("previous", sa.LargeBinary),
    sa.Column("type", sa.Text, nullable=False),
    sa.Column("body", sa.LargeBinary, nullable=False),
    sa.PrimaryKeyConstraint("thread_id", "digest"),
)

# What rehearsals have written to a LangGraph store. No real conversation sees these items.
rehearsal_items = sa.Table(
    "hitl_rehearsal_items",
    metadata,
    sa.Column("thread_id", sa.Text, primary_key=True),
    sa.Column("namespace", sa.Text, primary_key=True),  # its labels, joined by full stops
    sa.Column("key", Json, primary_key=True),
    sa.Column("value", Json),  # empty if the rehearsal deleted the item
    sa.Column("indexed", Json),  # the `index` that the item was put with
    sa.Column("created_at", UtcDateTime, nullable=False),
    sa.Column("updated_at", UtcDateTime, nullable=False),
    sa.Column("expires_at", UtcDateTime),
)

# What a connector keeps about a thread whose agent runs on another server.
remote_threads = sa.Table(
    "hitl_remote_threads",
    metadata,
    _thread_id(),
    sa.Column("address", StorableText, nullable=False),
    sa.Column("saved", Json, nullable=False),
    sa.PrimaryKeyConstraint("thread_id"),
)
