"""Adds each person's address for notices, their own queue of notices, and batches."""

import sqlalchemy as sa
from alembic import op

revision = "13"
down_revision = "12"


def upgrade() -> None:
    op.add_column("hitl_people", sa.Column("address", sa.Text()))
    op.add_column(
        "hitl_people", sa.Column("muted", sa.Boolean(), nullable=False, server_default=sa.false())
    )
    op.add_column("hitl_channels", sa.Column("audience", sa.Text()))
    op.add_column("hitl_outbox", sa.Column("person", sa.Text(), nullable=False, server_default=""))
    op.create_table(
        "hitl_batches",
        sa.Column("id", sa.Text(), primary_key=True),
        sa.Column("person", sa.Text(), nullable=False),
        sa.Column("at", sa.DateTime(), nullable=False),
        sa.Column("body", sa.Text(), nullable=False),
    )
