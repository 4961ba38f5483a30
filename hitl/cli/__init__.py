"""The `hitl` command. Each module adds its own subcommands."""

import argparse
import logging
import sys
from collections.abc import Sequence

from hitl.cli import check, machines, records, replay, serve, user
from hitl.errors import DeskError


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, and return the exit status."""
    parser = argparse.ArgumentParser(prog="hitl", description="Approval Desk")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for module in (serve, machines, check, replay, records, user):
        module.add_to(commands)
    args = parser.parse_args(argv)
    logging.basicConfig(format="%(asctime)s %(levelname)s %(name)s: %(message)s")
    try:
        return int(args.run(args) or 0)
    except DeskError as error:
        print(f"hitl: {error}", file=sys.stderr)
        return 2
    except BrokenPipeError:  # as under `| head`
        sys.stderr.close()
        return 141
    except KeyboardInterrupt:
        return 130
