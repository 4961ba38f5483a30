"""Counts what the trials of one part of the campaign showed."""

import sys
from collections import Counter
from collections.abc import Iterable, Iterator

from benchmarks.faults import checks
from benchmarks.faults.processes import fork, kill_after
from benchmarks.faults.trial import PATIENCE_SECONDS, Opener, Trial

TRIALS = "Conversations"
KILLS = "Kills"
IN_RECOVERY = "Kills of a recovering process"
CARELESS = "Conversations beside a careless agent"
DEATHS = "Kills by a careless agent"
WARNED = "Calls put to a person as uncertain"
SET_ASIDE = "Runs set aside, then tried again"
RAISED = "Deciding raised an unexpected error"
FAULTS = [*checks.FAULTS, RAISED]
ROWS = [TRIALS, KILLS, IN_RECOVERY, CARELESS, DEATHS, WARNED, SET_ASIDE, *FAULTS]


def of(label: str, trials: Iterable[Trial]) -> Counter[str]:
    """Return the figures, by row. Each fault counts once in a conversation."""
    counts: Counter[str] = Counter()
    for trial in list(_announced(label, trials)):  # a frozen worker may write after its trial
        kills = len(trial.ledger.events("killed"))
        warnings = [one for event in trial.ledger.events("warned") for one in event["decisions"]]
        counts[TRIALS] += 1
        counts[KILLS] += kills
        counts[IN_RECOVERY] += max(kills - 1, 0)
        counts[CARELESS] += bool(trial.careless)
        counts[DEATHS] += len(trial.ledger.events("died"))
        counts[WARNED] += len({(one["review"], one["call"]) for one in warnings})
        counts[SET_ASIDE] += len(trial.ledger.events("retried"))
        found = checks.faults(trial) | ({RAISED} if trial.ledger.events("raised") else set())
        counts.update(found)
        if found:
            _say(f"{label}: {trial.seed} ({trial.agent}): {'; '.join(sorted(found))}")
    return counts


def chain_holds(system: Opener, database: str) -> bool:
    """Verify the chain in a child, so that this process stays fit to fork."""
    child = fork(lambda: sys.exit(system(database).chain_fault()))
    if kill_after(child, 10 * PATIENCE_SECONDS):
        _say("Verifying the chain took too long.")
    return child.exitcode == 0


def table(columns: dict[str, Counter[str]]) -> str:
    """Return the figures as a Markdown table."""
    rows = [["", *columns], ["---", *["---:"] * len(columns)]]
    rows += [[row, *(str(counts[row]) for counts in columns.values())] for row in ROWS]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _announced(label: str, trials: Iterable[Trial]) -> Iterator[Trial]:
    for number, trial in enumerate(trials, 1):
        if number % 25 == 0:
            _say(f"{label}: {number} conversations")
        yield trial


def _say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)
