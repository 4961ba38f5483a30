"""The explanation on the card, and the card in someone else's app."""

import re
import sys

import pytest
from playwright.sync_api import expect

from tests.browser.connection import SLOW_SOCKET, holding
from tests.browser.tab import PHONE
from tests.explain.scenes import tool
from tests.kit import Ledger, agent, calls, until
from tests.server import ROOT, Server

pytestmark = pytest.mark.slow

ITEMS = [{"item_id": "i_100", "name": "Lamp"}, {"item_id": "i_200", "name": "<b>Desk</b>"}]
ORDER = {"order_id": "W770", "speed": "slow", "items": ITEMS}
shop = agent(
    calls(("get_order", {"order_id": "W770"})),
    calls(("ship", {"order_id": "W770", "item_id": "i_100", "speed": "fast"}), text="So.\n\n" * 30),
    tools=[tool("get_order", ORDER), tool("ship")],
    review={"ship": True},
)


def test_a_record_opens_whole_and_another_of_its_list_can_be_chosen(tmp_path, new_tab):
    with Server(tmp_path, "tests.browser.test_explanations:shop") as server:
        tab = new_tab(server.url, {"width": 1280, "height": 800})
        tab.say("Ship the desk of order W770")
        tab.ready()
        expect(tab.button("Approve")).to_be_in_viewport()
        expect(tab.cards).to_contain_text("slow → fast")
        tab.cards.get_by_text("Speed: slow").click()
        expect(tab.cards.get_by_role("cell", name="<b>Desk</b>")).to_be_visible()
        tab.page.get_by_role("button", name="Choose another").click()
        tab.page.get_by_role("radiogroup").get_by_text("i_200").click()
        expect(tab.field("Item ID")).to_have_value("i_200")
        expect(tab.cards).to_contain_text("Name: <b>Desk</b>")
        tab.press("Edit")
        expect(tab.button("Submit")).to_be_in_viewport()
        tab.press("Submit")
        tab.sees("edited and approved")


LEGS = [{"flight_id": f"HAT{n}00", "gate": n, "crew": "Kim and Ola " * 6} for n in (1, 2, 3)]
BOOKING = {
    "flights": [{"flight_id": one, "date": "2031-05-20"} for one in ("HAT100", "HAT999")],
    "passengers": [{"name": name, "born": "1990-04-05"} for name in ("Kim", "Ola", "Sam")],
    **dict.fromkeys(("origin", "destination", "cabin", "bags", "meal", "seat", "class"), "any"),
}
airline = agent(
    calls(("search_flights", {})),
    calls(("book", BOOKING), text="So.\n\n" * 30),
    tools=[tool("search_flights", LEGS), tool("book")],
    review={"book": True},
)


def test_a_booking_fits_one_screen_and_a_made_up_id_is_replaced_in_the_inbox(tmp_path, new_tab):
    with Server(tmp_path, "tests.browser.test_explanations:airline") as server:
        tab = new_tab(server.url, {"width": 1280, "height": 800})
        tab.say("Book a trip")
        for url in (None, f"{server.url}/inbox"):
            (tab.open(url) if url else tab).ready()
            expect(tab.cards).to_be_in_viewport(ratio=0.99)
        tab.press("Edit")
        choosers = tab.page.get_by_role("button", name="Choose another")
        expect(choosers).to_have_count(2)
        choosers.last.click()
        tab.page.get_by_role("radiogroup").get_by_text("HAT300").click()
        expect(tab.field("Flight ID").last).to_have_value("HAT300")
        expect(tab.cards.get_by_role("alert")).to_have_count(0)
        tab.press("Show my changes")
        expect(tab.button("Submit")).to_be_in_viewport()


