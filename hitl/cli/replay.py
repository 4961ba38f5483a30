"""`hitl replay`: playing scenario files against agents."""

import argparse
import io
import sys
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from tqdm import tqdm

from hitl.cli import arguments
from hitl.errors import DeskError, SetupError
from hitl.lab import reading, replaying
from hitl.lab.replaying import RUN_SECONDS, ScenarioPlayer
from hitl.lab.scenario import MARKER


def add_replay(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    count = arguments.whole_number("a whole number from 1 up", 1)
    add("paths", nargs="+", type=Path, metavar="PATH", help="a scenario, or a folder of them")
    agent_help = "as for serve; repeatable (default: as the settings say)"
    add("--agent", action="append", default=[], metavar="SPEC", help=agent_help)
    add("--repeat", type=count, default=1, metavar="N", help="play each N times, for a pass rate")
    add("--junit", type=Path, metavar="FILE", help="also write the results as JUnit XML")
    timeout_help = "the longest wait for one run (default: %(default)g)"
    add("--timeout", type=count, default=RUN_SECONDS, metavar="SECONDS", help=timeout_help)
    command.set_defaults(run=_replay)


def _replay(args: argparse.Namespace) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a Windows pipe may lack a character
    files = list(dict.fromkeys(file for path in args.paths for file in _files(path)))
    outcomes = []
    with (
        closing(ScenarioPlayer(args.agent, args.timeout)) as player,
        tqdm(total=len(files) * args.repeat, unit="replay", leave=False, disable=None) as bar,
    ):
        for file in files:
            outcomes.append(outcome := _outcome(player, file, args.repeat, bar.update))
            bar.update(args.repeat - outcome.passed - len(outcome.departures))
            bar.write(str(outcome), sys.stdout)
    print(f"\n{replaying.summary(outcomes)}.")
    if args.junit:
        try:
            args.junit.parent.mkdir(parents=True, exist_ok=True)
            args.junit.write_bytes(replaying.junit(outcomes))
        except OSError as error:
            raise DeskError(f"Cannot write {args.junit}: {error.strerror}.") from error
    return max(2 if outcome.error else int(bool(outcome.departures)) for outcome in outcomes)


def _outcome(
    player: ScenarioPlayer, file: Path, repeat: int, tick: Callable[[], object]
) -> replaying.Outcome:
    outcome, began = replaying.Outcome(file), time.monotonic()
    try:
        scenario = reading.read(file)
        for _ in range(repeat):
            if departure := player.play(scenario):
                outcome.departures.append(departure)
            else:
                outcome.passed += 1
            tick()
    except SetupError as error:
        outcome.error = str(error)
    outcome.seconds = time.monotonic() - began
    return outcome


def _files(path: Path) -> list[Path]:
    """Return the file itself, or the scenarios in a folder. A folder with none is an error."""
    if not path.is_dir():
        return [path]
    found = []
    for file in sorted(path.rglob("*")):
        hidden = any(part.startswith(".") for part in file.relative_to(path).parts)
        if hidden or file.suffix.lower() not in (".yaml", ".yml") or not file.is_file():
            continue
        if reading.is_scenario(file):
            found.append(file)
        else:
            print(f"hitl: skipped {file}, which has no “{MARKER}:”.", file=sys.stderr)
    if not found:
        raise SetupError(f"there are no scenarios in {path}.")
    return found
