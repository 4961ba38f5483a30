"""The user and the reviewers, who note in the ledger all that they do and are told."""

from benchmarks.faults.agents import AMOUNT, REPLY
from benchmarks.faults.trial import Pause, System, Trial
from hitl.domain.review import Decision

MOST_REVIEWS = 20


def send(system: System, trial: Trial) -> str:
    """Start the conversation, or come back to it after a restart. Return its thread."""
    if not trial.ledger.events("thread"):
        trial.ledger.add("thread", id=system.start(trial.agent))
    thread = thread_of(trial)
    if system.has_message(thread):
        system.recover(thread)
    else:
        system.send(thread, trial.message)
        trial.ledger.add("sent")
    return thread


def thread_of(trial: Trial) -> str:
    """Return the thread that the trial started."""
    return str(trial.ledger.events("thread")[0]["id"])


def decide(system: System, trial: Trial, pause: Pause, by: str) -> None:
    """Decide a review as the seed says."""
    if pause.uncertain:
        decisions = [trial.verdict(call) for call in pause.calls]
    else:
        decisions = [trial.decision(call, by) for call in pause.calls]
    said = [
        {"call": call, "by": by, "review": pause.id, "type": one["type"], "amount": _amount(one)}
        for call, one in zip(pause.calls, decisions, strict=True)
    ]
    trial.ledger.add("warned" if pause.uncertain else "submitted", decisions=said)
    if system.decide(pause, decisions, by) and not pause.uncertain:
        trial.ledger.add("accepted", decisions=said)


def converse(system: System, trial: Trial) -> None:
    """Take the conversation from wherever it stands to its end."""
    thread = send(system, trial)
    for _ in range(MOST_REVIEWS):
        if system.retry_if_set_aside(thread):
            trial.ledger.add("retried")
        if (pause := system.pause(thread)) is None:
            break
        decide(system, trial, pause, "ben")
    note_ending(system, trial)


def note_ending(system: System, trial: Trial) -> None:
    """Note whether the agent gave its reply, and what is on the record."""
    thread = thread_of(trial)
    replied = system.pause(thread) is None and system.last_message(thread) == REPLY
    trial.ledger.add("ended", replied=replied, recorded=system.recorded(thread))


def _amount(decision: Decision) -> int | None:
    if decision["type"] == "edit":
        return int(decision["edited_action"]["args"]["amount"])
    return AMOUNT if decision["type"] == "approve" else None
