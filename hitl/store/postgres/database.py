"""Moved to `hitl.store.postgres`."""

from hitl.store.postgres import Postgres

__all__ = ["Postgres"]
