"""Moved to `hitl.store.postgres`."""

from hitl.store.postgres import RUN_TASK as RUN  # noqa: F401
