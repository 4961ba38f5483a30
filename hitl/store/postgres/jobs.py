"""Moved to `hitl.store.postgres`."""

from hitl.store.postgres import RUN_TASK as RUN, defer_run as offer, queue_of  # noqa: F401
