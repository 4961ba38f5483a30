"""What the office tools share: field types, and how a form and a function become a tool."""

from collections.abc import Callable
from typing import Annotated, Any

from langchain_core.tools import BaseTool, StructuredTool
from pydantic import AfterValidator, BaseModel, Field

from hitl.agents import mail

Result = tuple[str, dict[str, list[str]]]
"""A sentence for the reader, and `{"files": [...]}` for the page."""


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("it cannot be blank")
    return text


Address = Annotated[str, Field(pattern=f"^{mail.ADDRESS}$", max_length=254)]
Line = Annotated[
    str, Field(pattern=r"^[^\r\n]+$", min_length=1, max_length=200), AfterValidator(_not_blank)
]
# No upper limit: llama.cpp turns `maxLength` into a grammar, and refuses a large one.
LongText = Annotated[
    str,
    Field(min_length=1, json_schema_extra={"format": "multiline"}),
    AfterValidator(_not_blank),
]


def tool_for(form: type[BaseModel]) -> Callable[[Callable[..., Result]], BaseTool]:
    """Make a tool whose refusals reach the model as plain words, and do not end the run."""

    def explain(error: Any) -> str:
        return " ".join(dict.fromkeys(_problem(form, problem) for problem in error.errors()))

    def decorate(function: Callable[..., Result]) -> BaseTool:
        return StructuredTool.from_function(
            function,
            args_schema=form,
            response_format="content_and_artifact",
            handle_tool_error=True,
            handle_validation_error=explain,
        )

    return decorate


def _problem(form: type[BaseModel], problem: dict[str, Any]) -> str:
    field = form.model_fields[problem["loc"][0]]
    if problem["type"] == "missing":
        return f"“{field.title}” is missing."
    if problem["type"] == "string_pattern_mismatch":
        return f"“{field.title}” is not in the right form. {field.description}"
    reason = problem["msg"].removeprefix("Value error, ").replace("Input should", "it should")
    return f"“{field.title}” is not valid: {reason}."
