"""Opening a page on much data, beside the same page on little."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from playwright.sync_api import Page

from benchmarks.speed import agent, copying
from benchmarks.speed.browser import desk_server, window
from benchmarks.speed.conversations import DESK_FILE, OnDesk, open_desk
from benchmarks.speed.sampling import by_turns
from benchmarks.speed.table import Row, times
from hitl.ui.audit.page import PAGE as RECORDS_SHOWN
from hitl.ui.inbox.waiting import PAGE as REVIEWS_SHOWN

# `performance.now()` counts from the start of the navigation.
_SHOWN = """([selector, words, count]) => [...document.querySelectorAll(selector)]
    .filter(found => found.textContent.includes(words) && found.checkVisibility())
    .length >= count && performance.now()"""


@dataclass(frozen=True)
class Visit:
    """An address, which is open once `count` elements of this kind show these words."""

    url: str
    selector: str
    words: str
    count: int = 1


def conversation(folder: Path, quick: bool) -> list[Row]:
    """A long conversation beside a short one, on one server."""
    messages, few, last = 80 if quick else 1000, 5, 10
    with open_desk(folder) as desk:
        long = OnDesk(desk).grow(few)
        factor = (messages // agent.MESSAGES_PER_TURN - last) // few
        copying.multiply(folder / DESK_FILE, copying.HISTORY, factor)
        long.grow(last)  # all that the page draws is real
        short = OnDesk(desk).grow(few)
    with desk_server(folder) as server:
        said = '[data-testid="stChatMessage"]'
        visits = [
            Visit(f"{server.url}/?thread={thread.id}", said, agent.reply(thread.order))
            for thread in (long, short)
        ]
        much, little = _medians(visits, quick)
    beside = f"{few * agent.MESSAGES_PER_TURN} messages"
    return [times(f"Opening a conversation of {messages:,} messages", much, little, beside, 1.5)]


def inbox(folder: Path, quick: bool) -> list[Row]:
    """The Inbox's first page."""
    size = 100 if quick else 10_000
    wanted = ('[class*="st-key-hitl-row-"]', "Asked by", REVIEWS_SHOWN)
    much, little = _beside_a_tenth(folder, _seed_waiting, size, "inbox", wanted, quick)
    name = f"The Inbox at {size:,} waiting threads"
    return [times(name, much, little, f"at {size // 10:,}", 1.5)]


def audit(folder: Path, quick: bool) -> list[Row]:
    """The Audit page."""
    size = 200 if quick else 100_000
    wanted = ('[class*="st-key-hitl-record-"]', "Open the conversation", RECORDS_SHOWN)
    much, little = _beside_a_tenth(folder, _seed_decided, size, "audit", wanted, quick)
    name = f"The Audit page at {size:,} records"
    return [times(name, much, little, f"at {size // 10:,}", 1.5)]


def _seed_waiting(folder: Path, threads: int) -> None:
    with open_desk(folder) as desk:
        for _ in range(10):
            OnDesk(desk).ask()
    copying.multiply(folder / DESK_FILE, copying.WAITING, threads // 10)


def _seed_decided(folder: Path, records: int) -> None:
    with open_desk(folder) as desk:
        OnDesk(desk).grow(10)
    copying.multiply(folder / DESK_FILE, copying.DECIDED, records // 10)


def _beside_a_tenth(
    folder: Path,
    seed: Callable[[Path, int], None],
    size: int,
    path: str,
    wanted: tuple[str, str, int],
    quick: bool,
) -> list[float]:
    seed(folder / "large", size)
    seed(folder / "small", size // 10)
    with desk_server(folder / "large") as large, desk_server(folder / "small") as small:
        return _medians([Visit(f"{s.url}/{path}", *wanted) for s in (large, small)], quick)


def _medians(visits: list[Visit], quick: bool) -> list[float]:
    with window() as context:
        page = context.new_page()
        return by_turns([partial(_sample, page, visit) for visit in visits], 1 if quick else 5)


def _sample(page: Page, visit: Visit) -> float:
    page.goto("about:blank")
    page.goto(visit.url, wait_until="commit")
    shown = page.wait_for_function(_SHOWN, arg=[visit.selector, visit.words, visit.count])
    seconds = float(shown.json_value()) / 1000
    page.wait_for_selector('[data-test-script-state="notRunning"]')
    return seconds
