"""A team's journeys: a rule made on the Admin page, two approvers, and approving together."""

from contextlib import closing

import pytest
from playwright.sync_api import expect

from hitl.db import open_database
from hitl.team.admin import Admin
from tests.browser.test_sign_in import PASSWORD, sign_in
from tests.kit import agent, calls
from tests.server import Server

PEOPLE = {"root": ["admin", "reviewer"], "ana": ["requester", "finance"], "cy": ["finance"]}
PEOPLE["ivo"] = ["admin"]  # he cannot open reviews, so he could decide nothing


def _propose(said):
    amount, *files = said[-1].text.removesuffix(" for order 7").split()
    uploads = [("upload", {"name": name}) for name in files]
    return calls(("refund", {"order": 7, "amount": float(amount)}), *uploads)


refunds = agent(_propose)


@pytest.fixture
def visit(tmp_path, new_tab):
    with closing(open_database(tmp_path / ".hitl/desk.db")) as database:
        for name, roles in PEOPLE.items():
            Admin(database, None).add(name, PASSWORD, roles)
    with Server(tmp_path, "tests.browser.test_team:refunds") as server:
        yield lambda name, path="": sign_in(name, tab=new_tab(server.url + path))


def test_a_large_refund_runs_only_after_two_finance_people_approve(visit, ledger):
    admin = visit("root", "/admin")
    admin.press("New rule")
    admin.field("Name").fill("Large refunds")
    admin.choose("Action", "Refund")
    admin.press("Add a condition")
    admin.choose("Field", "Amount")
    admin.field("Value").fill("1000")
    admin.field("Value").press("Tab")
    admin.sees("it does nothing")
    admin.choose("Who must approve", "admin")
    admin.sees("Could decide today: root.")
    admin.choose("Who must approve", "finance")
    admin.choose("People needed", "2")
    admin.sees("Could decide today: ana, cy.")
    admin.main.get_by_text("Someone other than who asked").click()
    admin.sees("Nobody can satisfy it: without whoever asked")
    admin.press("Save the rule")
    admin.sees("1 rule does not work as written.")
    admin.sees("“Refund”, where Amount is at least 1000, needs the finance role; needs 2 different")
    admin.page.get_by_role("tab", name="People").click()
    admin.main.get_by_text("Add a person").click()
    admin.field("Name or email address").fill("dee")
    admin.page.get_by_label("Password", exact=True).fill(PASSWORD)
    admin.field("Another role").fill("finance")
    admin.press("Add")
    admin.sees("dee · finance, requester")

    ana = visit("ana")
    ana.say("5000")
    ana.sees("You asked for this yourself")
    expect(ana.button("Approve")).to_have_count(0)
    cy, dee = visit("cy", "/inbox"), visit("dee", "/inbox")
    cy.sees("This needs 2 different people with the finance role.")
    cy.press("Approve")
    cy.sees("You have approved this.")
    dee.sees("Approved so far by cy.")
    assert ledger.calls == []
    cy.main.get_by_text("For me").click()
    cy.sees("Nothing is waiting")
    dee.press("Approve")
    ana.sees("cy and dee approved this")
    ana.replies("Refunded 5000.0")
    assert ledger.calls == [("refund", {"order": 7, "amount": 5000.0})]

    # The upload needs a reviewer, and nobody is both that and in finance.
    ana.say("6000 receipt.pdf")
    ana.sees("Nobody can decide: no one has all of the roles finance and reviewer.")
    cy.open(ana.page.url).sees("who each have all of the roles finance and reviewer")
    expect(cy.button("Approve")).to_have_count(0)
    admin.page.get_by_role("tab", name="Rules").click()
    admin.sees("1 review is stuck.")


def test_reviews_are_approved_together_and_a_tool_is_allowed_and_taken_back(visit, ledger):
    ana = visit("ana")
    for amount in ("1", "2", "3"):
        ana.press("New conversation")
        expect(ana.cards).to_have_count(0)
        ana.say(amount)
        ana.sees("It waits for a reviewer.")
    root = visit("root", "/inbox")
    for number in (0, 1):
        root.main.locator('[class*="st-key-tick-"] label').nth(number).click()
    root.press("Approve selected")
    root.sees("Amount: 2")
    assert ledger.calls == []
    root.press("Approve all 2")
    root.sees("You approved 2 of 2.")

    root.open(ana.page.url)
    root.main.get_by_text("Allow “Refund” for this conversation").click()
    root.press("Approve")
    ana.replies("Refunded 3.0")
    ana.say("4 for order 7")
    ana.replies("Refunded 4.0")
    ana.press("Take it back")
    expect(ana.button("Take it back")).to_have_count(0)
    ana.say("5")
    ana.press("Stop the assistant")
    ana.sees("ana stopped the assistant.")
    assert sorted(args["amount"] for _, args in ledger.calls) == [1, 2, 3, 4]
