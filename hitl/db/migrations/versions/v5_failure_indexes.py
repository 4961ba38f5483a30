"""Adds the indexes by which the Inbox finds failed runs and calls."""

from alembic import op

revision = "5"
down_revision = "4"


def upgrade() -> None:
    op.create_index("hitl_threads_by_status", "hitl_threads", ["status", "updated_at"])
    op.create_index("hitl_records_by_outcome", "hitl_records", ["outcome", "at"])
