"""Every private API of another library that the connector uses, and every method that it replaces.

Each replacement is handed its logic by the module that needs it, and changes nothing outside a run.
A new version of a library may rename any of this without notice, so a desk runs `check` as it
opens, and refuses to work on a version that fails it.
"""

import dataclasses
import functools
import inspect
import itertools
import threading
import types
from collections.abc import Awaitable, Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor, thread
from contextlib import contextmanager, nullcontext, suppress
from importlib.metadata import version
from typing import Any

from langchain.agents.middleware import AgentMiddleware, ModelRequest
from langchain_core.messages import HumanMessage
from langchain_core.runnables import RunnableConfig, ensure_config
from langchain_core.runnables.config import var_child_runnable_config
from langchain_core.tools import BaseTool, StructuredTool
from langgraph._internal._runnable import RunnableCallable
from langgraph.checkpoint.base import CheckpointTuple
from langgraph.checkpoint.base import id as checkpoint_ids
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.config import get_store
from langgraph.errors import GraphInterrupt
from langgraph.func import task
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, ToolRuntime
from langgraph.pregel import _runner
from langgraph.runtime import Runtime
from langgraph.store.base import BaseStore
from langgraph.store.memory import InMemoryStore
from langgraph.types import Command, Send, interrupt

from hitl.errors import SetupError

# The names under which a checkpoint keeps a task's answers and its error.
RESUME = "__resume__"
ERROR = "__error__"

# The class of every node that is made from a function. It has `func` and `afunc`.
FunctionNode = RunnableCallable

# Called in place of a method, with the original method and then the call's own arguments.
Wrapper = Callable[..., Any]

_READ = "__pregel_read"
_SEND = "__pregel_send"
_CALL = "__pregel_call"
_SCRATCHPAD = "__pregel_scratchpad"
_RUNTIME = "__pregel_runtime"
_SENT_TASK = "__pregel_push"
_TRIGGERS = ("branch:", "__start__", "__pregel_tasks")


# Private APIs.


def task_state(config: RunnableConfig) -> Mapping[str, Any]:
    """Return the state of the graph whose task this is, or nothing outside a task."""
    if (read := config.get("configurable", {}).get(_READ)) is None:
        return {}
    state: Mapping[str, Any] = read(list(read.args[1]))
    return state


def task_attempt(config: RunnableConfig) -> int:
    """Return how often the node's retry policy has started this task."""
    info = getattr(config.get("configurable", {}).get(_RUNTIME), "execution_info", None)
    return int(getattr(info, "node_attempt", 1))


def is_sent_task(config: RunnableConfig) -> bool:
    """Return whether a `Send` made this task. `create_agent` sends one for each tool call."""
    return tuple(config.get("metadata", {}).get("langgraph_path", ()))[:1] == (_SENT_TASK,)


def has_steps_left(saved: CheckpointTuple) -> bool:
    """Return whether a graph had more to do after this checkpoint."""
    return any(name.startswith(_TRIGGERS) for name in saved.checkpoint["updated_channels"] or [])


def continue_ids_from(checkpoint_id: str) -> None:
    """Make LangGraph's next checkpoint ids sort after this one, whatever the clock says."""
    with suppress(ValueError):
        if (parsed := checkpoint_ids.UUID(checkpoint_id)).version == 6:
            latest = checkpoint_ids._last_v6_timestamp or 0
            checkpoint_ids._last_v6_timestamp = max(latest, parsed.time)  # type: ignore[assignment]


def without_injected(tool: BaseTool, tool_input: dict[str, Any]) -> dict[str, Any]:
    """Return the arguments without those that the framework injects, such as the state."""
    return tool._filter_injected_args(tool_input)


