"""Watches a run's model calls through one LangChain callback.

A faulty reply that holds a tool call raises from the model call itself, so the tool call is never
proposed. So does a filtered reply. Any other faulty reply goes to the graph, which may retry it or
drop it, and fails the run only if it ends up as the last message.
"""

import asyncio
import json
import re
import time
import uuid
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.exceptions import ModelError, ModelTimeoutError
from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage
from langchain_core.messages.ai import add_ai_message_chunks
from langchain_core.outputs import LLMResult
from langchain_core.runnables import RunnableConfig, ensure_config
from langchain_core.tracers.context import register_configure_hook
from langgraph.constants import TAG_NOSTREAM

from hitl.connectors.langgraph.messages import CALL_BLOCKS

# The keys under which LangChain's integrations keep the reason why a reply ended.
_REASON_KEYS = (
    *("normalized_finish_reason", "finish_reason"),
    *("stop_reason", "stopReason", "done_reason"),
)
# A fault is the code of an event. These are patterns, because chunks join a repeated reason.
_FAULTS = {
    "reply_filtered": (
        "content_filter|safety|prohibited|blocklist|recitation|spii|guardrail|sensitive"
    ),
    "reply_refused": "refusal",
    "conversation_too_long": "context_exceeded|context_window|model_length",
    "reply_cut_off": "length|max_tokens|max_output_tokens",
    "reply_malformed": "malformed|unexpected_tool_call|too_many_tool_calls",
    "reply_broken": "error|failed|incomplete|abort|cancelled|insufficient_system_resource",
}

# LangChain adds this watcher to every model call, also to one that names its own callbacks.
_watcher: ContextVar[BaseCallbackHandler | None] = ContextVar("hitl_model_watcher", default=None)
register_configure_hook(_watcher, inheritable=True)


class FaultyReplyError(ModelError):
    """The model answered, but its reply cannot be used. `code` is the event that says why."""

    def __init__(self, code: str, reply: AIMessage, partial_reply: str = "") -> None:
        reason = _reasons(reply) or "none"
        super().__init__(f"The reply cannot be used: {code}. Its finish reason: {reason}.")
        self.code = code
        self.partial_reply = partial_reply
        self.is_retryable = code not in ("reply_refused", "reply_filtered", "conversation_too_long")


@dataclass
class _Call:
    """One request to a model, and what has arrived of its reply."""

    config: RunnableConfig  # of the node that made it
    task: str
    hidden: bool
    answers_person: bool  # the prompt ends with a person's message, not with a tool's result
    began: float = field(default_factory=time.monotonic)
    chunks: list[AIMessageChunk] = field(default_factory=list)

    def streamed(self) -> AIMessageChunk | None:
        return add_ai_message_chunks(*self.chunks) if self.chunks else None

    def readable(self, reply: AIMessage | None) -> str:
        """Return what the person may see of a failed reply: its words, but no JSON."""
        if reply is None or self.hidden:
            return ""
        blocks = [block for block in reply.content_blocks if block["type"] == "refusal"]
        refusal = "".join(str(block.get("refusal") or "") for block in blocks)
        text = str(reply.text) or refusal or reply.additional_kwargs.get("refusal") or ""
        return "" if text.lstrip().startswith(("{", "```json")) else text


@dataclass
class _FaultyReply:
    """A faulty reply that the graph was given."""

    call: _Call
    fault: str
    reply: AIMessage
    asked_again: bool = False  # a model has been called since
    was_used: bool = False  # a later node has started since


