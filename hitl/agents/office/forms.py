"""The arguments of each office tool, and how a form and a function become a tool."""

from collections.abc import Callable, Sequence
from datetime import date
from decimal import Decimal
from typing import Annotated, Any, Literal

from langchain_core.messages import BaseMessage
from langchain_core.tools import BaseTool, StructuredTool
from langgraph.prebuilt import InjectedState
from pydantic import AfterValidator, BaseModel, Field, ValidatorFunctionWrapHandler, WrapValidator

from hitl import i18n
from hitl.agents import mail
from hitl.i18n import N_

Result = tuple[str, dict[str, list[str]]]
"""A sentence or a JSON record, and `{"files": [...]}` for the page."""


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


class NoticeForm(BaseModel):
    text: LongText = Field(title=N_("Text"), description=N_("The notice, word for word."))


class EmailForm(BaseModel):
    to: Address = Field(title=N_("To"), description=N_("One email address."))
    subject: Line = Field(title=N_("Subject"), description=N_("One line."))
    body: LongText = Field(title=N_("Body"), description=N_("The message, in plain text."))
    cc: list[Address] = Field(
        default=[],
        max_length=50,
        title=N_("Copy to"),
        description=N_("More email addresses, if any."),
    )


class MeetingForm(BaseModel):
    title: Line = Field(
        title=N_("Title"), description=N_("What the meeting is about, in one line.")
    )
    day: date = Field(title=N_("Date"), description=N_("The day of the meeting."))
    start: str = Field(
        pattern="^([01][0-9]|2[0-3]):[0-5][0-9]$",
        title=N_("Start time"),
        description=N_("On the 24-hour clock, such as 09:30."),
    )
    minutes: int = Field(
        default=30, ge=5, le=720, title=N_("Length"), description=N_("In minutes.")
    )
    attendees: list[Address] = Field(
        default=[],
        max_length=50,
        title=N_("Attendees"),
        description=N_("Their email addresses, if any."),
    )
    reminder: bool = Field(
        default=False, title=N_("Reminder"), description=N_("Remind 15 minutes before the start.")
    )


def _whole_cents(value: object, check: ValidatorFunctionWrapHandler) -> float:
    # Not `multipleOf`: in binary, 19.99 is no multiple of 0.01, and validators say so.
    amount: float = check(value)
    if isinstance(value, bool) or cents(amount) % 1:
        raise ValueError("it should be a number with at most two decimals")
    return amount


class OrderForm(BaseModel):
    order: int = Field(
        ge=1, le=999_999_999, title=N_("Order"), description=N_("The order's number.")
    )


class RefundForm(OrderForm):
    amount: Annotated[float, Field(gt=0, le=1_000_000), WrapValidator(_whole_cents)] = Field(
        title=N_("Amount"), description=N_("How much to pay back.")
    )
    reason: Literal["Customer request", "Damaged", "Late delivery", "Wrong item"] = Field(
        default="Customer request", title=N_("Reason"), description=N_("Shown on the receipt.")
    )


def cents(amount: float) -> Decimal:
    return Decimal(str(amount)) * 100


class CustomerForm(BaseModel):
    customer: Line = Field(
        title=N_("Customer"), description=N_("Their name, email address or number.")
    )


LanguageOf = Callable[[Sequence[BaseMessage]], str]


def tool(form: type[BaseModel], function: Callable[..., Result], language: LanguageOf) -> BaseTool:
    """Make a tool that answers in the person's language, and whose refusals do not end the run."""

    def run(state: Annotated[dict[str, Any] | None, InjectedState] = None, **args: Any) -> Result:
        with i18n.using(language((state or {}).get("messages", []))):
            return function(**args)

    def explain(error: Any) -> str:
        return " ".join(dict.fromkeys(_problem(form, problem) for problem in error.errors()))

    return StructuredTool.from_function(
        run,
        name=function.__name__,
        description=function.__doc__,
        args_schema=form,
        response_format="content_and_artifact",
        handle_tool_error=True,
        handle_validation_error=explain,
    )


def _problem(form: type[BaseModel], problem: dict[str, Any]) -> str:
    field = form.model_fields[problem["loc"][0]]
    if problem["type"] == "missing":
        return f"“{field.title}” is missing."
    if problem["type"] == "string_pattern_mismatch":
        return f"“{field.title}” is not in the right form. {field.description}"
    reason = problem["msg"].removeprefix("Value error, ").replace("Input should", "it should")
    return f"“{field.title}” is not valid: {reason}."
