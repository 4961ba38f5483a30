"""Follows a run's model calls, and decides when a faulty reply fails the run.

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
from langchain_core.outputs import LLMResult
from langchain_core.runnables import RunnableConfig, ensure_config
from langgraph.constants import START, TAG_NOSTREAM
from langgraph.types import Command
from pydantic import BaseModel, SecretStr

from hitl.connectors.langgraph.models import faults, tool_protocol
from hitl.connectors.langgraph.models.faults import Fault, FaultyReplyError

# A limit on a reply's tokens up to this is taken as deliberate, as for a title or a label.
_SMALL_LIMIT = 512
_LIMIT_NAMES = ("max_tokens", "max_completion_tokens", "max_output_tokens", "num_predict")
_LAST_EVENT = re.compile(rb"[\r\n](data: ?\[DONE\]|event: ?message_stop)|\"done\": ?true")
_STREAM_TYPES = ("text/event-stream", "application/x-ndjson")
_MIDDLEWARE_NODE = re.compile(r"\.(before|after)_(agent|model)$")

current_call: ContextVar["ModelCall | None"] = ContextVar("hitl_model_call", default=None)


@dataclass
class ModelCall:
    """One request to a model, and what has arrived of its reply."""

    model: BaseChatModel
    prompt: Sequence[BaseMessage]
    options: Mapping[str, Any]
    timeout: float
    config: RunnableConfig = field(default_factory=ensure_config)
    outer: "ModelCall | None" = field(default_factory=current_call.get)
    chunks: list[AIMessageChunk] = field(default_factory=list)
    hidden: bool = False
    timed_out: bool = False
    began: float = field(default_factory=time.monotonic)
    _active_at: float = field(default_factory=time.monotonic)
    _stream_open: bool = False
    _tail: bytes = b"\n"

    @property
    def seconds_left(self) -> float:
        """How much longer the model may stay silent."""
        return self._active_at + self.timeout - time.monotonic()

    @property
    def has_small_limit(self) -> bool:
        """Whether the agent asked for a short reply."""
        limits = (self.options.get(name) or getattr(self.model, name, 0) for name in _LIMIT_NAMES)
        return any(isinstance(limit, int) and 0 < limit <= _SMALL_LIMIT for limit in limits)

    def restart_timer(self) -> None:
        """Start the time limit again, also for a model that wraps this one."""
        self._active_at = time.monotonic()
        if self.outer:
            self.outer.restart_timer()

    def receive(self, data: bytes, content_type: str) -> None:
        """Restart the timer on a piece of the HTTP response, and look for the stream's end."""
        self.restart_timer()
        if content_type.startswith(_STREAM_TYPES) and not _LAST_EVENT.search(self._tail):
            recent = self._tail + data
            last = _LAST_EVENT.search(recent)
            self._stream_open, self._tail = not last, last[0] if last else recent[-32:]

    def streamed(self) -> AIMessageChunk | None:
        """Return the chunks so far as one message."""
        return add_ai_message_chunks(*self.chunks) if self.chunks else None

    def fault_of(self, reply: AIMessage) -> Fault | None:
        """Return what is wrong with the reply, judging also by how its stream ended."""
        # A custom model may speak a protocol whose last event is not known here.
        known = "model_provider" in reply.response_metadata or "Ollama" in type(self.model).__name__
        must_end = known and getattr(self.model, "require_finish_signal", None) is not False
        if fault := faults.fault_of(reply, stream_broke=self._stream_open and must_end):
            return fault
        streamed = self.streamed() if reply.tool_calls else None
        return "broken" if streamed and faults.has_unfinished_call(streamed) else None

    def annotate(self, error: Exception) -> None:
        """Add to an error the model's keys, to be masked, and the text that had arrived."""
        keys = [value for value in vars(self.model).values() if isinstance(value, SecretStr)]
        vars(error).setdefault("model_keys", keys)
        if (streamed := self.streamed()) and not self.hidden:
            vars(error).setdefault("partial_reply", faults.readable_text(streamed))


@dataclass
class _FaultyReply:
    """A faulty reply, and what the graph has done with it."""

    call: ModelCall
    fault: Fault
    reply: AIMessage
    node_config: RunnableConfig = field(default_factory=RunnableConfig)
    keys: list[str] = field(default_factory=list)  # state keys beside "messages" that hold it
    asked_again: bool = False  # a later step has called a model
    was_used: bool = False  # a later node has run with it

    def error(self) -> FaultyReplyError:
        error = FaultyReplyError(self.fault, self.reply, was_used=self.was_used)
        if self.call.hidden:
            error.partial_reply = ""
        return error


