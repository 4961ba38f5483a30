"""Gives each call of a model's reply an id of its own.

Some providers send empty ids, or one id for all the calls of a reply. LangGraph matches results
and edits to calls by id, so it would skip an approved call, or apply one edit to all of them.
"""

import uuid
from collections import Counter
from typing import Any

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage
from langchain_core.outputs import LLMResult


class DistinctCallIds(BaseCallbackHandler):
    """Changes a reply before the node that asked for it sees it."""

    run_inline = True

    def on_llm_end(self, response: LLMResult, **details: Any) -> None:
        for generation in (one for prompt in response.generations for one in prompt):
            if isinstance(message := getattr(generation, "message", None), AIMessage):
                _make_distinct(message)


def _make_distinct(message: AIMessage) -> None:
    seen: Counter[str | None] = Counter()
    calls = []
    for call in message.tool_calls:
        seen[call["id"]] += 1
        is_own = call["id"] and seen[call["id"]] == 1
        calls.append(call if is_own else call | {"id": f"call_{uuid.uuid4().hex[:24]}"})
    if calls == message.tool_calls:
        return
    message.tool_calls = calls
    # The content may repeat the calls as blocks, and some providers are sent those.
    blocks = [b for b in message.content if isinstance(b, dict) and b.get("type") in _ID_KEYS]
    if len(blocks) == len(calls):
        for block, call in zip(blocks, calls, strict=True):
            block[_ID_KEYS[block["type"]]] = call["id"]


_ID_KEYS = {"tool_call": "id", "tool_use": "id", "function_call": "call_id"}
