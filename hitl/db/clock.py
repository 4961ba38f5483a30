"""The desk's clock, which all of its machines agree on and which never runs backwards."""

import threading
import time
from datetime import UTC, datetime

# Stored times that are further ahead than this came from a broken clock, and are not followed.
_MOST_AHEAD_SECONDS = 24 * 3600

_lock = threading.Lock()
_server_offset: float | None = None  # from `time.monotonic` to the database server's clock
_last = (0.0, 0.0)  # the last reading, and `time.monotonic` at that moment


def now() -> datetime:
    """Return the current time in UTC, which is later than any that was returned before.

    After the underlying clock is set back, this one runs at half speed until the two meet again.
    """
    global _last
    with _lock:
        tick = time.monotonic()
        reading = time.time() if _server_offset is None else tick + _server_offset
        _last = max(reading, _last[0] + max((tick - _last[1]) / 2, 2e-6)), tick
        return datetime.fromtimestamp(_last[0], UTC)


def follow_server(reading: datetime) -> None:
    """Take the time from a database server from now on. This is what its clock has just read."""
    global _server_offset, _last
    with _lock:
        if _server_offset is None:
            _last = (0.0, 0.0)  # this machine's own clock may have been ahead
        _server_offset = reading.timestamp() - time.monotonic()


def continue_from(stored: datetime) -> None:
    """Make all later readings follow a time that an earlier process has stored."""
    global _last
    if 0 < (stored - now()).total_seconds() < _MOST_AHEAD_SECONDS:
        with _lock:
            _last = stored.timestamp(), time.monotonic()
