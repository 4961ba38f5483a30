"""Calls the function with which a tool looks up its own preview, without depending on it."""

import asyncio
import functools
import inspect
import json
import logging
import threading
import time
from collections.abc import Callable, Iterable
from concurrent import futures
from dataclasses import dataclass, replace
from typing import Any

from hitl.domain.values import plain
from hitl.explain.explanation import Preview, TablePreview
from hitl.explain.parsing import Budget, OverBudget
from hitl.forms import readable
from hitl.forms.masking import scrub
from hitl.forms.shape import Shape
from hitl.i18n import _

log = logging.getLogger(__name__)

WAIT_SECONDS = 1.0
# Functions that never return must not use up the process's threads.
_running = threading.BoundedSemaphore(100)


@dataclass(frozen=True)
class Lookup:
    """One call of a tool's preview function. Nobody waits for it past `deadline`."""

    result: futures.Future[Any]
    deadline: float

    def previews(self, secrets: Iterable[str], budget: Budget) -> list[Preview]:
        """Return what the function found, or a preview that says why there is nothing."""
        if not futures.wait([self.result], max(0, self.deadline - time.monotonic())).done:
            return [Preview(path=(), summary=_("The tool's own preview is not ready yet."))]
        if self.result.exception():
            return [Preview(path=(), summary=_("The tool's own preview could not be loaded."))]
        if not (found := scrub(self.result.result(), secrets)):
            return []
        if isinstance(found, dict):  # one record is drawn from top to bottom, to fit a phone
            labels = Shape({}, {}).labels(found)
            rows = tuple((labels[key], readable(value)) for key, value in found.items())
            return [TablePreview(path=(), columns=(), rows=rows)]
        try:
            if isinstance(found, list) and all(isinstance(row, dict) for row in found):
                drawn = budget.previews("", {"rows": found}, kind="table")
            else:
                text = found if isinstance(found, str) else readable(found)
                drawn = budget.previews("", {"text": text}, kind="markdown")
        except (OverBudget, OSError):
            return [Preview(path=(), summary=_("The tool's own preview could not be loaded."))]
        # Whether it arrives in time is chance, so it must not change what the trail records.
        return [replace(preview, path=(), effect=None, warnings=()) for preview in drawn]


def start(function: Callable[..., Any], review_id: str, args: dict[str, Any]) -> Lookup:
    """Start the function on a copy of the arguments, once for each review and version of them."""
    return _start(_Call(review_id, json.dumps(args), function))


@dataclass(frozen=True)
class _Call:
    review_id: str
    args: str
    function: Callable[..., Any]

    def __hash__(self) -> int:  # not every callable has a hash
        return hash((self.review_id, self.args))


@functools.lru_cache(256)
def _start(call: _Call) -> Lookup:
    result: futures.Future[Any] = futures.Future()

    def run() -> None:
        try:
            found = call.function(json.loads(call.args))
            result.set_result(plain(asyncio.run(found) if inspect.iscoroutine(found) else found))
        except BaseException as error:  # the tool's code may raise anything, even SystemExit
            # Its message could hold a secret.
            log.warning("A tool's preview function raised %s.", type(error).__name__)
            result.set_exception(error)
        finally:
            _running.release()

    if _running.acquire(blocking=False):
        threading.Thread(target=run, name="hitl-preview", daemon=True).start()
    else:
        result.set_exception(RuntimeError("Too many preview functions are running."))
    return Lookup(result, time.monotonic() + WAIT_SECONDS)
