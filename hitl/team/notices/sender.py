"""Sends the notices in the outbox, with one background thread for each channel."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta

import sqlalchemy as sa

from hitl.db import inbox, outbox, people
from hitl.db.columns import now
from hitl.db.database import Database
from hitl.errors import NotFound, StoreUnavailable
from hitl.settings import Settings
from hitl.team import rights
from hitl.team.notices import channels
from hitl.team.notices.posting import WAITING, Notice
from hitl.team.rights import Person

log = logging.getLogger(__name__)

# A claim is renewed while its sender runs, so this is how long a crash delays a notice.
CLAIM = timedelta(seconds=60)
LONGEST_WAIT = timedelta(minutes=5)
CLOSING_SECONDS = 2.0
_MOST_DESCRIBED = 20  # of the notices in one message

# Returns a review's summary and warnings, for a person, a role, or None for the operator.
Describe = Callable[[str, Person | None], list[str]]


class Sender:
    """Sends to the channels in the settings whenever `tick` finds a notice that is due.

    Links lead to `HITL_URL`, or else to `own_url`.
    """

    def __init__(self, database: Database, settings: Settings, describe: Describe) -> None:
        wanted = channels.from_settings(settings)
        if wanted is not None:
            rows = [{"id": c.id, "label": c.label, "audience": c.audience} for c in wanted]
            with database.write() as tx:
                outbox.set_channels(tx, rows)
        self.own_url = "http://127.0.0.1:8501"

        def url() -> str:
            return (settings.url or self.own_url).rstrip("/")

        self._senders = [_ChannelSender(database, one, url, describe) for one in wanted or []]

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
    """Sends one channel's messages, one at a time."""

    def __init__(
        self,
        database: Database,
        channel: channels.Channel,
        url: Callable[[], str],
        describe: Describe,
    ) -> None:
        self._database = database
        self._channel = channel
        self._url = url
        self._describe = describe
        self._claimed: outbox.Item | None = None
        self._claimed_at = now()
        self.thread: threading.Thread | None = None
        self.closing = False

    def tick(self) -> None:
        if self.thread and self.thread.is_alive():
            self._renew()
            return
        if self._due():
            self.thread = threading.Thread(None, self._drain, self._channel.label, daemon=True)
            self.thread.start()

    def _renew(self) -> None:
        if now() - self._claimed_at > CLAIM / 4:
            with self._database.write(self._channel.id) as tx:
                # Read inside the transaction, or a renewal could undo the wait after a failure.
                if item := self._claimed:
                    self._claimed_at = now()
                    outbox.postpone(tx, item, now() + CLAIM)

    def _due(self) -> dict[outbox.Queue, outbox.Item]:
        with self._database.read() as tx:
            return outbox.due(tx, self._channel.id)

    def _drain(self) -> None:
        try:
            while not self.closing and (due := self._due()):
                for queue, item in due.items():
                    if not self.closing and (items := self._claim(queue, item)):
                        self._finish(queue, items, self._send(queue, items))
        except StoreUnavailable as error:
            log.warning("Notices must wait: %s", error)

    def _claim(self, queue: outbox.Queue, item: outbox.Item) -> list[outbox.Item]:
        """Return the notices for the queue's next message, or none if another sender has them."""
        with self._database.write(self._channel.id) as tx:
            self._claimed_at = now()
            self._claimed = first = outbox.claim(tx, item, now() + CLAIM)
            if not (first and self._channel.audience) or first.notice["type"] == "test":
                return [first] if first else []
            return [one for one in outbox.waiting(tx, queue) if one.notice["type"] != "test"]

    def _send(self, queue: outbox.Queue, items: list[outbox.Item]) -> str | None:
        notices, reader, recipient = [item.notice for item in items], None, ""
        try:
            with self._database.read() as tx:
                if queue.person:
                    if not (account := people.get(tx, queue.person)) or not account.takes_notices:
                        return None
                    reader, recipient = Person.of(account), account.address or ""
                elif self._channel.audience:
                    reader = Person("", frozenset([self._channel.audience]))
                ids = {notice["data"]["review_id"] for notice in notices}
                waiting = inbox.still_waiting(tx, ids - {None})
                if reader:
                    notices = _still_for(tx, reader, notices, waiting)
            return self._deliver(notices, reader, recipient, waiting) if notices else None
        except Exception as error:  # its text may quote the address
            return f"Sending failed with {type(error).__name__}."

    def _deliver(
        self, notices: list[Notice], reader: Person | None, recipient: str, waiting: set[str]
    ) -> str | None:
        ready: list[Notice] = []
        for notice in notices:
            data, asks = notice["data"], notice["type"] in WAITING
            review_id, thread_id = data["review_id"], data["thread_id"]
            url = link = self._url() + (f"/?thread={thread_id}" if thread_id else "/")
            if asks:
                link = f"{self._url()}/inbox?review={review_id}"
            # Once a review is decided, its values may no longer be those that were asked about.
            is_current = review_id and asks == (review_id in waiting)
            described = self._channel.has_details and is_current and len(ready) < _MOST_DESCRIBED
            details = self._describe(review_id, reader) if described else []
            ready.append({**notice, "data": {**data, "url": url}, "link": link, "details": details})
        ready.sort(key=lambda notice: notice["type"] not in WAITING)
        if len({notice["link"] for notice in ready}) > 1:  # a message has its first notice's link
            ready[0]["link"] = self._url() + ("/inbox" if ready[0]["type"] in WAITING else "/")
        return self._channel.send(ready, recipient)

    def _finish(self, queue: outbox.Queue, items: list[outbox.Item], problem: str | None) -> None:
        self._claimed = None
        with self._database.write(self._channel.id) as tx:
            if problem is None:
                for item in items:
                    outbox.remove(tx, item)
                return
            problem = f"{queue.person}: {problem}" if queue.person else problem
            wait = min(timedelta(seconds=2 ** min(items[0].tries - 1, 20)), LONGEST_WAIT)
            outbox.postpone(tx, items[0], now() + wait, problem)
        log.warning("%s: a notice waits for another try. %s", self._channel.label, problem)


def _still_for(
    tx: sa.Connection, reader: Person, notices: list[Notice], waiting: set[str]
) -> list[Notice]:
    """Return the notices that the reader may read now. Each waiting review is asked for once."""
    kept = {}
    for notice in notices:
        data, asks = notice["data"], notice["type"] in WAITING
        if asks and data["review_id"] not in waiting:
            continue
        with suppress(NotFound):
            if notice["type"] != "test":
                rights.readable(tx, reader, data["thread_id"])
            kept[data["review_id"] if asks else notice["id"]] = notice
    return list(kept.values())
