"""Watches the calls that a graph makes to its models.

A callback can neither change a request nor end a call that hangs, so the four public methods by
which every chat model is asked are wrapped. The HTTP clients' public byte streams are wrapped too:
only there can a stream that broke off be told from a server that gives no finish reason. Outside
`watched` they all behave as before.
"""

import asyncio
import functools
import importlib
import threading
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from concurrent import futures
from contextlib import aclosing, contextmanager, suppress
from contextvars import copy_context
from itertools import groupby
from typing import Any, TypeVar

from langchain_core.exceptions import ModelTimeoutError
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage, ToolMessage, convert_to_messages
from langchain_core.outputs import ChatGeneration, LLMResult
from langchain_core.prompt_values import PromptValue
from langchain_core.runnables import RunnableConfig

from hitl import settings
from hitl.connectors.langgraph import internals
from hitl.connectors.langgraph.models.model_watch import (
    ModelCall,
    Watch,
    current_call,
    current_watch,
)
from hitl.connectors.langgraph.models.tool_protocol import ToolProtocol

T = TypeVar("T")
_END: Any = object()


@contextmanager
def watched() -> Iterator[list[Watch]]:
    """Watch the model calls made inside this block. The graph gets the yielded callbacks.

    A block inside another shares its watch.
    """
    watch = current_watch.get() or Watch(settings.model_timeout())
    token = current_watch.set(watch)
    try:
        yield [watch]
    finally:
        current_watch.reset(token)


def _prepared(prompt: Any) -> list[BaseMessage]:
    """Return the messages to send, with each turn's results in the order of its calls.

    A rejected call gets its result before an approved one has run, and providers without call ids
    match results to calls by position.
    """
    if isinstance(prompt, PromptValue):
        prompt = prompt.to_messages()
    messages = convert_to_messages([prompt] if isinstance(prompt, str) else prompt)
    ordered: list[BaseMessage] = []
    for are_results, group in groupby(messages, lambda one: isinstance(one, ToolMessage)):
        if are_results and ordered and isinstance(turn := ordered[-1], AIMessage):
            ordered.extend(sorted(group, key=functools.partial(_position, turn)))
        else:
            ordered.extend(group)
    return ordered


def _position(turn: AIMessage, result: Any) -> int:
    ids = [call["id"] for call in turn.tool_calls]
    return ids.index(result.tool_call_id) if result.tool_call_id in ids else len(ids)


def _generate(
    original: Any, watch: Watch, model: Any, /, messages: Any, *args: Any, **kw: Any
) -> LLMResult:
    tools = ToolProtocol(model, kw)
    prompts = [tools.request(_prepared(prompt)) for prompt in messages]
    call = ModelCall(watch, model, prompts[0] if prompts else [], kw)
    result = _wait(call, lambda: original(model, prompts, *args, **tools.options))
    return _checked(call, tools, result)


async def _agenerate(
    original: Any, watch: Watch, model: Any, /, messages: Any, *args: Any, **kw: Any
) -> LLMResult:
    tools = ToolProtocol(model, kw)
    prompts = [tools.request(_prepared(prompt)) for prompt in messages]
    call = ModelCall(watch, model, prompts[0] if prompts else [], kw)
    result = await _await(call, original(model, prompts, *args, **tools.options))
    return _checked(call, tools, result)


def _stream(
    original: Any, watch: Watch, model: Any, /, input: Any, *args: Any, **kw: Any
) -> Iterator[Any]:
    tools, chunks = ToolProtocol(model, kw), []
    call = ModelCall(watch, model, tools.request(_prepared(input)), kw)
    stream = original(model, call.prompt, *args, **tools.options)
    while (chunk := _wait(call, lambda: next(stream, _END))) is not _END:
        chunks.append(tools.reply(chunk))
        yield chunk
    _check_stream(call, chunks)


async def _astream(
    original: Any, watch: Watch, model: Any, /, input: Any, *args: Any, **kw: Any
) -> AsyncIterator[Any]:
    tools, chunks = ToolProtocol(model, kw), []
    call = ModelCall(watch, model, tools.request(_prepared(input)), kw)
    async with aclosing(original(model, call.prompt, *args, **tools.options)) as stream:
        while (chunk := await _await(call, anext(stream, _END))) is not _END:
            chunks.append(tools.reply(chunk))
            yield chunk
    _check_stream(call, chunks)


