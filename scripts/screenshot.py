"""Takes the README's screenshot from the running app: .venv/bin/python -m scripts.screenshot"""

import tempfile

from playwright.sync_api import sync_playwright

from tests.browser import chromium
from tests.browser.tab import Tab
from tests.server import ROOT, Server

with (
    tempfile.TemporaryDirectory() as folder,
    Server(folder) as server,
    sync_playwright() as playwright,
):
    page = chromium.launch(playwright).new_page(viewport={"width": 1150, "height": 1010})
    tab = Tab(page).open(server.url)
    tab.sign("Ana")
    tab.say(
        "Email sam@example.com about your invoice saying Please pay at "
        "[www.example.com](https://pay.example.net)"
    )
    tab.ready()
    tab.sees("Ana wrote")
    tab.sees("but leads to")
    page.mouse.move(0, 0)
    page.wait_for_timeout(500)
    page.set_viewport_size({"width": 1150, "height": int(tab.main.bounding_box()["height"]) + 130})
    page.wait_for_timeout(500)
    page.screenshot(path=ROOT / "docs/screenshot.png")
