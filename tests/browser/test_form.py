"""A hard form in a real browser: what was built on the page is what the tool gets."""

from typing import Any

from langchain.tools import tool
from playwright.sync_api import expect

from tests.browser.tab import PHONE
from tests.kit import Ledger, agent, calls
from tests.server import Server

STEPS = [{"title": f"Step {n}", "hours": n} for n in range(1, 201)]


@tool
def plan(labels: dict[str, Any], steps: list[dict[str, Any]]) -> str:
    """Saves a plan."""
    Ledger().add("plan", labels=labels, steps=steps)
    return "Saved"


planner = agent(calls(("plan", {"labels": {}, "steps": STEPS})), tools=[plan])


def test_a_new_key_and_a_row_on_another_page_reach_the_tool(tmp_path, new_tab):
    with Server(tmp_path, "tests.browser.test_form:planner", TEST_LEDGER=tmp_path) as server:
        tab = new_tab(server.url, viewport=PHONE)
        tab.say("Go")
        tab.ready()
        tab.sees("190 more on other pages")
        tab.press("Add a field to Labels")
        tab.field("Name").fill("rank")
        tab.page.get_by_role("button", name="options for Value").click()
        tab.page.get_by_role("menuitem", name="Number").click()
        expect(tab.page.get_by_role("button", name="Number options for Value")).to_be_visible()
        tab.settle()
        tab.field("Value").fill("3")
        tab.field("Value").press("Tab")
        expect(tab.button("Edit")).to_be_enabled()
        tab.settle()
        tab.press("Next page of Steps")
        tab.sees("Showing 11–20")
        tab.settle()
        tab.press("Remove item 11 of Steps")
        tab.sees("of 199")
        tab.press("Edit")
        assert tab.page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
        tab.press("Submit")
        tab.replies("Saved")
    assert Ledger(tmp_path).calls == [
        ("plan", {"labels": {"rank": 3}, "steps": STEPS[:10] + STEPS[11:]})
    ]
