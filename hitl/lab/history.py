"""Runs kept scenarios in the background, and stores the results beside them."""

import hashlib
import json
import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from datetime import UTC, datetime

from filelock import FileLock, Timeout
from pydantic import TypeAdapter

from hitl import i18n
from hitl.errors import DeskError
from hitl.i18n import N_, _
from hitl.lab import reading
from hitl.lab.collection import Collection, write_whole
from hitl.lab.replaying import replay
from hitl.lab.results import Prose, Trial, Version

_MOST_READ = 50
_BUSY = N_("Scenarios are running. Wait for them, or stop them.")


@dataclass
class Batch:
    """All that one press of a button runs. Each scenario has one trial for each version."""

    at: datetime
    repeat: int
    trials: dict[str, list[Trial]] = field(default_factory=dict)

    @property
    def progress(self) -> tuple[int, int]:
        """How many replays are over, and how many there are."""
        trials = [trial for several in self.trials.values() for trial in several]
        done = sum(self.repeat if trial.error else len(trial.results) for trial in trials)
        return done, len(trials) * self.repeat


_BATCH = TypeAdapter(Batch)


class History:
    """The runs of one collection. One batch runs at a time, in whichever process began it."""

    def __init__(self, kept: Collection) -> None:
        self._kept, self._folder = kept, kept.folder / "results"
        self._lock = FileLock(self._folder / "running.lock", thread_local=False)
        self._stop = self._folder / "stop"

    def start(
        self, names: Sequence[str], repeat: int, versions: Sequence[Version] = (Version(),)
    ) -> threading.Thread:
        """Begin to play each scenario this many times on each version."""
        batch = Batch(datetime.now(UTC), repeat)
        for name in names:
            scenario, text = self._kept.scenario(name), self._kept.text(name)
            named = scenario.agent if scenario else None
            batch.trials[name] = [
                Trial(name, replace(one, agent=one.agent or named), text) for one in versions
            ]
        try:
            self._lock.acquire(timeout=0.2)
        except Timeout:
            raise DeskError(_(_BUSY)) from None
        self._stop.unlink(missing_ok=True)
        self._store(batch)
        thread = threading.Thread(target=self._run, args=(batch, i18n.language()), daemon=True)
        thread.start()
        return thread

    def stop(self) -> None:
        """End the running batch after its present replay."""
        write_whole(self._stop, "")

    def is_running(self) -> bool:
        """Return whether a batch is being played. One whose process ended is not."""
        if not self._folder.exists():
            return False
        try:
            with FileLock(self._lock.lock_file, timeout=0):
                return False
        except Timeout:
            return True

    def batches(self, most: int | None = _MOST_READ) -> list[Batch]:
        """Return the latest batches, newest first, with the marks that people have given."""
        found = []
        for path in sorted(self._folder.glob("run-*.json"), reverse=True)[:most]:
            with suppress(OSError, ValueError):
                found.append(_BATCH.validate_python(json.loads(path.read_bytes())))
        trials = (trial for one in found for several in one.trials.values() for trial in several)
        for prose in (p for trial in trials for result in trial.results for p in result.prose):
            with suppress(OSError, ValueError):
                mark = json.loads((self._folder / _mark_name(prose)).read_bytes())
                prose.same, prose.marked_by, prose.reason = mark["same"], mark["by"], ""
        return found

    def mark(self, prose: Prose, same: bool) -> None:
        """Record whether these two texts say the same, for every run that has them."""
        mark = {"same": same, "by": self._kept.by}
        write_whole(self._folder / _mark_name(prose), json.dumps(mark))

    def forget(self, name: str) -> None:
        """Delete a scenario's results."""
        if self.is_running():
            raise DeskError(_(_BUSY))
        for batch in self.batches(None):
            if batch.trials.pop(name, None):
                self._store(batch)

    def _run(self, batch: Batch, language: str) -> None:
        trials = [trial for several in batch.trials.values() for trial in several]
        try:
            with i18n.using(language):
                # Round by round, so that a provider's slow minute falls on both versions.
                for trial in trials * batch.repeat:
                    if not (trial.error or self._stop.exists()):
                        self._play(trial)
                        self._store(batch)
        finally:
            self._lock.release()

    def _play(self, trial: Trial) -> None:
        kept = self._kept
        try:
            scenario = reading.read(kept.path(trial.name))
            if kept.text(trial.name) != trial.text:
                raise DeskError(_("The scenario has changed since this run. Run it again."))
            trial.results.append(replay(kept.desk, trial.version.applied(scenario), kept.by))
        except DeskError as error:
            trial.error = str(error)

    def _store(self, batch: Batch) -> None:
        path = self._folder / f"run-{batch.at:%Y%m%dT%H%M%S%f}.json"
        if batch.trials:
            write_whole(path, json.dumps(asdict(batch), default=str))
        else:
            path.unlink()


def _mark_name(prose: Prose) -> str:
    texts = json.dumps([prose.saved, prose.actual])
    return f"mark-{hashlib.sha256(texts.encode()).hexdigest()[:32]}.json"
