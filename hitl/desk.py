"""The desk: each method checks, commits one transaction, and returns."""

import contextlib
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any, Self

import sqlalchemy as sa
from langgraph.store.base import BaseStore

from hitl.accounts import rights
from hitl.accounts.admin import Admin
from hitl.accounts.credentials import Accounts
from hitl.accounts.rights import Access, Person
from hitl.connectors import catalog
from hitl.connectors.langgraph.loading import loader
from hitl.domain.review import Decision, Review
from hitl.domain.thread import Status
from hitl.errors import DeskError, ThreadBusy
from hitl.fields.masking import scrub
from hitl.i18n import _
from hitl.lab.workbench import Workbench
from hitl.notices.sender import Sender
from hitl.queries.threads import ThreadList
from hitl.queries.view import View
from hitl.requester import Requester
from hitl.reviews import automatic, deadlines
from hitl.reviews.reviewer import Reviewer
from hitl.rules import rulebook
from hitl.runs.worker import Worker
from hitl.settings import Settings
from hitl.store import entries, records, runs, secrets, threads
from hitl.store.database import Database
from hitl.threads import contexts, messaging

TITLE_LENGTH = 80
KEY_LENGTH = 255


class Desk:
    """Stands between LangGraph agents and the people who answer for them. Make one with `open`."""

    def __init__(
        self,
        sources: Mapping[str, Any],
        database: str,
        settings: Settings,
        store: BaseStore | None = None,
    ) -> None:
        with ExitStack() as stack:
            self._database = stack.enter_context(contextlib.closing(Database.open(database)))
            if settings.rules is not None:
                with self._database.write() as tx:
                    rulebook.follow_file(tx, settings.rules)
            sender = stack.enter_context(contextlib.closing(Sender(self._database, settings)))
            loaded = loader.load_all(sources, self._database, store)
            self._agents, self._broken = stack.enter_context(loaded)
            worker = Worker(self._database, self._agents, automatic.review_opened)
            self._worker = stack.enter_context(contextlib.closing(worker))
            sending = {"Notices": sender.tick} if sender.has_channels else {}
            worker.begin({"Deadlines": self._fire_deadlines, **sending})
            self._stack = stack.pop_all()
        self._closed = False
        # For the pages, the API and the command line. These are not part of the public interface.
        self.view = View(self._database, self._agents, self._broken, settings)
        self.accounts = Accounts(self._database)
        self.requester = partial(Requester, self, self._database)
        self.reviewer = self._reviewer
        self.thread_list = partial(ThreadList, self._database)
        self.lab = partial(Workbench, self, self._database)
        self.admin = partial(Admin, self._database)

    @classmethod
    def open(
        cls,
        agents: Mapping[str, Any] | Sequence[str] | None = None,
        database: str | Path | None = None,
        store: BaseStore | None = None,
    ) -> Self:
        """Load the agents, open the database, and take up any runs that were left unfinished."""
        settings = Settings.load()
        if not isinstance(agents, Mapping):
            specs = [agents] if isinstance(agents, str) else agents or settings.agents
            agents = catalog.sources(specs, settings)
        return cls(agents, str(database or settings.database), settings, store)

    def close(self) -> None:
        """Let running tools finish, then stop. Unfinished runs go on when a desk next opens."""
        self._closed = True
        self._stack.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def start(
        self,
        agent: str,
        *,
        by: str,
        context: Mapping[str, Any] | None = None,
        title: str | None = None,
        key: str | None = None,
        rehearsal: bool = False,
    ) -> str:
        """Start a thread with an agent, and return its id. In a rehearsal no tool runs.

        `context` holds values for the graph's context. The same `key` from the same person gives
        the same thread.
        """
        self.view.of(self._name(by)).person().must_have("requester")
        loaded = self.view.agent(agent)
        if title is not None and not isinstance(title, str):
            raise DeskError(_("The title must be text."))
        if key is not None and not (
            isinstance(key, str) and 0 < len(key.strip()) <= len(key) <= KEY_LENGTH
        ):
            raise DeskError(_("The key must be text of 1 to {most} characters.", most=KEY_LENGTH))
        values = contexts.checked(loaded, {} if context is None else context, by.strip())
        with self._change(by) as (tx, person):
            person.must_have("requester")
            if key and (earlier := threads.with_key(tx, person.name, key)):
                if (earlier.agent, bool(earlier.rehearsal)) != (loaded.name, bool(rehearsal)):
                    raise DeskError(_("That key has started another kind of conversation."))
                return earlier.id
            hidden = contexts.secrets(loaded, values)
            thread_id = threads.add(
                tx,
                loaded.name,
                person.name,
                "reusing" if rehearsal else None,
                context=values,
                title=_title(scrub(title or "", hidden)) or None,
                key=key,
            )
            secrets.learn(tx, thread_id, hidden)
            return thread_id

    def send(
        self,
        thread_id: str,
        message: str | dict[str, Any],
        *,
        by: str,
        attachments: Mapping[str, bytes] | None = None,
    ) -> None:
        """Queue a run on this message. Raises `ThreadBusy` while one runs or a review is open.

        A dict holds the graph's inputs by name, with the text, if any, under "messages".
        """
        thread = self.view.of(self._name(by)).thread(thread_id)
        agent = self.view.agent(thread.agent)
        contexts.must_be_complete(agent, thread.context or {}, thread.started_by)
        good = messaging.checked(agent, message, attachments or {})
        with self._change(by) as (tx, person):
            thread = rights.own(tx, person, thread_id)
            if thread.status == "waiting":
                raise ThreadBusy(_("The assistant is waiting for a decision. Decide that first."))
            if thread.status == "running":
                raise ThreadBusy(_("The assistant is still working. Wait for it, or stop it."))
            if good.lacking and not threads.has_begun(tx, thread.id):
                raise DeskError(good.lacking)
            secrets.learn(tx, thread.id, good.secrets)
            run = runs.enqueue(tx, thread, message=good.content)
            entries.add(
                tx, thread.id, "user", good.text, key=run.id, by=person.name, **good.details
            )
            if thread.title is None:
                words = secrets.masked(tx, thread.id, good.title or ", ".join(attachments or ""))
                threads.touch(tx, thread.id, title=_title(words))

    def wait(self, thread_id: str, timeout: float | None = 60, *, by: str | None = None) -> Status:
        """Block until the thread is not running, and return its status."""
        deadline = None if timeout is None else time.monotonic() + timeout
        while True:
            seen = self._database.endings
            if (status := self.view.of(by).thread(thread_id).status) != "running":
                return status
            left = 0.1 if deadline is None else deadline - time.monotonic()
            if left <= 0:
                raise TimeoutError(f"The assistant is still working after {timeout} seconds.")
            self._database.await_ending(seen, min(left, 0.1))

    def pending(self, thread_id: str | None = None, *, by: str | None = None) -> list[Review]:
        """The open review of one thread, or those of all threads, oldest first."""
        view = self.view.of(by)
        return view.inbox.waiting() if thread_id is None else view.open_reviews(thread_id)

    def decide(self, review_id: str, decisions: Sequence[Decision], *, by: str) -> None:
        """Decide a review, once: one decision for each action, in order."""
        self.reviewer(by).decide(review_id, decisions)

    def stop(self, thread_id: str, *, by: str, review_id: str | None = None) -> None:
        """End the turn. An open review counts as rejected, and the agent does not go on.

        With `review_id`, the turn ends only if it still waits on that review.
        """
        self.reviewer(by).stop(thread_id, review_id)

    def retry(self, thread_id: str, *, by: str) -> None:
        """Have a failed run go on from where it was. No call that started is repeated."""
        with self._change(by) as (tx, person):
            thread = rights.own(tx, person, thread_id)
            self.view.agent(thread.agent)
            if thread.status != "failed":
                raise ThreadBusy(_("Nothing has failed here, so there is nothing to try again."))
            runs.requeue(tx, runs.last(tx, thread.id))

    def auto_accept(self, thread_id: str, on: bool, *, by: str, tool: str | None = None) -> None:
        """Have the thread's plans, or its calls of one tool, approved from now on; or no longer."""
        self.reviewer(by).set_grant(thread_id, tool, on)

    def rename(self, thread_id: str, title: str, *, by: str) -> None:
        """Give the thread another title."""
        with self._change(by) as (tx, person):
            thread = rights.own(tx, person, thread_id)
            if not title.strip():
                raise DeskError(_("Write a title first."))
            threads.touch(tx, thread.id, title=_title(title))

    def transcript(self, thread_id: str, *, by: str | None = None) -> list[entries.Entry]:
        """Everything said, decided and done in the thread, in order."""
        return self.view.of(by).transcript(thread_id)

    def audit(self, thread_id: str | None = None, *, by: str | None = None) -> list[records.Record]:
        """One record for each decided action, of one thread or of all, oldest first."""
        return list(self.view.of(by).trail.export(records.Filter(thread_id)))

    @contextmanager
    def _change(self, by: str) -> Iterator[tuple[sa.Connection, Person]]:
        """One transaction, by a person with the rights that they have in it."""
        name = self._name(by)
        with self._database.write() as tx:
            yield tx, Person.named(tx, name)
        self._worker.wake()

    def _reviewer(self, by: str) -> Reviewer:
        return Reviewer(Access(self._database, self._name(by)), self.view.agent, self._worker.wake)

    def _name(self, by: str) -> str:
        if self._closed:
            raise DeskError(_("This desk is closed."))
        if not isinstance(by, str) or not by.strip():
            raise DeskError(_("Say who you are first: the record needs a name."))
        return by.strip()

    def _fire_deadlines(self, thread_id: str | None = None) -> None:
        if deadlines.fire_due(self._database, thread_id):
            self._worker.wake()


def _title(text: str) -> str:
    words = " ".join(text.split())
    return words if len(words) <= TITLE_LENGTH else words[: TITLE_LENGTH - 1] + "…"
