"""The built-in agents' words that come from names and docstrings, marked for translation."""

from hitl.i18n import N_

TITLES = (
    N_("Draft notice"),
    N_("Send email"),
    N_("Schedule meeting"),
    N_("Look up order"),
    N_("Find orders"),
    N_("Refund order"),
    N_("Delete customer"),
    N_("Plan"),
    N_("Deliver report"),
    N_("Search web"),
    N_("Question"),
)
DESCRIPTIONS = (
    N_("Records a notice for the office."),
    N_("Sends an email from the office address."),
    N_("Schedules a meeting, as a file that any calendar can open."),
    N_("Shows what was paid for a sample order, and how much can still be refunded."),
    N_("Lists the orders of a sample customer."),
    N_("Refunds a sample order, never by more than was paid."),
    N_("Deletes a sample customer for good. Their orders stay, without the name."),
    N_("Searches the web."),
    N_("Saves the report, and emails it to any recipients."),
)
# Labels made from keys, where a call is shown without its schema.
KEYS = (N_("Cc"), N_("Day"), N_("Minutes"), N_("Details"), N_("Address to visit"), N_("Query"))
ORDER_KEYS = (
    N_("Item"),
    N_("Damage reported"),
    N_("Amount paid"),
    N_("Amount refunded"),
    N_("Amount left"),
)
# Why the system could not open or save a file.
SYSTEM_ERRORS = (
    N_("Permission denied"),
    N_("No such file or directory"),
    N_("No space left on device"),
    N_("Read-only file system"),
    N_("Not a directory"),
    N_("File exists"),
)
# The sample orders' items, and the reasons for a refund.
REASONS = (N_("Customer request"), N_("Damaged"), N_("Late delivery"), N_("Wrong item"))
ITEMS = (
    N_("desk lamp"),
    N_("floor lamp"),
    N_("notebooks"),
    N_("office chair"),
    N_("standing desks"),
)
# The forms' own validators, as a card ends their sentences.
PROBLEMS = (N_("it cannot be blank."), N_("it should be a number with at most two decimals."))
