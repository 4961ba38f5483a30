"""Counts how often each run's worker has died."""

import sqlalchemy as sa
from alembic import op

revision = "8"
down_revision = "7"


def upgrade() -> None:
    op.add_column("hitl_runs", sa.Column("crashes", sa.Integer, nullable=False, server_default="0"))
