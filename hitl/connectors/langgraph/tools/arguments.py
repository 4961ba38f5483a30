"""Asks a tool's own Pydantic model about edited arguments: JSON Schema misses its validators."""

from typing import Any

from langchain_core.tools import BaseTool
from pydantic import BaseModel, ValidationError

from hitl.domain.values import title_of
from hitl.fields import Problem
from hitl.i18n import _, stored


def problems(tool: BaseTool, edited: dict[str, Any], original: dict[str, Any]) -> list[Problem]:
    """What the tool would refuse in `edited`, beyond what it would have refused in `original`."""
    known = _problems(tool, original)  # these include the missing injected arguments
    return [problem for problem in _problems(tool, edited) if problem not in known]


def _problems(tool: BaseTool, args: dict[str, Any]) -> list[Problem]:
    model = tool.args_schema
    if not (isinstance(model, type) and issubclass(model, BaseModel)):
        return []
    try:
        model.model_validate(args)
    except ValidationError as error:
        return [_problem(found["loc"], found["msg"]) for found in error.errors()]
    except Exception as error:  # a validator of the tool's own may raise anything
        return [_problem((), str(error))]
    return []


def _problem(path: tuple[str | int, ...], message: str) -> Problem:
    label = ", ".join(
        stored(title_of(p)) if isinstance(p, str) else _("item {number}", number=p + 1)
        for p in path
    )
    return Problem(path, label, stored(message.removeprefix("Value error, ").rstrip(".") + "."))
