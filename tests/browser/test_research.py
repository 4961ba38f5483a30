from playwright.sync_api import expect

from tests.agents.research.test_web import searxng
from tests.kit import until
from tests.server import Server

MARKET = "Research the Larkfield market: prices, customers and battery safety"


def give_feedback(tab, words):
    tab.ready()
    tab.press("Respond")
    tab.field("Your answer").fill(words)
    tab.press("Submit")


def approve(tab, words):
    expect(tab.cards.last).to_contain_text(words)
    tab.ready()
    tab.press("Approve")


def reports(server):
    return [p.read_text("utf-8") for p in server.folder.glob(".hitl/files/reports/*.md")]


def test_plan_and_report_are_revised_then_edited_and_delivered_as_approved(tmp_path, new_tab):
    with Server(tmp_path, "research") as server:
        tab = new_tab(server.url)
        tab.say(MARKET)
        give_feedback(tab, "add a competitor analysis")
        expect(tab.cards.last).to_contain_text("4. Competitor analysis New")
        give_feedback(tab, "remove step 2")
        expect(tab.cards.last).to_contain_text("Removed: Customers")
        tab.ready()
        tab.press("Edit")
        tab.field("Title").first.fill("Winter demand")
        tab.press("Show my changes")
        assert not (tmp_path / ".hitl/research-index.db").exists()
        tab.press("Submit")

        tab.sees("3 of 3 steps done")
        sections = tab.cards.last.locator(".hitl-prose h2")
        end = ["Competitor analysis", "About the sources", "Sources"]
        expect(sections).to_have_text(["Winter demand", "Battery safety", *end])
        give_feedback(tab, "remove section 2")
        expect(sections).to_have_text(["Winter demand", *end])
        tab.ready()
        tab.press("Edit")
        text = tab.field("Report").input_value() + "\n\nChecked by Ana. 已核对。"
        tab.field("Report").fill(text)
        tab.press("Show my changes")
        assert reports(server) == []
        tab.button("Submit").dblclick()

        tab.replies("Saved the report.")
        text = f"# The Larkfield market\n\n{text}"
        assert reports(server) == [text]
        link = tab.page.get_by_role("link", name="Download as Markdown")
        address = link.evaluate("link => link.href")
        download = tab.page.request.get(address)
        assert download.text() == text
        assert download.headers["content-disposition"].endswith("The%20Larkfield%20market.md")
        expect(tab.page.get_by_role("link", name="Download as")).to_have_count(4)


def test_auto_accept_shows_the_plan_and_still_asks_before_delivery(tmp_path, new_tab):
    with Server(tmp_path, "research") as server:
        tab = new_tab(server.url)
        tab.sidebar.get_by_text("Auto-accept plans").click()
        expect(tab.sidebar.get_by_label("Auto-accept plans", exact=True)).to_be_checked()
        tab.settle()
        tab.say(MARKET)
        expect(tab.cards.last).to_contain_text("wants to deliver this")
        tab.sees("Approved automatically at")
        tab.sees("3. Battery safety")
        assert reports(server) == []


def test_job_survives_a_kill_at_each_gate_and_in_mid_research(tmp_path, new_tab):
    asked, held = [], {"Rents"}

    def restart(tab):
        address = tab.page.url
        tab.page.close()
        server.kill()
        if asked:
            held.clear()
        server.start()
        return new_tab(address)

    with (
        searxng(asked, held.__contains__) as search,
        Server(tmp_path, "research", HITL_SEARCH_URL=search, HITL_PARALLEL_STEPS=1) as server,
    ):
        tab = new_tab(server.url)
        tab.say("Research bikes: prices, rents and wages")
        tab.ready()
        tab = restart(tab)
        assert asked == []
        approve(tab, "3. Wages")
        tab.sees("1 of 3 steps done")
        tab.sees("Working · Rents")
        tab.sees("Waiting · Wages")
        until(lambda: "Rents" in asked)
        tab = restart(tab)
        expect(tab.cards.last).to_contain_text("Wages rose.")
        tab.sees("3 of 3 steps done")
        tab = restart(tab)
        approve(tab, "Prices rose.")
        tab.replies("Saved the report.")
        assert asked == ["Prices", "Rents", "Rents", "Wages"]
        assert len(reports(server)) == 1