def isolated(config: RunnableConfig, answers: list[Any], first: int | None) -> RunnableConfig:
    """Return a config under which `interrupt()` gets these answers instead of the task's.

    LangGraph numbers a task's interrupts, subgraphs and `@task` calls in the order in which they
    happen, so skipping a tool call in a replay would shift the numbers of all later ones. With
    `first`, subgraphs and `@task` calls are numbered from there, apart from the task's own.
    """
    settings = dict(config.get("configurable", {}))
    if _SCRATCHPAD not in settings:
        return config
    own: dict[str, Any] = {
        "resume": list(answers),
        "interrupt_counter": itertools.count().__next__,
        "get_null_resume": lambda consume=False: None,
    }
    if first is not None:
        own["subgraph_counter"] = itertools.count(first).__next__
        own["call_counter"] = itertools.count(first).__next__
    scratchpad = settings[_SCRATCHPAD] = dataclasses.replace(settings[_SCRATCHPAD], **own)
    send = settings[_SEND]
    settings[_SEND] = lambda writes: send([write for write in writes if write[0] != RESUME])
    if first is not None and (call := settings.get(_CALL)):

        def parent() -> Any:
            real = call.args[0]()
            changed = {**real.config["configurable"], _SCRATCHPAD: scratchpad}
            return dataclasses.replace(real, config={**real.config, "configurable": changed})

        settings[_CALL] = functools.partial(call.func, parent, *call.args[1:], **call.keywords)
    return {**config, "configurable": settings}


def next_interrupt_id(config: RunnableConfig) -> str | None:
    """Return the id that an unanswered `interrupt()` gets under this config, without asking."""
    settings = config.get("configurable", {})
    if (scratchpad := settings.get(_SCRATCHPAD)) is None:
        return None
    spent = dataclasses.replace(
        scratchpad,
        interrupt_counter=lambda: len(scratchpad.resume),
        get_null_resume=lambda consume=False: None,
    )
    try:
        with configured({**config, "configurable": {**settings, _SCRATCHPAD: spent}}):
            interrupt(None)
    except GraphInterrupt as raised:
        return str(raised.args[0][0].id)
    return None


@contextmanager
def configured(config: RunnableConfig) -> Iterator[None]:
    """Make this the config that `interrupt()` and subgraphs see inside the block."""
    token = var_child_runnable_config.set(config)
    try:
        yield
    finally:
        var_child_runnable_config.reset(token)


def with_store(store: BaseStore) -> RunnableConfig:
    """Return a config under which `get_store()` finds this store outside any graph."""
    return {"configurable": {_RUNTIME: Runtime(store=store)}}


def wrappers_of(node: ToolNode) -> tuple[Any, Any]:
    """Return the node's `wrap_tool_call` and `awrap_tool_call`, each of which may be None."""
    return node._wrap_tool_call, node._awrap_tool_call


def is_plain_tool_node(node: Any) -> bool:
    """Return whether this is LangGraph's own `ToolNode`, with no wrapper around its calls."""
    return type(node) is ToolNode and not any(wrappers_of(node))


def abandon_threads() -> None:
    """Let the process exit although an agent's code may still be hanging in a pool's thread.

    Those threads are daemons, but Python waits for every thread that is on this list.
    """
    pooled = getattr(thread, "_threads_queues", {})
    for one in [one for one in list(pooled) if one.daemon]:
        pooled.pop(one, None)


# Replaced methods.


def around_tool_runs(run: Wrapper, arun: Wrapper) -> None:
    """Wrap every run of a tool. No public hook can both stop a call and supply its result."""
    _replace(BaseTool, "run", run)
    _replace(BaseTool, "arun", arun)


def around_tasks(around: Callable[[RunnableConfig], Any]) -> None:
    """Run each task of every graph, with its retries, inside `with around(its config)`."""

    def run(original: Any, /, task: Any, *args: Any, **options: Any) -> Any:
        with around(task.config):
            return original(task, *args, **options)

    async def arun(original: Any, /, task: Any, *args: Any, **options: Any) -> Any:
        with around(task.config):
            return await original(task, *args, **options)

    _replace(_runner, "run_with_retry", run)
    _replace(_runner, "arun_with_retry", arun)