def _checked(call: ModelCall, tools: ToolProtocol, result: LLMResult) -> LLMResult:
    if len(result.generations) > 1:
        call.chunks.clear()  # those of several prompts are mixed
    for choices in result.generations:
        replies = [tools.reply(one.message) for one in choices if isinstance(one, ChatGeneration)]
        if replies and isinstance(replies[0], AIMessage):
            call.check(replies[0])
    return result


def _check_stream(call: ModelCall, chunks: Sequence[Any]) -> None:
    # A model that cannot stream yields one whole message, which `generate` has checked.
    call.chunks = [chunk for chunk in chunks if chunk.type == "AIMessageChunk"]
    if reply := call.streamed():
        call.check(reply)


@contextmanager
def _inside(call: ModelCall) -> Iterator[None]:
    call.note_activity()
    token = current_call.set(call)
    try:
        yield
    except Exception as error:
        call.annotate(error)
        raise
    finally:
        current_call.reset(token)


def _timeout_error(call: ModelCall) -> ModelTimeoutError:
    call.timed_out = True
    return ModelTimeoutError(
        f"The model sent nothing for {call.watch.timeout} seconds. HITL_MODEL_TIMEOUT sets this."
    )


def _wait(call: ModelCall, step: Callable[[], T]) -> T:
    """Run a blocking step of the call, and leave it behind if the model stays silent."""
    outcome: futures.Future[T] = futures.Future()

    def work() -> None:
        try:
            outcome.set_result(step())
        except BaseException as error:
            outcome.set_exception(error)

    with _inside(call):
        # A daemon, so that a call that never returns does not keep the process alive.
        threading.Thread(target=copy_context().run, args=(work,), daemon=True).start()
        while not futures.wait([outcome], min(call.seconds_left, threading.TIMEOUT_MAX)).done:
            if call.seconds_left <= 0:
                raise _timeout_error(call)
        return outcome.result()


async def _await(call: ModelCall, step: Awaitable[T]) -> T:
    """Await a step of the call, and cancel it if the model stays silent."""
    loop, limit = asyncio.get_running_loop(), asyncio.timeout(None)
    timer: asyncio.TimerHandle

    def look() -> None:
        nonlocal timer
        if call.seconds_left > 0:
            timer = loop.call_later(call.seconds_left, look)
        else:
            limit.reschedule(loop.time())

    with _inside(call):
        timer = loop.call_later(call.seconds_left, look)
        try:
            async with limit:
                return await step
        except TimeoutError:
            if limit.expired():
                raise _timeout_error(call) from None
            raise
        finally:
            timer.cancel()


def _iter_bytes(original: Any, call: ModelCall, response: Any, *args: Any, **kw: Any) -> Any:
    for data in original(response, *args, **kw):
        if call.timed_out:
            raise _timeout_error(call)  # ends the thread that was left behind
        call.note_bytes(data, response.headers.get("content-type", ""))
        yield data


async def _aiter_bytes(original: Any, call: ModelCall, response: Any, *args: Any, **kw: Any) -> Any:
    async with aclosing(original(response, *args, **kw)) as stream:
        async for data in stream:
            call.note_bytes(data, response.headers.get("content-type", ""))
            yield data


def _note_output(output: Any, config: RunnableConfig) -> None:
    if watch := current_watch.get():
        watch.note_output(output, config)


def _wrap(kind: type, name: str, active: Callable[[], Any], wrapper: Callable[..., Any]) -> None:
    """Send a method's calls through the wrapper whenever `active` returns something."""
    original = getattr(kind, name)

    @functools.wraps(original)
    def method(*args: Any, **kwargs: Any) -> Any:
        if (found := active()) is None:
            return original(*args, **kwargs)
        return wrapper(original, found, *args, **kwargs)

    setattr(kind, name, method)


def _install() -> None:
    _wrap(BaseChatModel, "generate", current_watch.get, _generate)
    _wrap(BaseChatModel, "agenerate", current_watch.get, _agenerate)
    _wrap(BaseChatModel, "stream", current_watch.get, _stream)
    _wrap(BaseChatModel, "astream", current_watch.get, _astream)
    internals.before_node_writes(_note_output)
    for library in ("httpx", "httpx2"):
        with suppress(ImportError):
            response = importlib.import_module(library).Response
            _wrap(response, "iter_bytes", current_call.get, _iter_bytes)
            _wrap(response, "aiter_bytes", current_call.get, _aiter_bytes)


_install()
