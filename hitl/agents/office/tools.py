"""The office assistant's tools, and the sample records that they work on."""

import json
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from email.utils import parseaddr
from functools import partial
from typing import Any

from icalendar import Alarm, Calendar, Event, vCalAddress
from langchain.agents.middleware import ToolCallRequest
from langchain_core.tools import BaseTool, ToolException
from pydantic import BaseModel

import hitl
from hitl.agents import files, language, mail
from hitl.agents.office import forms
from hitl.agents.office.forms import Result
from hitl.i18n import N_, _
from hitl.settings import Settings

FILE_NAME = "office-samples.db"

# One list of statements for each `PRAGMA user_version`. Money is in whole cents.
_VERSIONS = [
    [
        "CREATE TABLE customers (number INTEGER PRIMARY KEY, name TEXT NOT NULL, "
        "email TEXT NOT NULL)",
        "CREATE TABLE orders (number INTEGER PRIMARY KEY, item TEXT NOT NULL, "
        "customer INTEGER REFERENCES customers ON DELETE SET NULL, paid INTEGER NOT NULL, "
        "refunded INTEGER NOT NULL DEFAULT 0 CHECK (refunded BETWEEN 0 AND paid))",
        "INSERT INTO customers VALUES (1, 'Kim Lee', 'kim@example.com'), "
        "(2, 'Sam Rivera', 'sam@example.com'), (3, '王芳', 'wang.fang@example.com'), "
        "(4, 'Priya Nair', 'priya@example.com')",
        "INSERT INTO orders (number, item, customer, paid) VALUES (1042, 'desk lamp', 1, 8000), "
        "(1043, 'notebooks', 2, 3550), (1044, 'office chair', 3, 24999), "
        "(1045, 'standing desks', 4, 120000)",
    ],
    [
        "ALTER TABLE orders ADD COLUMN damaged INTEGER NOT NULL DEFAULT 0",
        "UPDATE orders SET damaged = 1 WHERE number = 1042",
        "INSERT INTO orders (number, item, customer, paid) SELECT 1046, 'floor lamp', customer, "
        "8000 FROM orders WHERE number = 1042",
    ],
]

_ORDERS = "SELECT orders.*, name FROM orders LEFT JOIN customers ON customer = customers.number"


@contextmanager
def transaction(settings: Settings) -> Iterator[sqlite3.Connection]:
    """Open the samples, locked against all other users. An exception undoes every change."""
    try:
        settings.data_dir.mkdir(parents=True, exist_ok=True)
        path = settings.data_dir / FILE_NAME
        with closing(sqlite3.connect(path, timeout=30, isolation_level=None)) as database:
            database.row_factory = sqlite3.Row
            database.execute("PRAGMA foreign_keys = ON")
            database.execute("BEGIN IMMEDIATE")
            _upgrade(database)
            yield database
            database.execute("COMMIT")
    except (sqlite3.Error, OSError) as error:
        reason = error.strerror if isinstance(error, OSError) else error
        raise ToolException(
            _("The sample records are not available: {cause}.", cause=reason)
        ) from error


def _upgrade(database: sqlite3.Connection) -> None:
    [version] = database.execute("PRAGMA user_version").fetchone()
    if version > len(_VERSIONS):
        raise ToolException(_("The sample records belong to a newer version of Approval Desk."))
    for number, statements in enumerate(_VERSIONS[version:], start=version + 1):
        for statement in statements:
            database.execute(statement)
        database.execute(f"PRAGMA user_version = {number}")


REVIEW_ABOVE = 50


class Order(BaseModel):
    """What a look-up returns, as JSON. `customer` is None once the customer has been deleted."""

    order: int
    item: str
    damage_reported: bool = False
    customer: str | None
    amount_paid: float
    amount_refunded: float
    amount_left: float


