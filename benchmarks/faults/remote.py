"""Kills the desk, or cuts its connection, around the resume of an agent on another server."""

import argparse
import json
import logging
import os
import random
import signal
import sys
import tempfile
import threading
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import httpx

from benchmarks.faults.processes import fork, kill_after
from hitl import Desk
from hitl.runs import watching
from tests.kit import Chat, Ledger, approve, edit, reject, respond
from tests.remote import servers

PROTOCOLS = {"agent-server": servers.agent_server, "ag-ui": servers.ag_ui_agent}
# Where the proxy can strike: before the server has the resume, or before a line of its answer.
POINTS = {"agent-server": ["request", 0, 1], "ag-ui": ["request", 0, 1, 2, 3, 4]}
FAULTS = ("kill", "kill at a random moment", "cut", "cut with an outage")
BROKEN = (
    "A decision arrived twice unasked",
    "A call ran twice unasked",
    "A call ran that nobody approved",
    "A decision was lost unasked",
    "The audit trail was wrong",
    "The turn never ended",
)
_AMOUNTS = {"approve": 80.0, "edit": 5.5}
_PATIENCE_SECONDS = 120


@dataclass(frozen=True)
class Trial:
    """One conversation of two reviews. The fault strikes the first, and the second is rejected."""

    order: str
    decision: str
    fault: str
    point: str | int
    seconds: float = 0  # for a kill at a random moment, counted from the decision
    choice: str = "approve"  # for an uncertain action, if it is allowed


def play(remote: servers.Remote, database: str, trial: Trial) -> Counter[str]:
    """Play a trial in child processes, and count what happened."""
    with tempfile.TemporaryDirectory() as folder:
        notes = Ledger(folder)
        for _ in range(2):
            if "ended" not in dict(notes.calls):
                kill_after(fork(_live, remote, database, trial, notes), _PATIENCE_SECONDS)
        return _judge(remote, trial, notes.calls)


def _live(remote: servers.Remote, database: str, trial: Trial, notes: Ledger) -> None:
    watching.SECONDS = _PATIENCE_SECONDS  # the server has the threads of other trials too
    logging.disable(logging.WARNING)
    with servers.Proxy(remote) as proxy, Desk.open([f"{proxy.spec}#refunds"], database) as desk:
        chat = Chat(desk, dict(notes.calls).get("thread", {}).get("id"), "refunds")
        if not notes.calls:
            notes.add("thread", id=chat.thread)
            chat.send(f"{trial.order} {trial.order}next")
            _decide_with_fault(chat, proxy, trial, notes)
        for _ in range(6):
            status, proxy.is_down = chat.wait(), False
            if status == "idle":
                notes.add("ended", outcome=chat.outcomes[0])
                return
            if status == "failed":
                notes.add("retried")
                chat.retry()
            elif (action := chat.review.actions[0]).kind == "uncertain":
                choice = trial.choice if trial.choice in action.allowed else "reject"
                notes.add("asked", choice=choice)
                chat.decide(respond("It happened") if choice == "respond" else {"type": choice})
            else:
                chat.decide(reject("Not this one"))


def _decide_with_fault(chat: Chat, proxy: servers.Proxy, trial: Trial, notes: Ledger) -> None:
    def strike() -> None:
        notes.add("struck")
        if trial.fault.startswith("kill"):
            os.kill(os.getpid(), signal.SIGKILL)
        proxy.is_down = trial.fault == "cut with an outage"

    timer = threading.Timer(trial.seconds, strike)
    if trial.fault != "kill at a random moment":
        proxy.cut_once(trial.point, then=strike)
    edited = edit("refund", order=trial.order, amount=_AMOUNTS["edit"])
    decision = {"approve": approve(), "edit": edited, "reject": reject("Refused")}[trial.decision]
    chat.desk.decide(chat.review.id, [decision], by="ben")
    if trial.fault == "kill at a random moment":
        timer.start()
    chat.wait()
    timer.cancel()
    proxy.on_resume = lambda point: False


def _arrivals(remote: servers.Remote, thread: str) -> int:
    """Return how often the server itself says that it got the trial's first decision."""
    if remote.spec.startswith("ag-ui"):
        got = [args["payload"] for _, args in remote.calls if args.get("thread") == thread]
        return sum(one["approved"] or one["reason"] == "Refused" for one in got)
    runs = httpx.get(f"{remote.url}/threads/{thread}/runs?limit=100", timeout=60).json()
    sent = [json.dumps(run["kwargs"]["command"]) for run in runs if run["kwargs"].get("command")]
    return sum("Not this one" not in command for command in sent)


def _judge(remote: servers.Remote, trial: Trial, noted: list[tuple[str, dict]]) -> Counter[str]:
    notes = dict(noted)
    choices = [args["choice"] for name, args in noted if name == "asked"]
    most = 1 + choices.count("approve")
    arrivals, amounts = _arrivals(remote, notes["thread"]["id"]), remote.amounts(trial.order)
    outcome = notes.get("ended", {}).get("outcome")
    unapproved = set(amounts) - {_AMOUNTS.get(trial.decision)}
    unfounded = outcome == "succeeded" and not amounts and "respond" not in choices
    broken = (
        arrivals > most,
        len(amounts) > most,
        unapproved or remote.amounts(f"{trial.order}next"),
        not choices and not (arrivals and (amounts or trial.decision == "reject")),
        unfounded or (outcome == "not_run" and amounts),
        "ended" not in notes,
    )
    counts = Counter({name: int(bool(found)) for name, found in zip(BROKEN, broken, strict=True)})
    counts["Faults"] = counts[trial.fault] = int("struck" in notes)
    counts["A person was asked"] = int(bool(choices))
    counts["Try again was needed"] = int("retried" in notes)
    return counts


def campaign(protocol: str, faults: int, seed: int, folder: Path) -> Counter[str]:
    """Play trials until this many faults have struck."""
    draw, counts = random.Random(seed), Counter[str]()
    longest = 1.5 if protocol == "agent-server" else 0.2  # about what an undisturbed resume takes
    with PROTOCOLS[protocol](folder) as remote:
        while counts["Faults"] < faults:
            trial = Trial(
                servers.unique(),
                draw.choice(["approve", "approve", "edit", "reject"]),
                FAULTS[counts["Faults"] % len(FAULTS)],
                draw.choice(POINTS[protocol]),
                draw.uniform(0, longest),
                draw.choice(["approve", "respond", "reject"]),
            )
            found = play(remote, str(folder / "desk.db"), trial)
            counts.update(found)
            print(counts["Faults"], trial, *(n for n in BROKEN if found[n]), file=sys.stderr)
    return counts


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("protocol", choices=PROTOCOLS)
    parser.add_argument("--faults", type=int, default=100)
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    if not servers.is_installed():
        parser.error("run scripts/test once, which installs the remote agents")
    with tempfile.TemporaryDirectory() as folder:
        counts = campaign(args.protocol, args.faults, args.seed, Path(folder))
    for name, count in counts.items():
        print(f"{count:5}  {name}")
    return int(any(counts[name] for name in BROKEN))


if __name__ == "__main__":
    sys.exit(main())
