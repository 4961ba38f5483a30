"""Stores the events behind the desk's own sentences in records and reviews."""

import sqlalchemy as sa
from alembic import op

revision = "4"
down_revision = "3"


def upgrade() -> None:
    op.add_column("hitl_records", sa.Column("events", sa.Text()))
    op.add_column("hitl_reviews", sa.Column("deciders", sa.Text()))
