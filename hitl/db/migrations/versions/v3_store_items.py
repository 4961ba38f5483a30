"""Adds the items of the graphs' store, and the number of times that a call was entered."""

import sqlalchemy as sa
from alembic import op

revision = "3"
down_revision = "2"


def upgrade() -> None:
    op.add_column("hitl_records", sa.Column("starts", sa.Integer()))
    in_byte_order = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
    op.create_table(
        "hitl_store_items",
        sa.Column("id", sa.Integer(), primary_key=True),
        sa.Column("thread_id", sa.Text(), nullable=False),
        sa.Column("namespace", in_byte_order, nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("type", sa.Text(), nullable=False),
        sa.Column("value", sa.LargeBinary(), nullable=False),
        sa.Column("embedder", sa.Text()),
        sa.Column("vectors", sa.LargeBinary()),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.Column("updated_at", sa.DateTime(), nullable=False),
        sa.Column("ttl_minutes", sa.Float()),
        sa.Column("expires_at", sa.DateTime()),
    )
    op.create_index(
        "hitl_store_items_by_key",
        "hitl_store_items",
        ["thread_id", "namespace", "key"],
        unique=True,
    )
    op.create_index("hitl_store_items_by_expiry", "hitl_store_items", ["expires_at"])
