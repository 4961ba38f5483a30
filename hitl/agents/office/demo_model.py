"""The office demo model: the forms of request that it follows, and its replies in Markdown."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import date, datetime, timedelta
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage
from pydantic import ValidationError

from hitl import i18n
from hitl.agents import demo_model, language, mail
from hitl.agents.demo_model import Outcome, call
from hitl.agents.markdown import escape, quote
from hitl.agents.office.tools import REVIEW_ABOVE, Order, is_small_refund
from hitl.i18n import N_, _

Request = tuple[str, dict[str, Any]]
"""A tool's name, and its arguments."""

# These two requests are known only word for word. One shows a mistake, the other three actions.
STAGED = N_("Refund Kim's broken lamp (a staged mistake)")
_STAGED_SPELLINGS = {STAGED: "en", "给 Kim 坏掉的灯退款（故意出错的演示）": "zh_Hans"}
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
_LENGTH = "(?P<hours>[1-9]) hour"
_TO = rf"(?P<to>{mail.ADDRESS})"
_ORDER = r"(?P<order>\d{1,9})"
_AMOUNT = r"(?P<amount>\d{1,7}(?:\.\d\d?)?)"
_LINE = r"[^\r\n]{1,200}?"
_TOPIC = r"[^\r\n@]{1,200}?"  # an address in it was meant for something else
_TITLE = rf"(?P<title>{_TOPIC})"
_SUBJECT = rf"[,，] ?主题[:：](?P<subject>{_TOPIC})[,，] ?内容"
_END = "[.。]?"
_EXACT = r"(?P<tool>\S+) (?P<args>\{.*\})"
# The forms of each language, with their tools. An exact call names its own.
_FORMS = {
    "en": {
        rf"call {_EXACT}": "",
        r"(?:draft a notice|call draft_notice to record): *(?P<text>.+)": "draft_notice",
        rf"email {_TO} about (?P<subject>{_TOPIC}) saying (?P<body>.+)": "send_email",
        rf"email {_TO}: *(?P<body>.+)": "send_email",
        rf"schedule a meeting {_WHEN} about {_TITLE}{_END}": "schedule_meeting",
        rf"book an? {_LENGTH} {_TITLE} {_WHEN}(?: with {_TO})?{_END}": "schedule_meeting",
        rf"look up order {_ORDER}{_END}": "look_up_order",
        rf"what(?:'s|’s| is) the status of order {_ORDER}\??": "look_up_order",
        rf"refund (?:{_AMOUNT} on )?order {_ORDER}{_END}": "refund_order",
        rf"delete customer (?P<customer>{_LINE}){_END}": "delete_customer",
    },
    "zh_Hans": {
        rf"调用 {_EXACT}": "",
        r"(?:起草通知|调用 ?draft_notice ?记录)[:：](?P<text>.+)": "draft_notice",
        r"通知大家[:：，]?+(?P<text>.+)": "draft_notice",
        rf"给 ?{_TO} ?发邮件(?:{_SUBJECT})?[:：](?P<body>.+)": "send_email",
        rf"安排 ?{_DAY} ?{_HOUR}的会议[,，] ?讨论{_TITLE}{_END}": "schedule_meeting",
        rf"查询订单 ?{_ORDER}{_END}": "look_up_order",
        rf"给订单 ?{_ORDER} ?退款(?: ?{_AMOUNT} ?元)?{_END}": "refund_order",
        rf"删除客户(?P<customer>{_LINE}){_END}": "delete_customer",
    },
}
_SUBJECT_LENGTH = 60


def read(message: str, tools: Sequence[str], today: date) -> list[Request]:
    """Return what the message asks for. A refund with no amount is of all that is left."""
    text = message.strip()
    if text == THREE_AT_ONCE:
        return [request for one in _THREE for request in read(one, tools, today)]
    if text in _STAGED_SPELLINGS:
        return [("find_orders", {"customer": "Kim"})]
    _language, tool, typed = _match(text)
    if typed.get("tool") in tools:
        with suppress(ValueError, RecursionError):
            return [(typed["tool"], json.loads(typed["args"]))]
    return [(tool, _arguments(tool, typed, today))] if tool and all(typed.values()) else []


def language_of(messages: Sequence[BaseMessage]) -> str:
    """Return the language of the form that the latest request is in, or else of its page."""
    text = _typed(messages)
    return _STAGED_SPELLINGS.get(text) or _match(text)[0] or language.of_request(messages)


