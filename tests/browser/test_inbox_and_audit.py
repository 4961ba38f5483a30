import json

import pytest
from playwright.sync_api import expect

from tests.kit import Ledger, until
from tests.server import Server


@pytest.fixture
def server(tmp_path):
    with Server(tmp_path, "tests.browser.agents:bank", "tests.browser.agents:vault") as server:
        yield server


def test_the_inbox_leads_through_every_review_and_the_audit_page_shows_them(
    server, new_tab, ledger
):
    ledger.signal("bank")
    inbox = new_tab(f"{server.url}/inbox")
    inbox.sign("Ben")
    inbox.sees("Nothing is waiting")
    asker = new_tab(server.url)
    asker.sign("Ana")
    for request in ("Pay the first", "Pay the second"):
        asker.say(request)
        asker.ready()
        asker.press("New conversation")
        expect(asker.cards).to_have_count(0)
    asker.choose_agent("Vault")
    asker.say("Sign in")
    expect(inbox.sidebar.get_by_role("link", name="Inbox (3)")).to_be_visible()

    inbox.sees("Ana wrote to Bank")
    inbox.sees("The invoice is due.")
    inbox.sees("Pay the first")
    inbox.press("Reject")
    inbox.field("Reason (optional)").fill("Not ours")
    inbox.press("Submit")
    inbox.sees("Pay the second")
    inbox.press("Reject")
    inbox.press("Not ours")
    expect(inbox.field("Reason (optional)")).to_have_value("Not ours")

    inbox.choose("Action", "Sign in")
    inbox.field("User").fill("lee")
    inbox.page.get_by_text("Technical details").click()
    inbox.sees("action_requests")
    inbox.press("Edit")
    inbox.sees("Will run with these changes")
    assert "hunter" not in inbox.page.content()
    inbox.press("Submit")
    inbox.sees("Nothing is waiting")
    asker.replies("Signed in with ••••••••")
    assert ledger.calls == [("sign_in", {"user": "lee", "password": "hunter-one"})]

    inbox.sidebar.get_by_role("link", name="Audit").click()
    records = inbox.page.locator('[class*="st-key-hitl-record-"]')
    expect(records).to_have_count(2)
    inbox.page.get_by_text("Charts").click()
    expect(inbox.page.locator(".stVegaLiteChart :is(svg, canvas).marks")).to_have_count(2)
    inbox.choose("Decision", "Edit")
    expect(records).to_have_count(1)
    expect(records.locator("ins")).to_have_text("lee")
    with inbox.page.expect_download() as download:
        inbox.page.get_by_role("link", name="Download JSON Lines").click()
    record = json.loads(download.value.path().read_text(encoding="utf-8"))
    assert (record["by"], record["edited_args"]) == ("Ben", {"user": "lee", "password": "••••••••"})
    with inbox.page.expect_popup() as opened:
        records.get_by_role("link", name="Open the conversation").click()
    expect(opened.value).to_have_url(asker.page.url)


def test_a_call_cut_off_by_a_crash_is_asked_about(server, new_tab):
    tab = new_tab(server.url)
    tab.say("Pay")
    tab.press("Approve")
    until(lambda: Ledger().calls)
    server.kill()
    server.start()
    tab = new_tab(tab.page.url)
    tab.sees("This may already have happened")
    expect(tab.button("Run it again")).to_be_visible()
    expect(tab.button("Give up")).to_be_visible()
    tab.press("It happened")
    tab.press("Submit")
    tab.replies("It happened.")
    assert Ledger().calls == [("transfer", {"amount": 250})]
