"""`hitl user`: accounts, their roles, passwords and API tokens."""

import argparse
import getpass
import sys
from collections.abc import Callable
from functools import partial

from hitl.cli import arguments
from hitl.errors import DeskError
from hitl.team.admin import Admin

Handler = Callable[[Admin, argparse.Namespace], None]


def add_user(user: argparse.ArgumentParser) -> None:
    subcommands = user.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, handler: Handler, summary: str) -> argparse.ArgumentParser:
        # With abbreviations, a mistyped option could pass for `--no-password` or `--revoke`.
        parser = subcommands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        if handler is not _list:
            parser.add_argument("name", metavar="NAME")
        arguments.add_database(parser)
        parser.set_defaults(run=partial(_run, handler))
        return parser

    add = command("add", _add, "add an account; from the first one on, everyone must sign in")
    roles_help = "repeatable (default: requester; for the first account, every built-in role)"
    add.add_argument("--role", action="append", help=roles_help)
    add.add_argument("--no-password", action="store_true", help="for OpenID Connect, or tokens")
    add.add_argument("--address", default="", help="where their notices go")
    address = command("address", _address, "set where an account's notices go; none ends them")
    address.add_argument("address", nargs="?", default="", metavar="ADDRESS")
    command("list", _list, "list the accounts")
    role = command("role", _role, "give an account exactly these roles")
    role.add_argument("roles", nargs="*", metavar="ROLE")
    disable = command("disable", _disable, "disable an account, and end its sign-ins and tokens")
    disable.add_argument("--undo", action="store_true", help="enable it again")
    command("password", _password, "set a password, and end the sign-ins made with the old one")
    token = command("token", _token, "print a new API token")
    token.add_argument("--revoke", action="store_true", help="end all of this name's tokens")


def _run(handler: Handler, args: argparse.Namespace) -> None:
    creates = handler is _add or (handler is _token and not args.revoke)
    with arguments.open_database(args, create=creates) as database:
        handler(Admin(database, None), args)


def _add(admin: Admin, args: argparse.Namespace) -> None:
    password = None if args.no_password else _read_password()
    account = admin.add(args.name, password, args.role, address=args.address)
    print(f"Added {account.name}: {_role_list(account.roles)}.")
    if len(admin.people()) == 1:
        print("From now on, everyone must sign in.")


def _list(admin: Admin, args: argparse.Namespace) -> None:
    accounts = admin.people()
    if not accounts:
        print("There are no accounts, so nobody signs in.", file=sys.stderr)
    width = max((len(account.name) for account in accounts), default=0)
    for account in accounts:
        notes = " (disabled)" * account.disabled + " (no password)" * (not account.password)
        print(f"{account.name:{width}}  {_role_list(account.roles)}{notes}")


def _role(admin: Admin, args: argparse.Namespace) -> None:
    admin.set_roles(args.name, args.roles)
    [account] = [a for a in admin.people() if a.name == args.name.strip().lower()]
    print(f"{account.name} now has: {_role_list(account.roles)}.")


def _address(admin: Admin, args: argparse.Namespace) -> None:
    admin.set_address(args.name, args.address)
    print(f"The notices of {args.name} go to {args.address or 'nobody'}.")


def _disable(admin: Admin, args: argparse.Namespace) -> None:
    admin.set_disabled(args.name, not args.undo)
    print(f"{'Enabled' if args.undo else 'Disabled'} {args.name}.")


def _password(admin: Admin, args: argparse.Namespace) -> None:
    admin.set_password(args.name, _read_password())
    print(f"Set the password of {args.name}.")


def _token(admin: Admin, args: argparse.Namespace) -> None:
    if args.revoke:
        admin.revoke_tokens(args.name)
        print(f"Revoked the tokens of {args.name}.", file=sys.stderr)
    else:
        print(admin.token(args.name))


def _read_password() -> str:
    """Read a password from standard input. As an argument, the shell's history would keep it."""
    if not sys.stdin.isatty():
        return sys.stdin.readline().rstrip("\r\n")
    try:
        password, again = getpass.getpass("Password: "), getpass.getpass("Once more: ")
    except EOFError:
        raise DeskError("No password was given.") from None
    if password != again:
        raise DeskError("The two passwords differ.")
    return password


def _role_list(roles: list[str]) -> str:
    return ", ".join(roles) or "no roles"