def own_tools(
    settings: Settings, language_of: forms.LanguageOf = language.of_request
) -> list[BaseTool]:
    """Return the office assistant's tools."""
    office, tool = Office(settings), partial(forms.tool, language=language_of)
    send_email = tool(forms.EmailForm, office.send_email)
    if settings.smtp is None:  # The reviewer must know that the email will not really leave.
        send_email.description = N_(
            "Sends an email to the office outbox, where it stays as a file."
        )
    delete_customer = tool(forms.CustomerForm, office.delete_customer)
    delete_customer.metadata = {"approval_desk": {"preview": office.show_customer}}
    refund_order = tool(forms.RefundForm, office.refund_order)
    refund_order.metadata = {"approval_desk": {"check": check_damage}}
    return [
        tool(forms.NoticeForm, office.draft_notice),
        send_email,
        tool(forms.MeetingForm, office.schedule_meeting),
        tool(forms.OrderForm, office.look_up_order),
        tool(forms.CustomerForm, office.find_orders),
        refund_order,
        delete_customer,
    ]


def check_damage(args: dict[str, Any], calls: Sequence[Any]) -> str | None:
    """Warn of a refund for damage, if the latest look-up of its order shows none."""
    results = (call.result if isinstance(call.result, list) else [call.result] for call in calls)
    damaged = {
        row.get("order"): row["damage_reported"]
        for rows in results
        for row in rows
        if isinstance(row, dict) and "damage_reported" in row
    }
    if args.get("reason") == "Damaged" and damaged.get(args.get("order")) is False:
        return N_("The reason is “Damaged”, but no damage was reported for this order.")
    return None


def refund_needs_review(request: ToolCallRequest) -> bool:
    """Return True unless the amount is plainly a small number.

    This reads only the call, because it runs again on resume, and a changed answer would skip the
    review.
    """
    return not is_small_refund(request.tool_call["args"])


def is_small_refund(args: dict[str, Any]) -> bool:
    """Return whether the amount is a number, and no more than the limit."""
    return type(args.get("amount")) in (int, float) and args["amount"] <= REVIEW_ABOVE


@dataclass(frozen=True)
class Office:
    """What each tool does. A method's docstring is the description that a reviewer reads."""

    settings: Settings

    def draft_notice(self, text: str) -> Result:
        """Records a notice for the office."""
        hitl.require_approval()
        file = files.save(self.settings, "notices", ".txt", text.encode())
        return _("Recorded the notice."), {"files": [file]}

    def send_email(self, to: str, subject: str, body: str, cc: list[str]) -> Result:
        """Sends an email from the office address."""
        hitl.require_approval()
        said, copies = mail.send(self.settings, mail.Email([to], subject, body, cc))
        return said, {"files": copies}

    def schedule_meeting(
        self, title: str, day: date, start: str, minutes: int, attendees: list[str], reminder: bool
    ) -> Result:
        """Schedules a meeting, as a file that any calendar can open."""
        approval = hitl.require_approval()
        event = Event.new(
            uid=approval.idempotency_key,  # a calendar takes a repeat as an update
            summary=title,
            # With no zone, a calendar shows the time that the reviewer saw, wherever the server is.
            start=datetime.combine(day, time.fromisoformat(start)),
            organizer=f"mailto:{parseaddr(self.settings.mail_from)[1]}" if attendees else None,
            attendees=[vCalAddress.new(address) for address in attendees],
            subcomponents=[Alarm.new_display(title, timedelta(minutes=-15))] if reminder else [],
        )
        event.DURATION = timedelta(minutes=minutes)
        calendar = Calendar.new(organization="Approval Desk", subcomponents=[event])
        file = files.save(self.settings, "meetings", ".ics", calendar.to_ical())
        text = _("Saved “{title}” as a calendar file: {day} at {start}, for {minutes} minutes.")
        return text.format(title=title, day=day, start=start, minutes=minutes), {"files": [file]}

    def look_up_order(self, order: int) -> Result:
        """Shows what was paid for a sample order, and how much can still be refunded."""
        with transaction(self.settings) as database:
            found = _record(_find_order(database, order))
        return json.dumps(found, ensure_ascii=False), {"files": []}

    def find_orders(self, customer: str) -> Result:
        """Lists the orders of a sample customer."""
        with transaction(self.settings) as database:
            number = _find_customer(database, customer)["number"]
            rows = database.execute(f"{_ORDERS} WHERE customer = ?", (number,)).fetchall()
        return json.dumps([_record(row) for row in rows], ensure_ascii=False), {"files": []}

    def refund_order(self, order: int, amount: float, reason: str) -> Result:
        """Refunds a sample order, never by more than was paid."""
        if amount > REVIEW_ABOVE:
            hitl.require_approval()
        cents = int(forms.cents(amount))
        with transaction(self.settings) as database:
            row = _find_order(database, order)
            left = row["paid"] - row["refunded"]
            facts = {"order": order, "amount": _money(cents), "paid": _money(row["paid"])}
            if cents > left:
                refusal = _(
                    "Cannot refund {amount} on sample order {order}: "
                    "only {left} of the {paid} paid is left."
                )
                raise ToolException(refusal.format(**facts, left=_money(left)))
            database.execute(
                "UPDATE orders SET refunded = refunded + ? WHERE number = ?", (cents, order)
            )
            receipt = _receipt(row, cents, reason)
            # Inside the transaction, so that there is no refund without its receipt.
            file = files.save(self.settings, "receipts", ".txt", receipt.encode())
        text = _("Refunded {amount} on sample order {order}; {left} can still be refunded.")
        return text.format(**facts, left=_money(left - cents)), {"files": [file]}

    def delete_customer(self, customer: str) -> Result:
        """Deletes a sample customer for good. Their orders stay, without the name."""
        hitl.require_approval()
        with transaction(self.settings) as database:
            row = _find_customer(database, customer)
            database.execute("DELETE FROM customers WHERE number = ?", (row["number"],))
            record = _("Sample customer {number} was deleted on {time}.")
            record = record.format(number=row["number"], time=_now())
            file = files.save(self.settings, "deletions", ".txt", f"{record}\n".encode())
        text = _(
            "Deleted sample customer {number}, {name}.", number=row["number"], name=row["name"]
        )
        return text, {"files": [file]}

    def show_customer(self, args: dict[str, object]) -> dict[str, object]:
        """Return the customer whom a call would delete, for the card's preview."""
        with transaction(self.settings) as database:
            row = _find_customer(database, str(args["customer"]))
        return {N_("Name"): row["name"], N_("Email"): row["email"], N_("Number"): row["number"]}


