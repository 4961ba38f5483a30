"""Moved to `hitl.store.threads`."""

from hitl.store.threads import Grant  # noqa: F401
