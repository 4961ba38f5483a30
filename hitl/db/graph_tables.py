"""The tables of checkpoints on both databases, laid out as LangGraph's SQLite saver has them."""

import sqlalchemy as sa

# The columns that identify a checkpoint.
KEY = ("thread_id", "checkpoint_ns", "checkpoint_id")

metadata = sa.MetaData()


checkpoints = sa.Table(
    "checkpoints",
    metadata,
    *(sa.Column(name, sa.Text, primary_key=True) for name in KEY),
    sa.Column("parent_checkpoint_id", sa.Text),
    sa.Column("type", sa.Text),
    sa.Column("checkpoint", sa.LargeBinary),
    sa.Column("metadata", sa.LargeBinary),
)

writes = sa.Table(
    "writes",
    metadata,
    *(sa.Column(name, sa.Text, primary_key=True) for name in KEY),
    sa.Column("task_id", sa.Text, primary_key=True),
    sa.Column("task_path", sa.Text, nullable=False),
    sa.Column("idx", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("channel", sa.Text, nullable=False),
    sa.Column("type", sa.Text),
    sa.Column("value", sa.LargeBinary),
)
