"""The Audit and Admin pages without a browser."""

import threading

import pytest
from streamlit.testing.v1 import AppTest

from hitl.desk.trail import Trail
from hitl.ui import server
from tests.kit import REFUND, agent, calls, until
from tests.ui.test_app import html, press


@pytest.fixture
def desk(open_desk):
    server.use(opened := open_desk(agent(calls(REFUND))))
    yield opened
    server.use(None)


def verifying():
    from hitl.ui.audit.page import draw_verification

    draw_verification()


def listing_changes():
    from hitl.ui.audit.page import draw_other_entries

    draw_other_entries()


def listing_people():
    from hitl.ui import server
    from hitl.ui.admin.page import _draw_people

    _draw_people(server.desk().admin(None))


def test_a_long_verification_outlasts_other_clicks_and_runs_once(desk, monkeypatch):
    verify, go_on, heads = Trail.verify, threading.Event(), []

    def slow(trail, head):
        heads.append(head)
        go_on.wait(60)
        return verify(trail, head)

    monkeypatch.setattr(Trail, "verify", slow)
    page = AppTest.from_function(verifying, default_timeout=60).run()
    press(page, "Verify")
    press(page, "Verify")
    assert "Verifying" in page.run().info[0].value
    go_on.set()
    until(lambda: "The trail verified" in html(page.run()))
    assert heads == [""]

    page.text_input[0].input("abc").run()
    press(page, "Verify")
    until(lambda: "A head is 64 digits" in html(page.run()))


def test_every_account_can_be_reached_by_paging(desk, monkeypatch):
    monkeypatch.setattr("hitl.ui.admin.page._PAGE", 2)
    for name in ("ana", "ben", "cy"):
        desk.admin(None).add(name, None, ["auditor"])
    page = AppTest.from_function(listing_people, default_timeout=60).run()

    def listed():
        return [box.label.split()[0] for box in page.expander if "auditor" in box.label]

    assert listed() == ["ana", "ben"]
    press(page, "Next")
    assert listed() == ["cy"]
    page.text_input(key="find-person").input("ben").run()
    assert listed() == ["ben"]


def test_earlier_changes_are_shown_on_request(desk, monkeypatch):
    monkeypatch.setattr("hitl.ui.audit.page._STEP", 1)
    for name in ("ana", "ben"):
        desk.admin(None).token(name)
    page = AppTest.from_function(listing_changes, default_timeout=60)
    page.session_state["audit-changes"] = True
    assert "The command line made an API token for ben" in html(page.run())
    assert "token for ana" not in html(page)
    page.session_state["audit-changes"] = True
    press(page, "Show earlier")
    assert "token for ana" in html(page)
