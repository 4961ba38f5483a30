"""The office demo model: the forms of request that it follows, and its replies.

Each pair of texts holds the English, then the Chinese. Replies are Markdown.
"""

import json
import re
from collections.abc import Sequence
from datetime import date, datetime, timedelta
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage
from pydantic import ValidationError

from hitl.agents import demo_model, mail
from hitl.agents.demo_model import Outcome, call
from hitl.agents.markdown import escape, quote
from hitl.agents.office import forms
from hitl.agents.office.tools import REVIEW_ABOVE, Order, is_small_refund
from hitl.i18n import N_, _

Request = tuple[str, dict[str, Any]]
"""A tool's name, and its arguments."""

# These two requests are known only word for word. One shows a mistake, the other three actions.
STAGED = N_("Refund Kim's broken lamp (a staged mistake)")
_STAGED_SPELLINGS = (STAGED, "给 Kim 坏掉的灯退款（故意出错的演示）")
_WRONG_ORDER = {"order": 1046, "amount": 80.0, "reason": "Damaged"}
_THREE = (
    "Draft a notice: We move on Monday",
    "email kim@example.com: Please pack your desk",
    "schedule a meeting tomorrow at 10 am about the move",
)
THREE_AT_ONCE = "; ".join(_THREE)

_DAYS_AHEAD = {"today": 0, "tomorrow": 1, "今天": 0, "明天": 1}
_WEEKDAYS = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]
_WEEKDAYS += [f"周{day}" for day in "一二三四五六日"]
_HOURS = [*"一二三四五六七八九十", "十一", "十二"]

_DAY = rf"(?:on )?(?P<day>{'|'.join([*_DAYS_AHEAD, *_WEEKDAYS])}|\d{{4}}-\d\d-\d\d)"
_WHEN = rf"{_DAY} at (?P<hour>1[0-2]|[1-9])(?::(?P<minute>[0-5]\d))? ?(?P<half>[ap]m)"
_HOUR = rf"(?!上午 ?(?:十二|12))(?P<half>[上下]午) ?(?P<hour>1[0-2]|[1-9]|{'|'.join(_HOURS)}) ?点"
_TO = rf"(?P<to>{mail.ADDRESS})"
_ORDER = r"(?P<order>\d{1,9})"
_AMOUNT = r"(?P<amount>\d{1,7}(?:\.\d\d?)?)"
_LINE = r"[^\r\n]{1,200}?"
_END = "[.。]?"
_FORMS = {
    "draft_notice": [
        r"(?:draft a notice|call draft_notice to record): *(?P<text>.+)",
        r"(?:(?:起草通知|调用 ?draft_notice ?记录)[:：]|通知大家[:：，]?+)(?P<text>.+)",
    ],
    "send_email": [
        rf"email {_TO} about (?P<subject>{_LINE}) saying (?P<body>.+)",
        rf"email {_TO}: *(?P<body>.+)",
        rf"给 ?{_TO} ?发邮件[:：](?P<body>.+)",
        rf"给 ?{_TO} ?发邮件[,，] ?主题[:：](?P<subject>{_LINE})[,，] ?内容[:：](?P<body>.+)",
    ],
    "schedule_meeting": [
        rf"schedule a meeting {_WHEN} about (?P<title>{_LINE}){_END}",
        rf"book an? (?P<hours>[1-9]) hour (?P<title>{_LINE}) {_WHEN}(?: with {_TO})?{_END}",
        rf"安排 ?{_DAY} ?{_HOUR}的会议[,，] ?讨论(?P<title>{_LINE}){_END}",
    ],
    "look_up_order": [
        rf"(?:look up order |查询订单 ?){_ORDER}{_END}",
        rf"what(?:'s|’s| is) the status of order {_ORDER}\??",
    ],
    "refund_order": [
        rf"refund (?:{_AMOUNT} on )?order {_ORDER}{_END}",
        rf"给订单 ?{_ORDER} ?退款(?: ?{_AMOUNT} ?元)?{_END}",
    ],
    "delete_customer": [rf"(?:delete customer |删除客户)(?P<customer>{_LINE}){_END}"],
}
_SUBJECT_LENGTH = 60


