from playwright.sync_api import expect

from hitl.cli import main
from tests.server import Server


def test_a_refund_is_rejected_in_a_branch_and_no_branch_has_an_effect(tmp_path, new_tab):
    with Server(tmp_path, "office") as server:
        tab = new_tab(server.url)
        tab.say("Refund order 1042")
        tab.press("Approve")
        tab.replies("Refunded 80.00")
        [receipt] = server.files("receipts")

        tab.sidebar.get_by_role("link", name="Lab").click()
        tab.press("Try another decision")
        tab.sees("Rehearsal. No tool runs here")
        tab.page.get_by_text("Save as scenario").scroll_into_view_if_needed()
        expect(tab.main.get_by_role("heading", name="Lab")).not_to_be_in_viewport()
        expect(tab.page.get_by_text("No tool runs here")).to_be_in_viewport(ratio=1)
        expect(tab.button("Reject")).to_have_css("scroll-margin-top", "152px")  # clear of it
        tab.press("Reject")
        tab.field("Reason (optional)").fill("Not faulty")
        tab.press("Submit")
        tab.sees("so I did not refund")
        tab.page.get_by_role("tab", name="Branches").click()
        tab.sees("First difference")
        tab.sees("Guest approved this")
        tab.sees("Guest rejected this")

        tab.button("Go to it").first.click()
        expect(tab.main).not_to_contain_text("No tool runs here")
        tab.page.get_by_role("tab", name="Timeline").click()
        with tab.page.expect_download() as download:
            tab.page.get_by_role("link", name="Download Markdown").click()
        assert "Refund order 1042" in download.value.path().read_text(encoding="utf-8")
        tab.page.get_by_text("Save as scenario").click()
        with tab.page.expect_download() as download:
            tab.page.get_by_role("link", name="Download the file").click()
        download.value.save_as(tmp_path / "saved.yaml")
        assert main(["replay", "saved.yaml"]) == 0
        tab.button("Mark this turn").first.click()
        tab.field("Note").fill("Looks it up first")
        tab.press("Good")
        tab.page.keyboard.press("Escape")
        tab.sees("Marked good by Guest. Looks it up first")

        tab.press("Try all four")
        tab.field("Amount").fill("sixty")
        tab.press("Make the branches")
        expect(tab.page.get_by_text("No branches were made")).to_be_visible()
        tab.field("Amount").fill("60")
        tab.field("For Respond").fill("Paid by hand")
        tab.press("Make the branches")
        tab.choose("Right", "3. Edit · Refund order · Amount → 60")
        tab.sees("It waits here")
        tab.button("Go to it").last.click()
        tab.field("Result").fill("Refunded sixty")
        tab.press("Submit")
        tab.sees("Refunded sixty")
        tab.page.get_by_role("tab", name="Graph").click()
        tab.sees("▶ End")

        tab.page.get_by_role("tab", name="Timeline").click()
        tab.settle()
        tab.page.get_by_text("Save as scenario").click()
        tab.press("Keep in the Lab")
        tab.press("Run all")
        tab.sees("1 of 1 passed")
        tab.open(f"{server.url}/lab?thread=gone").sees("That link leads to no conversation.")
        tab.main.get_by_text("Scenarios", exact=True).click()
        tab.sees("1 of 1 passed")
        [file] = tmp_path.glob(".hitl/scenarios/*.yaml")
        start = file.read_text("utf-8").partition("  - reply_like")[0]
        file.write_text(f"{start}  - reply_like: Nothing was paid\n", "utf-8")
        tab.press("Run all")
        tab.sees("with text that is not checked")
        tab.press("It says something else")
        tab.sees("0 of 1 passed")

        assert server.files("receipts") == [receipt]
        expect(tab.sidebar.get_by_role("link", name="Inbox (")).to_have_count(0)
        tab.sidebar.get_by_role("link", name="Audit").click()
        expect(tab.page.locator('[class*="st-key-hitl-record-"]')).to_have_count(1)
