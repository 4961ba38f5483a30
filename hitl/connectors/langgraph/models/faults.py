"""Detects a faulty reply of a model: one that is cut off, refused, malformed or empty."""

import json
import re
from typing import Literal

from langchain_core.exceptions import ModelError
from langchain_core.messages import AIMessage, AIMessageChunk

Fault = Literal["cut_off", "too_long", "broken", "refused", "filtered", "malformed", "empty"]

# The keys under which LangChain's integrations keep the reason why a reply ended.
_REASON_KEYS = (
    *("normalized_finish_reason", "finish_reason"),
    *("stop_reason", "stopReason", "done_reason"),
)
# Patterns, because a reason that several chunks repeat is joined into one word.
_FAULTS: dict[Fault, str] = {
    "filtered": "content_filter|safety|prohibited|blocklist|recitation|spii|guardrail|sensitive",
    "refused": "refusal",
    "too_long": "context_exceeded|context_window|model_length",
    "cut_off": "length|max_tokens|max_output_tokens",
    "malformed": "malformed|unexpected_tool_call|too_many_tool_calls",
    "broken": "error|failed|incomplete|abort|cancelled|insufficient_system_resource",
}


class FaultyReplyError(ModelError):
    """The model answered, but its reply cannot be used.

    `partial_reply` is the part that the person should still see. `was_used` says that later nodes
    have run with the reply.
    """

    def __init__(self, fault: Fault, reply: AIMessage, *, was_used: bool) -> None:
        reason = _reasons(reply) or "none"
        super().__init__(f"The reply cannot be used: {fault}. Its finish reason: {reason}.")
        self.fault = fault
        self.was_used = was_used
        self.is_retryable = fault not in ("refused", "filtered", "too_long")
        self.partial_reply = "" if fault == "filtered" else readable_text(reply)


def fault_of(reply: AIMessage, *, stream_broke: bool = False) -> Fault | None:
    """Return what is wrong with the reply, or None if it shows no fault.

    `stream_broke` says that its stream closed without the protocol's last event.
    """
    metadata = reply.response_metadata
    reasons = _reasons(reply)
    if (metadata.get("prompt_feedback") or {}).get("block_reason"):
        return "filtered"
    for fault, pattern in _FAULTS.items():
        if re.search(pattern, reasons, re.IGNORECASE):
            return fault
    if reply.additional_kwargs.get("refusal"):
        return "refused"
    if stream_broke and not reasons:
        return "broken"
    if not reasons and not metadata.get("model_provider"):
        return None  # a scripted or custom model, which says nothing of how it ended
    if reply.invalid_tool_calls and not reply.tool_calls:
        return "malformed"
    return "empty" if _is_empty(reply) else None


def has_unfinished_call(streamed: AIMessageChunk) -> bool:
    """Return whether a call's arguments stop short, which LangChain hides by closing the JSON."""
    invalid = [call["args"] for call in streamed.invalid_tool_calls]
    for call in streamed.tool_call_chunks:
        if call["args"] and call["args"] not in invalid:
            try:
                json.JSONDecoder(strict=False).raw_decode(call["args"].lstrip())
            except ValueError:
                return True
    return False


def readable_text(reply: AIMessage) -> str:
    """Return the reply's text or its words of refusal, but nothing if it is JSON."""
    refusals = [str(b.get("refusal") or "") for b in reply.content_blocks if b["type"] == "refusal"]
    text = str(reply.text) or "".join(refusals) or reply.additional_kwargs.get("refusal") or ""
    return "" if text.lstrip().startswith(("{", "```json")) else text


def _reasons(reply: AIMessage) -> str:
    metadata = reply.response_metadata
    found = (str(metadata[key]) for key in _REASON_KEYS if metadata.get(key))
    return ", ".join(dict.fromkeys(found))


def _is_empty(reply: AIMessage) -> bool:
    extras = any(reply.additional_kwargs.get(key) for key in ("function_call", "audio", "parsed"))
    media = any(block["type"] not in ("text", "reasoning") for block in reply.content_blocks)
    return not (reply.text.strip() or reply.tool_calls or extras or media)
