"""Reads a request for a meeting: its day, time, length, attendees and title."""

import re
from datetime import date, timedelta

from hitl.agents.office.demo import patterns
from hitl.agents.office.demo.patterns import (
    ADDRESS,
    CHINESE_NUMBER,
    COLON,
    QUOTED,
    Args,
    number,
    pattern,
)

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
    """Return the day, time and other details that were typed. The words left over are the title."""
    quoted = re.search(QUOTED, text)
    attendees = patterns.addresses(text)
    rest = _ATTENDEES.sub(" ", re.sub(QUOTED, " ", text))
    reminder = _REMINDER.search(rest)
    day, rest = take_day(_REMINDER.sub(" ", rest), today)
    span, rest = take_range(rest)
    start, rest = take_start(rest, evening=bool(re.search("(?i)tonight|[今明]晚", text)))
    minutes, rest = take_minutes(rest)
    return patterns.given(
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
        return "会议" if patterns.has_chinese(title) else "Meeting"
    return title[:1].upper() + title[1:]


_N = rf"(?:\d{{1,4}}|{CHINESE_NUMBER})"
_WEEKDAYS = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"]
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\b"
)
_DAYS_AHEAD = {"today": 0, "tonight": 0, "tomorrow": 1, "day after tomorrow": 2}
_DAYS_AHEAD |= {"今天": 0, "今晚": 0, "明天": 1, "明早": 1, "明晚": 1, "后天": 2, "大后天": 3}
_ON = r"(?:\b(?:on|for) )?(?:\bthe )?"
_YEAR = r"(?:,? (?P<year>\d{4})\b)?"

_DATES = [
    pattern(rf"{_ON}\b(?P<year>\d{{4}})[-/](?P<month>\d\d?)[-/](?P<day>\d\d?)\b"),
    pattern(rf"{_ON}\b(?P<day>\d\d?)(?:st|nd|rd|th)?(?: of)? (?P<month>{_MONTH}){_YEAR}"),
    pattern(rf"{_ON}\b(?P<month>{_MONTH}) (?P<day>\d\d?)(?:st|nd|rd|th)?\b{_YEAR}"),
    pattern(rf"(?:(?P<year>\d{{4}}) ?年 ?)?(?P<month>{_N}) ?月 ?(?P<day>{_N}) ?[日号]"),
]
_RELATIVE = pattern(rf"{_ON}(?P<word>{'|'.join(_DAYS_AHEAD)})|\bin (?P<days>\d{{1,3}}) days?\b")
_WEEKDAY = pattern(
    rf"{_ON}(?:\b(?:this|next) )?\b(?P<english>mon|tues?|wed(?:nes)?|thu(?:rs)?"
    r"|fri|sat(?:ur)?|sun)"
    r"(?:day)?\b(?P<week> next week)?"
    r"|(?P<next>下+)?[这本]?个?(?:周|星期|礼拜)(?P<chinese>[一二三四五六日天])"
)
_AT = r"(?:\b(?:at|from) )?"
_TIMES = [
    pattern(rf"{_AT}\b(?P<hour>\d\d?)(?:[:.](?P<minute>\d\d))? ?(?P<half>[ap])\.?m\b\.?"),
    pattern(rf"{_AT}\b(?P<hour>\d\d?)[:：](?P<minute>\d\d)\b"),
    pattern(rf"(?P<hour>{_N}) ?点钟?(?: ?(?P<minute>半|一刻|三刻|{_N}(?![个小\d]))分?)?"),
    pattern(r"\bat (?P<hour>\d\d?)(?:\.(?P<minute>\d\d))?\b(?: o'clock)?"),
    pattern(rf"{_AT}\b(?P<hour>noon|midday)\b"),
]
_RANGE = pattern(
    rf"(?:\bfrom )?(?P<start>(?:\b\d\d?(?::\d\d)?(?: ?[ap]m)?|{_N} ?点半?))"
    r" ?(?:[-–到至]|to|until) ?"
    rf"(?P<end>\d\d?(?::\d\d)?(?: ?(?P<half>[ap]m))?\b(?! ?点)|{_N} ?点半?)"
)
_PART_OF_DAY = pattern(
    r"(?:\bin the |\bthis )?(?:(?P<early>\bmorning\b|上午|早上|凌晨)"
    r"|\b(?:afternoon|evening)\b|下午|晚上|傍晚|(?P<noon>中午))"
)
_LENGTH = pattern(
    r"(?:\b(?:for|lasting) |时长|持续)?(?:(?P<half>\bhalf an hour|\bhalf-hour|(?<!个)半个?小时)"
    rf"|(?P<count>\b\d{{1,4}}(?:\.\d+)?|\b(?:an|one|two|three)|{CHINESE_NUMBER})"
    r"[ -]?个?(?P<more>半)?"
    r"(?:(?P<hours>(?:hours?|hrs?|h)\b|小时)(?P<extra> and a half)?|min(?:ute)?s?\b|分钟))"
)
_SPELLED = {"an": 1, "one": 1, "two": 2, "three": 3, "半": 30, "一刻": 15, "三刻": 45}
_SPELLED |= {"noon": 12, "midday": 12}