def around_wrapped_calls(around: Callable[[Mapping[str, Any]], Any]) -> None:
    """Run each call of a `ToolNode` that has a `wrap_tool_call` inside `with around(call)`."""

    def run(original: Any, node: ToolNode, call: Any, *rest: Any) -> Any:
        with around(call) if any(wrappers_of(node)) else nullcontext():
            return original(node, call, *rest)

    async def arun(original: Any, node: ToolNode, call: Any, *rest: Any) -> Any:
        with around(call) if any(wrappers_of(node)) else nullcontext():
            return await original(node, call, *rest)

    _replace(ToolNode, "_run_one", run)
    _replace(ToolNode, "_arun_one", arun)


def around_new_threads(submit: Wrapper, start: Wrapper) -> None:
    """Wrap both ways to hand work to a thread, since neither passes on context variables."""
    _replace(ThreadPoolExecutor, "submit", submit)
    _replace(threading.Thread, "start", start)


def on_tools_offered(note: Callable[[Any], None]) -> None:
    """Call `note` with the tools that middleware gives a model. A callback sees only schemas."""

    def override(original: Any, request: Any, /, **overrides: Any) -> Any:
        changed = original(request, **overrides)
        if "tools" in overrides:
            note(changed.tools)
        return changed

    _replace(ModelRequest, "override", override)


def around_invokes(tool: Wrapper, node: Wrapper, async_node: Wrapper) -> None:
    """Wrap the calls that can meet a tool or a node that is only sync or only async."""
    _replace(BaseTool, "invoke", tool)
    _replace(FunctionNode, "invoke", node)
    _replace(FunctionNode, "ainvoke", async_node)


def around_missing_hooks(name: str, call: Wrapper, acall: Wrapper) -> None:
    """Wrap `AgentMiddleware`'s sync and async default for a hook, both of which only raise.

    An agent that is already built holds these very functions, so their code is changed in place.
    """

    def forward(self: Any, request: Any, handler: Any, *, wrapper: Any) -> Any:
        return wrapper(self, request, handler)

    async def aforward(self: Any, request: Any, handler: Any, *, wrapper: Any) -> Any:
        return await wrapper(self, request, handler)

    for method, wrapper, body in ((name, call, forward), (f"a{name}", acall, aforward)):
        default = getattr(AgentMiddleware, method)
        original = types.FunctionType(default.__code__, default.__globals__)
        default.__kwdefaults__ = {"wrapper": functools.partial(wrapper, original)}
        default.__code__ = body.__code__


def _replace(owner: object, name: str, wrapper: Wrapper) -> None:
    """Send a method's calls through the wrapper, unless they already go through one of ours."""
    original = getattr(owner, name)
    if hasattr(original, "replaced_by_hitl"):
        return

    def call(*args: Any, **options: Any) -> Any:
        return wrapper(original, *args, **options)

    async def acall(*args: Any, **options: Any) -> Any:
        return await wrapper(original, *args, **options)

    method = functools.wraps(original)(acall if inspect.iscoroutinefunction(wrapper) else call)
    vars(method)["replaced_by_hitl"] = True
    setattr(owner, name, method)


# The check.


async def check() -> None:
    """Try each private API on a small graph, and raise `SetupError` if one no longer holds."""
    for name, trial in _TRIALS.items():
        try:
            holds = await trial()
        except Exception as error:
            raise unsupported(name) from error
        if not holds:
            raise unsupported(name)


def unsupported(what: str) -> SetupError:
    """Return the error that says that the desk cannot work with the installed libraries."""
    return SetupError(
        f"The desk cannot guard tools on langgraph {version('langgraph')} with langchain-core "
        f"{version('langchain-core')}, because {what} has changed. Install earlier versions, or a "
        "newer Approval Desk."
    )


_THREAD: RunnableConfig = {"configurable": {"thread_id": "check"}}


