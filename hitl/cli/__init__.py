"""The `hitl` command."""

import argparse
import logging
import sys
from collections.abc import Sequence
from pkgutil import resolve_name

from hitl.errors import DeskError, importing

# For each command, its module in this package and its help. The module's `add_<command>` function
# adds the arguments. Only the chosen command is imported, since some take seconds to load.
_COMMANDS = {
    "serve": ("serve", "serve the app"),
    "worker": ("serve", "carry out runs, with no pages"),
    "move": ("maintenance", "copy a stopped SQLite desk to PostgreSQL"),
    "check": ("check", "list an agent's tools, which are reviewed, and what it needs to start"),
    "replay": ("replay", "replay saved scenarios; no tool runs"),
    "audit": ("audit", "verify or export the audit trail"),
    "backup": ("maintenance", "copy a SQLite desk, also while it is in use"),
    "prune": ("maintenance", "delete old conversations, and keep the audit trail"),
    "user": ("user", "manage accounts, roles and API tokens"),
}


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, and return the exit status."""
    logging.basicConfig(format="%(asctime)s %(levelname)s %(name)s: %(message)s")
    try:
        args = _parse(sys.argv[1:] if argv is None else argv)
        return int(args.run(args) or 0)
    except DeskError as error:
        print(f"hitl: {error}", file=sys.stderr)
        return 2
    except BrokenPipeError:  # as under `| head`
        sys.stderr.close()
        return 141
    except KeyboardInterrupt:
        return 130


def _parse(argv: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="hitl", description="Approval Desk")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    chosen = next((word for word in argv if word in _COMMANDS), None)
    for name, (module, summary) in _COMMANDS.items():
        command = commands.add_parser(name, help=summary)
        if name == chosen:
            with importing():
                add_arguments = resolve_name(f"{__name__}.{module}:add_{name}")
            add_arguments(command)
    return parser.parse_args(argv)