def take_day(text: str, today: date) -> tuple[str | None, str]:
    """Return the day as YYYY-MM-DD, if the text names a real one, and the text without it."""
    for form in _DATES:
        if match := form.search(text):
            return _date(match, today), _WEEKDAY.sub(" ", patterns.without(text, match))
    if match := _RELATIVE.search(text):
        ahead = int(match["days"]) if match["days"] else _DAYS_AHEAD[match["word"].lower()]
    elif match := _WEEKDAY.search(text):
        ahead = _days_until(match, today)
    else:
        return None, text
    return (today + timedelta(days=ahead)).isoformat(), patterns.without(text, match)


def take_start(text: str, *, evening: bool = False) -> tuple[str | None, str]:
    """Return the time as HH:MM, if the text names a real one, and the text without it."""
    found = [match for form in _TIMES if (match := form.search(text))]
    if not found:
        return None, text
    match = min(found, key=lambda match: match.start("hour"))
    hour, minute = _count(match["hour"]), _count(match.groupdict().get("minute") or "0")
    rest = patterns.without(text, match)
    if part := _PART_OF_DAY.search(rest):
        rest = patterns.without(rest, part)
    if half := match.groupdict().get("half"):
        hour = hour % 12 + (12 if half.lower() == "p" else 0) if hour <= 12 else hour
    elif part and not part["noon"]:
        hour += 12 if hour < 12 and not part["early"] else 0
    elif hour < 12 and (evening or (hour < 7 and not match["hour"].startswith("0"))):
        # An office that meets "at 3" means the afternoon.
        hour += 12
    return (f"{hour:02}:{minute:02}" if hour < 24 and minute < 60 else None), rest


def take_range(text: str) -> tuple[int | None, str]:
    """Return the minutes in a span such as "2 to 3:30 pm", and the text without its end."""
    if not (match := _RANGE.search(text)):
        return None, text
    start, end = (take_start(f"at {match[name]}")[0] for name in ("start", "end"))
    if not (start and end):
        return None, text
    first, last = (int(clock[:2]) * 60 + int(clock[3:]) for clock in (start, end))
    minutes = (last - first) % (12 * 60)
    # In "7 to 8 pm", only the end says which half of the day is meant.
    clock = "{:02}:{:02}".format(*divmod(last - minutes, 60)) if match["half"] else match["start"]
    return minutes, f"{text[: match.start()]} at {clock} {text[match.end() :]}"


def take_minutes(text: str) -> tuple[int | None, str]:
    """Return the length in minutes, if the text names one, and the text without it."""
    if not (match := _LENGTH.search(text)):
        return None, text
    if match["half"]:
        return 30, patterns.without(text, match)
    count = float(match["count"]) if match["count"][0].isdecimal() else _count(match["count"])
    count += 0.5 if match["more"] or match["extra"] else 0
    return round(count * (60 if match["hours"] else 1)), patterns.without(text, match)


def _date(match: re.Match[str], today: date) -> str | None:
    name = match["month"][:3].lower()
    month = _MONTHS.index(name) + 1 if name in _MONTHS else number(match["month"])
    try:
        day = date(int(match["year"] or today.year), month, number(match["day"]))
        if day < today and not match["year"]:
            day = day.replace(year=day.year + 1)
    except (ValueError, OverflowError):
        return None
    return day.isoformat()


def _days_until(match: re.Match[str], today: date) -> int:
    if match["english"]:
        weekday = _WEEKDAYS.index(match["english"][:3].lower())
    else:
        weekday = min("一二三四五六日天".index(match["chinese"]), 6)
    if weeks := len(match["next"] or "") or int(bool(match["week"])):
        return 7 * weeks + weekday - today.weekday()
    return (weekday - today.weekday()) % 7 or 7


def _count(text: str) -> int:
    return _SPELLED.get(text.lower()) or number(text)
