"""The desk: the one object through which programs, pages and the API use agents and reviews."""

import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from hitl import models
from hitl.agent import Agent
from hitl.connectors import catalog
from hitl.connectors.outside.approvals import Asker, Program, give_up_on_reports
from hitl.db import open_database
from hitl.db.sqlite import Sqlite
from hitl.desk.rows import Entry, Filter, Record, Status, View
from hitl.desk.workbench import Workbench
from hitl.domain.decisions import Decision, DecisionDict
from hitl.domain.public import Review
from hitl.errors import DeskError, NotFound, SetupError
from hitl.explain.checks import Checks
from hitl.explain.explainer import Explainer
from hitl.explain.explanation import Explanation
from hitl.explain.judge import Judge
from hitl.i18n import _
from hitl.reviews import deadlines
from hitl.reviews.draft_store import Drafts
from hitl.reviews.reviewer import Reviewer
from hitl.runs.connector import ServedAgent
from hitl.runs.requester import Requester
from hitl.runs.sqlite_worker import SqliteWorker
from hitl.runs.ticker import Ticker
from hitl.runs.watching import Watcher
from hitl.runs.worker import Worker
from hitl.settings import Settings
from hitl.team.admin import Admin
from hitl.team.credentials import Accounts
from hitl.team.notices.sender import Sender
from hitl.team.rights import Access, Person
from hitl.team.rule_reports import RuleLog
from hitl.team.rules import rulebook

if TYPE_CHECKING:
    from hitl.desk.gateway import Gateway, GatewayCaller

_FROM_HISTORY = ("first_time", "unusual", "repeated")


