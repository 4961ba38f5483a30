"""A browser tab, driven as a person would: by the words on the page."""

import re
from contextlib import suppress

from playwright.sync_api import Error, expect

expect.set_options(timeout=30_000)

DESKTOP = {"width": 1280, "height": 900}
PHONE = {"width": 390, "height": 844}


class Tab:
    def __init__(self, page):
        self.page = page
        self.main = page.locator('[data-testid="stMainBlockContainer"]')
        self.sidebar = page.locator('[data-testid="stSidebar"]')
        self.cards = page.locator('[class*="st-key-hitl-card-"]')
        self.box = page.locator('[data-testid="stChatInputTextArea"]')

    def open(self, url):
        self.page.goto(url)
        expect(self.main.get_by_role("heading").first).to_be_visible()
        self.settle()
        return self

    def settle(self):
        self.page.wait_for_selector('[data-test-script-state="notRunning"]')

    def say(self, message):
        expect(self.box).to_be_enabled()
        expect(self.button("Stop")).to_have_count(0)
        self.box.fill(message)
        self.box.press("Enter")

    def button(self, name, within=None):
        # A button's spoken name starts with its icon's.
        pattern = re.compile(rf"^(\w+ icon )?{re.escape(name)}$")
        return (within or self.page).get_by_role("button", name=pattern)

    def press(self, name, within=None):
        self.button(name, within).click()

    def field(self, label, within=None):
        return (within or self.page).get_by_role("textbox", name=label, exact=True)

    def sees(self, words):
        expect(self.main).to_contain_text(words)

    def replies(self, words):
        expect(self.page.get_by_label("Chat message from assistant").last).to_contain_text(words)

    def choose(self, label, option):
        menu = self.page.get_by_role("combobox", name=label)
        wanted = self.page.get_by_role("option", name=option, exact=True)
        for _ in range(5):  # a page that is still scrolling closes the menu again
            if menu.get_attribute("aria-expanded") != "true":
                menu.click()
            with suppress(Error):
                return wanted.click(timeout=5000)
        raise AssertionError(f"{label} never offered {option}")

    def choose_agent(self, title):
        self.choose("Agent", title)
        expect(self.main.get_by_role("heading", name=title)).to_be_visible()
        self.settle()

    def sign(self, name):
        self.field("Your name").fill(name)
        self.field("Your name").press("Enter")
        self.page.wait_for_function("document.cookie.match(/hitl_name=[^;]/)")

    def ready(self):
        """Wait until a new card takes presses."""
        expect(self.cards.last).to_be_visible()
        self.settle()
        review = self.page.locator('[class*="st-key-hitl-review-"]').last
        review.evaluate("card => Promise.all(card.getAnimations().map(a => a.finished))")
        self.page.wait_for_function("!window.hitlRestoring")
