"""The campaign's agents behind the desk."""

from contextlib import AbstractContextManager, closing, nullcontext

from benchmarks.faults import careless
from benchmarks.faults.agents import AGENTS
from benchmarks.faults.processes import skew_clock
from benchmarks.faults.trial import PATIENCE_SECONDS, Pause, Trial
from hitl import AlreadyDecided, Desk
from hitl.db import open_database
from hitl.db.audit.verify import verify
from hitl.domain.review import Decision
from hitl.runs.worker import LAST_HEAD_START_SECONDS


class WithDesk:
    """A `System` that uses the desk's public methods."""

    def __init__(self, database: str, skew: float = 0, with_careless: bool = False) -> None:
        if skew:
            skew_clock(skew)
        self._location = database
        # After repeated kills, a run gives a head start to a careless one that was killed with it.
        self._patience = PATIENCE_SECONDS + (LAST_HEAD_START_SECONDS if with_careless else 0)
        self.desk = Desk.open({**AGENTS, **(careless.AGENTS if with_careless else {})}, database)

    def careless_beside(self, trial: Trial) -> AbstractContextManager[None]:
        if trial.careless is None:
            return nullcontext()
        return careless.beside(self.desk, trial.careless, trial.ledger)

    def start(self, agent: str) -> str:
        return self.desk.start(agent, by="ana")

    def has_message(self, thread: str) -> bool:
        return bool(self.desk.transcript(thread))

    def send(self, thread: str, message: str) -> None:
        self.desk.send(thread, message, by="ana")

    def recover(self, thread: str) -> None:
        """Opening the desk was enough."""

    def retry_if_set_aside(self, thread: str) -> bool:
        failed = self.desk.wait(thread, self._patience) == "failed"
        if not (failed and careless.is_set_aside(self.desk, thread)):
            return False
        self.desk.retry(thread, by="ana")
        return True

    def pause(self, thread: str) -> Pause | None:
        if self.desk.wait(thread, self._patience) != "waiting":
            return None
        [review] = self.desk.pending(thread)
        calls = [action.args.get("call", action.name) for action in review.actions]
        return Pause(review.id, thread, calls, review.actions[0].kind == "uncertain")

    def decide(self, pause: Pause, decisions: list[Decision], by: str) -> bool:
        try:
            self.desk.decide(pause.id, decisions, by=by)
        except AlreadyDecided:
            return False
        return True

    def last_message(self, thread: str) -> str:
        return self.desk.transcript(thread)[-1].text

    def recorded(self, thread: str) -> list[tuple[str, str, str]]:
        return [(r.args.get("call", r.name), r.by, r.decision) for r in self.desk.audit(thread)]

    def chain_fault(self) -> str | None:
        with closing(open_database(self._location)) as database, database.read() as tx:
            return verify(tx).fault

    def close(self) -> None:
        self.desk.close()
