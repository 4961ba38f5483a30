"""Reads what a model answered, however it is dressed up."""

import json
import re
from typing import Any

from langchain_core.utils.json import parse_partial_json

from hitl.agents.research import words
from hitl.agents.research.job import MOST_STEPS, Step

_THINKING = re.compile(r"<think>.*?(?:</think>|$)", re.DOTALL)
_ITEM = re.compile(r"^\s*(?:(?:step\s*)?\d+[.):、]|[-*]\s)\s*(.+)", re.IGNORECASE | re.MULTILINE)
_OWN_SOURCES = re.compile(
    r"^[#* ]*(?:sources|references|来源|参考资料)[:：* ]*$.*",
    re.IGNORECASE | re.MULTILINE | re.DOTALL,
)


def steps(reply: str) -> tuple[list[Step], str]:
    """The steps and the reasoning, from JSON that may be cut short, or from a plain list."""
    reply = _THINKING.sub("", reply)
    value = _json(reply)
    plan = value if isinstance(value, dict) else {"steps": value}
    items = plan.get("steps")
    if not isinstance(items, list) or not any(map(_step, items)):
        items = _ITEM.findall(reply.replace("**", ""))
    found: dict[str, Step] = {}
    for step in filter(None, map(_step, items)):
        found.setdefault(step["title"].casefold(), step)
    return list(found.values())[:MOST_STEPS], _text(plan.get("reasoning"), 1000)


def prose(reply: str) -> str:
    """The reply without headings, links or a list of sources, which a model may invent."""
    text = _OWN_SOURCES.sub("", _THINKING.sub("", reply))
    text = re.sub(r"^\s*(?:```.*|#+ .*|\[[^\]]+\]:.*)$", "", text, flags=re.MULTILINE)
    text = re.sub(
        r"!?\[([^\]]*)\]\([^)]*\)", lambda m: f"[{m[1]}]" if m[1].isdigit() else m[1], text
    )
    text = re.sub(r"\n{3,}", "\n\n", text).strip()
    return "" if re.match(r"\{|\[\s*[{\"]", text) else text


def _json(reply: str) -> Any:
    if not (start := re.search(r"\{|\[\s*[{\"]", reply)):
        return None
    text = reply[start.start() :][:20_000]
    try:
        return json.JSONDecoder(strict=False).raw_decode(text)[0]
    except (ValueError, RecursionError):
        try:
            return parse_partial_json(re.sub(r",\s*(?=[\]}])", "", text))
        except (ValueError, RecursionError):
            return None


def _step(item: Any) -> Step | None:
    if isinstance(item, str):
        item = dict(
            zip(("title", "description"), re.split(r": |：", item, maxsplit=1), strict=False)
        )
    if not isinstance(item, dict):
        return None
    title = _text(item.get("title") or item.get("name") or item.get("description"), 190)
    description = _text(item.get("description"), 600)
    if not re.search(r"\w", title) or re.search(r"[{}]", title):
        return None
    return Step(title=title, description="" if description == title else description)


def _text(value: Any, size: int) -> str:
    return words.clip(words.one_line(value), size) if isinstance(value, str) else ""
