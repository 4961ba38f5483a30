"""The Inbox page without a browser."""

import pytest
from langchain.tools import tool
from streamlit.testing.v1 import AppTest

from hitl.desk.rows import View
from hitl.team.rules.rule import Rule
from hitl.ui import server
from hitl.ui.inbox import batch, waiting
from tests.kit import Chat, agent, approve, calls, note, until
from tests.ui.test_app import html, press

PROPOSALS = {
    "Hello": ("note", {"text": "Hello"}),
    "Tidy up": ("run_sql", {"query": "UPDATE customers SET vip = 1"}),
    "Goodbye": ("note", {"text": "Goodbye"}),
}
ALL = {"note": True, "run_sql": True}


@tool
def run_sql(query: str) -> str:
    """Runs SQL."""
    return "Done"


def inbox():
    from hitl import ui

    ui.inbox_page()


@pytest.fixture
def chats(open_desk):
    noting = agent(lambda said: calls(PROPOSALS[said[-1].text]), tools=[run_sql, note], review=ALL)
    server.use(desk := open_desk(noting))
    started = [Chat(desk) for _ in PROPOSALS]
    for chat, request in zip(started, PROPOSALS, strict=True):
        chat.send(request)
    yield started
    server.use(None)


@pytest.fixture
def page(chats):
    return AppTest.from_function(inbox, default_timeout=60)


def test_only_the_rows_in_view_are_explained_and_only_once(chats, page, monkeypatch):
    explained, warnings = [], View.warnings
    monkeypatch.setattr(waiting, "PAGE", 2)
    monkeypatch.setattr(
        View, "warnings", lambda view, one: explained.append(one.id) or warnings(view, one)
    )
    page.run().run()
    assert explained == [chat.review.id for chat in chats[:2]]
    [row] = [line for line in html(page).split("</div>") if "⚠" in line]
    assert "UPDATE customers" in row


def test_a_batch_shows_warnings_first_and_can_leave_those_reviews_out(
    chats, page, ledger, monkeypatch
):
    monkeypatch.setattr(batch, "_CHECK_SECONDS", -1)  # as if the batch were very large
    press(page.run(), "Select all")
    press(page, "Approve selected")
    assert "Checking the selected reviews" in html(page)
    assert [button.label for button in page.main.button] == ["Back"]
    monkeypatch.setattr(batch, "_CHECK_SECONDS", 600)
    page.run()
    shown = html(page)
    assert shown.index("⚠") < shown.index("Hello")
    press(page, "Leave these out")
    press(page, "Approve all 2")
    until(lambda: "You approved 2 of 3." in html(page.run()))
    assert [chat.wait() for chat in chats] == ["idle", "waiting", "idle"]
    assert sorted(args["text"] for _, args in ledger.calls) == ["Goodbye", "Hello"]


@pytest.mark.parametrize("crashes", [False, True])
def test_the_account_of_a_batch_outlasts_a_restart(chats, page, monkeypatch, crashes):
    if crashes:  # after its first review
        first = chats[0].review.id
        decide = lambda _batch, reviewer, *_rest: reviewer.decide(first, [approve()])  # noqa: E731
        monkeypatch.setattr(batch.Batch, "_run", decide)
    press(page.run(), "Select all")
    press(page, "Approve selected")
    press(page, "Approve all 3")
    until(lambda: chats[0].audit and (crashes or "You approved" in html(page.run())))
    batch._offers.clear()
    shown = html(page.run())
    assert f"You approved {1 if crashes else 3} of 3." in shown
    assert shown.count("The batch was broken off.") == 2 * crashes


def test_a_link_to_an_unknown_review_opens_no_other(page):
    page.query_params["review"] = "unknown"
    assert "no such review" in page.run().warning[0].value
    assert "Approve" not in [button.label for button in page.button]


def test_a_row_that_nobody_can_decide_is_marked(chats, page):
    rule = Rule.read({"name": "SQL", "tool": "run_sql", "role": "dba"})
    chats[0].desk.admin(None).save_rule(rule)
    assert html(page.run()).count("Nobody can decide: no one has the dba role.") == 1


def test_a_card_that_a_colleague_decides_stays_until_the_person_moves_on(chats, page):
    page.query_params["review"] = chats[1].review.id
    page.run()
    chats[1].decide(approve())
    chats[1].wait()
    shown = html(page.run()) + page.info[0].value
    assert "no longer waiting" in shown
    assert (shown.count("already approved"), shown.count("The same action")) == (1, 0)
    assert "Approve" not in [button.label for button in page.button]
    press(page, "Next review")
    assert page.query_params["review"] in (chats[2].review.id, [chats[2].review.id])
