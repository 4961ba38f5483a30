"""The office assistant's tools, and the form of each."""

import sqlite3
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from email.utils import parseaddr
from typing import Annotated, Literal

from icalendar import Alarm, Calendar, Event
from langchain.agents.middleware import ToolCallRequest
from langchain_core.tools import BaseTool, ToolException
from pydantic import BaseModel, Field, ValidatorFunctionWrapHandler, WrapValidator

import hitl
from hitl.agents import files, mail
from hitl.agents.office import results, samples
from hitl.agents.office.forms import Address, Line, LongText, Result, tool_for
from hitl.i18n import N_
from hitl.settings import Settings


class NoticeForm(BaseModel):
    text: LongText = Field(title=N_("Text"), description=N_("The notice, word for word."))


def draft_notice(settings: Settings) -> BaseTool:
    """The tool. Each notice is a file under `notices/` that holds exactly its text."""

    @tool_for(NoticeForm)
    def draft_notice(text: str) -> Result:
        """Records a notice for the office."""
        hitl.require_approval()
        file = files.save(settings, "notices", ".txt", text.encode())
        return results.NOTICE_RECORDED.say(), {"files": [file]}

    return draft_notice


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


def send_email(settings: Settings) -> BaseTool:
    """The tool. Its description tells the reviewer whether the email will really leave."""

    @tool_for(EmailForm)
    def send_email(to: str, subject: str, body: str, cc: list[str]) -> Result:
        """Sends an email from the office address."""
        hitl.require_approval()
        email = mail.Email([to], subject, body, cc)
        posted = mail.post(settings, email)
        if posted.refused:
            sentence = results.EMAIL_PARTLY_SENT
        else:
            sentence = results.EMAIL_SENT if posted.sent else results.EMAIL_IN_OUTBOX
        reached = ", ".join(a for a in email.recipients if a not in posted.refused)
        text = sentence.say(subject=subject, to=reached, refused=", ".join(posted.refused))
        return text, {"files": posted.files}

    if settings.smtp is None:
        send_email.description = N_(
            "Sends an email to the office outbox, where it stays as a file."
        )
    return send_email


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


def schedule_meeting(settings: Settings) -> BaseTool:
    """The tool. Each meeting is a file under `meetings/`; nobody is sent an invitation."""

    @tool_for(MeetingForm)
    def schedule_meeting(
        title: str, day: date, start: str, minutes: int, attendees: list[str], reminder: bool
    ) -> Result:
        """Schedules a meeting, as a file that any calendar can open."""
        approval = hitl.require_approval()
        event = Event()
        event.add("uid", approval.idempotency_key)  # a calendar takes a repeat as an update
        event.add("dtstamp", datetime.now(UTC))
        event.add("summary", title)
        # With no zone, a calendar shows the time that the reviewer saw, wherever the server is.
        event.add("dtstart", datetime.combine(day, time.fromisoformat(start)))
        event.add("duration", timedelta(minutes=minutes))
        if attendees:
            event.add("organizer", f"mailto:{parseaddr(settings.mail_from)[1]}")
        for address in attendees:
            event.add("attendee", f"mailto:{address}")
        if reminder:
            event.add_component(_alarm(title))
        file = files.save(settings, "meetings", ".ics", _calendar(event))
        text = results.MEETING_SAVED.say(title=title, day=day, start=start, minutes=minutes)
        return text, {"files": [file]}

    return schedule_meeting


def _alarm(title: str) -> Alarm:
    alarm = Alarm()
    alarm.add("action", "DISPLAY")
    alarm.add("description", title)
    alarm.add("trigger", timedelta(minutes=-15))
    return alarm


def _calendar(event: Event) -> bytes:
    calendar = Calendar()
    calendar.add("prodid", "-//Approval Desk//Office assistant//EN")
    calendar.add("version", "2.0")
    calendar.add_component(event)
    return bytes(calendar.to_ical())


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
            row = _find_order(database, order)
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
            row = _find_order(database, order)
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


def _find_order(database: sqlite3.Connection, order: int) -> sqlite3.Row:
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


class CustomerForm(BaseModel):
    customer: Line = Field(
        title=N_("Customer"), description=N_("Their name, email address or number.")
    )


def delete_customer(settings: Settings) -> BaseTool:
    """The tool. Each deletion leaves a file under `deletions/`, which names nobody."""

    @tool_for(CustomerForm)
    def delete_customer(customer: str) -> Result:
        """Deletes a sample customer for good. Their orders stay, without the name."""
        hitl.require_approval()
        with samples.transaction(settings) as database:
            row = _find_customer(database, customer)
            database.execute("DELETE FROM customers WHERE number = ?", (row["number"],))
            now = datetime.now(UTC)
            record = f"Sample customer {row['number']} was deleted on {now:%Y-%m-%d %H:%M} UTC.\n"
            file = files.save(settings, "deletions", ".txt", record.encode())
        text = results.CUSTOMER_DELETED.say(number=row["number"], name=row["name"])
        return text, {"files": [file]}

    return delete_customer


def _find_customer(database: sqlite3.Connection, customer: str) -> sqlite3.Row:
    rows: list[sqlite3.Row] = database.execute("SELECT * FROM customers").fetchall()
    found = [row for row in rows if customer.strip().casefold() in _known_as(row)]
    if len(found) != 1:
        known = ", ".join(row["name"] for row in rows) or "none"
        raise ToolException(results.NO_SUCH_CUSTOMER.say(customer=customer, known=known))
    return found[0]


def _known_as(row: sqlite3.Row) -> set[str]:
    name = row["name"].casefold()
    return {str(row["number"]), row["email"], name, *name.split()}


def own_tools(settings: Settings) -> list[BaseTool]:
    return [
        draft_notice(settings),
        send_email(settings),
        schedule_meeting(settings),
        look_up_order(settings),
        refund_order(settings),
        delete_customer(settings),
    ]
