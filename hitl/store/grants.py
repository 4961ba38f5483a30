"""Moved to `hitl.store.threads`."""

from hitl.store.threads import Grant
from hitl.store.threads import list_grants as of_thread

__all__ = ["Grant", "of_thread"]
