"""Reads a request for a notice or an email, whose own text must arrive untouched."""

import re

from hitl.agents.office.demo import patterns
from hitl.agents.office.demo.patterns import ADDRESS, COLON, QUOTED, Args, pattern

_EVERYONE = r"(?:every(?:one|body)|all staff|(?:the )?(?:staff|team|office))"
NOTICE = pattern(
    r"(?:draft|write|record|post|create|make|put|publish|add|prepare|save|send|issue|leave|take"
    r"|i need|i want|new) (?:[a-z]+ ){0,4}?(?:notice|note|memo|announcement|reminder)\b"
    rf"(?![^:：]{{0,6}}{ADDRESS})"
    rf"|(?:notice|note|memo|announcement|record|draft)(?= ?{COLON}| that\b)"
    rf"|announce\b|(?:write|note|jot) down\b|(?:tell|notify|remind|inform) {_EVERYONE}\b"
    rf"|let {_EVERYONE} know\b|(?:给(?:大家|所有人|全体员工))?"
    r"(?:起草|草拟|写|拟|发|记录|创建)(?:(?!邮件)[^:：,，@]){0,14}?(?:通知|公告|备忘录?)"
    rf"|(?:通知|告诉|提醒)(?:一下)?(?:大家|所有人|全体员工)|(?:通知|公告)(?={COLON})|记录?一?下来?|记录"
)
_NOTICE_LEAD_IN = pattern(
    r"[\s,，]*(?:tool\b|工具)?[\s,，]*(?:please\b|for me\b)? ?"
    rf"(?:(?:to|for|with) (?:(?!that\b|saying\b)[a-z]+ ?){{1,5}}(?={COLON})"
    rf"|(?:to|for) {_EVERYONE}\b)? ?"
    r"(?:(?:that|which) (?:says|reads)\b|saying(?: that)?\b|reading\b|that\b|about\b"
    rf"|(?:to|and) (?:record|say|announce)(?: that)?\b"
    rf"|(?:with (?:the )?)?text ?(?:=|(?={COLON}|{QUOTED}))"
    rf"|with (?:the text\b|(?={QUOTED}))"
    r"|(?:来|帮我)?记录(?:一下)?|内容[是为]?|说(?!明[^天早晚年])|[-–—] "
    rf"|[一-鿿]{{0,4}}通知(?={COLON}))? ?(?:{COLON})?"
)

EMAIL = pattern(
    r"(?:send|write|draft|compose|shoot|drop) (?:[^\s:]+ ){0,4}?(?:e-?mail|mail|message)\b"
    rf"|(?:e-?mail|mail|(?:write|reply) to)\b"
    rf"|(?:send|tell|ask|message|notify|let|remind) (?:[a-z]+ ){{0,3}}{ADDRESS}"
    r"|(?:[给向][^:：]{1,80}?)?(?:发送?|写|回复?)[^:：,，]{0,4}?(?:邮件|信)"
    rf"|(?:邮件)?(?:告诉|通知|发给) ?{ADDRESS}"
)
_SUBJECT = pattern(
    rf"(?:\bwith )?(?:\bthe )?\bsubject(?: line)?(?: is\b)? ?(?:{COLON}|=)?|\bre ?:"
    rf"|\b(?:about|regarding|titled)\b|(?:主题|标题)[是为]? ?(?:{COLON})?|关于"
)
_BODY = pattern(
    rf"(?:(?:\b(?:and|with) )?(?:\bthe )?\bbody(?: is\b)?"
    rf"|\b(?:and )?(?:message|text)(?= ?(?:{COLON}|[\"“']))"
    r"|\b(?:saying|that says|(?:and|to) say)(?: that)?\b|\bthat\b"
    r"|\b(?:(?:and|to) tell|telling) (?:her|him|them)(?: that)?\b"
    r"|\b(?:(?:and|to) let|letting) (?:her|him|them) know(?: that)?\b"
    rf"|(?:内容|正文)[是为]?|告诉(?:他们|她们|他|她|对方)|说(?!明[^天早晚年]))"
    rf" ?(?:{COLON}|=)?|{COLON}|\n"
)
_SUBJECT_LENGTH = 60


def read_notice(text: str) -> Args:
    """Return the notice's text, from a request with or without its opening words."""
    for opening in (NOTICE, _NOTICE_LEAD_IN):
        if match := opening.match(text):
            text = text[match.end() :]
    text = patterns.unquote(text)
    return patterns.given(text=text if text.strip(".?!。？！吗吧") else None)


def read_email(text: str) -> Args:
    """Return the recipients, subject and body that were typed."""
    masked = patterns.mask(text)
    opening = EMAIL.match(masked)
    after = opening.end() if opening else 0
    label, mark = _SUBJECT.search(masked, after), _BODY.search(masked, after)
    # In "Email kim@example.com: Subject: …" the first colon does not begin the body.
    labelled = label and mark and re.search("[:：]", label[0])
    if label and mark and mark.start() < label.start():
        between = masked[mark.end() : label.start()]
        label = label if labelled and not between.strip() else None
    if label:
        mark = _BODY.search(masked, label.end())

    head = text[: mark.start()] if mark else text
    body = text[mark.end() :] if mark else ""
    subject = head[label.end() :] if label else ""
    recipients = patterns.addresses(head[: label.start()] if label else head)
    if not recipients and (late := re.search(rf"\bto ({ADDRESS})\.?$", body or subject)):
        recipients = [late[1]]
        body, subject = (body[: late.start()], subject) if body else ("", subject[: late.start()])
    if not (mark or label) and recipients:
        rest = text[max(after, text.rindex(recipients[-1]) + len(recipients[-1])) :]
        body = re.sub(r"^['\">]?[\s,，.。?-]*(?:know\b|to\b|please\W*$|发.{0,2}邮件)?", "", rest)
    return patterns.given(
        to=recipients[0] if recipients else None,
        subject=patterns.unquote(subject.strip(" ,，;；。\n")).rstrip(".?"),
        body=patterns.unquote(body),
        cc=recipients[1:],
    )


def subject_from(body: str) -> str:
    """Return the start of the body, for an email that was given no subject."""
    lines = [line.strip() for line in body.splitlines() if line.strip()] or [body]
    # A line that ends in a comma is a greeting.
    line = next((line for line in lines if line[-1] not in ",，:："), lines[0])
    sentence = re.split(r"(?<=\S)(?:\.(?:\s|$)|。)", line)[0]
    if len(sentence) <= _SUBJECT_LENGTH:
        return sentence
    return sentence[:_SUBJECT_LENGTH].rsplit(" ", 1)[0] + "…"
