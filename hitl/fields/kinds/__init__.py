"""The kinds of field. A new kind is one entry in KINDS, and one widget in `hitl.ui.form`."""

from hitl.fields.field import Field, Slot
from hitl.fields.kinds.choice import Choice, YesNo
from hitl.fields.kinds.dates import Date
from hitl.fields.kinds.nested import Fixed, Group, Items
from hitl.fields.kinds.numbers import Number
from hitl.fields.kinds.text import LongText, Text

__all__ = [
    "KINDS",
    "Choice",
    "Date",
    "Fixed",
    "Group",
    "Items",
    "LongText",
    "Number",
    "Text",
    "YesNo",
    "field_for",
]

# The first that fits is used, and Text fits everything that is left.
KINDS: tuple[type[Field], ...] = (Fixed, Group, Items, YesNo, Choice, LongText, Number, Date, Text)


def field_for(slot: Slot) -> Field:
    return next(kind for kind in KINDS if kind.fits(slot))(slot)
