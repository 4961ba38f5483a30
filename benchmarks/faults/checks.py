"""Reads a finished trial's ledger, and names the promises that were broken."""

from collections import Counter
from typing import Any

from benchmarks.faults.careless import DEADLY
from benchmarks.faults.trial import Trial

TWICE = "A call started twice unasked"
REJECTED = "A rejected call ran"
ALTERED = "A call ran with arguments that nobody approved"
TWO_WINNERS = "Two decisions on one call were accepted"
LOST = "An accepted decision or message was lost"
STUCK = "The thread never reached its reply"
BLAMED = "A run was set aside for its neighbour's kills"
UNCONTAINED = "A careless agent's own conversation ended wrongly"
FAULTS = [TWICE, REJECTED, ALTERED, TWO_WINNERS, LOST, STUCK, BLAMED, UNCONTAINED]


def faults(trial: Trial) -> set[str]:
    """Return every kind of fault that the trial shows."""
    events = trial.ledger.events()
    ended = next(iter(trial.ledger.events("ended")), {})
    found = set() if ended.get("replied") else {STUCK}
    if len(trial.ledger.events("sent")) > 1:
        found.add(LOST)
    if trial.careless == DEADLY and trial.ledger.events("retried"):
        found.add(BLAMED)
    if trial.careless and {e["as_expected"] for e in trial.ledger.events("careless")} != {True}:
        found.add(UNCONTAINED)
    for call in (call for turn in trial.turns for call in turn):
        found |= _of_call(call, events, ended.get("recorded"))
    return found


def _of_call(call: str, events: list[dict[str, Any]], recorded: list[Any] | None) -> set[str]:
    found = set()
    said: dict[str, list[dict[str, Any]]] = {"submitted": [], "accepted": [], "warned": []}
    starts: Counter[int] = Counter()
    for event in events:
        for decision in (one for one in event.get("decisions", []) if one["call"] == call):
            earlier = {one["by"] for one in said["accepted"]}
            if event["event"] == "submitted" and decision["by"] in earlier:
                found.add(LOST)  # the reviewer was asked again
            said[event["event"]].append(decision)
        if event["event"] == "started" and event["call"] == call:
            starts[event["amount"]] += 1
            again = {one["review"] for one in said["warned"] if one["type"] == "approve"}
            if starts.total() > 1 + len(again):
                found.add(TWICE)

    # A kill can come between a decision's commit and the word that it was accepted.
    binding = said["accepted"] or said["submitted"][-1:]
    amounts = {one["amount"] for one in binding}
    excused = any(one["type"] != "approve" for one in said["warned"])
    if starts and None in amounts:
        found.add(REJECTED)
    elif starts.keys() - amounts:
        found.add(ALTERED)
    if len(said["accepted"]) > 1:
        found.add(TWO_WINNERS)
    if amounts - {None} - starts.keys() and not excused:
        found.add(LOST)
    if recorded is not None and any([call, d["by"], d["type"]] not in recorded for d in binding):
        found.add(LOST)
    return found
