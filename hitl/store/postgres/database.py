"""Moved to `hitl.store.postgres`."""

from hitl.store.postgres import Postgres  # noqa: F401
