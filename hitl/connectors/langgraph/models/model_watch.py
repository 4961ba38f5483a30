"""Decides when a model's faulty reply ends the run.

A faulty reply that holds a tool call raises from the model call itself, so that the call is never
proposed. Any other is left to the graph, which may retry it, continue it or have no need of the
whole of it. It is an error only if the graph finishes with that reply as its result.
"""

import re
import time
from collections.abc import Iterator, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field, fields, is_dataclass
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage, convert_to_messages
from langchain_core.messages.ai import add_ai_message_chunks
from langchain_core.runnables import RunnableConfig, ensure_config
from langgraph.constants import START, TAG_NOSTREAM
from langgraph.types import Command
from pydantic import BaseModel, SecretStr

from hitl.connectors.langgraph.models.faults import (
    Fault,
    FaultyReplyError,
    fault_of,
    has_unfinished_call,
    readable_text,
)

# A limit on a reply's tokens up to this is taken as deliberate, as for a title or a label.
SMALL_LIMIT = 512
_LIMIT_NAMES = ("max_tokens", "max_completion_tokens", "max_output_tokens", "num_predict")
_LAST_EVENT = re.compile(rb"[\r\n](data: ?\[DONE\]|event: ?message_stop)|\"done\": ?true")
_STREAM_TYPES = ("text/event-stream", "application/x-ndjson")
_MIDDLEWARE_NODE = re.compile(r"\.(before|after)_(agent|model)$")

current_watch: ContextVar["Watch | None"] = ContextVar("hitl_model_watch", default=None)
current_call: ContextVar["ModelCall | None"] = ContextVar("hitl_model_call", default=None)


@dataclass
class ModelCall:
    """One request to a model, and what has arrived of its reply."""

    watch: "Watch"
    model: BaseChatModel
    prompt: Sequence[BaseMessage]
    options: Mapping[str, Any]
    config: RunnableConfig = field(default_factory=ensure_config)
    outer: "ModelCall | None" = field(default_factory=current_call.get)
    chunks: list[AIMessageChunk] = field(default_factory=list)
    hidden: bool = False
    timed_out: bool = False
    _heard_at: float = field(default_factory=time.monotonic)
    _stream_open: bool = False
    _tail: bytes = b"\n"

    @property
    def seconds_left(self) -> float:
        """How much longer the model may stay silent."""
        return self._heard_at + self.watch.timeout - time.monotonic()

    def note_activity(self) -> None:
        """Start the time limit afresh, also for a model that wraps this one."""
        self._heard_at = time.monotonic()
        if self.outer:
            self.outer.note_activity()

    def note_bytes(self, data: bytes, content_type: str) -> None:
        """Take note of a piece of the HTTP response, and of whether it ends the stream."""
        self.note_activity()
        if content_type.startswith(_STREAM_TYPES) and not _LAST_EVENT.search(self._tail):
            recent = self._tail + data
            last = _LAST_EVENT.search(recent)
            self._stream_open, self._tail = not last, last[0] if last else recent[-32:]

    def streamed(self) -> AIMessageChunk | None:
        """Return the chunks so far as one message."""
        return add_ai_message_chunks(*self.chunks) if self.chunks else None

    def check(self, reply: AIMessage) -> None:
        """Raise if the reply is faulty and holds a call. Keep any other fault for the node."""
        # A home-made model may speak a protocol whose last event is not known here.
        known = "model_provider" in reply.response_metadata or "Ollama" in type(self.model).__name__
        must_end = known and getattr(self.model, "require_finish_signal", None) is not False
        fault = fault_of(reply, stream_broke=self._stream_open and must_end)
        streamed = self.streamed() if reply.tool_calls else None
        if streamed and has_unfinished_call(streamed):
            fault = fault or "broken"
        if fault is None:
            return
        if reply.tool_calls or (reply.invalid_tool_calls and fault != "malformed"):
            raise self.error(fault, reply)
        self.watch.hold(self, fault, reply)

    def error(self, fault: Fault, reply: AIMessage) -> FaultyReplyError:
        """Return the error for this call's faulty reply."""
        error = FaultyReplyError(fault, reply)
        if self.hidden:
            error.partial_reply = ""
        return error

    def annotate(self, error: Exception) -> None:
        """Add to an error the model's keys, to be masked, and the text that had arrived."""
        keys = [value for value in vars(self.model).values() if isinstance(value, SecretStr)]
        vars(error).setdefault("model_keys", keys)
        if (streamed := self.streamed()) and not self.hidden:
            vars(error).setdefault("partial_reply", readable_text(streamed))

    @property
    def has_small_limit(self) -> bool:
        """Whether the agent asked for a short reply."""
        limits = (self.options.get(name) or getattr(self.model, name, 0) for name in _LIMIT_NAMES)
        return any(isinstance(limit, int) and 0 < limit <= SMALL_LIMIT for limit in limits)