def _graph(node: Any, saver: InMemorySaver | None = None) -> Any:
    return StateGraph(MessagesState).add_node("only", node).add_edge(START, "only").compile(saver)


async def _task_holds() -> bool:
    seen: list[Any] = []

    async def look(state: Any, config: RunnableConfig) -> None:
        info = config["configurable"][_RUNTIME].execution_info
        seen.extend([task_state(config)["messages"][0].text, info.node_attempt])
        seen.extend([is_sent_task(config), "" in config["configurable"]["checkpoint_map"]])

    builder = StateGraph(MessagesState).add_node("look", look)
    builder.add_conditional_edges(START, lambda state: Send("look", state))
    await builder.compile().ainvoke({"messages": [HumanMessage("text")]})
    return seen == ["text", 1, True, True] and "messages" in builder.schemas[builder.input_schema]


async def _answers_hold() -> bool:
    seen: list[Any] = []

    async def where(state: Any = None) -> None:
        seen.append(ensure_config()["configurable"]["checkpoint_ns"])

    async def ask(state: Any, config: RunnableConfig) -> None:
        interrupt("first")
        with configured(own := isolated(config, ["own"], 7000)):
            seen.append(interrupt("inside"))
            await _graph(where).ainvoke({"messages": []})
            seen.append(own["configurable"][_CALL].args[0]().config["configurable"][_SCRATCHPAD])
            await task(where)()
        seen.append(next_interrupt_id(config))
        interrupt("second")

    saver = InMemorySaver()
    graph = _graph(ask, saver)
    await graph.ainvoke({"messages": []}, _THREAD)
    paused = await graph.ainvoke(Command(resume="task's"), _THREAD)
    answer, subgraph, scratchpad, _, next_id = seen
    saved = await saver.aget_tuple(_THREAD)
    assert saved is not None
    kept = [value for _, name, value in saved.pending_writes or [] if name == RESUME]
    return (
        (answer, "|7000|" in subgraph, scratchpad.call_counter()) == ("own", True, 7001)
        and paused["__interrupt__"][0].id == next_id
        and ["task's"] in kept
        and has_steps_left(saved)
    )


async def _errors_hold() -> bool:
    async def fail(state: Any) -> None:
        raise LookupError

    saver = InMemorySaver()
    try:
        await _graph(fail, saver).ainvoke({"messages": []}, _THREAD)
    except LookupError:
        saved = await saver.aget_tuple(_THREAD)
        return saved is not None and ERROR in [name for _, name, _ in saved.pending_writes or []]
    return False


async def _tools_hold() -> bool:
    async def body(text: str, runtime: ToolRuntime) -> str:
        return text

    tool = StructuredTool.from_function(coroutine=body, name="check", description="Checks.")
    node, function = ToolNode([tool], wrap_tool_call=_pass_on), FunctionNode(_pass_on)
    return (
        wrappers_of(node) == (_pass_on, None)
        and all(map(callable, (node._run_one, node._arun_one)))
        and (function.func, function.afunc) == (_pass_on, None)
        and isinstance(_graph(node).nodes["only"].bound, FunctionNode)
        and without_injected(tool, {"text": "", "runtime": 0}) == {"text": ""}
    )


def _pass_on(request: Any, handler: Any) -> Any:
    return handler(request)


async def _store_holds() -> bool:
    with configured(with_store(store := InMemoryStore())):
        return get_store() is store


async def _ids_hold() -> bool:
    made = checkpoint_ids.uuid6()
    return made.time <= (checkpoint_ids._last_v6_timestamp or 0)


_TRIALS: dict[str, Callable[[], Awaitable[bool]]] = {
    "the way in which a task reads its state": _task_holds,
    "the way in which an interrupt gets its answer": _answers_hold,
    "the way in which a task's error is saved": _errors_hold,
    "the way in which a tool gets its arguments": _tools_hold,
    "the way in which code finds the store": _store_holds,
    "the way in which a checkpoint gets its id": _ids_hold,
}
