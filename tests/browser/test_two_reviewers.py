"""Two signed-in reviewers share an Inbox, which one of them reaches from a notice."""

import os
import re

from playwright.sync_api import expect

from hitl import Desk
from hitl.team.rules.rule import Rule
from tests.browser.tab import PHONE
from tests.browser.test_inbox import row, shop
from tests.browser.test_sign_in import PASSWORD, sign_in
from tests.kit import Chat, until
from tests.server import Server
from tests.team.notices.test_notices import mails, words  # noqa: F401


def test_two_reviewers_share_an_inbox(tmp_path, new_tab, ledger, mails, monkeypatch):  # noqa: F811
    team = os.environ["HITL_NOTIFY"]
    personal = team.replace("team@example.com", "{address}")
    monkeypatch.delenv("HITL_NOTIFY")  # only the server sends
    agent = "tests.browser.test_inbox:shop"
    with Server(tmp_path, agent, HITL_NOTIFY=team, HITL_NOTIFY_PEOPLE=personal) as server:
        with Desk.open({"shop": shop}, tmp_path / ".hitl/desk.db") as desk:
            admin = desk.admin(None)
            admin.add("ana", PASSWORD, ["requester"])
            admin.add("ben", PASSWORD, ["reviewer"])
            admin.add("cy", PASSWORD, ["reviewer", "auditor", "admin"], address="cy@example.com")
            rule = {"name": "Two for 2", "when": {"order": {"equals": 2}}, "approvals": 2}
            admin.save_rule(Rule.read(rule))
            for order in (1, 2, 3):
                Chat(desk, agent="shop").send(f"Refund {order} with 80")
        until(lambda: len(to("team", mails)) == 3)
        links = [re.search(r"http\S+", words(mail))[0] for mail in to("team", mails)]
        assert links[0].startswith(f"{server.url}/inbox?review=")

        # The link opens its card on a phone, through a sign-in that first goes wrong.
        ben = sign_in("ben", "mistyped", tab=new_tab(links[1], PHONE))
        expect(ben.field("Name")).to_have_value("ben")
        sign_in("ben", tab=ben).ready()
        ben.sees("Refund 2 with 80")
        expect(ben.page).to_have_title("(3) Approval Desk")
        ben.press("Approve")
        ben.sees("You have approved this.")

        cy = sign_in("cy", tab=new_tab(links[1]))
        cy.ready()
        assert row(cy, "Order: 2").bounding_box()["height"] < 45
        cy.field("Amount").fill("40")
        cy.field("Amount").press("Tab")
        expect(row(cy, "Order: 2")).to_contain_text("not submitted")
        cy.press("Edit")
        cy.sees("40")
        cy.press("Submit")
        ben.sees("Approved so far by cy.")
        expect(ben.field("Amount")).to_have_value(re.compile(r"^40"))
        ben.ready()
        ben.press("Approve")

        # A note stays with its review.
        row(cy, "Order: 1", "button").click()
        expect(cy.field("Order")).to_have_value("1")
        ben.open(links[0]).ready()
        ben.press("Approve")
        cy.sees("ben already approved this")
        row(cy, "Order: 3", "button").click()
        expect(cy.field("Order")).to_have_value("3")
        expect(cy.main).not_to_contain_text("already approved")

        # What was typed stays in view when the list becomes empty.
        cy.ready()
        cy.field("Amount").fill("61")
        cy.field("Amount").press("Tab")
        expect(row(cy, "Order: 3")).to_contain_text("not submitted")
        ben.open(links[2]).ready()
        ben.press("Approve")
        for seen in ("Nothing is waiting here.", "ben already approved this"):
            expect(cy.main.get_by_text(seen).last).to_be_visible()
        expect(ben.main.get_by_text("Nothing is waiting here.")).to_be_visible()
        expect(cy.cards.get_by_text("61", exact=True).last).to_be_visible()
        expect(cy.page).to_have_title("Approval Desk")
        ben.page.close()
        until(lambda: sorted(args["amount"] for _, args in ledger.calls) == [40, 80, 80])

        cy.open(f"{server.url}/audit").sees("cy edited this, and cy and ben approved it")
        cy.field("Search").fill("$40.00 refund")
        with cy.page.expect_download() as download:
            cy.main.get_by_role("link", name="Download JSON Lines").click()
        assert download.value.path().read_text().count('"edited_args"') == 1

        cy.open(f"{server.url}/admin").page.get_by_role("tab", name="Notices").click()
        cy.sees("E-Mail to each person")
        cy.button("Send a test notice").last.click()
        until(lambda: any("Test notice" in mail["Subject"] for mail in to("cy", mails)))
        cy.sidebar.get_by_text("Send me notices").click()
        cy.settle()
        cy.button("Send a test notice").last.click()
        cy.sees("takes no notices")

        # A requester has no Inbox, so the same link leads her to the conversation.
        ana = sign_in("ana", tab=new_tab(links[0]))
        ana.replies("Refunded 80.0")
    assert "Traceback" not in server.log.read_text()


def to(name, sent):
    return [mail for mail in sent if mail["To"] == f"{name}@example.com"]
