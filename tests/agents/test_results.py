import pytest
from streamlit.testing.v1 import AppTest

from hitl import smtp_errors
from hitl.agents import results


@pytest.mark.parametrize(
    ("english", "chinese"),
    [
        (
            "Saved the report. Emailed it to a@x.org. The mail server refused b@x.org.",
            "报告已保存。已发邮件给 a@x.org，但邮件服务器拒收了 b@x.org。",
        ),
        (
            f"The email was not sent: {smtp_errors.cause(OSError())}.",
            "邮件没有发出：无法连接邮件服务器。",
        ),
        ("Another tool's {result}.", "Another tool's {result}."),
    ],
)
def test_known_result_is_translated_with_its_parts(english, chinese):
    assert results.in_chinese(english) == chinese


def test_chinese_reader_sees_a_built_in_result_in_chinese():
    def page():
        from datetime import UTC, datetime

        from hitl import i18n
        from hitl.queries import Entry, Line
        from hitl.ui.chat import transcript

        details = {"name": "draft_notice", "state": "succeeded"}
        entry = Entry("tool", "Recorded the notice.", None, datetime.now(UTC), 1, "a", details)
        with i18n.using("zh_Hans"):
            transcript.draw_line("thread", Line(entry))

    app = AppTest.from_function(page, default_timeout=120).run()
    assert not app.exception
    assert "通知已记录。" in "".join(element.proto.body for element in app.get("html"))
