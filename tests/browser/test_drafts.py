"""Nothing typed is lost to a reload, a restart or a lost connection, in a real browser."""

import re
import sqlite3
from contextlib import closing
from datetime import date
from typing import Literal

import pytest
from langchain.tools import tool
from playwright.sync_api import expect

import hitl
from tests.browser.connection import SLOW_SOCKET, drop_requests
from tests.browser.tab import Tab
from tests.kit import Ledger, agent, calls, one_node, until
from tests.server import Server

RESTORED = "Restored: what you typed"
KEEP_PRESSING_APPROVE = """setInterval(() => {
    if (document.body.textContent.includes("Which version")) return;
    if (!document.querySelector('[data-test-script-state="notRunning"]')) return;
    document.querySelector('[class*="st-key-approve-"] button')?.click();
}, 20)"""


@tool
def pay(amount: float, day: date, copy_to: list[str]) -> str:
    """Pays an invoice."""
    Ledger().add("pay", amount=amount, day=str(day), copy_to=copy_to)
    return "Paid"


@tool
def ship(
    speed: Literal["next_day_air", "next_day", "slow"],
    extras: list[Literal["wrap", "card", "bow"]],
    insured: bool,
    note: str,
) -> str:
    """Ships a parcel."""
    Ledger().add("ship", speed=speed, extras=extras, insured=insured, note=note)
    return "Shipped"


def _deliver(state):
    decision = hitl.gate("delivery", "deliver", {"report": "Sales rose.", "to": ["kim", "sam"]})
    Ledger().add("decided", **decision)


payer = agent(calls(("pay", {"amount": 400.0, "day": "2030-12-26", "copy_to": []})), tools=[pay])
PARCEL = {"speed": "slow", "extras": ["wrap", "card"], "insured": True, "note": "Gift"}
shipper = agent(calls(("ship", PARCEL)), tools=[ship])
courier = one_node(_deliver)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("drafts")
    agents = [f"tests.browser.test_drafts:{name}" for name in ("payer", "shipper", "courier")]
    with Server(folder, *agents, TEST_LEDGER=folder) as server:
        yield server


def wait_until_stored(server, text):
    """Wait for the draft to be stored, without touching the page."""
    with closing(sqlite3.connect(server.folder / ".hitl/desk.db")) as database:
        query = "SELECT 1 FROM hitl_drafts WHERE instr(body, ?)"
        until(lambda: database.execute(query, [text]).fetchall())


def parcel_card(server, new_tab):
    tab = new_tab(server.url)
    tab.page.add_init_script(SLOW_SOCKET)
    tab.open(server.url).choose_agent("Shipper")
    tab.say("Go")
    tab.ready()
    return tab


def test_an_edit_survives_and_approve_asks_which_version_is_meant(server, new_tab):
    tab = new_tab(server.url)
    tab.say("Go")
    tab.ready()
    chat = tab.page.url

    # Neither field loses the focus before the reload.
    tab.field("Amount").fill("40.25")
    wait_until_stored(server, "40.25")
    tab.open(chat).sees(RESTORED)
    expect(tab.field("Amount")).to_have_value("40.25")
    tab.ready()
    tab.press("Reject")
    tab.field("Reason (optional)").fill("Half a thou")
    wait_until_stored(server, "Half a thou")
    tab.open(f"{server.url}/inbox").sees(RESTORED)
    expect(tab.field("Reason (optional)")).to_have_value("Half a thou")

    stranger = new_tab(chat)
    expect(stranger.field("Amount")).to_have_value("400")
    stranger.page.close()

    tab.page.add_init_script(SLOW_SOCKET)
    tab.open(chat).ready()
    tab.page.context.set_offline(True)
    tab.page.evaluate("sockets[0].close()")
    expect(tab.field("Amount")).to_be_disabled()
    tab.page.context.set_offline(False)
    expect(tab.field("Amount")).to_be_enabled(timeout=90_000)
    tab.ready()
    expect(tab.field("Amount")).to_have_value("40.25")

    tab.field("Day").fill("30 Dec")
    tab.sees("Monday 30 December 2030")
    wait_until_stored(server, "30 Dec")
    amount = tab.page.locator('[class*="st-key-hitl-entry-"]').first
    before = amount.get_attribute("class")
    # What is typed now goes nowhere, and the page does not know it yet.
    drop_requests(tab)
    tab.field("Amount").fill("40.75")
    tab.field("Reason (optional)").fill("Half a thousand")
    server.kill()
    server.start()
    # The page reconnects by itself and gets a new session, as it does after a long time offline.
    expect(amount).not_to_have_attribute("class", before, timeout=90_000)
    tab.ready()
    expect(tab.field("Day")).to_have_value("30 Dec")
    wait_until_stored(server, "40.75")
    wait_until_stored(server, "Half a thousand")

    tab.press("Add to Copy to")
    tab.press("Approve")
    tab.sees("Fill this in, or remove it.")
    expect(tab.cards.get_by_role("alert").first).to_have_text("Fill this in, or remove it.")
    tab.field("Copy to item 1").fill("kim")
    expect(tab.cards.get_by_role("alert")).to_have_count(0)
    tab.press("Approve")
    tab.sees("Which version should run?")
    assert Ledger(server.folder).calls == []
    tab.press("Use my changes")
    tab.replies("Paid")
    sent = {"amount": 40.75, "day": "2030-12-30", "copy_to": ["kim"]}
    assert Ledger(server.folder).calls == [("pay", sent)]


