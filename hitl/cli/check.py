"""`hitl check`."""

import argparse
import sys

from hitl import catalog
from hitl.cli import arguments
from hitl.errors import SetupError
from hitl.runtime import loading, loop, policy
from hitl.runtime.agent import Agent
from hitl.settings import Settings

_REVIEWED = {
    "always": "always",
    "when": "when its condition holds",
    "breakpoint": "at a breakpoint",
    "no": "no",
}


def add_to(commands: arguments.Commands) -> None:
    """Add the command."""
    check = commands.add_parser("check", help="list an agent's tools, and which are reviewed")
    arguments.add_agents(check)
    check.set_defaults(run=_check)


def _check(args: argparse.Namespace) -> int:
    settings = Settings.load()
    status = 0
    for name, source in catalog.sources(args.agents or settings.agents, settings).items():
        try:
            agent = loop.call(loading.load(name, source, None))
        except SetupError as error:
            print(f"hitl: {error}", file=sys.stderr)
            status = 2
        else:
            print(name, *(f"  {line}".rstrip() for line in _report(agent)), "", sep="\n")
    return status


def _report(agent: Agent) -> list[str]:
    rules = policy.rules(agent.tools)
    rows = [("Tool", "Reviewed", "Decisions")]
    for rule in rules:
        name = f"{rule.subagent} > {rule.tool}" if rule.subagent else rule.tool
        rows.append((name, _REVIEWED[rule.reviewed], ", ".join(rule.decisions)))
    first, second = (max(len(row[column]) for row in rows) for column in (0, 1))
    lines = (
        [f"{a:{first}}  {b:{second}}  {c}" for a, b, c in rows] if rules else ["No tools found."]
    )
    if not rules or any(rule.reviewed == "no" for rule in rules):
        lines.append("A tool or a node may still ask from inside; that shows only when it runs.")
    return lines
