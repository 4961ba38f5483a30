"""The `hitl` command."""

import argparse
import logging
import sys
from collections.abc import Sequence
from typing import Any

from hitl.desk import Desk
from hitl.errors import DeskError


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
    serve.add_argument("agents", nargs="*", metavar="AGENT", help="file.py:name or module:name")
    serve.add_argument("--port", type=_port, help="default: 8501, or the next free one")
    serve.add_argument("--host", help="the address to listen on (default: 127.0.0.1)")
    serve.set_defaults(run=_serve)
    return parser


def _port(text: str) -> int:
    if not text.isdecimal() or int(text) > 65535:
        raise argparse.ArgumentTypeError(f"{text!r} is not a port number")
    return int(text)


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
