"""Moved to `hitl.store.branching`."""

from hitl.store.branching import keep_pause

__all__ = ["keep_pause"]
