"""Keeps a context and an idempotency key with each thread."""

import sqlalchemy as sa
from alembic import op

revision = "2"
down_revision = "1"


def upgrade() -> None:
    op.add_column("hitl_threads", sa.Column("context", sa.Text()))
    op.add_column("hitl_threads", sa.Column("start_key", sa.Text()))
    op.create_index(
        "hitl_threads_by_start_key", "hitl_threads", ["started_by", "start_key"], unique=True
    )
