"""The tool that deletes a sample customer."""

import sqlite3
from datetime import UTC, datetime

from langchain_core.tools import BaseTool, ToolException
from pydantic import BaseModel, Field

import hitl
from hitl.agents import files
from hitl.agents.office import results, samples
from hitl.agents.office.forms import Line, Result, tool_for
from hitl.i18n import N_
from hitl.settings import Settings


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
            row = _find(database, customer)
            database.execute("DELETE FROM customers WHERE number = ?", (row["number"],))
            now = datetime.now(UTC)
            record = f"Sample customer {row['number']} was deleted on {now:%Y-%m-%d %H:%M} UTC.\n"
            file = files.save(settings, "deletions", ".txt", record.encode())
        text = results.CUSTOMER_DELETED.say(number=row["number"], name=row["name"])
        return text, {"files": [file]}

    return delete_customer


def _find(database: sqlite3.Connection, customer: str) -> sqlite3.Row:
    rows: list[sqlite3.Row] = database.execute("SELECT * FROM customers").fetchall()
    found = [row for row in rows if customer.strip().casefold() in _known_as(row)]
    if len(found) != 1:
        known = ", ".join(row["name"] for row in rows) or "none"
        raise ToolException(results.NO_SUCH_CUSTOMER.say(customer=customer, known=known))
    return found[0]


def _known_as(row: sqlite3.Row) -> set[str]:
    name = row["name"].casefold()
    return {str(row["number"]), row["email"], name, *name.split()}
