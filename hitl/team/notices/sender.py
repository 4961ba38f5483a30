"""Sends the notices in the outbox, with one background thread for each channel."""

import logging
import threading
import time
from datetime import timedelta

from hitl.db import outbox
from hitl.db.columns import now
from hitl.db.database import Database
from hitl.errors import StoreUnavailable
from hitl.settings import Settings
from hitl.team.notices import channels

log = logging.getLogger(__name__)

# A claim is renewed while its sender runs, so this is how long a crash delays a notice.
CLAIM = timedelta(seconds=60)
LONGEST_WAIT = timedelta(minutes=5)
CLOSING_SECONDS = 2.0
_DEFAULT_URL = "http://127.0.0.1:8501"


class Sender:
    """Sends to the channels in the settings whenever `tick` finds a notice that is due."""

    def __init__(self, database: Database, settings: Settings) -> None:
        wanted = channels.from_settings(settings)
        if wanted is not None:
            with database.write() as tx:
                outbox.set_channels(tx, {channel.id: channel.label for channel in wanted})
        url = (settings.url or _DEFAULT_URL).rstrip("/")
        self._senders = [_ChannelSender(database, channel, url) for channel in wanted or []]

    @property
    def has_channels(self) -> bool:
        """Whether there is anywhere to send to."""
        return bool(self._senders)

    def tick(self) -> None:
        """Start sending the notices that are due, and return at once."""
        for sender in self._senders:
            sender.tick()

    def close(self) -> None:
        """Wait briefly for notices being sent. One that takes longer is sent again later."""
        for sender in self._senders:
            sender.closing = True
        end = time.monotonic() + CLOSING_SECONDS
        for sender in self._senders:
            if sender.thread:
                sender.thread.join(max(end - time.monotonic(), 0))


class _ChannelSender:
    """Sends one channel's notices, one at a time and in order."""

    def __init__(self, database: Database, channel: channels.Channel, url: str) -> None:
        self._database = database
        self._channel = channel
        self._url = url
        self._claimed: outbox.Item | None = None
        self._claimed_at = now()
        self.thread: threading.Thread | None = None
        self.closing = False

    def tick(self) -> None:
        if self.thread and self.thread.is_alive():
            self._renew()
            return
        with self._database.read() as tx:
            due = outbox.due(tx, self._channel.id)
        if due:
            self.thread = threading.Thread(None, self._drain, self._channel.label, daemon=True)
            self.thread.start()

    def _renew(self) -> None:
        if now() - self._claimed_at > CLAIM / 4:
            with self._database.write(self._channel.id) as tx:
                # Read inside the transaction, or a renewal could undo the wait after a failure.
                if item := self._claimed:
                    self._claimed_at = now()
                    outbox.postpone(tx, item, now() + CLAIM)

    def _drain(self) -> None:
        try:
            while not self.closing and (item := self._claim()):
                self._finish(item, self._send(item))
        except StoreUnavailable as error:
            log.warning("Notices must wait: %s", error)

    def _claim(self) -> outbox.Item | None:
        with self._database.write(self._channel.id) as tx:
            self._claimed_at = now()
            self._claimed = outbox.claim(tx, self._channel.id, now() + CLAIM)
            return self._claimed

    def _send(self, item: outbox.Item) -> str | None:
        data = item.notice["data"]
        link = f"{self._url}/?thread={data['thread_id']}"
        try:
            return self._channel.send({**item.notice, "data": {**data, "url": link}})
        except Exception as error:  # its text may quote the address
            return f"Sending failed with {type(error).__name__}."

    def _finish(self, item: outbox.Item, problem: str | None) -> None:
        self._claimed = None
        with self._database.write(self._channel.id) as tx:
            if problem is None:
                outbox.remove(tx, item)
                return
            wait = min(timedelta(seconds=2 ** min(item.tries - 1, 20)), LONGEST_WAIT)
            outbox.postpone(tx, item, now() + wait, problem)
        log.warning("%s: a notice waits for another try. %s", self._channel.label, problem)