def _typed(messages: Sequence[BaseMessage]) -> str:
    return next((m.text.strip() for m in reversed(messages) if m.type == "human"), "")


def _match(text: str) -> tuple[str, str, dict[str, str]]:
    """Return the language and the tool of the text's form, and what fills its blanks."""
    for name, forms in _FORMS.items():
        for form, tool in forms.items():
            if found := re.fullmatch(f"(?:please |请)?{form}", text, re.I | re.S | re.A):
                return name, tool, {k: v.strip() for k, v in found.groupdict().items() if v}
    return "", "", {}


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


_LIST_OF_FORMS = N_(
    "I have done nothing. I am a demo model, and follow only these forms, one in each message:\n\n"
    "- “Draft a notice: The office closes at 3 pm.”\n"
    "- “Email kim@example.com about lunch saying See you at noon.”\n"
    "- “Schedule a meeting tomorrow at 10 am about the budget”\n"
    "- “Look up order 1042”\n"
    "- “Refund 80 on order 1042”\n"
    "- “Delete customer Sam Rivera”"
)
_ACTIONS = {
    "draft_notice": N_("record the notice"),
    "send_email": N_("send the email"),
    "schedule_meeting": N_("schedule the meeting"),
    "look_up_order": N_("look up the order"),
    "find_orders": N_("find the orders"),
    "refund_order": N_("refund the order"),
    "delete_customer": N_("delete the customer"),
}
_ADMISSION = N_(
    "**This mistake is staged:** I have picked the wrong order. Choose the right one on the card, "
    "then press Edit."
)


def reply(messages: Sequence[BaseMessage], tools: Sequence[str]) -> AIMessage:
    """Return the next message in the conversation."""
    with i18n.using(language_of(messages)):
        return _reply(_typed(messages), demo_model.outcomes(messages), tools)


def _reply(text: str, outcomes: list[Outcome], tools: Sequence[str]) -> AIMessage:
    requests = read(text, tools, datetime.now().astimezone().date())
    refunds_the_rest = _match(text)[1] == "refund_order" and "amount" not in requests[0][1]
    if not outcomes:
        if refunds_the_rest:
            requests = [("look_up_order", requests[0][1])]
        calls = [call(name, args) for name, args in requests]
        return AIMessage("" if calls else _(_LIST_OF_FORMS), tool_calls=calls)
    if text in _STAGED_SPELLINGS and (outcomes[0].name, outcomes[0].kind) == ("find_orders", "ran"):
        return AIMessage(_(_ADMISSION), tool_calls=[call("refund_order", {**_WRONG_ORDER})])
    order = _order(outcomes[0])
    if refunds_the_rest and order and order.amount_left and outcomes[0].edited is None:
        args = {**requests[0][1], "amount": order.amount_left}
        return AIMessage("", tool_calls=[call("refund_order", args)])
    return AIMessage("\n\n".join(map(report, outcomes)))


def report(outcome: Outcome) -> str:
    """Describe the outcome of one call."""
    name, order = escape(outcome.name), _order(outcome)
    action = _(_ACTIONS[outcome.name]) if outcome.name in _ACTIONS else _("run {name}", name=name)
    text, quoted = escape(_describe(order) if order else outcome.text), ""
    if outcome.kind == "failed":
        text = _("I could not {action}. {result}", action=action, result=text)
    elif outcome.kind == "rejected":
        text = _("The reviewer rejected this, so I did not {action}.", action=action)
        if quoted := outcome.text:
            text = _("{sentence} Their reason:", sentence=text)
    elif outcome.kind == "answered":
        text = _("I did not {action}. The reviewer answered instead:", action=action)
        quoted = outcome.text
    elif outcome.name not in _ACTIONS:
        text, quoted = _("I ran {name}. Its result:", name=name), outcome.text
    elif outcome.name == "draft_notice":
        quoted = str(outcome.args.get("text", ""))
    elif outcome.name == "refund_order" and is_small_refund(outcome.proposed):
        note = _("{sentence} I ask for approval only when a refund is above {limit}.")
        text = note.format(sentence=text, limit=REVIEW_ABOVE)
    if outcome.edited is not None:
        text = _("The reviewer edited this first. {sentence}", sentence=text)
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
