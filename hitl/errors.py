"""The desk's errors, whose text is fit to show a reviewer."""

import gc
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path


class DeskError(Exception):
    """The desk could not do what was asked, and changed nothing."""


class NotFound(DeskError):
    """There is no such agent, thread or review."""


class ThreadBusy(DeskError):
    """The thread is running, or waits for a decision."""


class Conflict(DeskError):
    """An approval cannot be claimed, or reported on, as it now stands."""


class InvalidDecision(DeskError):
    """The decisions do not fit the review. `fields` maps paths in them to what is wrong there."""

    def __init__(self, text: str, fields: Mapping[tuple[str | int, ...], str] | None = None):
        super().__init__(text)
        self.fields = dict(fields or {})


class AlreadyDecided(DeskError):
    """The review is no longer open. `by` decided it."""

    def __init__(self, text: str, by: str | None = None):
        super().__init__(text)
        self.by = by


class NotAllowed(DeskError):
    """This person, or this call, has no right to do that."""


class SetupError(DeskError):
    """A setting or an agent is wrong. The text is one line that names the cause."""


class StoreUnavailable(DeskError):
    """The database is locked, full or out of reach."""


_PACKAGE = Path(__file__).parent


@contextmanager
def importing() -> Iterator[None]:
    """Import the desk's own modules in this block. Raises `SetupError` if that fails."""
    collects = gc.isenabled()
    gc.disable()  # imports leave little garbage, and looking for it takes a quarter of their time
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
    finally:
        if collects:
            gc.enable()
