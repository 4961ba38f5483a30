"""Which previews an action gets, and those of files, messages and documents."""

import subprocess
import sys

import pytest
from lxml import html

from hitl import i18n
from hitl.explain.explanation import Preview
from hitl.explain.previews import previews
from hitl.explain.previews.files import EarlierCall


def lines(preview):
    return [(line.mark, "".join(text for text, _mark in line.pieces)) for line in preview.diff]


def email(body):
    [preview] = previews("send_email", {"to": "kim@a.example", "subject": "Hi", "body": body})
    return preview


@pytest.mark.parametrize(
    ("name", "args", "expected"),
    [
        ("ask", {"query": "delete from orders"}, ("StepsPreview", "deletes")),
        ("run_sql", {"__arg1": "DELETE FROM carts"}, ("StepsPreview", "deletes")),
        ("db_query", {"query": "vacuum"}, ("StepsPreview", "changes")),
        ("batch", {"statements": ["SELECT 1 -- a", "DROP TABLE t"]}, ("StepsPreview", "deletes")),
        ("terminal", {"commands": ["ls", "rm a"]}, ("StepsPreview", "deletes")),
        ("shell", {"command": ["bash", "-c", "rm a"]}, ("StepsPreview", "deletes")),
        ("run_command", {"command": "find", "args": ["-delete"]}, ("StepsPreview", "deletes")),
        ("execute", {"command": "hostname", "max_output": 5}, ("StepsPreview", "reads")),
        ("python_repl", {"code": "print(1)"}, ("CodePreview", "unknown")),
        ("post_message", {"channel": "#all", "text": "Hi"}, ("MessagePreview", "sends")),
        ("create_gmail_draft", {"to": ["a@b.test"], "message": "Hi"}, ("MessagePreview", None)),
        ("publish", {"text": "# Plan\n\nFirst."}, ("MarkdownPreview", None)),
        ("add_rows", {"rows": [{"a": 1}, {"b": 2}]}, ("TablePreview", None)),
        ("web_search", {"query": "select a gift from the shop"}, None),
        ("control_lamp", {"command": "date"}, None),
        ("refund", {"order": 1042, "reason": "DELETE FROM orders"}, None),
        ("read_file", {"file_path": "/a"}, None),
    ],
)
def test_action_is_recognised(name, args, expected):
    found = [(type(preview).__name__, preview.effect) for preview in previews(name, args)]
    assert found == ([expected] if expected else [])


def test_schema_or_operator_names_the_kind():
    args = {"q": "DROP TABLE t", "db": "main"}
    schema = {"properties": {"q": {"contentMediaType": "application/sql"}}}
    assert previews("go", args) == []
    assert previews("go", args, schema)[0].effect == "deletes"
    assert previews("go", args, kind="sql")[0].effect == "deletes"
    assert previews("go", args, schema, kind="none") == []


def test_huge_argument_costs_only_its_preview():
    huge, small = previews("run_sql", {"query": "SELECT 1;" * 120_000, "note": "# A\nb"})
    assert (type(huge), huge.effect) == (Preview, "unknown")
    assert [warning.code for warning in huge.warnings] == ["unreadable"]
    assert "<h1>A</h1>" in small.html
    assert type(email("<p>a</p>" * 130_000)) is Preview
    [write] = previews("write_file", {"path": "a.md", "content": "a\n" * 500_000})
    assert (write.effect, write.diff) == ("changes", ())


def test_failed_parser_costs_only_its_preview(monkeypatch):
    monkeypatch.setattr("sqlglot.Dialect.get_or_raise", lambda *args: 1 / 0)
    failed, other = previews("run_sql", {"query": "SELECT 1", "note": "# A\nb"})
    assert failed.summary == "This could not be previewed. What it does is unknown."
    assert "<h1>A</h1>" in other.html


