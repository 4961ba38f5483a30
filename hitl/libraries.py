"""Refuses, in one sentence, to run on libraries with which the desk cannot be imported."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from hitl.errors import DeskError, SetupError

_PACKAGE = Path(__file__).parent


@contextmanager
def importing() -> Iterator[None]:
    """Import the desk's own modules in this block. Raises `SetupError` if that fails."""
    try:
        yield
    except DeskError:
        raise
    except Exception as error:  # a changed library may raise anything
        cause = f"{type(error).__name__}: {error}".splitlines()[0].rstrip(".")
        site = _PACKAGE / "_site"  # which only an installed desk has
        tested = (site if site.is_dir() else _PACKAGE.parent) / "constraints.txt"
        raise SetupError(
            f"Approval Desk cannot run on the installed libraries ({cause}), so install the tested"
            f" versions, which are listed in {tested}."
        ) from error
