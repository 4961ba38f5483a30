"""Moved to `hitl.store.branching`."""

from hitl.store.branching import keep_pause  # noqa: F401
