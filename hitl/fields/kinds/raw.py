"""JSON text, for a part that is nested too deeply to lay out on a page."""

import json
from typing import Any

from hitl.domain.values import is_json
from hitl.fields.field import Entry, Slot, Unreadable
from hitl.i18n import _

_DEEPEST = 12


class Raw(Entry):
    is_typed = False

    @classmethod
    def fits(cls, slot: Slot) -> bool:
        return slot.depth > _DEEPEST and slot.type in ("object", "array")

    def show(self, value: Any) -> Any:
        return super().show(json.dumps(value, indent=2, ensure_ascii=False))

    def parse(self, entry: str) -> Any:
        if not entry.strip():
            return self._emptied()
        try:
            value = json.loads(entry)
        except json.JSONDecodeError as error:
            raise Unreadable(
                _("This is not valid JSON: see line {line}.", line=error.lineno)
            ) from None
        except (ValueError, RecursionError):
            raise Unreadable(_("This is too large to send.")) from None
        if not is_json(value):
            raise Unreadable(_("This is not valid JSON."))
        return value
