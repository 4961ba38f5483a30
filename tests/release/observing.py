"""Uses a desk by its documented names alone, so the same code suits each release and today's."""

import re
import runpy
from datetime import datetime
from pathlib import Path
from unittest import mock

HERE = Path(__file__).resolve().parent
DESK = HERE / "desk"
PASSWORD = "a released password"
ACTION = ["kind", "name", "description", "args", "schema", "allowed"]
RECORD = [
    *("by", "at", "identity", "approvers", "name", "args"),
    *("decision", "edited_args", "message", "outcome", "result"),
]
RECORD_SINCE_FORMAT_2 = ["asked_by", "edited_by", "warnings", "starts"]
LOCALES = {"en": "en-US", "zh": "zh-CN"}
# A page gives the day only when it is not today.
WHEN = re.compile(r"(on \w+ \d+, \d+ )?at \d\d:\d\d|于 ?(\d+年\d+月\d+日 ?)?\d\d:\d\d")


class Chat:
    """One thread on a desk. Ana asks, and Ben decides."""

    def __init__(self, desk, thread):
        self.desk, self.thread = desk, thread

    def send(self, message):
        self.desk.send(self.thread, message, by="ana")
        return self.wait()

    def decide(self, *decisions, by="ben"):
        self.desk.decide(self.review.id, list(decisions), by=by)
        return self.wait()

    def wait(self):
        return self.desk.wait(self.thread, timeout=180)

    @property
    def review(self):
        [review] = self.desk.pending(self.thread)
        return review

    @property
    def last(self):
        return self.desk.transcript(self.thread)[-1].text

    @property
    def audit(self):
        return self.desk.audit(self.thread)

    @property
    def outcomes(self):
        return [record.outcome for record in self.audit]


def command(*arguments):
    """Run `python -m hitl` in this process, and return its exit status."""
    try:
        with mock.patch("sys.argv", ["hitl", *arguments]):
            runpy.run_module("hitl", run_name="__main__")
    except SystemExit as ended:
        return ended.code


def spec(agent):
    """Return the file and attribute of one of the desks' agents."""
    is_first = f"\n{agent} = " in (DESK / "agents.py").read_text(encoding="utf-8")
    return f"{DESK}/{'agents' if is_first else 'more_agents'}.py:{agent}"


def sign_in(context, url):
    context.request.post(f"{url}/sign-in", form={"username": "ana", "password": PASSWORD})


def attributes(thing, names):
    values = {name: getattr(thing, name) for name in names}
    return {k: v.isoformat() if isinstance(v, datetime) else v for k, v in values.items()}


def thread(desk, thread_id, format):
    """Return all that the Python interface says about a thread that is not running."""
    names = RECORD + (RECORD_SINCE_FORMAT_2 if format >= 2 else [])
    return {
        "status": desk.wait(thread_id),
        "transcript": [f"{entry.role}: {entry.text}" for entry in desk.transcript(thread_id)],
        "pending": [
            attributes(review, ["id", "thread_id"])
            | {"actions": [attributes(action, ACTION) for action in review.actions]}
            for review in desk.pending(thread_id)
        ],
        "audit": [attributes(record, names) for record in desk.audit(thread_id)],
    }


def pages(browser, url, language, threads):
    """Sign in as Ana, and return the lines of the chat page of each named thread."""
    with browser.new_context(locale=LOCALES[language], timezone_id="UTC") as context:
        context.set_default_timeout(90_000)
        sign_in(context, url)
        page, shown = context.new_page(), {}
        for name, thread_id in threads.items():
            page.goto(f"{url}/?thread={thread_id}")
            page.get_by_test_id("stChatInputTextArea").wait_for()
            page.wait_for_selector('[data-test-script-state="notRunning"]')
            lines = page.locator('[class*="st-key-hitl-line-"]')
            lines.last.wait_for()
            text = WHEN.sub("<when>", "\n".join(lines.all_inner_texts()))
            shown[name] = [line for line in text.splitlines() if line.strip()]
        return shown
