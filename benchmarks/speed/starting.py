"""From starting the server to a page that takes a message, beside the plain Streamlit app."""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from playwright.sync_api import BrowserContext

from benchmarks.speed.browser import desk_server, plain_server, window
from benchmarks.speed.sampling import by_turns
from benchmarks.speed.table import Row, times
from tests.server import Server


def measure(folder: Path, quick: bool) -> list[Row]:
    """Each sample is a new process, on a database that is there already."""
    with window() as context:
        samplers = [partial(_sample, make, folder, context) for make in (desk_server, plain_server)]
        ours, plain = by_turns(samplers, 1 if quick else 5, warm_up=0 if quick else 1)
    return [times("`hitl serve` to a usable page", ours, plain, "the plain app", 1.3)]


def _sample(make: Callable[[Path], Server], folder: Path, context: BrowserContext) -> float:
    with context.new_page() as page:
        began = time.perf_counter()
        with make(folder) as server:
            page.goto(server.url)
            page.wait_for_selector('[data-testid="stChatInputTextArea"]:enabled')
            return time.perf_counter() - began
