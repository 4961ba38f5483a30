"""Arguments that several commands take."""

import argparse
from collections.abc import Callable
from contextlib import closing

from hitl import db
from hitl.db.database import Database
from hitl.settings import Settings


def add_agents(command: argparse.ArgumentParser) -> None:
    """Let the command take any number of agents."""
    forms = "file.py:name, module:name, a langgraph.json, langgraph+https://… or ag-ui+https://…"
    command.add_argument("agents", nargs="*", metavar="AGENT", help=forms)


def add_review(command: argparse.ArgumentParser) -> None:
    """Let the command name tools that pause even if their agent asks for no review."""
    command.add_argument(
        "--review",
        action="extend",
        type=lambda names: [name.strip() for name in names.split(",")],
        metavar="TOOL",
        help='make this tool, or "*" for all, wait for a review; may be repeated',
    )


def load_settings(args: argparse.Namespace) -> Settings:
    """Return the settings, with `--review` in place of theirs if it was given."""
    return Settings.load().model_copy(update={"review": tuple(args.review)} if args.review else {})


def add_database(command: argparse.ArgumentParser) -> None:
    """Let the command take another database than the settings name."""
    command.add_argument("--database", help="default: as the settings say")


def open_database(args: argparse.Namespace, create: bool = False) -> closing[Database]:
    """Open the command's database. Without `create`, it must already hold a desk."""
    return closing(db.open_database(args.database or Settings.load().database, create=create))


def whole_number(what: str, least: int, most: float = float("inf")) -> Callable[[str], int]:
    """Return an argument type for a number in this range. `what` describes it in an error."""

    def parse(text: str) -> int:
        if not text.isdecimal() or not least <= int(text) <= most:
            raise argparse.ArgumentTypeError(f"{text!r} is not {what}")
        return int(text)

    return parse
