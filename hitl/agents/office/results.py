"""The office tools' results. Each has a Chinese translation, for the demo model's replies."""

import re
from dataclasses import dataclass


@dataclass(frozen=True)
class Sentence:
    """One result, with `{named}` blanks."""

    english: str
    chinese: str

    def format(self, **values: object) -> str:
        """Return the English sentence with its blanks filled in."""
        return self.english.format(**values)

    def parse(self, text: str) -> dict[str, str] | None:
        """Return the values of the blanks, or None if the text is not this sentence."""
        pattern = re.sub(r"\\\{(\w+)\\\}", r"(?P<\1>.*?)", re.escape(self.english))
        match = re.fullmatch(pattern, text, re.DOTALL)
        return match.groupdict() if match else None


NOTICE_RECORDED = Sentence("Recorded the notice.", "通知已记录。")
EMAIL_SENT = Sentence("Sent the email “{subject}” to {to}.", "已把邮件“{subject}”发给 {to}。")
EMAIL_PARTLY_SENT = Sentence(
    "The email “{subject}” went to {to}, but the mail server refused {refused}.",
    "已把邮件“{subject}”发给 {to}，但邮件服务器拒收了 {refused}。",
)
EMAIL_IN_OUTBOX = Sentence(
    "Put the email “{subject}” to {to} in the outbox. It was not sent: no mail server is set up.",
    "给 {to} 的邮件“{subject}”已存入发件箱。因为没有设置邮件服务器，邮件并未发出。",
)
MEETING_SAVED = Sentence(
    "Saved “{title}” as a calendar file: {day} at {start}, for {minutes} minutes.",
    "已把“{title}”存为日历文件：{day} {start} 开始，时长 {minutes} 分钟。",
)
ORDER_FOUND = Sentence(
    "Sample order {order} ({item}) for {customer}: {paid} paid, {refunded} refunded, "
    "{left} can still be refunded.",
    "示例订单 {order}（{item}），客户 {customer}：已付 {paid}，已退 {refunded}，还可退 {left}。",
)
NO_SUCH_ORDER = Sentence(
    "There is no order {order}. The sample orders are {known}.",
    "没有订单 {order}。示例订单有：{known}。",
)
REFUNDED = Sentence(
    "Refunded {amount} on sample order {order}; {left} can still be refunded.",
    "已为示例订单 {order} 退款 {amount}，还可退 {left}。",
)
REFUND_TOO_LARGE = Sentence(
    "Cannot refund {amount} on sample order {order}: only {left} of the {paid} paid is left.",
    "无法为示例订单 {order} 退款 {amount}：已付 {paid}，只剩 {left} 可退。",
)
CUSTOMER_DELETED = Sentence(
    "Deleted sample customer {number}, {name}.", "已删除 {number} 号示例客户 {name}。"
)
NO_SUCH_CUSTOMER = Sentence(
    "There is no customer “{customer}”. The sample customers are: {known}.",
    "没有客户“{customer}”。示例客户有：{known}。",
)

_SENTENCES = [value for value in list(globals().values()) if isinstance(value, Sentence)]


def in_chinese(text: str) -> str:
    """Translate a tool's result into Chinese, or return it unchanged if it is not known."""
    for sentence in _SENTENCES:
        if (values := sentence.parse(text)) is not None:
            return sentence.chinese.format(**values)
    return text
