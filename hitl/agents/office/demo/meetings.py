"""Reads a request for a meeting."""

import re
from datetime import date

from hitl.agents.office.demo import times, words
from hitl.agents.office.demo.words import ADDRESS, COLON, QUOTED, Args, pattern

_VERB = r"(?:schedule|book|set ?up|arrange|plan|organi[sz]e|create|add|put|hold|have|i need|i want)"
_KIND = r"(?:meeting|call|sync|review|stand-?up|catch-?up|interview|appointment|lunch|1:1|workshop)"
_ANY = r"(?:[^:：]|[:：]\d\d){0,60}?"
MEETING = pattern(
    rf"schedule\b|meet\b|{_VERB} (?:[^\s:]+ ){{0,5}}?{_KIND}\b"
    rf"|meeting (?=with\b|on\b|at\b|tomorrow|today|next\b)"
    rf"|{_ANY}(?:(?:安排|预约|预定|预订|组织|约|创建){_ANY}(?:会|面试)|开(?:一?个)?会)"
)
_TOPIC = pattern(
    r"(?:\b(?:about|regarding|called|titled|named|to discuss|to talk about|to go over)\b"
    rf"|(?:主题|标题|议题)[是为]?|讨论|关于|{COLON})[\s:：]*(?P<topic>.+?)(?:的会议?|$)"
)
_REMINDER = pattern(
    r"(?:\b(?:and|with) )?(?P<no>\b(?:no|without) |不[用要]|无需)?"
    r"(?:(?:\ba )?\breminder\b|\bremind (?:me|us|everyone)\b|并?(?:提前)?提醒(?:我|大家)?)"
)
_ATTENDEES = pattern(
    rf"(?:\b(?:and )?(?:with|invite|inviting) |邀请|[和与跟])? ?{ADDRESS}"
    rf"(?:(?:[ ,，、和]|and)+{ADDRESS})*(?: ?参加)?"
)
_NOT_TITLE = pattern(
    rf"^\s*(?:{_VERB}|to|for)\b(?: +(?:me|us|an?|the)\b)*|\b(?:on|in|to) (?:my|the) calendar\b"
    r"|\bplease\b|\bat\b(?=\s*$|\s\s)|在(?=\s)|安排|预约|预定|预订|组织|创建|约|开(?=一?个)|一?[个场次]|一下"
)


def read_meeting(text: str, today: date) -> Args:
    """The day, time and other details that were typed. The words left over are the title."""
    quoted = re.search(QUOTED, text)
    attendees = words.addresses(text)
    rest = _ATTENDEES.sub(" ", re.sub(QUOTED, " ", text))
    reminder = _REMINDER.search(rest)
    day, rest = times.take_day(_REMINDER.sub(" ", rest), today)
    span, rest = times.take_range(rest)
    start, rest = times.take_start(rest, evening=bool(re.search("(?i)tonight|[今明]晚", text)))
    minutes, rest = times.take_minutes(rest)
    return words.given(
        title=quoted[0][1:-1] if quoted else _title(rest),
        day=day,
        start=start,
        minutes=minutes or span,
        attendees=attendees,
        reminder=not reminder["no"] if reminder else None,
    )


def _title(rest: str) -> str:
    topic = _TOPIC.search(rest)
    title = " ".join((topic["topic"] if topic else _NOT_TITLE.sub(" ", rest)).split())
    title = title.strip(" ,.?!:，。？！：的吗吧")
    if title.lower() in ("meet", "会", "开会"):
        return "会议" if words.has_chinese(title) else "Meeting"
    return title[:1].upper() + title[1:]
