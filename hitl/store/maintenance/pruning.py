"""Moved to `hitl.store.maintenance`."""

from hitl.store.maintenance import deletable, prune

__all__ = ["deletable", "prune"]
