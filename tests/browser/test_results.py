"""A deep agent's checklist, file and structured result, as a person finds them in the chat."""

from deepagents import create_deep_agent
from langchain.agents.middleware import TodoListMiddleware
from langchain.agents.structured_output import ToolStrategy
from playwright.sync_api import expect
from pydantic import BaseModel

from tests.kit import Script, calls
from tests.server import Server

MINUTES = "<script>alert(1)</script> 我们定在周二。"


class Meeting(BaseModel):
    next_date: str
    attendees: list[str]


def todos(first, second):
    tasks = {"Write the minutes": first, "Book a room": second}
    return calls(
        ("write_todos", {"todos": [{"content": c, "status": s} for c, s in tasks.items()]})
    )


secretary = create_deep_agent(
    Script(
        turns=[
            todos("in_progress", "pending"),
            calls(("write_file", {"file_path": "/notes/会议 1.html", "content": MINUTES})),
            todos("completed", "in_progress"),
            calls(("Meeting", {"next_date": "Tuesday", "attendees": ["Kim", "Lee"]})),
        ]
    ),
    middleware=[TodoListMiddleware()],
    interrupt_on={"write_file": True},
    response_format=ToolStrategy(Meeting),
)


def test_the_checklist_updates_and_the_file_downloads_after_a_restart(tmp_path, new_tab):
    with Server(tmp_path, "tests.browser.test_results:secretary") as server:
        tab = new_tab(server.url)
        tab.say("Take the minutes")
        tab.ready()
        tab.sees("To-do list: 0 of 2 done")
        tab.press("Approve")
        tab.replies("Next date: Tuesday")
        tab.sees("To-do list: 1 of 2 done")
        expect(tab.main.get_by_text("Book a room")).to_have_count(1)

        server.kill()
        server.start()
        tab = new_tab(tab.page.url)
        with tab.page.expect_download() as download:
            tab.main.get_by_role("link", name="Download notes/会议 1.html").click()
        assert download.value.suggested_filename == "会议 1.html"
        assert download.value.path().read_text(encoding="utf-8") == MINUTES
