"""`hitl replay`: playing scenario files against agents."""

import argparse
import io
import json
import re
import sys
from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from textwrap import indent
from typing import Any
from xml.etree import ElementTree

from tqdm import tqdm

from hitl.cli import arguments
from hitl.errors import DeskError, SetupError
from hitl.lab import reading
from hitl.lab.replaying import RUN_SECONDS, ScenarioPlayer
from hitl.lab.results import COMPARED_RUNS, Comparison, Trial, Version
from hitl.lab.scenario import MARKER

# The verdicts that give an exit status other than 0. The first that occurs counts.
_STATUS = {"broken": 2, "departed": 1, "worse": 1, "unjudged": 3}
_WORDS = {
    "unjudged": "could not be judged",
    "unchecked": "not fully checked",
    "unclear": "too small to tell",
}
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def add_replay(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    count = arguments.whole_number("a whole number from 1 up", 1)
    add("paths", nargs="+", type=Path, metavar="PATH", help="a scenario, or a folder of them")
    agent_help = "as for serve; repeatable (default: as the settings say)"
    add("--agent", action="append", default=[], metavar="SPEC", help=agent_help)
    add("--context", type=_context, default={}, metavar="JSON", help="values for its context")
    add("--against", metavar="SPEC", help="the old version, to compare --agent with")
    add("--against-context", type=_context, metavar="JSON", help="the old version's context")
    repeat_help = f"play each N times (default: 1, or {COMPARED_RUNS} in a comparison)"
    add("--repeat", type=count, metavar="N", help=repeat_help)
    add("--junit", type=Path, metavar="FILE", help="also write the results as JUnit XML")
    timeout_help = "the longest wait for one run (default: %(default)g)"
    add("--timeout", type=count, default=RUN_SECONDS, metavar="SECONDS", help=timeout_help)
    command.set_defaults(run=_replay)


def _context(text: str) -> dict[str, Any]:
    try:
        return {**json.loads(text)}
    except (ValueError, TypeError):
        raise argparse.ArgumentTypeError('write a JSON object, such as {"model": "a"}') from None


def _replay(args: argparse.Namespace) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a Windows pipe may lack a character
    files = list(dict.fromkeys(file for path in args.paths for file in _files(path)))
    sides = [(args.agent, Version(context=args.context))]
    if compares := bool(args.against) or args.against_context is not None:
        if args.against and len(args.agent) != 1:
            raise SetupError("--against needs one --agent: the new version to compare with it.")
        old = [args.against] if args.against else args.agent
        sides.insert(0, (old, Version(context=args.against_context or {})))
        print(f"old: {' '.join(old)}\nnew: {' '.join(args.agent)}\n" * bool(old), end="")
    repeat = args.repeat or (COMPARED_RUNS if compares else 1)
    outcomes: dict[Path, Trial | Comparison] = {}
    with ExitStack() as stack:
        players = [stack.enter_context(closing(ScenarioPlayer(s, args.timeout))) for s, _ in sides]
        total = len(files) * len(sides) * repeat
        bar = stack.enter_context(tqdm(total=total, unit="replay", leave=False, disable=None))
        for file in files:
            trials = [Trial(str(file), version) for _, version in sides]
            for player, trial in zip(players, trials, strict=True):
                try:
                    scenario = trial.version.applied(reading.read(file))
                    for _ in range(repeat):
                        trial.results.append(player.play(scenario, any_agent=compares))
                        bar.update()
                except SetupError as error:
                    trial.error = str(error)
                    bar.update(repeat - len(trial.results))
            outcomes[file] = Comparison(*trials) if compares else trials[0]
            bar.write(_report(file, outcomes[file]), sys.stdout)
    counts: Counter[str] = Counter(outcome.verdict for outcome in outcomes.values())
    order = sorted(counts, key=lambda verdict: _STATUS.get(verdict, 0))
    print(f"\n{', '.join(f'{counts[v]} {_WORDS.get(v, v)}' for v in order)}.")
    if args.junit:
        try:
            args.junit.parent.mkdir(parents=True, exist_ok=True)
            args.junit.write_bytes(_junit(outcomes))
        except OSError as error:
            raise DeskError(f"Cannot write {args.junit}: {error.strerror}.") from error
    return next((status for verdict, status in _STATUS.items() if counts[verdict]), 0)


def _report(file: Path, outcome: Trial | Comparison) -> str:
    rate = f"  {outcome.rate}" if isinstance(outcome, Trial) and len(outcome.results) > 1 else ""
    verdict = _WORDS.get(outcome.verdict, outcome.verdict)
    return f"{verdict:8}  {file}{rate}\n{_indented(_details(outcome))}".rstrip()


def _details(outcome: Trial | Comparison) -> list[str]:
    if isinstance(outcome, Trial):
        counted = Counter(text for one in outcome.results for text in one.findings).most_common()
        lines = [f"{f'{n} times: ' * (n > 1)}{outcome.name}, {text}" for text, n in counted]
        return [outcome.error] if outcome.error else lines
    lines = [outcome.conclusion]
    sides = zip(("old", "new"), (outcome.old, outcome.new), outcome.differing_calls, strict=True)
    for name, trial, calls in sides:
        lines += [f"{name}: {trial.rate}. {trial.cost}", _indented([*calls, *_details(trial)])]
    return lines


def _indented(lines: Sequence[str]) -> str:
    return indent("\n".join(filter(None, lines)), "    ")


def _junit(outcomes: dict[Path, Trial | Comparison]) -> bytes:
    """Return a JUnit report with one test case for each file."""
    root = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(root, "testsuite", name="hitl replay", tests=str(len(outcomes)))
    for file, outcome in outcomes.items():
        name, took = _NOT_XML.sub("\ufffd", str(file)), f"{outcome.seconds:.3f}"
        case = ElementTree.SubElement(suite, "testcase", classname="hitl", name=name, time=took)
        if outcome.verdict in (*_STATUS, "unchecked"):
            first = _NOT_XML.sub("\ufffd", _details(outcome)[0]).partition("\n")[0]
            tag = ("skipped", "failure", "error", "error")[_STATUS.get(outcome.verdict, 0)]
            element = ElementTree.SubElement(case, tag, message=first)
            element.text = _NOT_XML.sub("\ufffd", _report(file, outcome))
    for key, tag in (("failures", "failure"), ("errors", "error"), ("skipped", "skipped")):
        suite.set(key, str(len(suite.findall(f"*/{tag}"))))
    return bytes(ElementTree.tostring(root, "utf-8", xml_declaration=True))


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
