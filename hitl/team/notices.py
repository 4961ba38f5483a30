"""Notices about reviews."""

from typing import Literal

import sqlalchemy as sa

from hitl.review import Review

Event = Literal["opened", "reminder", "escalated", "settled"]


def post(tx: sa.Connection, event: Event, review: Review) -> None:
    """Put a notice in the outbox, in the transaction of what it tells."""