def _find_order(database: sqlite3.Connection, order: int) -> sqlite3.Row:
    row: sqlite3.Row | None = database.execute(
        f"{_ORDERS} WHERE orders.number = ?", (order,)
    ).fetchone()
    if row is None:
        known = ", ".join(str(n) for [n] in database.execute("SELECT number FROM orders"))
        refusal = _("There is no order {order}. The sample orders are {known}.")
        raise ToolException(refusal.format(order=order, known=known))
    return row


def _record(row: sqlite3.Row) -> dict[str, Any]:
    return Order(
        order=row["number"],
        item=_(row["item"]),
        damage_reported=row["damaged"],
        customer=row["name"],
        amount_paid=row["paid"] / 100,
        amount_refunded=row["refunded"] / 100,
        amount_left=(row["paid"] - row["refunded"]) / 100,
    ).model_dump()


def _receipt(row: sqlite3.Row, cents: int, reason: str) -> str:
    return _(
        "Refund receipt (sample data: no money moved)\n\n"
        "Date: {time}\nOrder: {order} ({item})\nReason: {reason}\n"
        "Paid: {paid}\nRefunded now: {amount}\nRefunded in all: {total}\n"
    ).format(
        time=_now(),
        order=row["number"],
        item=_(row["item"]),
        reason=_(reason),
        paid=_money(row["paid"]),
        amount=_money(cents),
        total=_money(row["refunded"] + cents),
    )


def _now() -> str:
    return f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC"


def _money(cents: int) -> str:
    return f"{Decimal(cents) / 100:.2f}"


def _find_customer(database: sqlite3.Connection, customer: str) -> sqlite3.Row:
    rows: list[sqlite3.Row] = database.execute("SELECT * FROM customers").fetchall()
    found = [row for row in rows if customer.strip().casefold() in _known_as(row)]
    if len(found) != 1:
        known = ", ".join(row["name"] for row in rows) or _("(none)")
        refusal = _("There is no customer “{customer}”. The sample customers are: {known}.")
        raise ToolException(refusal.format(customer=customer, known=known))
    return found[0]


def _known_as(row: sqlite3.Row) -> set[str]:
    name = row["name"].casefold()
    return {str(row["number"]), row["email"], name, *name.split()}
