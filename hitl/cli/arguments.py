"""Arguments that several commands take."""

import argparse
from contextlib import closing
from typing import TypeAlias

from hitl.settings import Settings
from hitl.store.database import Database

Commands: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"


def add_agents(command: argparse.ArgumentParser) -> None:
    """Any number of agents."""
    told = "file.py:name, module:name or a langgraph.json"
    command.add_argument("agents", nargs="*", metavar="AGENT", help=told)


def add_database(command: argparse.ArgumentParser) -> None:
    """Another database than the settings name."""
    command.add_argument("--database", help="default: as the settings say")


def existing_database(args: argparse.Namespace) -> closing[Database]:
    """The database, which must hold a desk."""
    return closing(Database.open(args.database or Settings.load().database, create=False))