def read(message: str, tools: Sequence[str], today: date) -> list[Request]:
    """Return what the message asks for. A refund with no amount is of all that is left."""
    text = message.strip()
    if text == THREE_AT_ONCE:
        return [request for one in _THREE for request in read(one, tools, today)]
    if text in _STAGED_SPELLINGS:
        return [("find_orders", {"customer": "Kim"})]
    if exact := exact_call(text, tools):
        return [exact]
    for tool, spellings in _FORMS.items():
        for form in spellings:
            if found := re.fullmatch(f"(?:please |请)?{form}", text, re.I | re.S | re.A):
                typed = {name: value.strip() for name, value in found.groupdict().items() if value}
                return [(tool, _arguments(tool, typed, today))] if all(typed.values()) else []
    return []


def exact_call(text: str, tools: Sequence[str]) -> Request | None:
    """Read `call TOOL {"name": "value"}`, whose arguments are used exactly as typed."""
    found = re.fullmatch(r"(?:call|调用) ([\w-]+) (\{.*\})", text.strip(), re.I | re.S)
    try:
        return (found[1], json.loads(found[2])) if found and found[1] in tools else None
    except (ValueError, RecursionError):
        return None


def _arguments(tool: str, typed: dict[str, str], today: date) -> dict[str, Any]:
    if tool == "schedule_meeting":
        return _meeting(typed, today)
    if tool == "send_email":
        subject = typed.get("subject") or typed["body"].splitlines()[0][:_SUBJECT_LENGTH]
        return {"to": typed["to"], "subject": subject, "body": typed["body"]}
    args: dict[str, Any] = {"order": int(typed["order"])} if "order" in typed else dict(typed)
    if "amount" in typed:
        args["amount"] = float(typed["amount"])
    return args


def _meeting(typed: dict[str, str], today: date) -> dict[str, Any]:
    title, day = typed["title"], typed["day"].lower()
    if day in _DAYS_AHEAD:
        day = str(today + timedelta(_DAYS_AHEAD[day]))
    elif day in _WEEKDAYS:
        day = str(today + timedelta((_WEEKDAYS.index(day) - today.weekday()) % 7 or 7))
    hour = _HOURS.index(typed["hour"]) + 1 if typed["hour"] in _HOURS else int(typed["hour"])
    hour = hour % 12 + (12 if typed["half"].lower() in ("pm", "下午") else 0)
    start = f"{hour:02}:{typed.get('minute', '00')}"
    args: dict[str, Any] = {"title": title[0].upper() + title[1:], "day": day, "start": start}
    if "hours" in typed:
        args["minutes"] = 60 * int(typed["hours"])
    if "to" in typed:
        args["attendees"] = [typed["to"]]
    return args


_LISTS_OF_FORMS = (
    "I have done nothing. I am a demo model, and follow only these forms, one in each message:\n\n"
    "- “Draft a notice: The office closes at 3 pm.”\n"
    "- “Email kim@example.com about lunch saying See you at noon.”\n"
    "- “Schedule a meeting tomorrow at 10 am about the budget”\n"
    "- “Look up order 1042”\n"
    "- “Refund 80 on order 1042”\n"
    "- “Delete customer Sam Rivera”",
    "我什么都没有做。我是演示模型，只能照下面的句式办事，每条消息一件：\n\n"
    "- “起草通知：周五下午三点下班。”\n"
    "- “给 kim@example.com 发邮件，主题：午餐，内容：中午见。”\n"
    "- “安排明天上午十点的会议，讨论预算”\n"
    "- “查询订单 1042”\n"
    "- “给订单 1042 退款 80 元”\n"
    "- “删除客户王芳”",
)
_ACTIONS = {
    "draft_notice": ("record the notice", "记录通知"),
    "send_email": ("send the email", "发送邮件"),
    "schedule_meeting": ("schedule the meeting", "安排会议"),
    "look_up_order": ("look up the order", "查询订单"),
    "find_orders": ("find the orders", "查找订单"),
    "refund_order": ("refund the order", "退款"),
    "delete_customer": ("delete the customer", "删除客户"),
}
_REPORTS = {
    "ran": ("{result}", "{result}"),
    "failed": ("I could not {action}. {result}", "未能{action}。{result}"),
    "rejected": (
        "The reviewer rejected this, so I did not {action}.",
        "审核人拒绝了，所以我没有{action}。",
    ),
    "answered": (
        "I did not {action}. The reviewer answered instead:",
        "我没有{action}。审核人的答复是：",
    ),
}
_ADMISSION = (
    "**This mistake is staged:** I have picked the wrong order. Choose the right one on the card, "
    "then press Edit.",
    "**这是故意安排的错误**：我选错了订单。请在卡片上选出正确的订单，再按“修改”。",
)
_SMALL_REFUND = (
    f" I ask for approval only when a refund is above {REVIEW_ABOVE}.",
    f"退款超过 {REVIEW_ABOVE} 时，我才会请求批准。",
)


