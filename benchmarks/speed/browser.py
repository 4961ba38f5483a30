"""Real servers, and the Chromium that looks at them."""

import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from playwright.sync_api import BrowserContext, sync_playwright

from benchmarks.speed.conversations import DESK_FILE
from tests.browser import chromium
from tests.browser.tab import DESKTOP
from tests.server import Server


def desk_server(folder: Path) -> Server:
    """`hitl serve` on the folder's database."""
    return Server(folder, "benchmarks.speed.agent:clerk", HITL_DATABASE=folder / DESK_FILE)


def plain_server(folder: Path) -> Server:
    """The plain app on the folder's database, set up as for production."""
    app = Path(__file__).with_name("plain_app.py")
    options = [
        "--server.headless=true",
        "--server.address=127.0.0.1",
        "--server.fileWatcherType=none",
        "--browser.gatherUsageStats=false",
        "--server.port",
    ]
    return Server(folder, command=[sys.executable, "-m", "streamlit", "run", app, *options])


@contextmanager
def window() -> Iterator[BrowserContext]:
    """A desktop window, whose tabs share one cache."""
    with sync_playwright() as playwright, closing(chromium.launch(playwright)) as browser:
        context = browser.new_context(viewport=DESKTOP)
        context.set_default_timeout(60_000)
        yield context
