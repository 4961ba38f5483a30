"""The kinds of field. A new kind is one entry in KINDS, and one widget in `hitl.ui.form`."""

from hitl.fields.field import Field, Slot
from hitl.fields.kinds.choice import Choice, MultiChoice, YesNo
from hitl.fields.kinds.containers import Group, Items
from hitl.fields.kinds.dates import Date, DateTime, Time
from hitl.fields.kinds.numbers import DecimalText, Number
from hitl.fields.kinds.text import LongText, Raw, Secret, Text
from hitl.fields.kinds.variant import Variant

__all__ = [
    "KINDS",
    "Choice",
    "Date",
    "DateTime",
    "DecimalText",
    "Group",
    "Items",
    "LongText",
    "MultiChoice",
    "Number",
    "Raw",
    "Secret",
    "Text",
    "Time",
    "Variant",
    "YesNo",
    "field_for",
]

# The first that fits is used, and Text fits everything that is left.
KINDS: tuple[type[Field], ...] = (
    Raw,
    Variant,
    Group,
    MultiChoice,
    Items,
    YesNo,
    Choice,
    Secret,
    LongText,
    Number,
    DecimalText,
    Date,
    DateTime,
    Time,
    Text,
)


def field_for(slot: Slot) -> Field:
    return next(kind for kind in KINDS if kind.fits(slot))(slot)
