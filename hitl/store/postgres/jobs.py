"""Moved to `hitl.store.postgres`."""

from hitl.store.postgres import RUN_TASK as RUN
from hitl.store.postgres import defer_run as offer
from hitl.store.postgres import queue_of

__all__ = ["RUN", "offer", "queue_of"]
