"""`hitl serve`."""

import argparse
import os
from typing import Any

from hitl import logs
from hitl.cli import arguments
from hitl.desk import Desk
from hitl.settings import Settings


def add_to(commands: arguments.Commands) -> None:
    """Add the command."""
    serve = commands.add_parser("serve", help="serve the app")
    arguments.add_agents(serve)
    serve.add_argument("--port", type=_port, help="default: 8501, or the next free one")
    serve.add_argument("--host", help="the address to listen on (default: 127.0.0.1)")
    told = "serve beyond this machine though there are no accounts"
    serve.add_argument("--allow-anonymous", action="store_true", help=told)
    serve.set_defaults(run=_serve)


def _port(text: str) -> int:
    if not text.isdecimal() or int(text) > 65535:
        raise argparse.ArgumentTypeError(f"{text!r} is not a port number")
    return int(text)


def _serve(args: argparse.Namespace) -> None:
    from hitl.ui.app import server

    options: dict[str, Any] = {}
    if args.port is not None:
        options["server.port"] = args.port
    if args.host:
        options["server.address"] = args.host
    if args.allow_anonymous:
        os.environ["HITL_ALLOW_ANONYMOUS"] = "on"
    logs.set_up(Settings.load())
    with Desk.open(args.agents) as desk:
        if args.host:  # the server checks too, but only once it has the port
            server.check_address(args.host, desk)
        server.serve(desk, options)
