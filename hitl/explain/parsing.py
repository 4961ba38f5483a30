"""Makes previews in a separate process, which ends itself when a parser takes too long.

A parser's time can double with each word of its input, and nothing stops it inside a process.
"""

import atexit
import faulthandler
import hashlib
import os
import pickle
import subprocess
import sys
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any

from hitl import i18n
from hitl.explain import previews
from hitl.explain.explanation import Kind, Preview
from hitl.explain.previews.files import EarlierCall, change_of

ACTION_SECONDS = 3.0  # for parsing one action
REVIEW_SECONDS = 6.0  # for all the actions of a review, with the search for their sources
_MOST_BYTES = 4_000_000  # of one action's previews
_REMEMBERED_BYTES = 50_000_000

_slots = threading.BoundedSemaphore(4)
_lock = threading.Lock()  # for `_idle` and `_answers`
_idle: list[subprocess.Popen[bytes]] = []
# The pickled previews by the digest of their request. An empty answer means that it took too long.
_answers: dict[bytes, bytes] = {}


class OverBudget(Exception):
    """The work took more time or room than is allowed."""


class NotParsed(Exception):
    """The previews have not been made yet, and the caller does not wait for them."""


class Budget:
    """The time that one review may take. Without `waits`, only remembered previews are given."""

    def __init__(self, *, waits: bool = True) -> None:
        self._waits = waits
        self._end = time.thread_time() + REVIEW_SECONDS

    def check(self) -> None:
        """Raise `OverBudget` if the time is used up."""
        if time.thread_time() > self._end:
            raise OverBudget

    def previews(
        self,
        name: str,
        args: Mapping[str, Any],
        schema: Mapping[str, Any] | None = None,
        *,
        kind: Kind | None = None,
        earlier: Sequence[EarlierCall] = (),
        files: Mapping[str, str] | None = None,
    ) -> list[Preview]:
        """Return an action's previews. The same action is parsed once for each language."""
        if kind in (None, "file") and change_of(name, args, kind == "file"):
            options: dict[str, Any] = {"kind": kind, "earlier": earlier, "files": files}
        elif previews.has_any(name, args, schema, kind):
            options = {"kind": kind}
        else:
            return []
        request = (i18n.language(), (name, args, schema), options)
        digest = hashlib.sha256(ascii(request).encode()).digest()
        if (answer := _answers.get(digest)) is None:
            if not self._waits:
                raise NotParsed
            self.check()
            answer, seconds = _ask(request)
            self._end -= seconds
            _remember(digest, answer)
        if not answer:
            raise OverBudget
        found: list[Preview] = pickle.loads(answer)
        return found


def _remember(digest: bytes, answer: bytes) -> None:
    with _lock:
        _answers[digest] = answer
        while len(_answers) > 2000 or sum(map(len, _answers.values())) > _REMEMBERED_BYTES:
            del _answers[next(iter(_answers))]


def _ask(request: object) -> tuple[bytes, float]:
    """Return a parsing process's answer, and the seconds that it took."""
    message = pickle.dumps((ACTION_SECONDS, request))
    with _slots:
        process = _idle_process() or _start()
        assert process.stdin and process.stdout
        began = time.monotonic()
        try:
            process.stdin.write(message)
            process.stdin.flush()
            answer: bytes = pickle.load(process.stdout)
        except BaseException as error:
            _end(process)
            if not isinstance(error, EOFError | OSError | pickle.UnpicklingError):
                raise
            answer = b""
        else:
            with _lock:
                _idle.append(process)
        return answer, time.monotonic() - began


def _idle_process() -> subprocess.Popen[bytes] | None:
    with _lock:
        while _idle:
            if (process := _idle.pop()).poll() is None:
                return process
            _end(process)
    return None


def _start() -> subprocess.Popen[bytes]:
    """Start a process, and wait until it has loaded the parsers."""
    root = str(Path(__file__).parents[2])
    process = subprocess.Popen(
        [sys.executable, "-P", "-c", f"import {__name__} as parsing; parsing.serve()"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,  # an error's text may quote the argument
        env={**os.environ, "PYTHONPATH": os.pathsep.join([root, *filter(os.path.isabs, sys.path)])},
    )
    if not (process.stdout and process.stdout.read(1)):
        _end(process)
        raise ChildProcessError("The parsing process did not start.")
    return process


def _end(process: subprocess.Popen[bytes]) -> None:
    with suppress(OSError), process:  # leaving it closes the pipes
        process.kill()


@atexit.register
def _end_idle() -> None:
    while process := _idle_process():
        _end(process)


def serve() -> None:
    """Answer requests on standard input. This is the parsing process, which ends with it."""
    for module in ("sql", "shell", "documents"):
        import_module(f"{previews.__name__}.{module}")
    output = sys.stdout.buffer
    output.write(b"\n")
    output.flush()
    while True:
        seconds, (language, action, options) = pickle.load(sys.stdin.buffer)
        # This timer needs no interpreter lock, so it also ends a parser that is written in C.
        faulthandler.dump_traceback_later(seconds, exit=True)
        with i18n.using(language):
            answer = pickle.dumps(previews.previews(*action, **options))
        faulthandler.cancel_dump_traceback_later()
        pickle.dump(answer if len(answer) <= _MOST_BYTES else b"", output)
        output.flush()
