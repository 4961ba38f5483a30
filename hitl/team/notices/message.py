"""The message that people read for one notice, or for a burst of them."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime

from hitl.domain.decisions import common_verb
from hitl.domain.values import title_of
from hitl.team.notices.posting import Notice

_LONGEST_NAME, _LONGEST_DETAIL = 80, 400
_MOST_ACTIONS, _MOST_LINES = 5, 40
_HEADINGS = {
    "review.opened": "Review needed",
    "review.reminder": "Still waiting",
    "review.escalated": "Escalated",
    "run.failed": "The assistant failed",
    "call.failed": "Approved, but failed",
    "call.uncertain": "Approved, with an unknown result",
}
# Apprise escapes a body for most services, but many take a title as markup, and some find
# mentions and links in plain text. These look the same to a reader, and no service acts on them.
_LOOKALIKES = str.maketrans("<>[]*`", "‹›［］∗ˋ")


def render(notices: Sequence[Notice]) -> tuple[str, list[str]]:
    """Return the message's title and the lines above its link, as plain text."""
    if len(notices) == 1:
        return _title(notices[0]), _details(notices[0]) + _facts(notices[0])
    headings = Counter(map(_heading, notices))
    title = ", ".join(f"{heading} ({count})" for heading, count in headings.items())
    return title, [line for notice in notices for line in (_title(notice), *_details(notice))]


def fitted(
    title: str, lines: list[str], write: Callable[[list[str]], str], most: int
) -> tuple[str, str]:
    """Return a title and a body of at most `most` bytes together, as far as the link allows.

    `write` makes the body from lines, and adds the link. The end of the text gives way first.
    """
    text = "\n".join(lines)
    room = len("\n".join(lines[:_MOST_LINES]))
    while True:
        body = write(_shortened(text, room).splitlines())
        if (excess := len(f"{title}\r\n{body}".encode()) - most) <= 0:
            return title, body
        if not room:
            return _shortened(title, max(len(title) - excess - 2, 0)), body
        room = max(room - max(excess // 4, 1), 0)  # a character takes up to four bytes


def _shortened(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 1] + "…" if most else ""


def _heading(notice: Notice) -> str:
    return _HEADINGS.get(notice["type"]) or common_verb(notice["data"]["decisions"]).capitalize()


def _title(notice: Notice) -> str:
    if notice["type"] == "test":
        return "Test notice from Approval Desk"
    data = notice["data"]
    return f"{_heading(notice)}: {_actions(data['actions']) or _plain(title_of(data['agent']))}"


def _details(notice: Notice) -> list[str]:
    # Mail programs and chats make a link of anything like a host name.
    lines = (_plain(line, _LONGEST_DETAIL) for line in notice.get("details", ()))
    return [re.sub(r"(?<=\w)\.(?=[^\W\d]{2})", "․", line) for line in lines]


def _facts(notice: Notice) -> list[str]:
    data = notice["data"]
    deadline = data["deadline"] and datetime.fromisoformat(data["deadline"])
    who = data.get("who") or {"decided": data["decided_by"]}  # earlier releases queued none
    facts = {
        "Agent": _plain(title_of(data["agent"] or "")),
        "Actions": _actions(data["actions"]),
        "Asked by": _plain(data["asked_by"] or ""),
        "Needs the role": "" if data["decisions"] else _names(data["roles"]),
        **{f"{verb.capitalize()} by": _names(names) for verb, names in who.items()},
        "Approved so far by": _names(data["approved_by"]),
        "Escalated to": _names(data["escalated_to"]),
        "Deadline": deadline and f"{deadline:%Y-%m-%d %H:%M} UTC",
    }
    return [f"{label}: {value}" for label, value in facts.items() if value]


def _actions(names: list[str]) -> str:
    counts = Counter(_plain(title_of(name)) for name in names)
    each = [title if count == 1 else f"{title} ({count} times)" for title, count in counts.items()]
    more = len(each) - _MOST_ACTIONS
    return ", ".join(each[:_MOST_ACTIONS]) + (f" and {more} more" if more > 0 else "")


def _names(names: Iterable[str]) -> str:
    return " and ".join(map(_plain, names))


def _plain(text: str, most: int = _LONGEST_NAME) -> str:
    """Return text from a person or a model as a short line with no markup, mention or link."""
    visible = (" " if unicodedata.category(c) in ("Cc", "Cf", "Cs") else c for c in text[:1000])
    line = " ".join("".join(visible).split()).translate(_LOOKALIKES).replace("://", "꞉//")
    line = re.sub(r"(?<![A-Za-z0-9])@|@(?![\w-]+\.\w)|@(?=everyone|here)", "＠", line)
    return _shortened(line, most)
