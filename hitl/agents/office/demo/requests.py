"""Turns what a person has typed, over one message or several, into requests for tool calls."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import date

from hitl.agents.office.demo import meetings, messages, patterns, records
from hitl.agents.office.demo.patterns import COLON, QUOTED, Args, pattern

# The first that matches wins: the looser a Chinese pattern is, the later it comes.
_OPENINGS = {
    "send_email": messages.EMAIL,
    "draft_notice": messages.NOTICE,
    "delete_customer": records.DELETE,
    "refund_order": records.REFUND,
    "look_up_order": records.LOOK_UP,
    "schedule_meeting": meetings.MEETING,
}
_REQUIRED = {
    "draft_notice": ["text"],
    "send_email": ["to", "body"],
    "schedule_meeting": ["day", "start", "title"],
    "look_up_order": ["order"],
    "refund_order": ["order"],
    "delete_customer": ["customer"],
}
_POLITENESS = pattern(
    r"(?:[\s,，!！]|(?:[-*•]|\d[.)、])(?!\d)|(?:please|pls|kindly|hi|hello|hey|ok|okay|now|also|just"
    r"|first|next|finally|and|then|after that|(?:can|could|would|will) (?:you|we)|let'?s"
    r"|(?:i|we)(?: want| need| would like|['’]d like)(?: you)? to|help me(?: to)?|go ahead and)\b"
    r"|请你?|麻烦你?|帮我|帮忙|给我|你好|我想要?|我要|首?先|再|然后|接着|最后|并且?|能不能|能否|你?能(?=帮)|可以)*"
)
_NEGATION = pattern(r"(?:don['’]?t|do not|never)\b|不[要用必]|别|取消")
_TOOL_NAME = pattern(r"(?:(?:call|use|run|invoke)(?: the)?(?: tool)? |调用|使用|用)? ?`?([\w-]+)`?")
_SEPARATOR = pattern(
    r"(?:[ \t,，]*(?:[;；\n]|\b(?:and then|then|after that)\b|然后|接着)[\s,，]*)+"
    r"|(?P<weak>,? and |, |(?<=[.?!]) |，|(?<=。)(?!然后|接着|[\s;；]|$)|并且?)"
)
_MOST_SEPARATORS = 200


@dataclass(frozen=True)
class Request:
    """One thing that was asked for. With no `tool`, it was not understood."""

    tool: str | None
    typed: str
    args: Args = field(default_factory=dict)
    # The arguments were typed as JSON, so none is asked for or filled in.
    literal: bool = False

    @property
    def missing(self) -> str | None:
        """Return the first argument that the person must still give."""
        if self.literal or self.tool is None:
            return None
        absent = [name for name in _REQUIRED[self.tool] if name not in self.args]
        unclear = [name for name, value in self.args.items() if value is None]
        return next(iter(absent + unclear), None)


def read(message: str, tools: Sequence[str], today: date) -> list[Request]:
    """Return every request in the message."""
    text = message.strip()
    cuts = list(_SEPARATOR.finditer(_mask(text)))[:_MOST_SEPARATORS]
    requests, start = [], 0
    for index, cut in enumerate(cuts):
        current = _read_one(text[start : cut.start()], tools, today)
        # What follows may end at the next "and", or only at the next firm separator.
        ends = {
            next((later.start() for later in cuts[index + 1 :] if later["weak"] is None), None),
            next((later.start() for later in cuts[index + 1 :] if "and" in later[0]), None),
        }
        following = (_read_one(text[cut.end() : end], tools, today) for end in ends)
        if any(_ends_here(current, cut, request) for request in following):
            requests.append(current)
            start = cut.end()
    requests.append(_read_one(text[start:].rstrip(";；"), tools, today))
    return [request for request in requests if request.tool or request.typed]


def read_args(tool: str, text: str, today: date) -> Args:
    """Return the arguments that the text gives for one office tool."""
    if tool == "schedule_meeting":
        return meetings.read_meeting(text, today)
    reader = {
        "draft_notice": messages.read_notice,
        "send_email": messages.read_email,
        "look_up_order": records.read_order,
        "refund_order": records.read_refund,
        "delete_customer": records.read_customer,
    }[tool]
    return reader(text)


def _read_one(typed: str, tools: Sequence[str], today: date) -> Request:
    polite = _POLITENESS.match(typed)
    lead = polite[0] if polite else ""
    text = typed[len(lead) :].strip()
    if re.search(r"(?i)\byou\b", lead) and not re.search(patterns.COLON, text):
        # In "Can you tell everyone that we are closed?" the question mark is not the notice's.
        text = text.removesuffix("?")
    if (named := _TOOL_NAME.match(text)) and named[1] in tools:
        tool, rest = named[1], text[named.end() :]
        if (args := _literal_args(rest)) is not None:
            return Request(tool, text, args, literal=True)
        if tool in _REQUIRED:
            return Request(tool, text, read_args(tool, rest, today))
    if not _NEGATION.match(text):
        for tool, opening in _OPENINGS.items():
            if opening.match(text):
                return Request(tool, text, read_args(tool, text, today))
    return Request(None, text)


def _ends_here(current: Request, cut: re.Match[str], following: Request) -> bool:
    """Return whether a separator parts two requests, or is only punctuation inside one."""
    weak, joint = cut["weak"] is not None, cut[0]
    if current.tool in ("draft_notice", "send_email") and not current.literal:
        own_text = current.args.get("text") or current.args.get("body")
        if not own_text:
            return False
        closed = re.search(rf"({patterns.QUOTED})[.。]?$", current.typed)
        if not (closed and closed[1][1:-1] == own_text):
            # A line of a letter must not become a refund, which may run unreviewed.
            in_letter = "\n" in joint and ("\n" in str(own_text) or joint[0] in ",，")
            if in_letter and following.tool == "refund_order":
                return False
            return (not weak or "and" in joint) and stands_alone(following)
    if weak:
        return bool(current.tool and following.tool) and not (
            # "给订单 1042 退款，退 30 元" is one request.
            current.tool == following.tool and (current.missing or following.missing)
        )
    return True


def stands_alone(request: Request) -> bool:
    """Return whether a request is plain and whole enough to end the notice or email before it."""
    if request.tool is None or request.missing:
        return False
    if request.literal:
        return True
    if request.tool in ("refund_order", "look_up_order"):
        return records.is_bare(request.typed)
    if request.tool == "schedule_meeting":
        return bool(re.search(r"(?i)^(?!meet)[a-z]|安排|预[约定订]", request.typed))
    return not re.match(r"(?i)note\b|(?:tell|let|remind)\b[^@]*$|告诉|提醒|记", request.typed)


def _mask(text: str) -> str:
    """Hide quotations and JSON, inside which nothing separates requests."""
    return re.sub(r"\{[^{}]*\}", lambda match: "\0" * len(match[0]), patterns.mask(text))


def _literal_args(text: str) -> Args | None:
    """Parse arguments that were typed as `{"text": "Hi"}` or as `(text="Hi")`."""
    if re.fullmatch(r"\(\w+ ?=.*\)", text, re.DOTALL):
        quoted_names = re.sub(r'("(?:[^"\\]|\\.)*")|(\w+) ?=', lambda m: m[1] or f'"{m[2]}":', text)
        text = f"{{{quoted_names[1:-1]}}}"
    match = re.fullmatch(r"\s*(?:with|参数)?[\s:：]*(\{.*\})[.。]?", text, re.DOTALL)
    try:
        return dict(json.loads(match[1])) if match else None
    except ValueError:
        return None


_NEVER_MIND = pattern(r"(?:never ?mind|cancel|forget it|stop|no|算了|取消|不用了)[.!。！]*")
_FREE_TEXT = ("text", "body", "title", "customer")


@dataclass(frozen=True)
class Intent:
    """What the person wants, as of their latest message."""

    requests: list[Request] = field(default_factory=list)
    chinese: bool = False
    withdrawn: bool = False
    last_order: object = None

    @property
    def incomplete(self) -> Request | None:
        """Return the first request that lacks something."""
        return next((request for request in self.requests if request.missing), None)


def follow(typed: Sequence[str], tools: Sequence[str], today: date) -> Intent:
    """Read the conversation from its start, so that an answer can complete an earlier request."""
    intent = Intent()
    for message in typed:
        intent = _next(intent, message.strip(), tools, today)
    return intent


def _next(intent: Intent, message: str, tools: Sequence[str], today: date) -> Intent:
    fresh = read(message, tools, today)
    if asked := intent.incomplete:
        if _NEVER_MIND.fullmatch(message):
            return replace(intent, requests=[], withdrawn=True)
        args = asked.args
        if asked.missing == "amount" and records.EVERYTHING.fullmatch(message):
            args = patterns.given(**args)
        elif _may_answer(asked, fresh):
            args = args | _answer(asked, message, today)
            if asked.missing == "amount" and args == asked.args and re.search(r"\d", message):
                return intent  # "1k" is an answer, but not a clear one, so it asks again
        if args != asked.args:
            filled = replace(asked, args=args)
            return _with_requests(
                intent, [filled if each is asked else each for each in intent.requests]
            )
    # The words of the request decide the language, not the text that it carries.
    opening = re.split(rf"{COLON}|{QUOTED}", message)[0] or message
    in_english = re.match(r"[A-Za-z']+ [A-Za-z]", opening)
    chinese = patterns.has_chinese(opening) and not in_english
    if not re.search("[A-Za-z一-鿿]", message):
        chinese = intent.chinese
    return _with_requests(replace(intent, chinese=chinese, withdrawn=False), fresh)


def _may_answer(asked: Request, fresh: list[Request]) -> bool:
    understood = [request for request in fresh if request.tool]
    if asked.missing in ("text", "body"):
        # "Refund requests go to Kim" is a fine notice, though it starts like a request.
        return not any(stands_alone(request) for request in understood[:1])
    if asked.missing == "order" and all(r.typed.lower().startswith("order") for r in understood):
        return True
    return not understood


def _answer(asked: Request, message: str, today: date) -> Args:
    name = asked.missing
    if name in _FREE_TEXT:
        return patterns.given(**{name: patterns.unquote(message)})
    if name == "amount":
        return records.read_amount(message)
    if name == "to":
        found = patterns.addresses(message)
        return patterns.given(to=found[0], cc=found[1:]) if found else {}
    if name == "order":
        return records.read_order(f"order {message}" if message.isdecimal() else message)
    when = read_args("schedule_meeting", re.sub(r"^\d\d?$", r"at \g<0>", message), today)
    return {key: when[key] for key in ("day", "start", "minutes") if key in when}


def _with_requests(intent: Intent, wanted: list[Request]) -> Intent:
    """Set the requests, taking "refund it" to mean the order that was named last."""
    order, resolved = intent.last_order, []
    for request in wanted:
        if request.missing == "order" and order and records.SAME_ORDER.search(request.typed):
            request = replace(request, args={"order": order} | request.args)
        order = request.args.get("order", order)
        resolved.append(request)
    return replace(intent, requests=resolved, last_order=order)
