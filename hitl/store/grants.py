"""Moved to `hitl.store.threads`."""

from hitl.store.threads import Grant, list_grants as of_thread  # noqa: F401