class ModelWatcher(BaseCallbackHandler):
    """The callback handler that follows the model calls of one attempt at a run.

    A call fails once its model has sent nothing for `timeout` seconds.
    """

    run_inline = True

    def __init__(self, timeout: float) -> None:
        self.timeout = timeout
        self._inside_tools: set[UUID | None] = set()  # LangChain's ids of tools and their children
        self._last_calls: dict[str, ModelCall] = {}  # by task
        self._in_nodes: dict[str, list[_FaultyReply]] = {}  # by task, until its node ends
        self._in_state: list[_FaultyReply] = []
        self._has_result = False
        self._hidden: dict[str, list[tuple[AIMessage, float]]] = {}  # by task

    def on_tool_start(self, *args: Any, run_id: UUID, **kwargs: Any) -> None:
        self._inside_tools.add(run_id)
        self._in_state.clear()  # going back to before this call could repeat it

    def on_chain_start(
        self, *args: Any, run_id: UUID, parent_run_id: UUID | None = None, **kwargs: Any
    ) -> None:
        if parent_run_id in self._inside_tools:
            self._inside_tools.add(run_id)

    def on_chat_model_start(self, *args: Any, tags: list[str] | None = None, **kwargs: Any) -> None:
        if call := current_call.get():
            call.hidden = TAG_NOSTREAM in (tags or ())
            self._last_calls[_task(call.config)] = call
            for one in self._in_state:
                one.asked_again |= _step(call.config) != _step(one.node_config)

    def on_llm_new_token(self, token: Any, *, chunk: Any = None, **kwargs: Any) -> None:
        if call := current_call.get():
            call.restart_timer()
            if isinstance(message := getattr(chunk, "message", None), AIMessageChunk):
                call.chunks.append(message)

    def on_llm_end(self, response: LLMResult, **kwargs: Any) -> None:
        for generation in (one for prompt in response.generations for one in prompt):
            if isinstance(message := getattr(generation, "message", None), AIMessage):
                tool_protocol.make_call_ids_distinct(message)

    def take_hidden_replies(self, task: str) -> list[tuple[AIMessage, float]]:
        """Return, once, the replies of a task's hidden model calls and the seconds of each."""
        return self._hidden.pop(task, [])

    def check_reply(self, call: ModelCall, reply: AIMessage) -> None:
        """Raise if the reply is faulty and holds a tool call. Remember any other faulty reply."""
        if call.hidden and not (call.outer and call.outer.hidden):
            took = time.monotonic() - call.began
            self._hidden.setdefault(_task(call.config), []).append((reply, took))
        if (fault := call.fault_of(reply)) is None:
            return
        faulty = _FaultyReply(call, fault, reply)
        if reply.tool_calls or (reply.invalid_tool_calls and fault != "malformed"):
            raise faulty.error()
        # A tool's result goes to the model that called it, which can ask for the rest.
        if getattr(call.config.get("callbacks"), "parent_run_id", None) in self._inside_tools:
            return
        prompt = [message for message in call.prompt if message.type != "system"]
        if fault != "empty" or (prompt and prompt[-1].type == "human"):
            self._in_nodes.setdefault(_task(call.config), []).append(faulty)

    def on_node_output(self, output: Any, config: RunnableConfig) -> None:
        """Remember the faulty replies that a node is about to write to the state."""
        node = _node(config)
        faulty = self._in_nodes.pop(_task(config), [])
        last_call = self._last_calls.pop(_task(config), None)
        if node == START:
            return
        if not (is_middleware := bool(_MIDDLEWARE_NODE.search(node))):
            self._mark_used(config)
        if self._has_result and not faulty:
            return
        updates = list(_updates(output))
        last = _last_message([value for key, value in updates if key == "messages"])
        others = {key: value for key, value in updates if key != "messages"}
        has_result = any(map(_is_result, [last, *others.values()]))
        is_partial = any(one.reply.text.strip() and _is_copy(last, one.reply) for one in faulty)
        self._has_result |= has_result and not (is_partial or is_middleware)
        for one in faulty:
            one.node_config = config
            # Beside a result, any blank value would pass for a copy of a blank reply.
            if not (one.call.has_small_limit or (has_result and not one.reply.text.strip())):
                one.keys = [key for key, value in others.items() if _is_copy(value, one.reply)]
            if one.keys or _is_reply(last, one.reply, by_id=one.call is last_call):
                self._in_state.append(one)

    def ended_on(
        self, last: BaseMessage | None, state: Mapping[str, Any]
    ) -> tuple[RunnableConfig, FaultyReplyError] | None:
        """Return the node's config and the error, if the graph finished on a faulty reply."""
        for one in self._in_state:
            if one.fault == "empty" and self._has_result:
                continue
            in_chat = _is_reply(last, one.reply, by_id=not one.asked_again)
            # A `@task` returns a bare value, which its caller may put under any key.
            values = state.values() if "" in one.keys else map(state.get, one.keys)
            if in_chat or (not one.asked_again and any(_is_copy(v, one.reply) for v in values)):
                error = one.error()
                if in_chat and one.reply.text.strip():
                    error.partial_reply = ""  # the chat has it, as the graph left it
                return one.node_config, error
        return None

    def _mark_used(self, config: RunnableConfig) -> None:
        """Mark the replies that this node has run after, unless it is their own or their parent."""
        for one in self._in_state:
            origin = one.node_config
            is_own = _node(config) == _node(origin) or _task(origin).startswith(_task(config))
            one.was_used |= not is_own and _step(config) != _step(origin)


def _node(config: RunnableConfig) -> str:
    return str(config.get("metadata", {}).get("langgraph_node", START))


def _step(config: RunnableConfig) -> object:
    """Return a value that is equal for the tasks of one step."""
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
