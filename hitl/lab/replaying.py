"""Plays a scenario as a rehearsal, on a desk that is open or on a temporary one."""

import json
import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import asdict, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from hitl import models
from hitl.connectors import catalog
from hitl.desk import Desk
from hitl.errors import DeskError, InvalidDecision, SetupError
from hitl.forms.masking import SecretMask
from hitl.i18n import _
from hitl.lab import judging
from hitl.lab.following import Follower
from hitl.lab.results import Departure, Prose, Result
from hitl.lab.scenario import Exchange, Scenario
from hitl.settings import Settings

RUN_SECONDS = 300.0
_BY = "scenario"


def replay(desk: Desk, scenario: Scenario, by: str, timeout: float = RUN_SECONDS) -> Result:
    """Play the scenario as this person's rehearsal, up to its first departure.

    Raise `SetupError` if its agent cannot be rehearsed, or the judge cannot be set up.
    """
    if reason := desk.view.agent(scenario.agent).no_rehearsal:
        raise SetupError(reason.translated())
    judge = models.judge(desk.view.settings)
    result, began = Result(has_checks=scenario.has_checks), time.monotonic()
    try:
        thread = desk.lab(by).start_strict(scenario.agent, scenario.context)
    except DeskError as error:
        raise SetupError(_("the context is refused. {error}", error=error)) from None
    masked = desk.view.of(by).masked
    try:
        for exchange in scenario.exchanges:
            follower = Follower(scenario, exchange, result.prose)
            _follow(desk, thread, exchange, follower, result.calls, by, timeout)
    except Departure as found:
        result.departure = Departure(**masked(thread, asdict(found)))
    result.seconds = time.monotonic() - began
    events = desk.lab(by).timeline(thread).events
    result.tokens = sum(sum(event.tokens or ()) for event in events)
    result.models = sorted({event.model for event in events if event.model})
    result.calls = masked(thread, result.calls)
    texts = [] if result.departure else result.prose
    result.prose = [Prose(**masked(thread, asdict(one))) for one in texts]
    for one in result.prose:
        if not one.is_reworded:
            one.same = True
        elif judge:
            one.judge = desk.view.settings.judge_model or judge.get_name()
            one.same, one.reason = judging.compare(judge, one.saved, one.actual)
    return result


def _follow(
    desk: Desk,
    thread: str,
    exchange: Exchange,
    follower: Follower,
    calls: list[str],
    by: str,
    timeout: float,
) -> None:
    try:
        desk.send(thread, exchange.message, by=by, attachments=exchange.attachments)
    except DeskError as error:
        raise Departure(exchange.line, _("the message is refused. {error}", error=error)) from None
    try:
        while (status := desk.wait(thread, timeout)) == "waiting":
            [review] = desk.view.open_reviews(thread)
            for action in review.actions:
                shown = SecretMask(action.schema, action.args).shown
                args = json.dumps(shown, sort_keys=True, ensure_ascii=False)
                if (call := f"{action.name} {args}") not in calls:
                    calls.append(call)
            if not review.interrupts:  # calls have started, and wait for their results
                records = desk.audit(thread, by=by)
                follower.used = {r.call_key: r.approved_args for r in records if r.kind == "tool"}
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

    def play(self, scenario: Scenario, any_agent: bool = False) -> Result:
        """Replay the scenario, or raise `SetupError` if its agent does not load.

        With `any_agent`, a player that has a single agent uses it, whichever the file names.
        """
        if any_agent and len(self._sources) == 1:
            scenario = replace(scenario, agent=next(iter(self._sources)))
        return replay(self._desk(scenario), scenario, _BY, self._timeout)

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
