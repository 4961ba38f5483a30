"""Adds each person's draft of an open review."""

import sqlalchemy as sa
from alembic import op

revision = "7"
down_revision = "6"


def upgrade() -> None:
    op.create_table(
        "hitl_drafts",
        sa.Column("owner", sa.Text(), primary_key=True),
        sa.Column("review_id", sa.Text(), primary_key=True),
        sa.Column("thread_id", sa.Text(), sa.ForeignKey("hitl_threads.id"), nullable=False),
        sa.Column("body", sa.Text(), nullable=False),
        sa.Column("edited", sa.Boolean(), nullable=False),
    )
    op.create_index("hitl_drafts_by_review", "hitl_drafts", ["review_id"])
