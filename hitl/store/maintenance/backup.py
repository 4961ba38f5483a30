"""Moved to `hitl.store.maintenance`."""

from hitl.store.maintenance import back_up as copy

__all__ = ["copy"]
