"""From a click on Approve to the reply on screen, beside the plain Streamlit app."""

from collections.abc import Iterator
from functools import partial
from itertools import count
from pathlib import Path
from statistics import median

from benchmarks.speed import agent
from benchmarks.speed.browser import desk_server, plain_server, window
from benchmarks.speed.conversations import OnDesk, OnGraph, open_desk, open_plain
from benchmarks.speed.sampling import by_turns
from benchmarks.speed.table import Row, times
from tests.browser.tab import Tab

# The page keeps the time, so that Playwright's own round trips are no part of it.
_STOPWATCH = """words => {
    const main = document.querySelector('[data-testid="stMainBlockContainer"]');
    const box = '[data-testid="stChatInputTextArea"]:enabled';
    window.took = {};
    window.addEventListener("click", ({ timeStamp }) => {
        const look = () => {
            const now = performance.now() - timeStamp;
            if (main.textContent.includes(words)) window.took.reply ??= now;
            if (window.took.reply && document.querySelector(box)) window.took.box = now;
            else requestAnimationFrame(look);
        };
        requestAnimationFrame(look);
    }, { capture: true, once: true });
}"""


def measure(folder: Path, quick: bool) -> list[Row]:
    """Both apps play the same turns, on threads of the same length."""
    messages, rounds = (20, 1) if quick else (200, 15)
    turns = messages // agent.MESSAGES_PER_TURN - rounds // 2 - 2
    with open_desk(folder) as desk, open_plain(folder) as graph:
        threads = [OnDesk(desk).grow(turns), OnGraph(graph.invoke).grow(turns)]
    with desk_server(folder) as ours, plain_server(folder) as plain, window() as context:
        tabs = [
            Tab(context.new_page()).open(f"{server.url}/?thread={thread.id}")
            for server, thread in zip((ours, plain), threads, strict=True)
        ]
        boxes: list[list[float]] = [[], []]
        samplers = [
            partial(_sample, *side, count(turns + 1)) for side in zip(tabs, boxes, strict=True)
        ]
        mine, other = by_turns(samplers, rounds)
    name = f"Click on Approve to the reply on screen, {messages} messages"
    my_box, other_box = (median(taken[1:]) for taken in boxes)
    return [
        times(name, mine, other, "the plain app", 0.5),
        times(
            "The same click, until the message box takes text",
            my_box,
            other_box,
            "the plain app",
            0.8,
        ),
    ]


def _sample(tab: Tab, boxes: list[float], orders: Iterator[int]) -> float:
    order = next(orders)
    tab.page.bring_to_front()
    tab.say(agent.request(order))
    approve = tab.button("Approve")
    approve.wait_for()
    tab.settle()
    if tab.cards.count():
        tab.ready()
    tab.page.wait_for_timeout(300)  # the page scrolls to its end
    tab.page.evaluate(_STOPWATCH, agent.reply(order))
    approve.click()
    took = tab.page.wait_for_function("window.took.box && window.took", polling=100).json_value()
    tab.settle()
    boxes.append(took["box"] / 1000)
    return float(took["reply"]) / 1000
