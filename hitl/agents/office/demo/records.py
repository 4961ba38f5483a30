"""Reads a request about an order or a customer."""

import re

from hitl.agents.office.demo import patterns
from hitl.agents.office.demo.patterns import CHINESE_NUMBER, Args, pattern

REFUND = pattern(
    r"(?:(?:for|on) order #?\d+,? )?(?:(?:fully |partially )?(?:refund|reimburse)\b"
    r"|(?:issue|process|make|give|send|do|start|i need|i want) (?:\S+ ){0,4}?refund\b"
    r"|(?:give|pay|send) (?:\S+ ){0,4}?back\b)"
    # A small refund runs unreviewed, so a question or a "don't" must never look like one.
    r"|(?![^:：]*(?:[不别勿没查看吗否]|多少|[怎什]么|如何|已经?退|取消))"
    r"(?:[把将]|(?![^:：]*退款?[了过]))[^:：]{0,30}?退(?!休|出)"
)
LOOK_UP = pattern(
    r"(?:look ?up|look at|check|show|find|get|view|open|see|pull up|tell me about|status|details"
    r"|what|where|who|how|has|have|is|was|did|can i)\b[^:]{0,60}?(?:\border\b|\b\d{3,}\b)"
    r"|look (?:it |order #?\d+ )?up\b|order\W{0,2}\d+(?: status| details)?\W*$"
    r"|[^:：]{0,8}?[查看][^:：]{0,10}?(?:订单|\d{3})|订单[^:：]{0,30}?(?:状态|情况|详情|多少|怎么样|吗|查)"
)
DELETE = pattern(
    r"(?:delete|remove|erase) (?:(?:[^\s:]+ ){0,5}?(?:customers?|client|account)\b"
    rf"|{patterns.ADDRESS}|(?-i:[A-Z][a-z]+(?: [A-Z][a-z]+)?)\W*$)"
    r"|(?:删除|删掉|移除|注销)[^:：]{0,20}?(?:客户|顾客|用户)"
    r"|[把将][^:：]{0,20}?(?:客户|顾客|用户)[^:：]{0,30}?(?:删|移除|注销)"
)
SAME_ORDER = pattern(
    r"\b(?:it|that|the rest|(?:this|the|same) order)\b|它|[这该那]个?订单|剩[下余]"
)
EVERYTHING = pattern(r"(?:all(?: of it)?|everything|(?:in )?full|the rest|全[部额退])[.!。！]?")

