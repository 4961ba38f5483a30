"""The main job, with the built-in assistant and its demo model."""

import sys

import pytest
from playwright.sync_api import expect

from hitl.agents.office.demo_model import THREE_AT_ONCE
from tests.browser.tab import PHONE
from tests.server import ROOT, Server

PROMPT = "调用 draft_notice 记录：明天上午十点开会。"
NOTICE = "明天上午十点开会。"


@pytest.fixture(scope="module")
def shared_server(tmp_path_factory):
    command = [sys.executable, "-m", "streamlit", "run", ROOT / "app.py", "--server.port"]
    with Server(tmp_path_factory.mktemp("office"), command=command) as server:
        yield server


@pytest.fixture
def server(shared_server):
    for path in shared_server.folder.glob(".hitl/files/*/*"):
        path.unlink()
    return shared_server


@pytest.fixture
def tab(server, new_tab):
    tab = new_tab(server.url)
    tab.sign("Ben")
    tab.say(PROMPT)
    expect(tab.field("Text")).to_have_value(NOTICE)
    return tab


def test_approve_records_the_notice_and_the_page_opens_it(server, tab):
    tab.press("Approve")
    tab.sees("Ben approved this at")
    tab.replies("通知已记录")
    assert server.files("notices") == [NOTICE]
    with tab.page.expect_popup() as opened:
        tab.page.get_by_role("link", name="Open the notice").click()
    expect(opened.value.locator("body")).to_have_text(NOTICE)


def test_edit_records_exactly_what_the_diff_showed(server, tab):
    tab.press("Edit")
    tab.sees("Change a field above first")
    tab.field("Text").fill("第一版")
    tab.press("Edit")
    expect(tab.cards.locator("ins")).to_have_text("第一版")
    tab.field("Text").fill("第二版")
    tab.field("Text").blur()
    tab.sees("A field has changed since you chose")
    tab.press("Edit")
    expect(tab.cards.locator("ins")).to_have_text("第二版")
    tab.press("Submit")
    tab.replies("第二版")
    assert server.files("notices") == ["第二版"]


@pytest.mark.parametrize(
    ("choice", "label"), [("Reject", "Reason (optional)"), ("Respond", "Your answer")]
)
def test_reject_and_respond_record_nothing(server, tab, choice, label):
    tab.press(choice)
    tab.sees("This will not run")
    tab.field(label).fill("会议取消了")
    tab.press("Submit")
    tab.replies("会议取消了")
    tab.sees("Not run")
    assert server.files("notices") == []


@pytest.mark.parametrize(
    ("answer", "ran"), [("Use my changes", "Mine"), ("Use the original", NOTICE)]
)
def test_approve_after_a_change_asks_which_version_is_meant(server, tab, answer, ran):
    tab.field("Text").fill("Mine")
    tab.press("Approve")
    tab.sees("Which version should run?")
    assert server.files("notices") == []
    tab.press(answer)
    tab.sees("Done")
    assert server.files("notices") == [ran]


def test_three_calls_decided_edit_reject_approve_do_exactly_that(server, new_tab):
    tab = new_tab(server.url, viewport=PHONE, color_scheme="dark")
    tab.say(THREE_AT_ONCE)
    notice, email, meeting = (tab.cards.nth(n) for n in range(3))
    tab.field("Text", notice).fill("We move on Tuesday")
    tab.press("Edit", notice)
    tab.sees("Will run with these changes")
    tab.press("Reject", email)
    tab.sees("This will not run")
    tab.press("Submit")
    tab.sees("1 of 3 still to decide")
    tab.press("Approve the rest")
    expect(meeting).to_contain_text("Will be approved")
    assert tab.page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    tab.press("Submit")
    tab.sees("Open the invitation")
    tab.sees("Open the notice")
    assert server.files("notices") == ["We move on Tuesday"]
    assert (len(server.files("outbox")), len(server.files("meetings"))) == (0, 1)


def test_the_keyboard_alone_is_enough(server, new_tab):
    tab = new_tab(server.url)
    keys = tab.page.keyboard

    def tab_to(target):
        expect(target).to_be_visible()
        for _ in range(120):
            if target.evaluate("it => it === document.activeElement"):
                return
            keys.press("Tab")
        raise AssertionError("Tab never gets there")

    tab_to(tab.box)
    keys.type("Draft a notice: Hello\n")
    tab_to(tab.field("Text"))
    keys.press("Control+Enter")
    tab.ready()
    assert server.files("notices") == []
    tab_to(tab.button("Approve"))
    keys.press("Enter")
    tab.sees("Done")
    assert server.files("notices") == ["Hello"]


def test_past_conversations_are_marked_renamed_found_and_reopened(server, tab):
    link = tab.page.url
    tab.sidebar.get_by_role("button", name="Rename").click()
    tab.field("Title").fill("Monday *plans*")
    tab.field("Title").press("Enter")
    tab.page.keyboard.press("Escape")
    tab.press("New conversation")
    tab.sees("Demo model")
    expect(tab.cards).to_have_count(0)
    tab.field("Past conversations").fill("*PLANS")
    tab.field("Past conversations").press("Enter")
    rows = tab.sidebar.locator(".st-key-hitl-threads button")
    expect(rows).to_have_text(["Waiting Monday *plans*"], use_inner_text=True)
    rows.click()
    expect(tab.field("Text")).to_have_value(NOTICE)
    expect(tab.page).to_have_url(link)
    tab.page.reload()
    expect(tab.field("Text")).to_have_value(NOTICE)
    expect(tab.field("Your name")).to_have_value("Ben")


def test_a_link_to_nothing_says_so(server, new_tab):
    new_tab(f"{server.url}/?thread=nothing").sees("leads to no conversation")


def test_a_card_outlives_a_killed_server_and_runs_once(tmp_path, new_tab):
    with Server(tmp_path) as server:
        first = new_tab(server.url)
        first.say(PROMPT)
        expect(first.field("Text")).to_have_value(NOTICE)
        server.kill()
        server.start()
        tab = new_tab(first.page.url)
        expect(tab.field("Text")).to_have_value(NOTICE)
        tab.press("Approve")
        tab.replies("通知已记录")
        assert server.files("notices") == [NOTICE]