class ModelWatcher(BaseCallbackHandler):
    """Follows the model calls of one attempt at a run."""

    run_inline = True
    raise_error = True

    def __init__(self, timeout: float) -> None:
        self._timeout = timeout
        self._calls: dict[uuid.UUID, _Call] = {}  # those that have not ended
        self._heard: dict[str, float] = {}  # by task, when a model last sent anything
        self._timed_out = False
        self._faulty: list[_FaultyReply] = []
        self._hidden: dict[str, list[tuple[AIMessage, float]]] = {}  # by task

    @asynccontextmanager
    async def watching(self) -> AsyncIterator[None]:
        """Watch the model calls in this block, and cancel the block if a model stays silent."""
        loop, limit = asyncio.get_running_loop(), asyncio.timeout(None)
        timer: asyncio.TimerHandle

        def check() -> None:
            nonlocal timer
            now = time.monotonic()
            heard = min((self._heard[c.task] for c in self._calls.copy().values()), default=now)
            if (left := heard + self._timeout - now) > 0:
                timer = loop.call_later(left, check)
            else:
                self._timed_out = True
                limit.reschedule(loop.time())

        timer, token = loop.call_later(self._timeout, check), _watcher.set(self)
        try:
            async with limit:
                yield
        except TimeoutError:
            self._raise_if_timed_out()
            raise
        finally:
            timer.cancel()
            _watcher.reset(token)
            self._calls.clear()

    def take_hidden_replies(self, task: str) -> list[tuple[AIMessage, float]]:
        """Return and forget the replies of a task's `nostream` calls, each with its seconds."""
        return self._hidden.pop(task, [])

    def ended_on(self, last: BaseMessage) -> tuple[RunnableConfig, FaultyReplyError] | None:
        """If the graph's last message is a faulty reply, return its node's config and the error."""
        if not isinstance(last, AIMessage) or last.tool_calls:
            return None
        for one in reversed(self._faulty):
            text = one.reply.text.strip()
            # A guardrail that rewords a reply keeps its id.
            if last.text.strip() == text or (
                text and last.id == one.reply.id and not one.asked_again
            ):
                code = "faulty_reply_used" if one.was_used else one.fault
                refusal = "" if text else one.call.readable(one.reply)  # the chat has any text
                return one.call.config, FaultyReplyError(code, one.reply, refusal)
        return None

    def on_chat_model_start(
        self, serialized: Any, messages: Any, *, run_id: uuid.UUID, **details: Any
    ) -> None:
        task = (details.get("metadata") or {}).get("langgraph_checkpoint_ns", "")
        speakers = [message.type for message in messages[0] if message.type != "system"]
        hidden = TAG_NOSTREAM in (details.get("tags") or ())
        self._heard[task] = time.monotonic()
        self._calls[run_id] = _Call(ensure_config(), task, hidden, speakers[-1:] == ["human"])
        for one in self._faulty:
            one.asked_again = True

    def on_llm_new_token(
        self, token: Any, *, run_id: uuid.UUID, chunk: Any = None, **details: Any
    ) -> None:
        self._raise_if_timed_out()
        if call := self._calls.get(run_id):
            self._heard[call.task] = time.monotonic()
            if isinstance(message := getattr(chunk, "message", None), AIMessageChunk):
                call.chunks.append(message)

    def on_llm_error(self, error: BaseException, *, run_id: uuid.UUID, **details: Any) -> None:
        if call := self._calls.pop(run_id, None):
            vars(error).update(from_model=True, partial_reply=call.readable(call.streamed()))

    def on_llm_end(self, response: LLMResult, *, run_id: uuid.UUID, **details: Any) -> None:
        self._raise_if_timed_out()
        call = self._calls.pop(run_id, None)
        choices = [getattr(one, "message", None) for group in response.generations for one in group]
        replies = [choice for choice in choices if isinstance(choice, AIMessage)]
        for reply in replies:
            _make_call_ids_distinct(reply)
        if call and replies:
            self._check(call, replies[0])

    def on_chain_start(self, *args: Any, metadata: Any = None, **details: Any) -> None:
        node = (metadata or {}).get("langgraph_node")
        # Middleware's nodes have a dot in their names.
        if node and node == details.get("name") and "." not in node:
            for one in self._faulty:
                own = one.call.config.get("metadata", {})
                keys = ("langgraph_node", "langgraph_step")
                one.was_used |= all(metadata.get(key) != own.get(key) for key in keys)

    def on_tool_start(self, *args: Any, **details: Any) -> None:
        self._faulty.clear()  # going back to before this call could repeat it

    on_tool_end = on_tool_error = on_tool_start

    def _check(self, call: _Call, reply: AIMessage) -> None:
        if call.hidden:
            self._hidden.setdefault(call.task, []).append((reply, time.monotonic() - call.began))
        fault = fault_of(reply)
        if not fault and reply.tool_calls and _has_unfinished_call(call.streamed(), reply):
            fault = "reply_broken"
        if fault == "reply_filtered":
            raise FaultyReplyError(fault, reply)
        if fault and (
            reply.tool_calls or (reply.invalid_tool_calls and fault != "reply_malformed")
        ):
            raise FaultyReplyError(fault, reply, call.readable(reply))
        if fault and (fault != "reply_empty" or call.answers_person):
            self._faulty.append(_FaultyReply(call, fault, reply.model_copy()))

    def _raise_if_timed_out(self) -> None:
        """Raise after a time-out. This also ends a sync node, whose thread cannot be cancelled."""
        if self._timed_out:
            raise ModelTimeoutError(
                f"The model sent nothing for {self._timeout} seconds. HITL_MODEL_TIMEOUT sets this."
            ) from None