@dataclass
class _Written:
    """A faulty reply that a node wrote to the state, and what has happened since."""

    call: ModelCall
    fault: Fault
    reply: AIMessage
    config: RunnableConfig  # the node's
    keys: list[str]  # those other than `messages` that hold it
    asked_again: bool = False
    was_used: bool = False


class Watch(BaseCallbackHandler):
    """Follows the model calls of one attempt at a run."""

    run_inline = True

    def __init__(self, timeout: float) -> None:
        self.timeout = timeout
        self._faulty: dict[str, list[tuple[ModelCall, Fault, AIMessage]]] = {}  # by task
        self._inside_tools: set[UUID | None] = set()
        self._last_calls: dict[str, ModelCall] = {}  # by task
        self._written: list[_Written] = []
        self._has_result = False

    def on_tool_start(self, *args: Any, run_id: UUID, **kwargs: Any) -> None:
        """Note where a tool's work begins."""
        self._inside_tools.add(run_id)
        self._written.clear()  # going back to before this call could repeat it

    def on_chain_start(
        self, *args: Any, run_id: UUID, parent_run_id: UUID | None = None, **kwargs: Any
    ) -> None:
        """Note what runs inside a tool, such as a subagent."""
        if parent_run_id in self._inside_tools:
            self._inside_tools.add(run_id)

    def on_chat_model_start(self, *args: Any, tags: list[str] | None = None, **kwargs: Any) -> None:
        """Note whether the agent keeps this reply from the chat."""
        if call := current_call.get():
            call.hidden = TAG_NOSTREAM in (tags or ())
            self._last_calls[_task(call.config)] = call
            for one in self._written:
                one.asked_again |= _step(call.config) != _step(one.config)

    def on_llm_new_token(self, token: Any, *, chunk: Any = None, **kwargs: Any) -> None:
        """Keep a chunk of the reply."""
        if call := current_call.get():
            call.note_activity()
            if isinstance(message := getattr(chunk, "message", None), AIMessageChunk):
                call.chunks.append(message)

    def hold(self, call: ModelCall, fault: Fault, reply: AIMessage) -> None:
        """Keep a faulty reply until its node ends."""
        # A tool's result goes to the model that called it, which can ask for the rest.
        if getattr(call.config.get("callbacks"), "parent_run_id", None) in self._inside_tools:
            return
        said = [message for message in call.prompt if message.type != "system"]
        if fault != "empty" or (said and said[-1].type == "human"):
            self._faulty.setdefault(_task(call.config), []).append((call, fault, reply))

    def note_output(self, output: Any, config: RunnableConfig) -> None:
        """Take note of the faulty replies that a node hands on as its result."""
        node = config.get("metadata", {}).get("langgraph_node", START)
        faulty = self._faulty.pop(_task(config), [])
        last_call = self._last_calls.pop(_task(config), None)
        if node == START:
            return
        for one in self._written if not _MIDDLEWARE_NODE.search(node) else ():
            around = _task(one.config).startswith(_task(config))
            again = node == one.config["metadata"]["langgraph_node"]
            one.was_used |= not (around or again) and _step(config) != _step(one.config)
        if self._has_result and not faulty:
            return
        updates = list(_updates(output))
        last = _last_message([value for key, value in updates if key == "messages"])
        others = {key: value for key, value in updates if key != "messages"}
        has_result = any(map(_is_result, [last, *others.values()]))
        is_partial = any(r.text.strip() and _is_copy(last, r) for _, _, r in faulty)
        self._has_result |= has_result and not (is_partial or _MIDDLEWARE_NODE.search(node))
        for call, fault, reply in faulty:
            in_chat = _is_reply(last, reply, by_id=call is last_call)
            keys = [key for key, value in others.items() if _is_copy(value, reply)]
            # Beside a result, any blank value would pass for a copy of a blank reply.
            if call.has_small_limit or (has_result and not reply.text.strip()):
                keys = []
            if in_chat or keys:
                self._written.append(_Written(call, fault, reply, config, keys))

    def ended_on(
        self, last: BaseMessage | None, state: Mapping[str, Any]
    ) -> tuple[RunnableConfig, FaultyReplyError] | None:
        """Return the node's config and the error, if a graph finished on a faulty reply."""
        for one in self._written:
            if one.fault == "empty" and self._has_result:
                continue
            in_chat = _is_reply(last, one.reply, by_id=not one.asked_again)
            # A `@task` returns a bare value, which its caller may put under any key.
            values = state.values() if "" in one.keys else map(state.get, one.keys)
            in_state = not one.asked_again and any(_is_copy(v, one.reply) for v in values)
            if in_chat or in_state:
                error = one.call.error(one.fault, one.reply)
                error.was_used = one.was_used
                if in_chat and one.reply.text.strip():
                    error.partial_reply = ""  # the chat has it, as the graph left it
                return one.config, error
        return None


