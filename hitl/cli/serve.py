"""`hitl serve` and `hitl worker`: the commands that keep a desk open."""

import argparse
import gc
import signal
import sys
import threading

from hitl import logs
from hitl.cli import arguments
from hitl.connectors import catalog
from hitl.desk import Desk
from hitl.settings import Settings


def add_serve(command: argparse.ArgumentParser) -> None:
    arguments.add_agents(command)
    arguments.add_review(command)
    port = arguments.whole_number("a port number", 0, 65535)
    command.add_argument("--port", type=port, help="default: 8501, or the next free one")
    command.add_argument("--host", help="the address to listen on (default: 127.0.0.1)")
    command.add_argument(
        "--allow-anonymous",
        action="store_true",
        help="serve beyond this machine though there are no accounts",
    )
    command.set_defaults(run=_serve)


def add_worker(command: argparse.ArgumentParser) -> None:
    arguments.add_agents(command)
    arguments.add_review(command)
    command.set_defaults(run=_work)


def _serve(args: argparse.Namespace) -> None:
    from hitl.ui import server

    settings = arguments.load_settings(args)
    if args.allow_anonymous:
        settings = settings.model_copy(update={"allow_anonymous": True})
    if args.port and not settings.url:  # notices that have waited go out before the server is up
        settings = settings.model_copy(update={"url": server.own_url(args.host, args.port)})
    # The server raises SIGTERM again once it has stopped, which would skip the agents' clean-up.
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(0))
    options = {"server.port": args.port, "server.address": args.host or None}
    with _open_desk(args.agents, settings) as desk:
        if args.host:  # the server checks too, but only once it has the port
            server.check_address(args.host, desk)
        server.serve(desk, {name: value for name, value in options.items() if value is not None})


def _work(args: argparse.Namespace) -> None:
    terminated = threading.Event()
    signal.signal(signal.SIGTERM, lambda number, frame: terminated.set())
    with _open_desk(args.agents, arguments.load_settings(args)) as desk:
        gc.freeze()  # or each full collection stops every run while it walks the imported libraries
        print(f"Working for: {', '.join(desk.view.agents)}", flush=True)
        while not terminated.wait(1):
            pass


def _open_desk(agents: list[str], settings: Settings) -> Desk:
    logs.set_up(settings)
    sources = catalog.sources(agents or settings.agents, settings)
    return Desk(sources, settings.database, settings)