_ORDER = pattern(
    r"(?:\border(?: number| no\.?| id)?|订单(?:编?号)?|#)[\s:：#=]*(\d{1,12})\b"
    r"|\b(\d{1,12}) ?号?的?订单|\bon (\d{4,12})\b(?!.*\border\b)"
)
_NUMBER = r"-?(?:\d{1,3}(?:,\d{3})+(?!\d)|\d{1,12})(?:\.\d{1,12}|,\d\d?\b)?"
_UNIT = r"(?:dollars?|euros?|pounds?|bucks|usd|eur|yuan|rmb)\b|[元块€$]"
_MONEY = pattern(
    rf"(?:[$€£¥￥]|\bamount[ :=]*|金额)\s?({_NUMBER})|({_NUMBER}|{CHINESE_NUMBER}) ?(?:{_UNIT})"
)
# A small refund runs unreviewed. So a number is an amount only where it can be nothing else: it is
# written in one of these ways, stands beside a currency or the verb, and no other word is left.
_EXACT = r"\d{1,12}(?:[.,]\d\d?)?|\d{1,3}(?:,\d{3})+(?:\.\d\d?)?"
_SIGN = r"[$€£¥￥] ?"
_AMOUNT = pattern(
    rf"(?:{_SIGN}|\bamount[ :=]*|金额 ?|(?:\b(?:refund(?: of| +for)?|reimburse|back)|退款?) *"
    rf"|(?<![\d.,-])(?=(?:{_EXACT}|{CHINESE_NUMBER}) ?(?:{_UNIT})))"
    rf"({_EXACT}|{CHINESE_NUMBER}(?= ?[元块]))(?: ?(?:{_UNIT})钱?)?"
    r"(?= *(?:$|[,.!](?!\d)|[，。！给吧]|(?:on|for|to|from|back|please|reason)\b))"
)
_RECIPIENT = pattern(r"(?:(?<=\bgive )|(?<=\bpay )|(?<=\bsend )|(?<=\bto ))(?-i:[A-Z][a-z]+)\b")
_WHY = pattern(r"\b(?:because|since|as it|due to|it (?:was|arrived|came))\b.*|因为.*|原因.*")
_REASONS = {
    "Damaged": pattern(r"\b(?:damaged?|broken?|defective|faulty)\b|[损坏破]"),
    "Late delivery": pattern(r"\b(?:late|delay(?:ed)?)\b|[迟晚延]"),
    "Wrong item": pattern(r"\bwrong\b|错"),
}
_ORDER_WORDS = pattern(
    r"\b(?:refund|reimburse|issue|process|give|pay|back|look|up|check|show|me|find|order|number"
    r"|make|do|send|start|i|need|want|money|customer|this|that|same|all|whole|remaining|now|thanks"
    r"|status|an?|the|of|on|for|to|from|in|full|fully|it|rest|amount|please|too|also|damaged|late"
    rf"|wrong|item|delivery|broken|reason)\b|{_UNIT}|订单号?|退[款掉还]?|查[询看]?|一下|全[额部]|金额"
    r"|办理|申请|剩[下余]|商品|损坏|[给为把将对的号了它这该那个吧钱]|[^a-z一-鿿]"
)
_NOT_CUSTOMER = pattern(
    r"\b(?:delete|remove|erase|the|an?|our|this|that|sample|customers?|client|account|record|of"
    r"|named|called|number|id|please|for good|permanently|from .*|because .*)\b(?![@.]\w)|'s\b"
    r"|删除|删掉|删了|移除|注销|示例|客户|顾客|用户|这个|一个|一下|编?号|[把将#:：=]"
)


def read_order(text: str) -> Args:
    """Return the order's number."""
    return patterns.given(order=_take_order(text)[0])


def read_refund(text: str) -> Args:
    """Return the order, amount and reason. No amount means all that is left, and None unclear."""
    order, rest = _take_order(text)
    reason = next((name for name, clue in _REASONS.items() if clue.search(text)), None)
    args = patterns.given(order=order)
    asked = _WHY.sub("", rest)
    if found := _AMOUNT.search(asked):
        rest = _RECIPIENT.sub("", patterns.without(asked, found))
    # "Refund policy for order 1043" is not a request to pay everything back.
    if not is_bare(rest) or re.search(r"[\d%]|[^\W_A-Za-z一-鿿]", rest):
        args["amount"] = None
    elif found:
        args["amount"] = _amount(found[1])
    return args | patterns.given(reason=reason)


def read_amount(text: str) -> Args:
    """Read an amount that was typed as the answer to a question."""
    match = pattern(rf"[$€£¥￥]?({_EXACT}|{CHINESE_NUMBER}) ?(?:{_UNIT})?[.。]?").fullmatch(text)
    return {"amount": _amount(match[1])} if match else {}


def read_customer(text: str) -> Args:
    """Return the customer's name, address or number."""
    name = " ".join(_NOT_CUSTOMER.sub(" ", text).split()).strip(" ,.?!，。？！吗吧")
    return patterns.given(customer=next(iter(patterns.addresses(text)), patterns.unquote(name)))


def is_bare(text: str) -> bool:
    """Return whether a request about an order has no words besides the request."""
    return not _ORDER_WORDS.sub("", _WHY.sub("", text))


def _take_order(text: str) -> tuple[int | None, str]:
    if match := _ORDER.search(text):
        return int(match[1] or match[2] or match[3]), patterns.without(text, match)
    # With no word to mark it, only a number of four digits or more can be an order.
    unmarked = _MONEY.sub(lambda money: " " * len(money[0]), text)
    if len(found := list(pattern(r"(?<![.,])\b\d{4,12}\b(?![.,]\d)").finditer(unmarked))) == 1:
        return int(found[0][0]), patterns.without(text, found[0])
    return None, text


def _amount(text: str) -> float:
    if patterns.has_chinese(text):
        return float(patterns.number(text))
    return float(re.sub(r",(?=\d{3})", "", text).replace(",", "."))
