"""Arguments that several commands take."""

import argparse
from contextlib import closing
from pathlib import Path
from typing import TypeAlias

from hitl.errors import SetupError
from hitl.settings import Settings
from hitl.store.database import Database, is_postgres

Commands: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"


def add_agents(command: argparse.ArgumentParser) -> None:
    """Any number of agents."""
    told = "file.py:name, module:name or a langgraph.json"
    command.add_argument("agents", nargs="*", metavar="AGENT", help=told)


def add_database(command: argparse.ArgumentParser) -> None:
    """Another database than the settings name."""
    command.add_argument("--database", help="default: as the settings say")


def existing_database(args: argparse.Namespace) -> closing[Database]:
    """The database. A mistyped path must not pass for an empty, faultless desk."""
    location = args.database or Settings.load().database
    if not is_postgres(location) and not Path(location).expanduser().is_file():
        raise SetupError(f"There is no desk at {location}.")
    return closing(Database.open(location))