class Desk:
    """Stands between agents and the people who answer for them. Create one with `Desk.open`.

    Programs use the methods from `open` to `audit`. The pages, the API and the command line also
    use `view`, `accounts`, `notices` and the methods from `requester` on, which may change in any
    release.
    """

    view: View
    accounts: Accounts
    notices: Sender

    def __init__(
        self, sources: Mapping[str, Any], database: str, settings: Settings, store: Any = None
    ) -> None:
        settings = catalog.with_checks(settings)
        with ExitStack() as stack:
            self._database = stack.enter_context(closing(open_database(database)))
            if settings.rules is not None:
                with self._database.write() as tx:
                    rulebook.sync_file(tx, settings.rules)
                    deadlines.drop_stale_timers(tx)
            self.notices = sender = Sender(self._database, settings, self._describe)
            stack.callback(sender.close)
            self._agents, broken = catalog.load_all(sources, self._database, store, settings)
            # Nobody chats with these, so only the worker and the reviewers know them.
            outside: list[ServedAgent] = [Program()]
            self._gateway = _open_gateway(settings)
            if self._gateway:
                outside.append(stack.enter_context(closing(self._gateway)))
            self._served = {**self._agents, **{agent.name: agent for agent in outside}}

            self.view = View(Access(self._database, None), self._agents, broken, settings)
            rule_log = RuleLog(self._database, self._agents, settings.tools)
            rule_log.update()
            stack.enter_context(closing(Ticker("Checking the rules", rule_log.update, 60)))
            if sender.has_channels:
                stack.enter_context(closing(Ticker("Notices", sender.tick)))
            self._worker = stack.enter_context(closing(self._start_worker(settings)))
            stack.enter_context(closing(Ticker("Deadlines", self._fire_deadlines)))
            overdue = partial(give_up_on_reports, self._database)
            stack.enter_context(closing(Ticker("Overdue reports", overdue, 10)))
            if model := models.judge(settings):
                judge = Judge(self._database, model, Checks(self._agents, settings.tools))
                stack.callback(judge.close)
                stack.enter_context(closing(Ticker("Second opinions", judge.tick)))
            stack.enter_context(
                closing(Watcher(self._database, self._agents.values(), self._worker.wake))
            )
            self._stack = stack.pop_all()
        self._closed = False
        self.accounts = Accounts(self._database)

    @classmethod
    def open(
        cls,
        agents: Mapping[str, Any] | Sequence[str] | None = None,
        database: str | Path | None = None,
        store: Any = None,
        review: Sequence[str] | None = None,
    ) -> Self:
        """Load the agents, open the database, and continue any unfinished runs.

        `store` is a LangGraph store for graphs that bring none. `review` names tools, or "*" for
        all, whose calls wait for a review even if their agent asks for none.
        """
        settings = Settings.load()
        if review is not None:
            names = (review,) if isinstance(review, str) else tuple(review)
            settings = settings.model_copy(update={"review": names})
        if not isinstance(agents, Mapping):
            specs = [agents] if isinstance(agents, str) else agents or settings.agents
            agents = catalog.sources(specs, settings)
        return cls(agents, str(database or settings.database), settings, store)

    def close(self) -> None:
        """Let running tools finish, then stop. Unfinished runs continue when a desk opens."""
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
        return self._program(by).start(agent, context, title, key, "reusing" if rehearsal else None)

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
        self._program(by).send(thread_id, message, attachments)

    def wait(self, thread_id: str, timeout: float | None = 60, *, by: str | None = None) -> Status:
        """Block until the thread is not running, and return its status."""
        deadline = None if timeout is None else time.monotonic() + timeout
        while True:
            seen = self._database.runs_ended
            if (status := self.view.of(by).thread(thread_id).status) != "running":
                return status
            left = 0.1 if deadline is None else deadline - time.monotonic()
            if left <= 0:
                raise TimeoutError(f"The assistant is still working after {timeout} seconds.")
            self._database.wait_for_run_end(seen, min(left, 0.1))

    def pending(self, thread_id: str | None = None, *, by: str | None = None) -> list[Review]:
        """Return the open review of one thread, or those of all threads, oldest first."""
        view = self.view.of(by)
        found = view.inbox.waiting() if thread_id is None else view.open_reviews(thread_id)
        return [review.to_public() for review in found]

    def explain(self, review_id: str, by: str | None = None) -> list[Explanation]:
        """Return an explanation of each of the review's actions, in order. No tool runs."""
        view = self.view.of(by)
        return view.explain_to_program(view.review(review_id))

    def decide(
        self,
        review_id: str,
        decisions: Sequence[DecisionDict | Decision],
        *,
        by: str,
        shown: Sequence[Sequence[str]] | None = None,
    ) -> None:
        """Decide a review, with one decision for each action, in order.

        `shown` has, for each action, the codes of the warnings that the person saw. An approval is
        then refused if a new warning has come up since.
        """
        self.reviewer(by).decide(review_id, decisions, shown=shown)

    def stop(self, thread_id: str, *, by: str, review_id: str | None = None) -> None:
        """End the turn. An open review counts as rejected, and the agent does not continue.

        With `review_id`, the turn ends only if that review is still open.
        """
        self.reviewer(by).stop(thread_id, review_id)

    def retry(self, thread_id: str, *, by: str) -> None:
        """Continue a failed run from where it stopped. No call that started is repeated."""
        self._program(by).retry(thread_id)

    def auto_accept(self, thread_id: str, on: bool, *, by: str, tool: str | None = None) -> None:
        """Turn on or off the automatic approval of the thread's plans, or of one tool's calls."""
        self.reviewer(by).set_grant(thread_id, tool, on)

    def rename(self, thread_id: str, title: str, *, by: str) -> None:
        """Give the thread another title."""
        self._program(by).rename(thread_id, title)

    def transcript(self, thread_id: str, *, by: str | None = None) -> list[Entry]:
        """Return everything that was said, decided and done in the thread, in order."""
        return self.view.of(by).transcript(thread_id)

    def audit(self, thread_id: str | None = None, *, by: str | None = None) -> list[Record]:
        """Return a record for each decided action, of one thread or of all, oldest first."""
        return list(self.view.of(by).trail.export(Filter(thread_id)))

    def requester(self, by: str) -> Requester:
        """Return what this person can do with threads. They cannot ask in another's name."""
        return Requester(self._access(by), self.view.agent, self._worker.wake)

    def asker(self, by: str) -> Asker:
        """Return what this person's programs can do with approvals for their own actions."""
        return Asker(self._access(by), self._served, self._worker.wake)

    def gateway(self, by: str) -> "GatewayCaller":
        """Return what this person's MCP clients can do, or raise `NotFound` without a gateway."""
        if self._gateway is None:
            raise NotFound("This desk has no MCP gateway. HITL_GATEWAY switches it on.")
        from hitl.desk.gateway import GatewayCaller

        access = self._access(by)
        access.person().must_have("requester")
        return GatewayCaller(access, self._gateway, self._worker.wake)

    def reviewer(self, by: str) -> Reviewer:
        """Return what this person can do with reviews."""
        return self._reviewer(self._access(by))

    def drafts(self, by: str, browser: str | None = None) -> Drafts:
        """Return this person's drafts. `browser` tells apart people who have given no name."""
        return Drafts(self._access(by), browser)

    def lab(self, by: str) -> Workbench:
        """Return what this person can do in the Lab. With no accounts, the name may be empty."""
        access = Access(self._database, by)
        requester = Requester(access, self.view.agent, self._worker.wake, trusted=True)
        return Workbench(access, self._agents, requester, self._reviewer(access))

    def admin(self, by: str | None) -> Admin:
        """Return what this person can do with accounts and rules. None is the operator."""
        return Admin(self._database, by, self._agents, self.view.settings.tools)

    def is_serving(self) -> bool:
        """Return whether this desk's worker is taking runs."""
        return self._worker.is_serving

    def _program(self, by: str) -> Requester:
        """Return a requester for the program that holds the desk, which may ask in any name."""
        return Requester(self._access(by), self.view.agent, self._worker.wake, trusted=True)

    def _reviewer(self, access: Access) -> Reviewer:
        explainer = Explainer(access, self._agents, self.view.settings.tools)
        return Reviewer(access, self._find_served, self._worker.wake, explainer)

    def _find_served(self, name: str) -> Agent:
        return self._served.get(name) or self.view.agent(name)

    def _access(self, by: str) -> Access:
        if self._closed:
            raise DeskError(_("This desk is closed."))
        if not isinstance(by, str) or not by.strip():
            raise DeskError(_("Say who you are first: the record needs a name."))
        return Access(self._database, by.strip())

    def _start_worker(self, settings: Settings) -> Worker:
        explainer = Explainer(Access(self._database, None), self._agents, settings.tools)
        if isinstance(self._database, Sqlite):
            return SqliteWorker(self._database, self._served, explainer)
        from hitl.runs.postgres_worker import PostgresWorker  # its libraries are optional

        return PostgresWorker(self._database, self._served, explainer)

    def _describe(self, review_id: str, reader: Person | None) -> list[str]:
        """Return a review's row in the Inbox as lines for a notice, with the warnings first."""
        found = self.view.inbox.rows([review_id])
        lines = [" · ".join(filter(None, line)) for row in found for line in row.summary()]
        lines += filter(None, (row.about() for row in found))
        if not found or (review := found[0].review).state != "open":
            return lines
        warnings = self.view.of(reader.name if reader and reader.name else None).warnings(review)
        if reader and not reader.name:  # a role's channel learns nothing of other conversations
            warnings = [[w for w in own if w.code not in _FROM_HISTORY] for own in warnings]
        return [*(f"⚠ {warning}" for warning in found[0].warnings(warnings)), *lines]

    def _fire_deadlines(self) -> None:
        if deadlines.fire_due(self._database):
            self._worker.wake()


def _open_gateway(settings: Settings) -> "Gateway | None":
    if settings.gateway is None:
        return None
    try:
        from hitl.desk.gateway import Gateway  # its libraries are optional
    except ImportError as error:
        raise SetupError(
            "HITL_GATEWAY needs FastMCP 4 with mcp 2, from hitl-desk[mcp]. "
            'In a checkout: pip install ".[mcp]"'
        ) from error
    return Gateway(settings.gateway, settings)