def reply(messages: Sequence[BaseMessage], tools: Sequence[str]) -> AIMessage:
    """Return the next message in the conversation."""
    typed = next((m.text for m in reversed(messages) if m.type == "human"), "")
    chinese, outcomes = forms.asked_in_chinese(messages), demo_model.outcomes(messages)
    requests = read(typed, tools, datetime.now().astimezone().date())
    refunds_the_rest = not exact_call(typed, tools) and any(
        name == "refund_order" and "amount" not in args for name, args in requests
    )
    if not outcomes:
        if refunds_the_rest:
            requests = [("look_up_order", requests[0][1])]
        calls = [call(name, args) for name, args in requests]
        return AIMessage("" if calls else _LISTS_OF_FORMS[chinese], tool_calls=calls)
    was_listed = (outcomes[0].name, outcomes[0].kind) == ("find_orders", "ran")
    if was_listed and typed.strip() in _STAGED_SPELLINGS:
        return AIMessage(_ADMISSION[chinese], tool_calls=[call("refund_order", {**_WRONG_ORDER})])
    order = _order(outcomes[0])
    if refunds_the_rest and order and order.amount_left and outcomes[0].edited is None:
        args = {**requests[0][1], "amount": order.amount_left}
        return AIMessage("", tool_calls=[call("refund_order", args)])
    with forms.in_language_of(messages):
        return AIMessage("\n\n".join(report(outcome, chinese) for outcome in outcomes))


def report(outcome: Outcome, chinese: bool) -> str:
    """Describe the outcome of one call."""
    name, order = escape(outcome.name), _order(outcome)
    action = _ACTIONS.get(outcome.name, (f"run {name}", f"运行 {name}"))[chinese]
    result = escape(_describe(order) if order else outcome.text)
    text, quoted = _REPORTS[outcome.kind][chinese].format(action=action, result=result), ""
    if outcome.kind in ("rejected", "answered"):
        quoted = outcome.text
        text += (
            (" Their reason:", "理由是：")[chinese] if outcome.kind == "rejected" and quoted else ""
        )
    elif outcome.kind == "ran" and outcome.name not in _ACTIONS:
        text, quoted = (
            (f"I ran {name}. Its result:", f"已运行 {name}，结果是：")[chinese],
            outcome.text,
        )
    elif outcome.kind == "ran" and outcome.name == "draft_notice":
        quoted = str(outcome.args.get("text", ""))
    elif outcome.kind == "ran" and outcome.name == "refund_order":
        text += _SMALL_REFUND[chinese] if is_small_refund(outcome.proposed) else ""
    if outcome.edited is not None:
        text = ("The reviewer edited this first. ", "审核人先做了修改。")[chinese] + text
    return f"{text}\n\n{quote(quoted)}" if quoted else text


def _order(outcome: Outcome) -> Order | None:
    """Return the order that a look-up found. In the Lab, a person may have typed any result."""
    try:
        found = (outcome.name, outcome.kind) == ("look_up_order", "ran")
        return Order.model_validate_json(outcome.text) if found else None
    except ValidationError:
        return None


def _describe(order: Order) -> str:
    return _(
        "Sample order {order} ({item}) for {customer}: {paid} paid, {refunded} refunded, "
        "{left} can still be refunded.",
        order=order.order,
        item=_(order.item),
        customer=order.customer or _("a deleted customer"),
        paid=f"{order.amount_paid:.2f}",
        refunded=f"{order.amount_refunded:.2f}",
        left=f"{order.amount_left:.2f}",
    )