def test_what_is_picked_while_the_connection_is_dead_is_picked_again(server, new_tab):
    tab = parcel_card(server, new_tab)
    allow = tab.page.get_by_text("Allow “Ship” for this conversation")
    allow.click()
    tab.field("Note").fill("Fragile")
    wait_until_stored(server, "Fragile")
    other = Tab(tab.page.context.new_page()).open(tab.page.url)

    drop_requests(tab)
    tab.field("Note").click()  # a field that is only looked at keeps the other tab's newer text
    tab.choose("Speed", "next_day")
    tab.press("Remove wrap")
    tab.choose("Extras", "bow")
    tab.page.keyboard.press("Escape")
    tab.cards.get_by_text("No", exact=True).click()
    allow.click()
    other.field("Note").fill("Very fragile")
    wait_until_stored(server, "Very fragile")
    other.page.close()
    tab.page.set_viewport_size({"width": 390, "height": 400})  # the menus are out of view
    server.kill()
    server.start()

    expect(tab.field("Note")).to_have_value("Very fragile", timeout=90_000)
    expect(tab.page.get_by_role("checkbox", name="Allow")).not_to_be_checked()
    tab.ready()
    tab.press("Approve")
    tab.press("Use my changes")
    tab.replies("Shipped")
    sent = {"speed": "next_day", "extras": ["card", "bow"], "insured": False}
    assert ("ship", {**sent, "note": "Very fragile"}) in Ledger(server.folder).calls


def test_approve_pressed_as_the_page_comes_back_does_not_run_the_original(server, new_tab):
    tab = parcel_card(server, new_tab)
    before = Ledger(server.folder).calls
    drop_requests(tab)
    tab.choose("Speed", "next_day")
    tab.page.evaluate(KEEP_PRESSING_APPROVE)
    server.kill()
    server.start()
    expect(tab.main).to_contain_text(re.compile("Which version|Shipped"), timeout=90_000)
    assert Ledger(server.folder).calls == before
    expect(tab.page.get_by_role("combobox", name="Speed")).to_have_value("next_day")


def test_respond_after_a_direct_edit_asks_first(server, new_tab):
    tab = new_tab(server.url)
    tab.choose_agent("Courier")
    tab.say("Go")
    tab.ready()
    tab.press("Edit")
    tab.press("Remove item 2 of To")
    expect(tab.field("To item 2")).to_have_count(0)
    tab.press("Respond")
    tab.field("Your answer").fill("Make it shorter")
    tab.press("Submit")
    wait_until_stored(server, "Make it shorter")
    tab.open(tab.page.url).ready()
    tab.sees("Respond sends only your text")
    expect(tab.field("To item 2")).to_have_count(0)
    tab.press("Undo my changes")
    expect(tab.main).not_to_contain_text("Respond sends only your text")
    tab.press("Submit")
    sent = ("decided", {"type": "respond", "message": "Make it shorter"})
    until(lambda: sent in Ledger(server.folder).calls)


def test_typing_that_never_paused_survives_a_reload(server, new_tab):
    tab = new_tab(server.url)
    tab.box.press_sequentially("Pay the")
    tab.page.reload()
    expect(tab.box).to_have_value("Pay the")
    tab.box.press("Enter")
    tab.ready()

    tab.field("Amount").press("End")
    tab.field("Amount").press_sequentially("125")
    typed = tab.field("Amount").input_value()
    tab.page.reload()
    expect(tab.field("Amount")).to_have_value(typed)
    expect(tab.box).to_have_value("")
    wait_until_stored(server, typed)

    tab.ready()
    tab.page.get_by_role("button", name="Pick Day").click()
    tab.page.get_by_role("button", name=re.compile("December 12, 2030")).click()
    expect(tab.field("Day")).to_have_value("2030-12-12")
