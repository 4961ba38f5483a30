"""The kinds of warning, and what the desk found in an action before its review opened."""

from dataclasses import dataclass
from typing import Any

from hitl.i18n import N_

# Each warning's code, and what a list of warnings calls it.
WARNINGS = {
    "every_row": N_("it affects every row"),
    "first_time": N_("first time"),
    "link_mismatch": N_("a misleading link"),
    "repeated": N_("a repeat"),
    "runs_download": N_("it runs a download"),
    "unchecked": N_("not fully checked"),
    "unreadable": N_("a part that could not be read"),
    "unsourced": N_("a value that nobody mentioned"),
    "unusual": N_("an unusual value"),
}
# The warnings in spite of which a call is approved without a person, unless a rule names others.
MILD = ("first_time",)


@dataclass(frozen=True)
class Findings:
    """What lists, rules and decisions need of an action's explanation, so that none parses it."""

    effect: str
    # For each language, the warnings that follow from the call and its thread, as JSON.
    warnings: dict[str, list[dict[str, Any]]]
    # The codes of all its warnings at that time, also of those that came from earlier approvals.
    codes: list[str]
    # Whether checking it used up the time that is allowed. It is not tried again then.
    out_of_time: bool = False