def test_previews_are_inert_follow_edits_and_open_at_the_top_on_a_phone(tmp_path, new_tab):
    with Server(tmp_path, "tests.browser.previewed:everything", TEST_LEDGER=tmp_path) as server:
        tab = new_tab(server.url, PHONE)
        tab.page.add_init_script(SLOW_SOCKET)
        tab.open(server.url)
        requests = []
        tab.page.on("request", lambda request: requests.append(request.url))
        tab.say("Tidy up, and write to kim@example.com")
        expect(tab.cards).to_have_count(7)
        tab.ready()
        sql, shell, file, email, page, program, rows = tab.cards.all()
        expect(sql.get_by_role("heading")).to_be_in_viewport()
        expect(sql.get_by_role("alert")).to_contain_text("every row")
        expect(shell).to_contain_text("Its author says: “Runs a command in an isolated sandbox.”")
        expect(file.locator("ins")).to_have_text("2000")
        expect(email.locator(".hitl-document")).to_contain_text("https://pay.example.net/x")
        expect(email).to_contain_text("From the conversation")
        expect(page.locator(".hitl-document h1")).to_have_text("Opening hours")
        expect(tab.field("Code", program)).to_have_value(re.compile("<script>"))
        expect(tab.field("Code", program)).to_have_css("font-family", re.compile("monospace"))
        expect(rows.get_by_role("cell", name="Leeds")).to_be_visible()
        expect(tab.cards.locator("a, img, iframe, link, script, style")).to_have_count(0)

        tab.press("Approve the rest")
        expect(file).to_contain_text("Will be approved.")
        expect(sql).to_contain_text("This one has a warning")
        expect(shell).to_contain_text("This one can delete something")
        expect(program).to_contain_text("This one is not fully explained")
        for card in (shell, program):
            tab.press("Approve", card)
            expect(card).to_contain_text("Will be approved.")

        # The warning goes while the mouse is down, and the button moves from under it.
        query = "DELETE FROM orders WHERE id = 7"
        tab.settle()
        with holding(tab, "requests"):
            tab.field("Query").fill(query)
            tab.button("Edit", sql).hover()
            tab.page.mouse.down()
        expect(sql.locator(".hitl-warnings")).to_have_count(0)
        tab.page.mouse.up()
        expect(sql).to_contain_text("Will run with these changes")
        tab.press("Reject", email)
        expect(email).to_contain_text("This will not run.")
        tab.press("Submit")
        tab.replies("Results")
        assert Ledger(tmp_path).calls == [("run_sql", {"query": query})]
        assert [url for url in requests if "fetched" in url] == []
        assert tab.page.evaluate("window.ran") is None

        tab.page.get_by_test_id("stExpandSidebarButton").click()
        tab.press("New conversation")
        expect(tab.sidebar).to_have_attribute("data-collapsed", "true")
        tab.sees("The assistant proposes")

        server.kill()
        dialog = tab.page.get_by_role("dialog")
        expect(dialog).to_contain_text("Approval Desk cannot be reached", timeout=90_000)
        expect(dialog).not_to_contain_text("treamlit")


def test_the_card_works_in_a_plain_streamlit_script(tmp_path, new_tab):
    command = [sys.executable, "-m", "streamlit", "run", ROOT / "examples/own_app.py"]
    command += ["--server.address=127.0.0.1", "--server.headless=true"]
    command += ["--browser.gatherUsageStats=false", "--server.fileWatcherType=none"]
    with Server(tmp_path, command=[*command, "--server.port"]) as server:
        tab = new_tab(server.url)
        tab.press("Refund order 1044")
        tab.ready()
        expect(tab.cards).to_have_css("border-left-width", "4px")
        assert tab.page.evaluate("window.hitlClicks")
        tab.sees("The whole conversation")
        tab.field("Amount").fill("120")
        tab.press("Edit")
        tab.sees("Will run with these changes")

        tab.page.reload()
        expect(tab.field("Amount")).to_have_value("120")
        tab.ready()
        tab.button("Submit").dblclick()
        expect(tab.cards).to_have_count(0)
        tab.sees("ana edited and approved")
        [receipt] = until(lambda: server.files("receipts"))
        assert "120.00" in receipt
