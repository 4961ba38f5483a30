"""Passes every LangChain tool call made during a run through that run's guard.

`BaseTool.run` and `BaseTool.arun` are wrapped, because no public hook can both stop a call and
give back a recorded result. Outside a run they behave as before.
"""

import asyncio
import functools
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, Protocol

from langchain_core.tools import BaseTool, StructuredTool

from hitl.errors import SetupError


@dataclass(frozen=True)
class Instead:
    """The call must not start. Its caller gets this output."""

    output: Any


class Ticket(Protocol):
    """Leave for one call to start, with this input."""

    tool_input: Any

    def returned(self, output: Any) -> Any:
        """The body returned. Gives what the caller gets."""

    def raised(self, error: Exception) -> None:
        """The body raised."""


class Door(Protocol):
    """Decides whether a call starts. It may block."""

    busy: set[object]  # a mark for each call between the door and its recorded end

    def admit(self, tool: BaseTool, tool_input: Any, call_id: str | None) -> Ticket | Instead:
        """Called before the body."""


door: ContextVar[Door | None] = ContextVar("hitl_door", default=None)
running: ContextVar[Ticket | None] = ContextVar("hitl_running", default=None)


def install() -> None:
    """Wrap the two methods, once for the process."""
    if getattr(BaseTool.run, "guarded", False):
        return
    run, arun = BaseTool.run, BaseTool.arun

    @functools.wraps(run)
    def guarded_run(tool: BaseTool, tool_input: Any, *args: Any, **kwargs: Any) -> Any:
        if (guard := door.get()) is None:
            return run(tool, tool_input, *args, **kwargs)
        with _visit(guard):
            ticket = guard.admit(tool, tool_input, kwargs.get("tool_call_id"))
            if isinstance(ticket, Instead):
                return ticket.output
            running.set(ticket)
            try:
                output = run(tool, ticket.tool_input, *args, **kwargs)
            except Exception as error:
                ticket.raised(error)
                raise
            return ticket.returned(output)

    @functools.wraps(arun)
    async def guarded_arun(tool: BaseTool, tool_input: Any, *args: Any, **kwargs: Any) -> Any:
        if (guard := door.get()) is None:
            return await arun(tool, tool_input, *args, **kwargs)
        with _visit(guard):
            call_id = kwargs.get("tool_call_id")
            ticket = await asyncio.to_thread(guard.admit, tool, tool_input, call_id)
            if isinstance(ticket, Instead):
                return ticket.output
            running.set(ticket)
            try:
                output = await arun(tool, ticket.tool_input, *args, **kwargs)
            except Exception as error:
                await asyncio.to_thread(ticket.raised, error)
                raise
            return await asyncio.to_thread(ticket.returned, output)

    guarded_run.guarded = True  # type: ignore[attr-defined]
    BaseTool.run = guarded_run  # type: ignore[method-assign,assignment]
    BaseTool.arun = guarded_arun  # type: ignore[method-assign,assignment]


@dataclass
class _Shut:
    busy: set[object] = field(default_factory=set)

    def admit(self, tool: BaseTool, tool_input: Any, call_id: str | None) -> Instead:
        return Instead("stopped")


async def check() -> None:
    """Refuse to work if a new LangChain has found a way to a tool's body past the wrappers."""

    async def body() -> str:
        return "ran"

    plain = StructuredTool.from_function(lambda: "ran", name="check", description="Checks.")
    awaited = StructuredTool.from_function(coroutine=body, name="check", description="Checks.")
    token = door.set(_Shut())
    try:
        outputs = {plain.invoke({}), await plain.ainvoke({}), await awaited.ainvoke({})}
    finally:
        door.reset(token)
    if outputs != {"stopped"}:
        raise SetupError(
            "This version of langchain-core runs tools where the desk cannot guard them. "
            "Install an earlier one, or a newer Approval Desk."
        )


@contextmanager
def _visit(guard: Door) -> Iterator[None]:
    mark, outer = object(), running.get()
    guard.busy.add(mark)
    try:
        yield
    finally:
        running.set(outer)
        guard.busy.discard(mark)
