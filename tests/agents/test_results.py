from pathlib import Path

import pytest
from streamlit.testing.v1 import AppTest

from hitl import Desk, smtp_errors
from hitl.agents import results
from tests.kit import Chat, approve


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
        (
            "Sample order 1044 (office chair) for a deleted customer: 9.00 paid, 0.00 refunded, "
            "9.00 can still be refunded.",
            "示例订单 1044（办公椅），客户 （已删除）：已付 9.00，已退 0.00，还可退 9.00。",
        ),
        ("“Amount” is not valid: it should be greater than 0.", "“金额”无效：应大于 0。"),
        (
            "The sample records are not available: database is locked.",
            "示例数据不可用：数据库被锁定。",
        ),
        ("Search results: 3.", "搜索到 3 条结果。"),
        ("Another tool's {result}.", "Another tool's {result}."),
    ],
)
def test_known_result_is_translated_with_its_parts(english, chinese):
    assert results.in_chinese(english) == chinese


@pytest.mark.parametrize(
    ("message", "words"),
    [
        ("给订单 1042 退款 80 元", "订单：1042（台灯）\n原因：客户要求"),
        ("删除客户王芳", "3 号示例客户已于"),
        ("Delete customer 王芳", "Sample customer 3 was deleted"),
    ],
)
def test_a_receipt_is_in_the_language_of_its_conversation(message, words):
    with Desk.open(["office"]) as desk:
        (c := Chat(desk, agent="office")).send(message)
        c.decide(approve())
    [file] = Path(".hitl/files").glob("*/*.txt")
    assert words in file.read_text(encoding="utf-8")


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
