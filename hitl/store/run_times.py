"""Moved to `hitl.store.metrics`."""

from hitl.store.metrics import count_run as add

__all__ = ["add"]
