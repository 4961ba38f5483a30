"""The `hitl` command."""

import argparse
import logging
import sys
from collections.abc import Sequence
from typing import Any

from hitl import catalog
from hitl.desk import Desk
from hitl.errors import DeskError, SetupError
from hitl.runtime import loading, loop, policy
from hitl.runtime.agent import Agent
from hitl.settings import Settings

_AGENT_HELP = "file.py:name, module:name or a langgraph.json"
_REVIEWED = {
    "always": "always",
    "when": "when its condition holds",
    "breakpoint": "at a breakpoint",
    "no": "no",
}


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, and return the exit status."""
    args = _parser().parse_args(argv)
    logging.basicConfig(format="%(asctime)s %(levelname)s %(name)s: %(message)s")
    try:
        return int(args.run(args))
    except DeskError as error:
        print(f"hitl: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="hitl", description="Approval Desk")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    serve = commands.add_parser("serve", help="serve the app")
    serve.add_argument("agents", nargs="*", metavar="AGENT", help=_AGENT_HELP)
    serve.add_argument("--port", type=_port, help="default: 8501, or the next free one")
    serve.add_argument("--host", help="the address to listen on (default: 127.0.0.1)")
    serve.set_defaults(run=_serve)

    check = commands.add_parser("check", help="list an agent's tools, and which are reviewed")
    check.add_argument("agents", nargs="*", metavar="AGENT", help=_AGENT_HELP)
    check.set_defaults(run=_check)
    return parser


def _port(text: str) -> int:
    if not text.isdecimal() or int(text) > 65535:
        raise argparse.ArgumentTypeError(f"{text!r} is not a port number")
    return int(text)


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


def _serve(args: argparse.Namespace) -> int:
    from hitl.ui import server  # Streamlit is slow to import, and no other command needs it

    options: dict[str, Any] = {}
    if args.port is not None:
        options["server.port"] = args.port
    if args.host:
        options["server.address"] = args.host
        options["server.allowedHosts"] = ["localhost", "127.0.0.1", "[::1]", args.host]
    with Desk.open(args.agents) as desk:
        server.serve(desk, options)
    return 0