def fault_of(reply: AIMessage) -> str | None:
    """Return the code of the event that says what is wrong with the reply, if anything is."""
    metadata, reasons = reply.response_metadata, _reasons(reply)
    if (metadata.get("prompt_feedback") or {}).get("block_reason"):
        return "reply_filtered"
    for fault, pattern in _FAULTS.items():
        if re.search(pattern, reasons, re.IGNORECASE):
            return fault
    if reply.additional_kwargs.get("refusal"):
        return "reply_refused"
    if not reasons and not metadata.get("model_provider"):
        return None  # a scripted or custom model, which does not say how it ended
    if reply.invalid_tool_calls and not reply.tool_calls:
        return "reply_malformed"
    extras = any(reply.additional_kwargs.get(key) for key in ("function_call", "audio", "parsed"))
    media = any(block["type"] not in ("text", "reasoning") for block in reply.content_blocks)
    return None if reply.text.strip() or reply.tool_calls or extras or media else "reply_empty"


def _reasons(reply: AIMessage) -> str:
    metadata = reply.response_metadata
    return ", ".join(dict.fromkeys(str(metadata[k]) for k in _REASON_KEYS if metadata.get(k)))


def _has_unfinished_call(streamed: AIMessageChunk | None, reply: AIMessage) -> bool:
    """Return whether a call's arguments stop short, which LangChain hides by closing the JSON."""
    if streamed is None or not (calls := streamed.tool_call_chunks):
        return False
    if reply.response_metadata.get("model_provider") and not (_reasons(reply) or calls[-1]["args"]):
        return True  # the stream ended right after the tool's name
    invalid = [call["args"] for call in streamed.invalid_tool_calls]
    try:
        for call in calls:
            if call["args"] and call["args"] not in invalid:
                json.JSONDecoder(strict=False).raw_decode(call["args"].lstrip())
    except ValueError:
        return True
    return False


def _make_call_ids_distinct(reply: AIMessage) -> None:
    """Give a new id to each tool call whose id is empty or repeats an earlier one, in place.

    LangGraph matches results and edits to calls by id, so it would skip an approved call, or apply
    one edit to all of them.
    """
    ids = [call["id"] for call in reply.tool_calls]
    if all(ids) and len(set(ids)) == len(ids):
        return
    calls = reply.tool_calls = [
        call
        if call["id"] and call["id"] not in ids[:position]
        else call | {"id": f"call_{uuid.uuid4().hex[:24]}"}
        for position, call in enumerate(reply.tool_calls)
    ]
    blocks = [b for b in reply.content if isinstance(b, dict) and b.get("type") in CALL_BLOCKS]
    if len(blocks) == len(calls):
        for block, call in zip(blocks, calls, strict=True):
            block[CALL_BLOCKS[block["type"]]] = call["id"]
