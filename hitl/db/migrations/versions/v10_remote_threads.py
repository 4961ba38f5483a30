"""Adds what connectors keep about threads whose agents run on other servers."""

import sqlalchemy as sa
from alembic import op

revision = "10"
down_revision = "9"


def upgrade() -> None:
    op.create_table(
        "hitl_remote_threads",
        sa.Column("thread_id", sa.Text(), sa.ForeignKey("hitl_threads.id"), primary_key=True),
        sa.Column("address", sa.Text(), nullable=False),
        sa.Column("saved", sa.Text(), nullable=False),
    )
