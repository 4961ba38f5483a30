"""Plays scenarios as rehearsals on temporary desks, and reports the results."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from textwrap import indent
from xml.etree import ElementTree

from hitl.connectors import catalog
from hitl.desk import Desk
from hitl.errors import DeskError, InvalidDecision, SetupError
from hitl.i18n import _
from hitl.lab.following import Departure, Follower
from hitl.lab.scenario import Exchange, Scenario
from hitl.settings import Settings

RUN_SECONDS = 300.0
_BY = "scenario"


def replay(
    desk: Desk, scenario: Scenario, by: str, timeout: float = RUN_SECONDS
) -> Departure | None:
    """Play the scenario as this person's rehearsal, and return its first departure, if any.

    Raise `SetupError` if its agent cannot be rehearsed.
    """
    if reason := desk.view.agent(scenario.agent).no_rehearsal:
        raise SetupError(reason.translated())
    try:
        thread = desk.lab(by).start_strict(scenario.agent, scenario.context)
    except DeskError as error:
        return Departure(scenario.agent_line, _("the context is refused. {error}", error=error))
    try:
        for exchange in scenario.exchanges:
            _follow(desk, thread, exchange, by, timeout)
    except Departure as found:
        masked = desk.view.of(by).masked
        cause, detail = masked(thread, [found.cause, found.detail])
        return Departure(found.line, cause, detail, masked(thread, found.fix))
    return None


def _follow(desk: Desk, thread: str, exchange: Exchange, by: str, timeout: float) -> None:
    try:
        desk.send(thread, exchange.message, by=by, attachments=exchange.attachments)
    except DeskError as error:
        raise Departure(exchange.line, _("the message is refused. {error}", error=error)) from None
    follower = Follower(exchange)
    try:
        while (status := desk.wait(thread, timeout)) == "waiting":
            [review] = desk.view.open_reviews(thread)
            if (decisions := follower.answer(review)) is None:
                desk.stop(thread, by=by)
                continue
            for action in review.actions:
                if (step := follower.ran.get(key := action.running_call or "")) and step.output:
                    desk.lab(by).stage_output(
                        thread, key, step.output, step.result or "", step.failed
                    )
            desk.decide(review.id, [one.to_dict() for one in decisions], by=by)
    except InvalidDecision as error:
        raise Departure(follower.line, _("the decision is refused. {error}", error=error)) from None
    except TimeoutError:
        desk.stop(thread, by=by)
        cause = _(
            "after this step, the run took more than {seconds} seconds.",
            seconds=format(timeout, "g"),
        )
        raise Departure(follower.line, cause) from None
    entries = desk.transcript(thread)
    if status == "failed" and not follower.may_fail:
        raise Departure(follower.line, _("after this step, the run failed."), entries[-1].show())
    start = max(i for i, entry in enumerate(entries) if entry.role == "user")
    follower.finish([e.text for e in entries[start:] if e.role == "assistant" and e.text.strip()])


class ScenarioPlayer:
    """Plays scenarios against the agents in `specs` or the settings. Each loads on first use."""

    def __init__(self, specs: Sequence[str] = (), timeout: float = RUN_SECONDS) -> None:
        settings = Settings.load()
        self._stack = ExitStack()
        folder = TemporaryDirectory(prefix="hitl-replay-", ignore_cleanup_errors=True)
        self._folder = Path(self._stack.enter_context(folder))
        isolated = {"data_dir": self._folder, "database": str(self._folder / "desk.db")}
        silent = {"rules": None, "notify": (), "webhook_url": None, "smtp_host": None}
        self._settings = settings.model_copy(update={**isolated, **silent})
        self._sources = catalog.sources(specs or settings.agents, self._settings)
        self._desks: dict[str, Desk] = {}
        self._timeout = timeout

    def close(self) -> None:
        """Close the desks, and delete their data."""
        self._stack.close()

    def play(self, scenario: Scenario) -> str | None:
        """Return the first departure, or None. Raise `SetupError` if the agent does not load."""
        departure = replay(self._desk(scenario), scenario, _BY, self._timeout)
        return f"{scenario.path}, {departure}" if departure else None

    def _desk(self, scenario: Scenario) -> Desk:
        name = scenario.agent
        if name not in self._sources:
            faults = [str(s) for s in self._sources.values() if isinstance(s, SetupError)]
            known = " ".join(faults) or f"The agents are: {', '.join(self._sources)}."
            place = f"{scenario.path}, line {scenario.agent_line}"
            raise SetupError(f"{place}: there is no agent “{name}”. {known}")
        if name not in self._desks:
            database = str(self._folder / f"desk-{len(self._desks)}.db")
            desk = Desk({name: self._sources[name]}, database, self._settings)
            self._desks[name] = self._stack.enter_context(desk)
        return self._desks[name]


_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


@dataclass
class Outcome:
    """The result of one file's replays. `error` says why the file or its agent is broken."""

    path: Path
    passed: int = 0
    departures: list[str] = field(default_factory=list)
    error: str | None = None
    seconds: float = 0.0

    @property
    def verdict(self) -> str:
        """One of passed, departed and broken."""
        return "broken" if self.error else "departed" if self.departures else "passed"

    @property
    def detail(self) -> str:
        """The error, or else each different departure once, the commonest first."""
        counted = Counter(self.departures).most_common()
        lines = (text if times == 1 else f"{times} times: {text}" for text, times in counted)
        return self.error or "\n".join(lines)

    def __str__(self) -> str:
        tries = self.passed + len(self.departures)
        rate = f"  {self.passed} of {tries} passed ({self.passed / tries:.0%})" if tries > 1 else ""
        return f"{self.verdict:8}  {self.path}{rate}\n{indent(self.detail, '    ')}".rstrip()


def summary(outcomes: Sequence[Outcome]) -> str:
    """Return how many files had each verdict."""
    counts = Counter(outcome.verdict for outcome in outcomes)
    return ", ".join(f"{counts[v]} {v}" for v in ("passed", "departed", "broken") if counts[v])


def junit(outcomes: Sequence[Outcome]) -> bytes:
    """Return a JUnit report with one test case for each file."""
    counts = Counter(outcome.verdict for outcome in outcomes)
    totals = {"tests": len(outcomes), "failures": counts["departed"], "errors": counts["broken"]}
    root = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(root, "testsuite", {k: str(n) for k, n in totals.items()})
    suite.set("name", "hitl replay")
    for outcome in outcomes:
        name, took = _NOT_XML.sub("\ufffd", str(outcome.path)), f"{outcome.seconds:.3f}"
        case = ElementTree.SubElement(suite, "testcase", classname="hitl", name=name, time=took)
        if outcome.verdict != "passed":
            first = _NOT_XML.sub("\ufffd", outcome.detail).partition("\n")[0]
            tag = "error" if outcome.error else "failure"
            element = ElementTree.SubElement(case, tag, message=first)
            element.text = _NOT_XML.sub("\ufffd", str(outcome))
    return bytes(ElementTree.tostring(root, "utf-8", xml_declaration=True))
