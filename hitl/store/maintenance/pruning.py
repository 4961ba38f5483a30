"""Moved to `hitl.store.maintenance`."""

from hitl.store.maintenance import deletable, prune  # noqa: F401
