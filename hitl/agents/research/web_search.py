"""Web search, through the SearXNG server or the MCP tool that the settings name."""

import asyncio
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import httpx
from langchain_core.messages import ToolCall
from langchain_core.tools import BaseTool, ToolException, tool
from langgraph.errors import GraphBubbleUp

from hitl.agents import mcp
from hitl.agents.research import splitting
from hitl.agents.research.job import Passage
from hitl.agents.research.library import PASSAGE_BYTES
from hitl.i18n import _
from hitl.settings import Settings

_TIMEOUT_SECONDS = 60
_MOST_RESULTS = 10
# With this, a search that a crash broke off starts again without a question.
_READ_ONLY = {"readOnlyHint": True}


@dataclass(frozen=True)
class Failure:
    """A search that failed, with a sentence on the cause if that is known."""

    cause: str = ""


@dataclass(frozen=True)
class Search:
    """A search tool, and the name of the argument that takes the query."""

    tool: BaseTool
    argument: str = "query"
    explains_errors: bool = False

    async def find(self, query: str, call_id: str) -> list[Passage] | Failure:
        """Return the results, or why there are none."""
        args = {self.argument: query}
        call = ToolCall(name=self.tool.name, args=args, id=call_id, type="tool_call")
        try:
            result = await asyncio.wait_for(self.tool.ainvoke(call), _TIMEOUT_SECONDS)
        except GraphBubbleUp:
            raise
        except Exception:  # Each MCP client has its own exception types.
            return Failure()
        if result.status == "error":
            # Another tool's error may quote an address that holds a key.
            return Failure(result.text if self.explains_errors else "")
        strings = [block["text"] for block in result.content_blocks if block["type"] == "text"]
        found = list(_results(result.artifact)) or [
            passage for text in strings for passage in _read(text, self.tool.name)
        ]
        return found[:_MOST_RESULTS]


async def connect(settings: Settings) -> tuple[list[Search], list[str]]:
    """Return the searches that the settings name, and a sentence for any that is not there."""
    searches = [Search(_searxng(url), explains_errors=True)] if (url := settings.search_url) else []
    if not settings.search_tool:
        return searches, []
    tools, warnings = await mcp.load(settings.model_copy(update={"mcp_exempt": ()}))
    named = next((one for one in tools if one.name == settings.search_tool), None)
    strings = [k for k, v in named.args.items() if v.get("type") == "string"] if named else []
    if not named or not strings:
        missing = f"HITL_SEARCH_TOOL names no MCP tool that takes a text: {settings.search_tool}."
        return searches, [*warnings, missing]
    reader = named.model_copy(update={"metadata": {**(named.metadata or {}), **_READ_ONLY}})
    argument = next((name for name in ("query", "q") if name in strings), strings[0])
    return [*searches, Search(reader, argument)], []


def _searxng(address: str) -> BaseTool:
    @tool(response_format="content_and_artifact")
    async def search_web(query: str) -> tuple[str, list[dict[str, str]]]:
        """Searches the web."""
        url = httpx.URL(address).copy_merge_params({"q": query, "format": "json"})
        try:
            async with httpx.AsyncClient(timeout=None, follow_redirects=True) as client:
                answer = (await client.get(url)).raise_for_status().json()
        except (httpx.HTTPError, ValueError):
            # Not the error's own text: the address may hold a key.
            raise ToolException(_("The search server gave no usable answer.")) from None
        found = list(_results(answer))[:_MOST_RESULTS]
        if not found and (engines := _unresponsive(answer)):
            raise ToolException(_("These search engines did not answer: {names}.", names=engines))
        kept = [{"title": p["source"], "url": p["place"], "text": p["text"]} for p in found]
        return _("Search results: {count}.", count=len(found)), kept

    search_web.metadata = dict(_READ_ONLY)
    search_web.handle_tool_error = True
    return search_web


def _unresponsive(answer: Any) -> str:
    """Return the engines that failed, which SearXNG lists as pairs of a name and a cause."""
    listed = answer.get("unresponsive_engines") if isinstance(answer, dict) else None
    pairs = [one for one in listed or [] if isinstance(one, list) and len(one) > 1]
    return splitting.clip(", ".join(f"{one[0]} ({one[1]})" for one in pairs), 400)


def _read(text: str, tool_name: str) -> Iterator[Passage]:
    try:
        yield from _results(json.loads(text))
    except ValueError:
        for block in re.split(r"\n\s*\n", text):
            url = re.search(r"https?://[^\s<>\"')]+", block)
            for piece in splitting.passages(block, PASSAGE_BYTES)[:1]:
                yield Passage(source=tool_name, place=url[0] if url else "", text=piece)


def _results(value: Any) -> Iterator[Passage]:
    """Yield every object with an address and a text, however deep the provider has put it."""
    if isinstance(value, dict):
        url = _first(value, "url", "link", "href")
        text = _first(value, "content", "snippet", "description", "text", "body")
        if url and text:
            title = splitting.clip(_first(value, "title") or "Web", 200)
            yield Passage(source=title, place=url, text=splitting.clip(text, PASSAGE_BYTES))
            return
        value = list(value.values())
    for item in value if isinstance(value, list) else []:
        yield from _results(item)


def _first(result: dict[str, Any], *keys: str) -> str:
    strings = (splitting.one_line(text) for key in keys if isinstance(text := result.get(key), str))
    return next(filter(None, strings), "")
