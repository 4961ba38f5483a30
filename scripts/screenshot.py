"""Retakes every picture in the manual: .venv/bin/python -m scripts.screenshot"""

import io
import tempfile

from PIL import Image
from playwright.sync_api import Page, sync_playwright

from hitl.agents.office.demo_model import STAGED
from tests.browser import chromium
from tests.browser.tab import Tab
from tests.server import ROOT, Server

PICTURES = "docs/reviewers/pictures"
WIDTH = 1150


def save(tab: Tab, path: str) -> None:
    """Save the whole page, with few colours to keep the file small."""
    tab.settle()
    tab.page.mouse.move(0, 0)
    tab.page.wait_for_timeout(500)
    box = tab.main.bounding_box()
    assert box
    tab.page.set_viewport_size({"width": WIDTH, "height": int(box["height"]) + 130})
    tab.page.wait_for_timeout(800)
    picture = Image.open(io.BytesIO(tab.page.screenshot())).convert("RGB")
    (ROOT / path).parent.mkdir(exist_ok=True)
    picture.quantize(128, Image.Quantize.FASTOCTREE).save(ROOT / path, optimize=True)


def ask(page: Page, url: str, message: str, agent: str | None = None) -> Tab:
    """Send a message in a new conversation, and wait for its card."""
    tab = Tab(page).open(url)
    if agent:
        tab.choose_agent(agent)
    tab.say(message)
    tab.ready()
    return tab


def take_pictures(page: Page, url: str) -> None:
    Tab(page).open(url).sign("Ana")

    tab = ask(page, url, STAGED)
    tab.sees("no damage was reported")
    save(tab, "docs/screenshot.png")

    tab = ask(page, url, "Refund 80 on order 1042")
    save(tab, f"{PICTURES}/card.png")
    tab.field("Amount").fill("60")
    tab.field("Amount").press("Tab")
    tab.settle()
    tab.press("Edit")
    tab.button("Submit").wait_for()
    save(tab, f"{PICTURES}/edit.png")
    tab.press("Submit")
    tab.replies("60.00")
    save(tab, f"{PICTURES}/office.png")

    ask(page, url, "Draft a notice: The office closes at 3 pm.")
    tab = ask(page, url, "Refund order 1044")
    tab.sidebar.get_by_role("link", name="Inbox").click()
    tab.sees("Select all")
    tab.ready()
    save(tab, f"{PICTURES}/inbox.png")

    request = "Research the Larkfield market: prices, customers and battery safety"
    save(ask(page, url, request, "Research assistant"), f"{PICTURES}/plan.png")


if __name__ == "__main__":
    with (
        tempfile.TemporaryDirectory() as folder,
        Server(folder) as server,
        sync_playwright() as playwright,
    ):
        browser = chromium.launch(playwright)
        take_pictures(browser.new_page(viewport={"width": WIDTH, "height": 900}), server.url)
