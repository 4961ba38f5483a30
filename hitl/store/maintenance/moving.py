"""Moved to `hitl.store.maintenance`."""

from hitl.store.maintenance import copy_to_postgres as copy

__all__ = ["copy"]
