import pytest
import requests
from playwright.sync_api import expect

from hitl import Desk
from hitl.cli import main
from hitl.team.rules.rule import Rule
from tests.db.audit.test_steps import write
from tests.kit import Chat, agent, approve, calls, edit, reject
from tests.server import Server

PASSWORD = "an auditor's password"


@pytest.fixture
def token(database):
    """Fills a desk with two decisions of two people each, and returns an auditor's token."""
    refunds = [calls(("refund", {"order": order, "amount": 1200.0})) for order in (1042, 2077)]
    with Desk.open({"agent": agent(*refunds)}, database) as desk:
        admin = desk.admin(None)
        admin.add("eve", PASSWORD, ["auditor"])
        for name in ("ana", "cy", "dee"):
            admin.add(name, None, ["requester", "reviewer"])
        admin.save_rule(Rule.read({"name": "Two", "approvals": 2}))
        c = Chat(desk)
        c.send()
        for order, last in [(1042, approve()), (2077, reject("Too much"))]:
            c.desk.decide(c.review.id, [edit("refund", order=order, amount=order / 2)], by="cy")
            c.desk.decide(c.review.id, [last], by="dee")
            c.wait()
        admin.set_disabled("cy", True)
        return admin.token("eve")


def test_an_auditor_searches_verifies_and_takes_an_export_away(
    token, database, tmp_path, new_tab, capsys
):
    with Server(tmp_path, "tests.browser.agents:bank", HITL_DATABASE=database) as server:
        tab = new_tab(server.url)
        form = {"username": "eve", "password": PASSWORD}
        tab.page.context.request.post(f"{server.url}/sign-in", form=form)
        tab.open(f"{server.url}/audit")
        records = tab.page.locator('[class*="st-key-hitl-record-"]')
        expect(records).to_have_count(2)
        for words in ("ana asked", "cy edited and approved this", "dee rejected this", "1038.5"):
            expect(records.first).to_contain_text(words)

        tab.page.get_by_text("Changes to rules and people").click()
        for words in ("added the account of cy", "disabled the account of cy", "token for eve"):
            tab.sees(words)
        tab.page.get_by_text("Verify the trail").click()
        tab.press("Verify")
        tab.sees("The trail verified")
        head = tab.main.locator("code").inner_text()
        with tab.page.expect_download() as download:
            tab.page.get_by_role("link", name="Download CSV").click()
        assert main(["audit", "verify", str(download.value.path()), "--head", head]) == 0
        assert head in capsys.readouterr().out

        tab.field("Search").fill("1042")
        tab.field("Search").press("Enter")
        expect(records).to_have_count(1)
        expect(records).to_contain_text("dee approved this")
        tab.sees("A filtered download cannot prove")

        def api(**params):
            headers = {"Authorization": f"Bearer {token}"}
            return requests.get(f"{server.url}/api/v1/audit", params, headers=headers)

        [found] = api(search="2077").json()["items"]
        assert (found["asked_by"], found["edited_by"], found["by"]) == ("ana", "cy", "dee")
        assert [step["type"] for step in found["steps"]] == ["ask", "edit", "reject"]
        far = {"until": "9999-12-31T23:59:59-05:00"}
        assert api(**far).status_code == 422
        assert tab.page.request.get(f"{server.url}/export/audit.csv", params=far).status == 422

        write(database, "UPDATE hitl_records SET steps = replace(steps, 'cy', 'dee')")
        tab.settle()
        tab.press("Verify")
        tab.sees("its record, 1, was changed")
        expect(tab.main.locator("code")).to_have_count(0)
