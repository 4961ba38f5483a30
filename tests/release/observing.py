"""Reads a desk as its users do. The same code reads the release and today's product."""

import re
from datetime import datetime

PASSWORD = "a released password"
ACTION = ["kind", "name", "description", "args", "schema", "allowed"]
RECORD = [
    *("by", "at", "identity", "approvers", "name", "args"),
    *("decision", "edited_args", "message", "outcome", "result"),
]
LOCALES = {"en": "en-US", "zh": "zh-CN"}
# A page gives the day only when it is not today.
WHEN = re.compile(r"(on \w+ \d+, \d+ )?at \d\d:\d\d|于 ?(\d+年\d+月\d+日 ?)?\d\d:\d\d")


def attributes(thing, names):
    values = {name: getattr(thing, name) for name in names}
    return {k: v.isoformat() if isinstance(v, datetime) else v for k, v in values.items()}


def thread(desk, thread_id):
    """Return all that the Python interface says about a thread that is not running."""
    return {
        "status": desk.wait(thread_id),
        "transcript": [f"{entry.role}: {entry.text}" for entry in desk.transcript(thread_id)],
        "pending": [
            attributes(review, ["id", "thread_id"])
            | {"actions": [attributes(action, ACTION) for action in review.actions]}
            for review in desk.pending(thread_id)
        ],
        "audit": [attributes(record, RECORD) for record in desk.audit(thread_id)],
    }


def pages(browser, url, language, threads):
    """Sign in as Ana, and return the lines of the chat page of each named thread."""
    with browser.new_context(locale=LOCALES[language], timezone_id="UTC") as context:
        context.set_default_timeout(90_000)
        form = {"username": "ana", "password": PASSWORD}
        context.request.post(f"{url}/sign-in", form=form)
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
