"""Writes a notice as a message for people, who read it in mail or in a chat."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from datetime import datetime

from hitl.domain.decisions import common_verb
from hitl.domain.values import title_of
from hitl.team.notices.posting import Notice

_LONGEST_NAME = 80
_MOST_ACTIONS = 5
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


def render(notice: Notice) -> tuple[str, list[str]]:
    """Return the message's title and the lines above its link, as plain text."""
    data = notice["data"]
    verb = common_verb(data["decisions"])
    actions = _actions(data["actions"])
    deadline = data["deadline"] and datetime.fromisoformat(data["deadline"])
    facts = {
        "Agent": _plain(title_of(data["agent"])),
        "Actions": actions,
        "Asked by": _plain(data["asked_by"] or ""),
        "Needs the role": "" if data["decisions"] else _names(data["roles"]),
        "Approved so far by": _names(data["approved_by"]),
        "Escalated to": _names(data["escalated_to"]),
        "Deadline": deadline and f"{deadline:%Y-%m-%d %H:%M} UTC",
        f"{verb.capitalize()} by": _names(data["decided_by"]),
    }
    lines = [f"{label}: {value}" for label, value in facts.items() if value]
    heading = _HEADINGS.get(notice["type"], verb.capitalize())
    return f"{heading}: {actions or facts['Agent']}", lines


def _actions(names: list[str]) -> str:
    counts = Counter(_plain(title_of(name)) for name in names)
    each = [title if count == 1 else f"{title} ({count} times)" for title, count in counts.items()]
    more = len(each) - _MOST_ACTIONS
    return ", ".join(each[:_MOST_ACTIONS]) + (f" and {more} more" if more > 0 else "")


def _names(names: Iterable[str]) -> str:
    return " and ".join(map(_plain, names))


def _plain(name: str) -> str:
    """Return a name from a person or a model as a short line with no markup, mention or link."""
    visible = (" " if unicodedata.category(c) in ("Cc", "Cf", "Cs") else c for c in name[:1000])
    line = " ".join("".join(visible).split()).translate(_LOOKALIKES).replace("://", "꞉//")
    line = re.sub(r"(?<![A-Za-z0-9])@|@(?![\w-]+\.\w)|@(?=everyone|here)", "＠", line)
    return line if len(line) <= _LONGEST_NAME else line[: _LONGEST_NAME - 1] + "…"
