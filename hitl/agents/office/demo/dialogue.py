"""Follows a conversation from its start, so that an answer can complete an earlier request."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import date

from hitl.agents.office.demo import records, requests, words
from hitl.agents.office.demo.requests import Request
from hitl.agents.office.demo.words import COLON, QUOTED, Args, pattern

_NEVER_MIND = pattern(r"(?:never ?mind|cancel|forget it|stop|no|算了|取消|不用了)[.!。！]*")
_FREE_TEXT = ("text", "body", "title", "customer")


@dataclass(frozen=True)
class Turn:
    """What the person wants, as of their latest message."""

    requests: list[Request] = field(default_factory=list)
    chinese: bool = False
    withdrawn: bool = False
    last_order: object = None

    @property
    def incomplete(self) -> Request | None:
        """The first request that lacks something."""
        return next((request for request in self.requests if request.missing), None)


def follow(typed: Sequence[str], tools: Sequence[str], today: date) -> Turn:
    """The latest turn, given everything that the person has typed."""
    turn = Turn()
    for message in typed:
        turn = _next(turn, message.strip(), tools, today)
    return turn


def _next(turn: Turn, message: str, tools: Sequence[str], today: date) -> Turn:
    fresh = requests.read(message, tools, today)
    if asked := turn.incomplete:
        if _NEVER_MIND.fullmatch(message):
            return replace(turn, requests=[], withdrawn=True)
        args = asked.args
        if asked.missing == "amount" and records.EVERYTHING.fullmatch(message):
            args = words.given(**args)
        elif _may_answer(asked, fresh):
            args = args | _answer(asked, message, today)
        if args != asked.args:
            filled = replace(asked, args=args)
            return _with(turn, [filled if each is asked else each for each in turn.requests])
    # The words of the request decide the language, not the text that it carries.
    opening = re.split(rf"{COLON}|{QUOTED}", message)[0] or message
    in_english = re.match(r"[A-Za-z']+ [A-Za-z]", opening)
    chinese = words.has_chinese(opening) and not in_english
    if not re.search("[A-Za-z一-鿿]", message):
        chinese = turn.chinese
    return _with(replace(turn, chinese=chinese, withdrawn=False), fresh)


def _may_answer(asked: Request, fresh: list[Request]) -> bool:
    understood = [request for request in fresh if request.tool]
    if asked.missing in ("text", "body"):
        # "Refund requests go to Kim" is a fine notice, though it starts like a request.
        return not any(requests.stands_alone(request) for request in understood[:1])
    if asked.missing == "order" and all(r.typed.lower().startswith("order") for r in understood):
        return True
    return not understood


def _answer(asked: Request, message: str, today: date) -> Args:
    name = asked.missing
    if name in _FREE_TEXT:
        return words.given(**{name: words.unquote(message)})
    if name == "amount":
        return records.read_amount(message)
    if name == "to":
        found = words.addresses(message)
        return words.given(to=found[0], cc=found[1:]) if found else {}
    if name == "order":
        return records.read_order(f"order {message}" if message.isdecimal() else message)
    when = requests.read_args("schedule_meeting", re.sub(r"^\d\d?$", r"at \g<0>", message), today)
    return {key: when[key] for key in ("day", "start", "minutes") if key in when}


def _with(turn: Turn, wanted: list[Request]) -> Turn:
    """The turn with these requests, in which "refund it" means the order last named."""
    order, resolved = turn.last_order, []
    for request in wanted:
        if request.missing == "order" and order and records.SAME_ORDER.search(request.typed):
            request = replace(request, args={"order": order} | request.args)
        order = request.args.get("order", order)
        resolved.append(request)
    return replace(turn, requests=resolved, last_order=order)
