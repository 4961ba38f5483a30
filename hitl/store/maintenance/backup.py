"""Moved to `hitl.store.maintenance`."""

from hitl.store.maintenance import back_up as copy  # noqa: F401
