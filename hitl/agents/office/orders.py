"""The tools that look up and refund a sample order."""

import sqlite3
from datetime import UTC, datetime
from decimal import Decimal
from typing import Annotated, Literal

from langchain.agents.middleware import ToolCallRequest
from langchain_core.tools import BaseTool, ToolException
from pydantic import BaseModel, Field, ValidatorFunctionWrapHandler, WrapValidator

import hitl
from hitl.agents import files
from hitl.agents.office import results, samples
from hitl.agents.office.forms import Result, tool_for
from hitl.i18n import N_
from hitl.settings import Settings

REVIEW_ABOVE = 50


def _whole_cents(value: object, check: ValidatorFunctionWrapHandler) -> float:
    # Not `multipleOf`: in binary, 19.99 is no multiple of 0.01, and validators say so.
    amount: float = check(value)
    if isinstance(value, bool) or _cents(amount) % 1:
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


def refund_needs_review(request: ToolCallRequest) -> bool:
    """True unless the amount is plainly a small number.

    It reads only the call: it is asked again on resume, and a changed answer skips the review.
    """
    amount = request.tool_call["args"].get("amount")
    small = isinstance(amount, int | float) and amount <= REVIEW_ABOVE
    return isinstance(amount, bool) or not small


def look_up_order(settings: Settings) -> BaseTool:
    """The tool. It changes nothing."""

    @tool_for(OrderForm)
    def look_up_order(order: int) -> Result:
        """Shows what was paid for a sample order, and how much can still be refunded."""
        with samples.transaction(settings) as database:
            row = _find(database, order)
        text = results.ORDER_FOUND.say(
            order=order,
            item=row["item"],
            customer=row["name"] or "a deleted customer",
            paid=_money(row["paid"]),
            refunded=_money(row["refunded"]),
            left=_money(row["paid"] - row["refunded"]),
        )
        return text, {"files": []}

    return look_up_order


def refund_order(settings: Settings) -> BaseTool:
    """The tool. Each refund leaves a file under `receipts/`."""

    @tool_for(RefundForm)
    def refund_order(order: int, amount: float, reason: str) -> Result:
        """Refunds a sample order, never by more than was paid."""
        if amount > REVIEW_ABOVE:
            hitl.require_approval()
        cents = int(_cents(amount))
        with samples.transaction(settings) as database:
            row = _find(database, order)
            left = row["paid"] - row["refunded"]
            facts = {"order": order, "amount": _money(cents), "paid": _money(row["paid"])}
            if cents > left:
                raise ToolException(results.REFUND_TOO_LARGE.say(**facts, left=_money(left)))
            database.execute(
                "UPDATE orders SET refunded = refunded + ? WHERE number = ?", (cents, order)
            )
            # Inside the transaction, so that there is no refund without its receipt.
            file = files.save(settings, "receipts", ".txt", _receipt(row, cents, reason).encode())
        return results.REFUNDED.say(**facts, left=_money(left - cents)), {"files": [file]}

    return refund_order


def _find(database: sqlite3.Connection, order: int) -> sqlite3.Row:
    row: sqlite3.Row | None = database.execute(
        "SELECT orders.*, name FROM orders LEFT JOIN customers ON customer = customers.number "
        "WHERE orders.number = ?",
        (order,),
    ).fetchone()
    if row is None:
        known = ", ".join(str(n) for [n] in database.execute("SELECT number FROM orders"))
        raise ToolException(results.NO_SUCH_ORDER.say(order=order, known=known))
    return row


def _receipt(row: sqlite3.Row, cents: int, reason: str) -> str:
    return (
        "Refund receipt (sample data: no money moved)\n\n"
        f"Date: {datetime.now(UTC):%Y-%m-%d %H:%M} UTC\n"
        f"Order: {row['number']} ({row['item']})\n"
        f"Reason: {reason}\n"
        f"Paid: {_money(row['paid'])}\n"
        f"Refunded now: {_money(cents)}\n"
        f"Refunded in all: {_money(row['refunded'] + cents)}\n"
    )


def _cents(amount: float) -> Decimal:
    return Decimal(str(amount)) * 100


def _money(cents: int) -> str:
    return f"{Decimal(cents) / 100:.2f}"
