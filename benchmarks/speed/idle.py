"""The server's processor time while open tabs do nothing."""

import os
import time
from pathlib import Path

from benchmarks.speed.browser import desk_server, window
from benchmarks.speed.conversations import OnDesk, open_desk
from benchmarks.speed.table import Row, progress
from tests.browser.tab import Tab

GOAL = 0.1


def measure(folder: Path, quick: bool) -> list[Row]:
    """Real tabs, each a session of its own, on a conversation whose review waits."""
    size, seconds = (2, 2) if quick else (20, 12)
    with open_desk(folder) as desk:
        thread = OnDesk(desk).grow(1)
        thread.ask()
    frames: list[object] = []
    with desk_server(folder) as server, window() as context:
        unvisited = _share(server.process.pid, seconds / 5)
        for _ in range(size):
            page = context.new_page()
            page.on("websocket", lambda ws: ws.on("framesent", lambda sent: frames.append(sent)))
            Tab(page).open(f"{server.url}/?thread={thread.id}").ready()
        page.wait_for_timeout(2000)
        frames.clear()
        share = _share(server.process.pid, seconds)
        connected = '[data-test-connection-state="CONNECTED"]'
        if not all(page.locator(connected).count() for page in context.pages):
            raise RuntimeError("A tab lost its connection.")
        progress(f"  the tabs sent {len(frames)} messages in {seconds} s")
    ours, beside = f"{share:.1%} of one core", f"{unvisited:.1%}, no tabs"
    return [Row(f"{size} idle tabs", ours, beside, "", f"under {GOAL:.0%}", share < GOAL)]


def _share(pid: int, seconds: float) -> float:
    used, began = _processor_seconds(pid), time.monotonic()
    time.sleep(seconds)
    return (_processor_seconds(pid) - used) / (time.monotonic() - began)


def _processor_seconds(pid: int) -> float:
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")
