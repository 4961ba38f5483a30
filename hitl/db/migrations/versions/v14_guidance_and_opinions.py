"""Adds the guidance that admins write, and the judge model's opinions."""

import sqlalchemy as sa
from alembic import op

revision = "14"
down_revision = "13"


def upgrade() -> None:
    op.create_table(
        "hitl_guidance",
        sa.Column("tool", sa.Text(), primary_key=True),
        sa.Column("text", sa.Text(), nullable=False),
    )
    op.create_table(
        "hitl_opinions",
        sa.Column("review_id", sa.Text(), primary_key=True),
        sa.Column("thread_id", sa.Text(), sa.ForeignKey("hitl_threads.id"), nullable=False),
        sa.Column("objections", sa.Text(), nullable=False),
    )
    op.create_index("hitl_opinions_by_thread", "hitl_opinions", ["thread_id"])
