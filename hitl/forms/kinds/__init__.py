"""The kinds of field. A new kind is one entry in KINDS, and one widget in `hitl.ui.form`."""

from hitl.forms.field import Field, Slot
from hitl.forms.kinds.choice import Choice, MultiChoice, Variant, YesNo
from hitl.forms.kinds.containers import Group, Items
from hitl.forms.kinds.dates import Date, DateTime, Time
from hitl.forms.kinds.text import DecimalText, LongText, Number, Raw, Secret, Text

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
