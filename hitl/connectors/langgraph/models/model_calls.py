"""Wraps a graph's calls to its models, to adapt each request, time it and check the reply.

A callback can neither change a request nor end a call that hangs, so the four public methods by
which every chat model is called are wrapped. The HTTP clients' public byte streams are wrapped too:
only there can a stream that broke off be told from a server that gives no finish reason. Outside
`watching` they all behave as before.
"""

import asyncio
import functools
import importlib
import threading
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from concurrent import futures
from contextlib import aclosing, contextmanager, suppress
from contextvars import ContextVar, copy_context
from typing import Any, TypeVar

from langchain_core.exceptions import ModelTimeoutError
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AIMessageChunk
from langchain_core.outputs import ChatGeneration, LLMResult
from langchain_core.runnables import RunnableConfig

from hitl.connectors.langgraph import internals
from hitl.connectors.langgraph.models.model_watch import ModelCall, ModelWatcher, current_call
from hitl.connectors.langgraph.models.tool_protocol import ToolProtocol

T = TypeVar("T")
_END: Any = object()

_current_watch: ContextVar[ModelWatcher | None] = ContextVar("hitl_model_watch", default=None)


@contextmanager
def watching(watch: ModelWatcher) -> Iterator[None]:
    """Have the watch check the model calls in this block. The graph needs it as a callback too."""
    token = _current_watch.set(watch)
    try:
        yield
    finally:
        _current_watch.reset(token)


class _Exchange:
    """Adapts one request before it is sent, and checks the reply."""

    def __init__(
        self, watch: ModelWatcher, model: Any, prompts: Any, options: dict[str, Any]
    ) -> None:
        self._watch = watch
        self._tools = ToolProtocol(model, options)
        self._chunks: list[AIMessageChunk] = []
        self.options = self._tools.options
        self.prompts = [self._tools.request(prompt) for prompt in prompts]
        self.call = ModelCall(model, next(iter(self.prompts), []), options, watch.timeout)

    def checked(self, result: LLMResult) -> LLMResult:
        if len(result.generations) > 1:
            self.call.chunks.clear()  # those of several prompts are mixed
        for choices in result.generations:
            replies = [
                self._tools.reply(c.message) for c in choices if isinstance(c, ChatGeneration)
            ]
            if replies and isinstance(replies[0], AIMessage):
                self._watch.check_reply(self.call, replies[0])
        return result

    def received(self, chunk: AIMessage) -> AIMessage:
        # A model that cannot stream yields one whole message, which `generate` has checked.
        if isinstance(chunk, AIMessageChunk):
            self._chunks.append(chunk)
        return self._tools.reply(chunk)

    def check_stream(self) -> None:
        self.call.chunks = self._chunks
        if reply := self.call.streamed():
            self._watch.check_reply(self.call, reply)


def _generate(
    original: Any, watch: ModelWatcher, model: Any, /, messages: Any, *args: Any, **kw: Any
) -> LLMResult:
    exchange = _Exchange(watch, model, messages, kw)
    request = functools.partial(original, model, exchange.prompts, *args, **exchange.options)
    return exchange.checked(_wait(exchange.call, request))


async def _agenerate(
    original: Any, watch: ModelWatcher, model: Any, /, messages: Any, *args: Any, **kw: Any
) -> LLMResult:
    exchange = _Exchange(watch, model, messages, kw)
    request = original(model, exchange.prompts, *args, **exchange.options)
    return exchange.checked(await _await(exchange.call, request))


def _stream(
    original: Any, watch: ModelWatcher, model: Any, /, input: Any, *args: Any, **kw: Any
) -> Iterator[AIMessage]:
    exchange = _Exchange(watch, model, [input], kw)
    stream = original(model, exchange.call.prompt, *args, **exchange.options)
    while (chunk := _wait(exchange.call, lambda: next(stream, _END))) is not _END:
        yield exchange.received(chunk)
    exchange.check_stream()


async def _astream(
    original: Any, watch: ModelWatcher, model: Any, /, input: Any, *args: Any, **kw: Any
) -> AsyncIterator[AIMessage]:
    exchange = _Exchange(watch, model, [input], kw)
    async with aclosing(original(model, exchange.call.prompt, *args, **exchange.options)) as stream:
        while (chunk := await _await(exchange.call, anext(stream, _END))) is not _END:
            yield exchange.received(chunk)
    exchange.check_stream()


@contextmanager
def _as_current(call: ModelCall) -> Iterator[None]:
    call.restart_timer()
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
        f"The model sent nothing for {call.timeout} seconds. HITL_MODEL_TIMEOUT sets this."
    )


def _wait(call: ModelCall, step: Callable[[], T]) -> T:
    """Run a blocking step of the call, and abandon it if the model stays silent."""
    outcome: futures.Future[T] = futures.Future()

    def work() -> None:
        try:
            outcome.set_result(step())
        except BaseException as error:
            outcome.set_exception(error)

    with _as_current(call):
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

    def check_timer() -> None:
        nonlocal timer
        if call.seconds_left > 0:
            timer = loop.call_later(call.seconds_left, check_timer)
        else:
            limit.reschedule(loop.time())

    with _as_current(call):
        timer = loop.call_later(call.seconds_left, check_timer)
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
            raise _timeout_error(call)  # ends the thread that was abandoned
        call.receive(data, response.headers.get("content-type", ""))
        yield data


async def _aiter_bytes(original: Any, call: ModelCall, response: Any, *args: Any, **kw: Any) -> Any:
    async with aclosing(original(response, *args, **kw)) as stream:
        async for data in stream:
            call.receive(data, response.headers.get("content-type", ""))
            yield data


def _on_node_output(output: Any, config: RunnableConfig) -> None:
    if watch := _current_watch.get():
        watch.on_node_output(output, config)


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
    _wrap(BaseChatModel, "generate", _current_watch.get, _generate)
    _wrap(BaseChatModel, "agenerate", _current_watch.get, _agenerate)
    _wrap(BaseChatModel, "stream", _current_watch.get, _stream)
    _wrap(BaseChatModel, "astream", _current_watch.get, _astream)
    internals.before_node_writes(_on_node_output)
    for library in ("httpx", "httpx2"):
        with suppress(ImportError):
            response = importlib.import_module(library).Response
            _wrap(response, "iter_bytes", current_call.get, _iter_bytes)
            _wrap(response, "aiter_bytes", current_call.get, _aiter_bytes)


_install()
