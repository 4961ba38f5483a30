"""Repeats a task in the background, at an interval that no change of the clock affects."""

import logging
import threading
from collections.abc import Callable

from hitl.errors import StoreUnavailable

log = logging.getLogger(__name__)


class Ticker:
    """Repeats a task on a thread of its own. A failure is logged, and the task is tried again.

    Setting the event `due` cuts the wait for the next turn short.
    """

    def __init__(
        self,
        name: str,
        task: Callable[[], object],
        seconds: float = 0.5,
        due: threading.Event | None = None,
    ) -> None:
        self._closing = False
        self._due = due or threading.Event()
        self._thread = threading.Thread(None, self._serve, name, (task, seconds), daemon=True)
        self._thread.start()

    def close(self) -> None:
        """Let the task finish, and stop."""
        self._closing = True
        self._due.set()
        self._thread.join()

    def _serve(self, task: Callable[[], object], seconds: float) -> None:
        while True:
            try:
                task()
            except Exception as error:
                known = isinstance(error, StoreUnavailable)
                log.warning("%s must wait: %s", self._thread.name, error, exc_info=not known)
            self._due.wait(seconds)
            self._due.clear()
            if self._closing:
                return
