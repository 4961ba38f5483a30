"""Working a busy Inbox: the list, its keys, batches, and what went wrong."""

import pytest
from playwright.sync_api import expect

from hitl import Desk
from hitl.team.rules.rule import Rule
from hitl.ui.inbox.waiting import PAGE
from tests.browser.tab import PHONE
from tests.browser.test_sign_in import PASSWORD, sign_in
from tests.kit import Chat, agent, calls, reject, until
from tests.server import Server

ORDERS = range(101, 101 + PAGE + 4)


def _propose(said):
    request = said[-1].text
    if request.startswith("Charge"):
        return calls(("charge", {"cents": 5}))
    return calls(("refund", {"order": int(request.split()[1]), "amount": 80.0}))


shop = agent(_propose)


@pytest.fixture
def site(tmp_path):
    """A server with a page and a bit of waiting refunds, and a desk of Cy's, a colleague."""
    with Desk.open({"shop": shop}, tmp_path / ".hitl/desk.db") as desk:
        admin = desk.admin(None)
        for name, role in {"ana": "requester", "ben": "reviewer", "cy": "reviewer"}.items():
            admin.add(name, PASSWORD if name == "ben" else None, [role])
        admin.save_rule(Rule.read({"name": "Within a day", "tool": "refund", "deadline": "1d"}))
        chats = {order: Chat(desk, agent="shop") for order in (*ORDERS, "charge")}
        for order, chat in chats.items():
            chat.send("Charge 5 cents" if order == "charge" else f"Refund {order} with 80")
        with Server(tmp_path, "tests.browser.test_inbox:shop") as server:
            yield server.url, chats


def row(tab, words, part=".hitl-text"):
    """A part of a row, by its own words: during a redraw, a row holds parts of two reviews."""
    return tab.main.locator(f'[class*="st-key-hitl-row-"] {part}').filter(has_text=words).first


def tick(tab, *orders):
    for order in orders:
        row(tab, f"Order: {order}", "label").click()


def colleague_rejects(chat):
    chat.desk.decide(chat.review.id, [reject()], by="cy")


def refunded(ledger):
    return sorted(args["order"] for name, args in ledger.calls if name == "refund")


def test_a_reviewer_works_a_busy_inbox_while_a_colleague_decides(site, new_tab, ledger):
    url, chats = site
    first, last = ORDERS[0], ORDERS[-1]
    tab = sign_in("ben", tab=new_tab(f"{url}/?thread={chats[first].thread}"))
    tab.sidebar.get_by_role("link", name=f"Inbox ({len(chats)})").click()  # his only page
    expect(row(tab, f"Order: {first}")).to_contain_text("Asked by ana")
    expect(row(tab, f"Order: {first}")).to_contain_text("Deadline in 24 hours")
    expect(tab.main.locator('[class*="st-key-pick-"]')).to_have_count(PAGE)
    expect(tab.main.locator('[class*="st-key-tick-"] input')).to_have_count(PAGE)

    # Keys move, tick and open. Enter decides nothing, however often it is pressed.
    tab.ready()
    for key in ("j", "x", "ArrowDown", "x", "Enter", "Enter"):
        tab.page.keyboard.press(key)
    expect(tab.field("Order")).to_have_value(str(first + 2))
    tab.sees("2 selected")
    tab.ready()
    tab.page.keyboard.press("Enter")
    tab.field("Amount").fill("40")
    expect(row(tab, f"Order: {first + 2}")).to_contain_text("not submitted")

    # The card and the ticks stay while the second page's first row moves to the first page.
    tick(tab, *range(first + 3, first + 8))
    tab.press("Next")
    moving = first + PAGE
    tick(tab, last)
    row(tab, f"Order: {moving}", "button").click()
    expect(tab.field("Order")).to_have_value(str(moving))
    tab.ready()
    tab.field("Amount").fill("1")
    tab.sees("8 selected")
    colleague_rejects(chats[first + 7])
    expect(row(tab, f"Order: {moving}")).to_have_count(0)
    tab.sees("7 selected")
    tab.page.keyboard.type("2")
    expect(tab.field("Order")).to_have_value(str(moving))
    expect(tab.field("Amount")).to_have_value("12")

    tab.press("Approve selected")
    tab.sees("Left out: 1")
    tab.sees("Rule: Within a day.")
    tab.press("Back")
    tab.sees("7 selected")
    expect(row(tab, f"Order: {last}", "label").get_by_role("checkbox")).to_be_checked()
    tab.press("Approve selected")
    tab.sees("Approve all 6")
    colleague_rejects(chats[first + 6])
    assert ledger.calls == []
    tab.button("Approve all 6").dblclick(delay=40)
    for _ in range(2):
        tab.sees("You approved 5 of 7.")
        tab.sees("cy already rejected this")
        tab.sees("changes on this that you have not submitted")
        tab.page.reload()
    approved = [first + 1, first + 3, first + 4, first + 5, last]
    until(lambda: refunded(ledger) == approved)

    # On a phone the list comes first, and a card takes its place.
    tab.page.set_viewport_size(PHONE)
    tab.open(f"{url}/inbox")
    box = row(tab, f"Order: {first}", "label").bounding_box()
    assert min(box["width"], box["height"]) >= 44
    expect(tab.cards).to_be_hidden()
    row(tab, "Cents: 5", "button").click()
    expect(tab.page.get_by_role("searchbox", name="Search")).to_be_hidden()
    tab.press("Approve")
    tab.press("Back to the list")
    tab.page.get_by_role("searchbox", name="Search").fill("ANA 11")
    expect(row(tab, f"Order: {first}")).to_have_count(0)
    tab.press("Select all")
    tab.sees("4 selected")  # the orders from 110 to 113
    tab.press("Reject selected")
    tab.field("Reason for all of them (optional)").fill("Too late")
    tab.press("Reject all 3")
    tab.sees("You rejected 3 of 4.")
    assert [(r.by, r.message) for r in chats[110].audit] == [("ben", "Too late")]
    tab.press("Back to the Inbox")
    tab.press("Went wrong (1)")
    tab.sees("It was approved, but failed.")
    tab.sees("The bank did not confirm")
    assert refunded(ledger) == approved
