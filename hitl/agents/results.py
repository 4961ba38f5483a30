"""The built-in tools' results. They are stored in English, and each has a Chinese translation."""

import re
from collections.abc import Sequence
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

REPORT_SAVED = Sentence("Saved the report.", "报告已保存。")
REPORT_EMAILED = Sentence("Emailed it to {to}.", "已发邮件给 {to}。")
REPORT_PARTLY_EMAILED = Sentence(
    "Emailed it to {to}. The mail server refused {refused}.",
    "已发邮件给 {to}，但邮件服务器拒收了 {refused}。",
)
REPORT_IN_OUTBOX = Sentence(
    "The email to {to} is in the outbox. It was not sent: no mail server is set up.",
    "给 {to} 的邮件已存入发件箱。因为没有设置邮件服务器，邮件并未发出。",
)
SYSTEM_ERRORS = [
    Sentence("Permission denied", "没有权限"),
    Sentence("No such file or directory", "文件或文件夹不存在"),
    Sentence("No space left on device", "磁盘空间不足"),
]
# Parts of results, and the failures of sending and saving.
_OTHERS = [
    Sentence("Saved the report. {cause}", "报告已保存。{cause}"),
    Sentence("a deleted customer", "（已删除）"),
    Sentence("Nothing could be saved in {folder}: {cause}.", "无法保存到 {folder}：{cause}。"),
    Sentence("The email needs a recipient.", "邮件需要收件人。"),
    Sentence("'{address}' is not an email address.", "“{address}”不是邮箱地址。"),
    Sentence("The subject must be a single line.", "主题只能有一行。"),
    Sentence(
        "The mail server refused the email (code {code}).", "邮件服务器拒收了邮件（代码 {code}）。"
    ),
    Sentence("The mail server refused {refused}.", "邮件服务器拒收了 {refused}。"),
    Sentence(
        "The mail server stopped answering, so the email may or may not have been sent. "
        "Check before sending it again.",
        "邮件服务器中途不再响应，无法确定邮件是否已发出。再次发送前请先核实。",
    ),
    Sentence("The email was not sent: {cause}.", "邮件没有发出：{cause}。"),
    Sentence(
        "the mail server's certificate is not trusted ({detail})",
        "邮件服务器的证书不受信任（{detail}）",
    ),
    Sentence(
        "the user name or password has a character outside ASCII, which cannot be sent",
        "用户名或密码含有 ASCII 以外的字符，无法发送",
    ),
    Sentence(
        "the mail server did not accept the user name and password", "邮件服务器不接受用户名和密码"
    ),
    Sentence(
        "the mail server does not offer the secure connection or sign-in that the settings ask for",
        "邮件服务器不支持设置所要求的安全连接或登录方式",
    ),
    Sentence(
        "the mail server refused the connection (code {code})", "邮件服务器拒绝连接（代码 {code}）"
    ),
    Sentence("the mail server could not be reached", "无法连接邮件服务器"),
]
_NAMED = [value for value in list(globals().values()) if isinstance(value, Sentence)]
_SENTENCES = (*_NAMED, *_OTHERS, *SYSTEM_ERRORS)
_LONGEST = 4000  # Another tool's long result would be slow to compare.


def in_chinese(text: str, sentences: Sequence[Sentence] = _SENTENCES) -> str:
    """Translate a tool's result into Chinese, or return it unchanged if it is not known."""
    # Of two sentences that begin alike, the longer is the one that was meant.
    for sentence in sorted(sentences, key=lambda one: -len(one.english)):
        if len(text) <= _LONGEST and (values := sentence.parse(text)) is not None:
            for name in values.keys() & {"cause", "customer"}:
                values[name] = in_chinese(values[name], sentences)
            return sentence.chinese.format(**values)
    return text
