"""Does a chore again and again on a thread of its own, until it is closed."""

import logging
import threading
from collections.abc import Callable

from hitl.errors import StoreUnavailable

log = logging.getLogger(__name__)


class Ticker:
    """A chore that fails is logged, and tried again at the next tick."""

    def __init__(self, name: str, chore: Callable[[], object], seconds: float = 0.5) -> None:
        self._closing = threading.Event()
        self._thread = threading.Thread(None, self._serve, name, (chore, seconds), daemon=True)
        self._thread.start()

    def close(self) -> None:
        """Let the chore finish, and stop."""
        self._closing.set()
        self._thread.join()

    def _serve(self, chore: Callable[[], object], seconds: float) -> None:
        while True:
            try:
                chore()
            except Exception as error:
                known = isinstance(error, StoreUnavailable)
                log.warning("%s must wait: %s", self._thread.name, error, exc_info=not known)
            if self._closing.wait(seconds):
                return