def _step(config: RunnableConfig) -> object:
    """Return what the tasks that run side by side have in common."""
    return config.get("configurable", {}).get("checkpoint_map")


def _task(config: RunnableConfig) -> str:
    return str(config.get("metadata", {}).get("langgraph_checkpoint_ns"))


def _updates(output: Any) -> Iterator[tuple[str, Any]]:
    """Yield each state key and value of a node's output. A bare value has an empty key."""
    if isinstance(output, Command):
        yield from _updates(output.update)
    elif isinstance(output, Mapping):
        yield from output.items()
    elif isinstance(output, list) and any(isinstance(part, Command) for part in output):
        for part in output:
            yield from _updates(part)
    elif isinstance(output, BaseModel) and not isinstance(output, BaseMessage):
        yield from output
    elif is_dataclass(output):
        yield from ((one.name, getattr(output, one.name, None)) for one in fields(output))
    else:
        yield "", output


def _last_message(values: list[Any]) -> BaseMessage | None:
    written = [one for value in values for one in (value if isinstance(value, list) else [value])]
    try:
        return convert_to_messages(written[-1:])[0] if written else None
    except Exception:  # the key holds something else
        return None


def _is_reply(message: BaseMessage | None, reply: AIMessage, *, by_id: bool) -> bool:
    """Return whether the message is the reply. With `by_id`, a guardrail may have reworded it."""
    if not isinstance(message, AIMessage):
        return False
    reworded = by_id and reply.text.strip() and message.id and message.id == reply.id
    return bool(reworded) or _is_copy(message, reply)


def _is_copy(value: Any, reply: AIMessage) -> bool:
    """Return whether the value is the reply, its text, or a list that ends with either."""
    if value is reply.content:
        return True
    if isinstance(value, list) and value:
        value = value[-1]
    if isinstance(value, AIMessage):
        return not value.tool_calls and value.text.strip() == reply.text.strip()
    return isinstance(value, str) and value.strip() == reply.text.strip()


def _is_result(value: Any) -> bool:
    if isinstance(value, list) and value:
        value = value[-1]
    if isinstance(value, BaseMessage):
        return value.type in ("ai", "tool") and bool(value.text.strip())
    if isinstance(value, str | list | dict):
        return bool(value.strip() if isinstance(value, str) else value)
    return not isinstance(value, bool | None)
