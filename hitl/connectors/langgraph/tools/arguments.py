"""Compares a call's arguments with others, after the tool's own schema has read both."""

import functools
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from langchain_core.tools import BaseTool
from pydantic import BaseModel

from hitl.connectors.langgraph import patches
from hitl.domain.values import Schema, plain, same

Args = dict[str, Any]


def comparison(
    tool: BaseTool, schema: Schema | None, tool_input: Any
) -> Callable[[Args | None], bool]:
    """Return a test of whether some arguments mean the same to the tool as its input."""
    fields, model = (schema or {}).get("properties", {}), tool.args_schema
    given = (
        tool_input if isinstance(tool_input, dict) else {next(iter(fields), "input"): tool_input}
    )
    own = patches.without_injected(tool, given)
    injected = {name: value for name, value in given.items() if name not in own}
    shown = plain(own if isinstance(tool_input, dict) else {"input": tool_input})

    def read(args: Args) -> Any:
        args = {name: value for name, value in args.items() if name not in injected}
        if isinstance(model, type) and issubclass(model, BaseModel):
            with suppress(Exception):  # a validator may raise anything; the tool then will too
                filled = {**_call_id_argument(tool, model), **injected}
                return _comparable(model.model_validate({**args, **filled}), {*filled})
        described = ((name, one) for name, one in fields.items() if isinstance(one, dict))
        defaults = {name: one["default"] for name, one in described if "default" in one}
        return _comparable(plain({**defaults, **args}))

    as_read = functools.cache(lambda: read(own))
    return lambda args: args is not None and (same(args, shown) or bool(read(args) == as_read()))


def _call_id_argument(tool: BaseTool, model: type[BaseModel]) -> dict[str, str]:
    """Return a value for the argument in which the tool is given its call's id, if it has one."""
    texts = {name: "" for name, one in model.model_fields.items() if one.annotation is str}
    return dict.fromkeys(texts.keys() - patches.without_injected(tool, texts).keys(), "")


def _comparable(value: Any, without: set[str] | None = None) -> Any:
    """Return a form in which a default equals no value, 80 equals 80.0, and True is not 1."""
    if isinstance(value, BaseModel):
        fields, names = type(value).model_fields, value.model_fields_set - (without or set())
        return type(value), {
            name: _comparable(item)
            for name, item in value
            if name in names and not (name in fields and item == fields[name].default)
        }
    if isinstance(value, dict):
        return {key: _comparable(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_comparable, value))
    return (value,) if isinstance(value, bool) else value
