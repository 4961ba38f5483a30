"""What the AG-UI adapters of LangGraph, Google ADK, Mastra and Microsoft say in their own ways.

An adapter names itself by a key in an interrupt's `metadata`. On their defaults, LangGraph's and
ADK's report no interrupt at all, so theirs are made here, as they would have made them.
"""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

from ag_ui import core

from hitl.connectors.langgraph.messages import as_mapping
from hitl.domain.values import structured

Adapter = Literal["langgraph", "adk", "mastra", "agent_framework"]

_ADAPTERS: tuple[Adapter, ...] = ("langgraph", "adk", "mastra", "agent_framework")
_ADK_CONFIRMATION = "adk_request_confirmation"


class NamedCall(NamedTuple):
    """The call that an interrupt's metadata says it is about."""

    id: str
    name: str
    args: dict[str, Any]


def adapter_of(raised: core.Interrupt) -> Adapter | None:
    """Return the adapter that raised this interrupt, if it is a known one."""
    return next((name for name in _ADAPTERS if name in (raised.metadata or {})), None)


def metadata_of(raised: core.Interrupt) -> Mapping[str, Any]:
    """Return what a known adapter has put in this interrupt."""
    return as_mapping((raised.metadata or {}).get(adapter_of(raised) or ""))


def named_call(raised: core.Interrupt) -> NamedCall | None:
    """Return the call in an interrupt's metadata, if it is there in full."""
    said = metadata_of(raised)
    match adapter_of(raised):
        case "adk":
            call = as_mapping(said.get("originalFunctionCall"))
            found = call.get("id"), call.get("name"), call.get("args", {})
        case "mastra":
            found = raised.tool_call_id, said.get("toolName"), said.get("args")
        case "agent_framework":
            call = as_mapping(said.get("function_call"))
            found = call.get("call_id"), call.get("name"), call.get("arguments")
        case _:
            return None
    match found:
        case str(call_id), str(name), dict(args):
            return NamedCall(call_id, name, args)
    return None


def from_custom_event(event: core.CustomEvent) -> core.Interrupt | None:
    """Return the interrupt in LangGraph's `on_interrupt` event."""
    if event.name != "on_interrupt":
        return None
    # The event's own value is JSON text, unless it was text to begin with.
    own = as_mapping(event.raw_event)
    parsed = structured(event.value) if isinstance(event.value, str) else None
    value = own.get("value", event.value if parsed is None else parsed)
    keys = as_mapping(value)

    def text(*names: str) -> str | None:
        return next((keys[name] for name in names if isinstance(keys.get(name), str)), None)

    schemas = own.get("response_schema"), keys.get("responseSchema"), keys.get("response_schema")
    return core.Interrupt(
        id=own.get("id") or event.name,
        reason=text("reason") or "langgraph:interrupt",
        message=text("message"),
        tool_call_id=text("toolCallId", "tool_call_id"),
        response_schema=next((one for one in schemas if isinstance(one, dict)), None),
        expires_at=text("expiresAt", "expires_at"),
        metadata={"langgraph": {"raw": value}},
    )


def from_call(call: Mapping[str, Any]) -> core.Interrupt | None:
    """Return the interrupt that a call stands for, if it is ADK's request for a confirmation."""
    if call["function"]["name"] != _ADK_CONFIRMATION:
        return None
    said = as_mapping(structured(call["function"]["arguments"]))
    return core.Interrupt(
        id=call["id"], reason="confirmation", tool_call_id=call["id"], metadata={"adk": dict(said)}
    )


def is_own_call(call: Mapping[str, Any]) -> bool:
    """Return whether an adapter made this call up, only to ask about another one."""
    name, written = call["function"]["name"], call["function"]["arguments"]
    is_microsofts = name == "confirm_changes" and '"function_call_id"' in written
    return is_microsofts or name == _ADK_CONFIRMATION


def open_interrupts(
    reported: list[core.Interrupt], implied: list[core.Interrupt]
) -> list[core.Interrupt]:
    """Return what a run waits for, from its outcome and from the events that implied a pause."""
    by_id = {one.id: one for one in implied}
    if not reported:
        return implied
    if adapter_of(reported[0]) == "mastra":
        return reported[:1]  # it refuses more than one answer in a request
    if any(adapter_of(one) == "langgraph" for one in implied):
        # Only the event has a question's schema. A subclass may raise interrupts of its own.
        return [
            by_id.get(one.id, one)
            if adapter_of(one)
            else one.model_copy(update={"metadata": {**(one.metadata or {}), "langgraph": {}}})
            for one in reported
        ]
    return reported


def says_failed(adapter: Adapter | None, result: str) -> bool:
    """Return whether a result has the form in which this adapter reports a failure."""
    return adapter in ("adk", "mastra") and bool(as_mapping(structured(result)).get("error"))