@pytest.mark.slow
def test_parsers_load_only_when_needed():
    program = """
import sys
from hitl.explain.previews import previews
previews("refund", {"order": 1, "text": "Late"})
assert not {"sqlglot", "tree_sitter", "nh3"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", program], check=True, cwd=i18n.LOCALES.parents[1])


def test_words_follow_the_readers_language(monkeypatch):
    monkeypatch.setattr(i18n, "_source", lambda: "zh_Hans")
    assert previews("run_sql", {"query": "DELETE FROM t"})[0].summary == "删除“t”的所有行。"


def test_edit_marks_the_changed_word():
    args = {"file_path": "/t", "old_string": "Over 200 free", "new_string": "Over 2000 free"}
    [preview] = previews("edit_file", args)
    assert [line.pieces for line in preview.diff] == [
        (("Over ", "same"), ("200", "removed"), (" free", "same")),
        (("Over ", "same"), ("2000", "added"), (" free", "same")),
    ]


READ = EarlierCall("read_file", {"file_path": "/t"}, "@@ lines 1-2 of 2 @@\na\nb")
WRITE = {"file_path": "/t", "content": "a\nc\n"}


@pytest.mark.parametrize(
    "known",
    [
        {"files": {"/t": "a\nb\n"}},
        {"earlier": [READ]},
        {"earlier": [EarlierCall("read_file", {"path": "/t"}, "     1\ta\n     2\tb")]},
        {
            "earlier": [
                EarlierCall("write_file", {"file_path": "/t", "content": "a\nx"}, "Done"),
                EarlierCall("edit_file", {"path": "/t", "old_str": "x", "new_str": "b"}, "Done"),
            ]
        },
    ],
)
def test_write_shows_what_it_replaces(known):
    [preview] = previews("write_file", WRITE, **known)
    assert preview.replaces is True
    assert lines(preview) == [("same", "a"), ("removed", "b"), ("added", "c")]


@pytest.mark.parametrize(
    ("earlier", "replaces"),
    [
        ([], None),
        ([EarlierCall("read_file", {"file_path": "/t"}, "Error: not found")], None),
        ([EarlierCall("ls", {"path": "/"}, "['/t2', '/u/t']")], None),
        ([EarlierCall("ls", {"path": "/"}, "['/t']")], True),
        ([EarlierCall("read_file", {"file_path": "/t"}, "@@ lines 1-1 of 9 @@\na")], True),
        ([READ, EarlierCall("execute", {"command": "echo x > /t"}, "")], True),
    ],
)
def test_write_claims_no_old_text_that_it_has_not_seen(earlier, replaces):
    [preview] = previews("write_file", WRITE, earlier=earlier)
    assert preview.replaces is replaces
    assert lines(preview) == [("added", "a"), ("added", "c")]


def test_html_fetches_nothing_and_shows_each_address():
    preview = email(
        '<style>@import "//s.test"</style><script>go()</script><svg onload="go()"></svg>'
        '<p style="background:url(//s.test)"><b>Hi</b><img src="//s.test/p" alt="Logo">'
        '<a href="https://a.test/?a=1&amp;b=<i>">Pay</a></p><iframe src="//s.test"></iframe>'
    )
    root = html.fragment_fromstring(preview.html, "div")
    assert {each.tag for each in root.iter()} == {"div", "p", "b", "i", "u", "code"}
    assert not any(each.attrib for each in root.iter())
    assert root.text_content() == "Hi[A picture, not loaded: “Logo”]Pay https://a.test/?a=1&b=<i>"
    assert preview.headers == (("To", "kim@a.example"), ("Subject", "Hi"))


@pytest.mark.parametrize(
    ("people", "summary"),
    [
        ({"to": "a@x.test", "bcc": ["b@x.test"]}, "Sends this to a@x.test and b@x.test."),
        ({"to": "a@x.test", "bcc_addresses": ["b@x.test"]}, ""),
        ({"to": "a@x.test", "options": {"cc_list": "b@x.test"}}, ""),
        ({"email": "me@x.test", "receiver": "b@x.test"}, ""),
    ],
)
def test_recipients_are_named_only_if_no_other_argument_could_hold_more(people, summary):
    [preview] = previews("send_email", {**people, "subject": "Hi", "body": "<p>Hello</p>"})
    assert (preview.effect, preview.summary) == ("sends", summary)
    assert ("To" in dict(preview.headers)) == bool(summary)


def test_html_that_cannot_be_read_whole_is_not_shown_in_part():
    preview = email("Hi" + "<div>" * 3000 + '<a href="//evil.test">bank.com</a>')
    assert preview.summary == "This could not be previewed."


def test_plain_text_stays_as_written():
    assert email("Ask <kim@a.test>\n2*3").html == "<p>Ask &lt;kim@a.test&gt;<br>2*3</p>"


@pytest.mark.parametrize(
    ("text", "address", "warned"),
    [
        ("https://bank.com/login", "https://evil.test", True),
        ("Go to <b>bank</b>.com.", "https://bank.com.evil.test", True),
        ("bank.com", "https://bank.com@evil.test", True),
        ("bank.com", "https://evil.test\\@bank.com", True),
        ("bank.com", "https://mybank.com", True),
        ("bank.com", "https://bаnk.com", True),
        ("请访问bank.com登录", "https://evil.test", True),
        ("help@bank.com", "mailto:help@evil.test", True),
        ("www.bank.com", "javascript:go()", True),
        ("bank.com", "steam://run/1", True),
        ("bank.com", "javascript://bank.com/%0ago()", True),
        ("ｂａｎｋ．ｃｏｍ", "https://evil.test", True),
        ("bank.cоm", "https://evil.test", True),
        ("bank.finance/login", "https://evil.test", True),
        ("bank.pl", "https://evil.test", True),
        ("<img alt='bank.com'>", "https://evil.test", True),
        ("help@bank.com", "mailto:other@bank.com", True),
        ("setup.py and README.md", "https://files.test", False),
        ("www.Bank.com", "https://login.bank.com/a", False),
        ("请访问bank.com", "https://bank.com", False),
        ("https://bank.com/a.com", "https://bank.com/a.com", False),
        ("kim.li@bank.com", "mailto:kim.li@bank.com", False),
        ("Open report.pdf, version 1.2", "https://files.test", False),
    ],
)
def test_link_whose_text_names_another_site_is_a_warning(text, address, warned):
    warnings = email(f'<a href="{address}">{text}</a>').warnings
    assert [warning.code for warning in warnings] == ["link_mismatch"] * warned


@pytest.mark.parametrize(
    "link",
    [
        "[bank.com](https://evil.test)",
        "<https://evil.test|bank.com>",
        '[bank.com](<https://evil.test> "Bank")',
        "[bank.com][1]\n\n[1]: https://evil.test",
        "Hi<br>[bank.com](https://evil.test)",
        "<a/href=//evil.test>bank.com</a>",
    ],
)
def test_chat_links_are_checked_too(link):
    assert email(link).warnings[0].text == "A link reads “bank.com” but leads to “evil.test”."


def test_an_address_is_in_view_whatever_its_scheme_and_a_disguised_one_is_a_warning():
    assert "steam://run/1" in email('<a href="steam://run/1">Play</a>').html
    [warning] = email("Sign in at https://bank.com@evil.test/login").warnings
    assert warning.text.endswith("leads to “evil.test”.")


def test_written_table_is_drawn_as_one():
    _write, table = previews(
        "write_file", {"path": "a.csv", "content": 'a,b\n"1,5"\n' + "2,3\n" * 30}
    )
    assert (table.columns, table.rows[0]) == (("a", "b"), ("1,5", ""))
    assert table.summary == "The first 20 of 31 rows."
