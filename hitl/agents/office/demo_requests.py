"""The forms of request that the demo model follows. A whole message fits one, or asks nothing."""

import json
import re
from collections.abc import Sequence
from datetime import date, timedelta
from typing import Any

from hitl.agents import mail

Request = tuple[str, dict[str, Any]]
"""A tool's name, and its arguments."""

# The chat's example of three actions on one card. It is known only word for word.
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
    if exact := exact_call(text, tools):
        return [exact]
    for tool, forms in _FORMS.items():
        for form in forms:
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
