"""Two servers on one PostgreSQL desk."""

from playwright.sync_api import expect

from tests.kit import REFUND
from tests.server import Server


def test_streaming_and_reviews_reach_a_browser_on_another_server(
    tmp_path, postgres, new_tab, ledger
):
    agents = [f"tests.browser.agents:{name}" for name in ("talker", "twice")]
    env = {"HITL_DATABASE": postgres.new_database()}
    with Server(tmp_path, *agents, **env) as one, Server(tmp_path, *agents, **env) as two:
        first = new_tab(one.url)
        second = new_tab(first.page.url.replace(one.url, two.url))
        first.say("Talk")
        for tab in (first, second):  # at most one of the two servers does the work
            tab.sees("The first half,")
            expect(tab.main).not_to_contain_text("the second")
        ledger.signal("go-on")
        second.replies("and the second.")

        second.sidebar.get_by_role("link", name="Inbox").click()
        second.sees("Nothing is waiting here.")
        first.choose_agent("Twice")
        first.say("Refund")
        second.ready()
        second.press("Approve")
        first.sees("Refunded 80.0 on 1042")
    assert ledger.calls == [REFUND]
