"""Playing scenarios as rehearsals, on temporary desks."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from hitl.connectors import catalog
from hitl.desk import Desk
from hitl.errors import DeskError, InvalidDecision, SetupError
from hitl.lab.scenarios.following import Follower
from hitl.lab.scenarios.matching import Departure
from hitl.lab.scenarios.scenario import Exchange, Scenario
from hitl.settings import Settings

RUN_SECONDS = 300.0
_BY = "scenario"


class ScenarioPlayer:
    """Plays scenarios against the agents in `specs` or the settings. Each loads on first use."""

    def __init__(self, specs: Sequence[str] = (), timeout: float = RUN_SECONDS) -> None:
        settings = Settings.load()
        self._stack = ExitStack()
        folder = TemporaryDirectory(prefix="hitl-replay-", ignore_cleanup_errors=True)
        self._folder = Path(self._stack.enter_context(folder))
        isolated = {"data_dir": self._folder, "database": str(self._folder / "desk.db")}
        silent = {"rules": None, "notify": (), "webhook_url": None, "smtp": None}
        self._settings = settings.model_copy(update={**isolated, **silent})
        self._sources = catalog.sources(specs or settings.agents, self._settings)
        self._desks: dict[str, Desk] = {}
        self._timeout = timeout

    def close(self) -> None:
        """Close the desks, and delete their data."""
        self._stack.close()

    def play(self, scenario: Scenario) -> str | None:
        """Return the first departure, or None. Raise `SetupError` if the agent does not load."""
        desk = self._desk(scenario)
        try:
            thread = desk.lab(_BY).start_strict(scenario.agent, scenario.context)
        except DeskError as error:
            refused = Departure(scenario.agent_line, f"the context is refused. {error}")
            return f"{scenario.path}, {refused}"
        try:
            for exchange in scenario.exchanges:
                try:
                    desk.send(thread, exchange.message, by=_BY)
                except DeskError as error:
                    raise Departure(exchange.line, f"the message is refused. {error}") from None
                self._follow(desk, thread, exchange)
        except Departure as departure:
            return f"{scenario.path}, {desk.view.of(_BY).masked(thread, str(departure))}"
        return None

    def _follow(self, desk: Desk, thread: str, exchange: Exchange) -> None:
        follower = Follower(exchange)
        try:
            while (status := desk.wait(thread, self._timeout)) == "waiting":
                [review] = desk.view.open_reviews(thread)
                if (decisions := follower.answer(review)) is None:
                    desk.stop(thread, by=_BY)
                else:
                    desk.decide(review.id, [one.to_dict() for one in decisions], by=_BY)
        except InvalidDecision as error:
            raise Departure(follower.line, f"the decision is refused. {error}") from None
        except TimeoutError:
            desk.stop(thread, by=_BY)
            cause = f"after this step, the run took more than {self._timeout:g} seconds."
            raise Departure(follower.line, cause) from None
        entries = desk.transcript(thread)
        if status == "failed":
            raise Departure(follower.line, "after this step, the run failed.", entries[-1].text)
        start = max(i for i, entry in enumerate(entries) if entry.role == "user")
        follower.finish("\n".join(e.text for e in entries[start:] if e.role == "assistant"))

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
