"""The office tools' forms, effects and refusals."""

import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import timedelta

import jsonschema
import pytest
from icalendar import Calendar

from hitl import NotAllowed
from hitl.agents.office.tools import FILE_NAME

EMAIL = {"to": "kim@example.com", "subject": "Hi", "body": "Hello"}
MEETING = {"title": "Budget", "day": "2031-04-02", "start": "09:30"}


def test_a_notice_is_a_new_file_that_holds_exactly_its_text(run, settings):
    text = "  明天开会。\r\n../../x\n"
    first, second = (run("draft_notice", text=text).artifact["files"] for _ in range(2))
    assert first != second
    assert first[0].startswith("notices/")
    assert (settings.files_dir / first[0]).read_bytes() == text.encode()


def test_every_field_has_a_label_and_long_text_is_marked(tools):
    fields = {
        (name, key): field
        for name, tool in tools.items()
        for key, field in tool.args_schema.model_json_schema()["properties"].items()
    }
    assert all(field["title"] and field["description"] for field in fields.values())
    long = [key for key, field in fields.items() if field.get("format") == "multiline"]
    assert long == [("draft_notice", "text"), ("send_email", "body")]


@pytest.mark.parametrize(
    ("name", "args", "label"),
    [
        ("draft_notice", {"text": ""}, "Text"),
        ("send_email", EMAIL | {"to": "kim"}, "To"),
        ("send_email", EMAIL | {"cc": ["a@example.com, b@example.com"]}, "Copy to"),
        ("send_email", EMAIL | {"subject": "Hi\nBcc: eve@example.com"}, "Subject"),
        ("schedule_meeting", MEETING | {"start": "25:00"}, "Start time"),
        ("schedule_meeting", MEETING | {"minutes": 0}, "Length"),
        ("refund_order", {"order": 1042, "amount": -5}, "Amount"),
        ("refund_order", {"order": 1042, "amount": True}, "Amount"),
        ("refund_order", {"order": 1042}, "Amount"),
        ("refund_order", {"order": 10**18, "amount": 5}, "Order"),
    ],
)
def test_bad_arguments_are_refused_by_schema_and_tool(run, tools, settings, name, args, label):
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(args, tools[name].args_schema.model_json_schema())
    result = run(name, **args)
    assert (result.status, result.text.split(" is ")[0]) == ("error", f"“{label}”")
    assert not settings.files_dir.exists()


def test_a_meeting_is_a_calendar_file(run, saved):
    details = {"title": "预算; Q3, 复盘", "attendees": ["kim@example.com"], "reminder": True}
    run("schedule_meeting", **MEETING | details, minutes=45)
    [event] = Calendar.from_ical(saved("meetings")[0]).events
    assert (event["summary"], event["attendee"]) == ("预算; Q3, 复盘", "mailto:kim@example.com")
    assert event.start.isoformat() == "2031-04-02T09:30:00"
    assert event.duration == timedelta(minutes=45)
    assert [alarm["trigger"].dt for alarm in event.walk("VALARM")] == [timedelta(minutes=-15)]


def test_refunds_add_up_exactly_and_stop_at_what_was_paid(run, saved):
    for amount in (0.1, 0.2, 19.99, 59.71):
        assert run("refund_order", order=1042, amount=amount).status == "success"
    refused = run("refund_order", order=1042, amount=0.01)
    assert refused.status == "error"
    assert "only 0.00 of the 80.00 paid is left" in refused.text
    assert len(saved("receipts")) == 4


def test_a_fraction_of_a_cent_is_refused(run):
    assert "two decimals" in run("refund_order", order=1042, amount=1.005).text


@pytest.mark.slow
def test_threads_cannot_refund_more_than_was_paid(run):
    with ThreadPoolExecutor(12) as pool:
        results = pool.map(lambda _: run("refund_order", order=1042, amount=30), range(12))
    assert sorted(result.status for result in results) == ["error"] * 10 + ["success"] * 2


@pytest.mark.slow
def test_processes_cannot_refund_more_than_was_paid(run, settings, saved, pytestconfig):
    script = (
        "import sys\n"
        "from hitl.agents.office import tools\n"
        "from hitl.settings import Settings\n"
        "own = tools.own_tools(Settings(data_dir=sys.argv[1]))\n"
        "[refund] = [tool for tool in own if tool.name == 'refund_order']\n"
        "print(flush=True); input()\n"
        "for _ in range(60): refund.invoke({'order': 1042, 'amount': 1})\n"
    )
    command = [sys.executable, "-c", script, str(settings.data_dir)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "cwd": pytestconfig.rootpath}
    with subprocess.Popen(command, **pipes) as one, subprocess.Popen(command, **pipes) as two:
        for process in (one, two):
            process.stdout.readline()
        for process in (one, two):
            process.stdin.write(b"\n")
            process.stdin.flush()
    assert len(saved("receipts")) == 80
    assert '"amount_refunded": 80.0, "amount_left": 0.0' in run("look_up_order", order=1042).text


def test_a_refund_whose_receipt_cannot_be_saved_does_not_happen(run, settings):
    settings.data_dir.mkdir()
    settings.files_dir.touch()
    result = run("refund_order", order=1042, amount=10)
    assert result.status == "error"
    assert str(settings.data_dir) not in result.text
    assert '"amount_refunded": 0.0, "amount_left": 80.0' in run("look_up_order", order=1042).text


@pytest.mark.parametrize("customer", ["1", "kim", "Kim Lee", "KIM@example.com"])
def test_a_deleted_customer_is_gone_and_their_order_stays(run, customer):
    assert run("delete_customer", customer=customer).text == "Deleted sample customer 1, Kim Lee."
    again = run("delete_customer", customer=customer)
    assert again.status == "error"
    assert again.text.endswith("The sample customers are: Sam Rivera, 王芳, Priya Nair.")
    assert '"customer": null' in run("look_up_order", order=1042).text


def test_samples_from_a_newer_version_are_left_alone(run, settings):
    run("look_up_order", order=1042)
    with closing(sqlite3.connect(settings.data_dir / FILE_NAME)) as database:
        assert database.execute("PRAGMA user_version").fetchone() == (2,)
        database.execute("PRAGMA user_version = 99")
    assert "newer version" in run("refund_order", order=1042, amount=1).text


@pytest.mark.parametrize(
    ("name", "args"),
    [
        ("draft_notice", {"text": "Hello"}),
        ("send_email", {"to": "kim@example.com", "subject": "Hi", "body": "Hello"}),
        ("schedule_meeting", {"title": "Budget", "day": "2041-03-01", "start": "10:00"}),
        ("refund_order", {"order": 1042, "amount": 50.01}),
        ("delete_customer", {"customer": "Sam Rivera"}),
    ],
)
def test_a_tool_with_effects_refuses_to_run_without_an_approval(tools, settings, name, args):
    with pytest.raises(NotAllowed):
        tools[name].invoke(args)
    assert not settings.files_dir.exists()
