"""A hard form in a real browser: what was built on the page is what the tool gets."""

from contextlib import suppress
from typing import Any

import pytest
from langchain.tools import tool
from playwright.sync_api import TimeoutError as PlaywrightTimeout
from playwright.sync_api import expect

from tests.browser.connection import SLOW_SOCKET, holding
from tests.browser.tab import PHONE
from tests.kit import Ledger, agent, calls, until
from tests.server import Server

STEPS = [{"title": f"Step {n}", "hours": n} for n in range(1, 201)]
TYPE_AND_TAP = """(field, button) => {
    field.focus();
    document.execCommand("insertText", false, "Late ");
    setTimeout(() => button.click());
}"""


@tool
def plan(labels: dict[str, Any], steps: list[dict[str, Any]]) -> str:
    """Saves a plan."""
    Ledger().add("plan", labels=labels, steps=steps)
    return "Saved"


@tool
def invite(topic: str, guests: list[str]) -> str:
    """Invites people."""
    Ledger().add("invite", topic=topic, guests=guests)
    return "Invited"


planner = agent(calls(("plan", {"labels": {}, "steps": STEPS})), tools=[plan])
host = agent(
    calls(("invite", {"topic": "Lunch", "guests": ["kim", "sam"]})),
    calls(*[("invite", {"topic": topic, "guests": []}) for topic in ("Golf", "Chess")]),
    tools=[invite],
)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("form")
    agents = [f"tests.browser.test_form:{name}" for name in ("planner", "host")]
    with Server(folder, *agents, TEST_LEDGER=folder) as server:
        yield server


def ran(server, name):
    return [args for called, args in Ledger(server.folder).calls if called == name]


def test_a_new_key_and_a_row_on_another_page_reach_the_tool(server, new_tab):
    tab = new_tab(server.url, viewport=PHONE)
    tab.page.add_init_script(SLOW_SOCKET)
    tab.open(server.url).say("Go")
    tab.ready()
    expect(tab.cards.get_by_role("cell", name="Step 200")).to_be_visible()
    tab.press("Edit")
    tab.sees("190 more on other pages")
    tab.press("Add a field to Labels")
    tab.field("Name").fill("rank")
    tab.page.get_by_role("button", name="options for Value").click()
    tab.page.get_by_role("menuitem", name="Number").click()
    expect(tab.page.get_by_role("button", name="Number options for Value")).to_be_visible()
    tab.field("Value").fill("3")
    with holding(tab, "answers"):
        tab.press("Next page of Steps")
        # The page polls twice while it still shows the first rows, and reports them as shown.
        # It does not if the answers were held in the middle of a redraw, which stops its timer.
        with suppress(PlaywrightTimeout):
            polled = "before => sent > before + 2"
            tab.page.wait_for_function(polled, arg=tab.page.evaluate("sent"), timeout=10_000)
    tab.press("Remove item 11 of Steps")
    tab.sees("Showing 11–20 of 199")
    tab.press("Edit")
    assert tab.page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    expect(tab.button("Submit")).to_be_in_viewport()
    tab.press("Submit")
    tab.replies("Saved")
    assert ran(server, "plan") == [{"labels": {"rank": 3}, "steps": STEPS[:10] + STEPS[11:]}]


@pytest.mark.parametrize("page", ["chat", "inbox"])
def test_quick_typing_and_presses_all_count_and_in_order(server, new_tab, page):
    earlier = len(ran(server, "invite"))
    tab = new_tab(server.url)
    tab.page.add_init_script(SLOW_SOCKET)
    tab.open(server.url).choose_agent("Host")
    tab.say("Go")
    tab.ready()
    if page == "inbox":
        review = tab.page.locator('[class*="st-key-hitl-review-"]').get_attribute("class")
        tab.open(f"{server.url}/inbox?review={review.rpartition('hitl-review-')[2].split()[0]}")
        tab.ready()

    # A tap or a screen reader may press a button while the field keeps the focus.
    approve = tab.button("Approve").element_handle()
    tab.field("Topic").evaluate(TYPE_AND_TAP, approve)
    tab.sees("Which version should run?")
    tab.field("Topic").fill("Lunch")
    expect(tab.main).not_to_contain_text("Which version should run?")

    with holding(tab, "requests"):
        tab.press("Respond")
        tab.press("Remove item 2 of Guests")
        tab.press("Approve")
    tab.sees("Which version should run?")
    tab.press("Use my changes")

    expect(tab.cards).to_have_count(2)
    tab.ready()
    tab.press("Approve", tab.cards.first)
    expect(tab.cards.first).to_contain_text("Will be approved.")
    with holding(tab, "requests"):
        tab.press("Approve", tab.cards.last)
        tab.press("Reject", tab.cards.first)
        tab.press("Submit")
    until(lambda: ran(server, "invite")[earlier + 1 :])
    expect(tab.cards).to_have_count(0)
    assert ran(server, "invite")[earlier:] == [
        {"topic": "Lunch", "guests": ["kim"]},
        {"topic": "Chess", "guests": []},
    ]
