"""What the previews of SQL and of shell commands share: naming things, and summing up steps."""

from collections.abc import Iterable
from typing import Literal

from hitl.explain.explanation import ActionWarning, Step, StepsPreview, gravest
from hitl.forms.hidden import reveal
from hitl.forms.shape import Path
from hitl.i18n import _, ngettext

_LONGEST_QUOTE = 120
_MOST_LISTED = 8


def quoted(text: str) -> str:
    """Return a name or a value in quotation marks, on one line, and shortened if it is long."""
    if len(text) > _LONGEST_QUOTE:
        text = f"{text[: _LONGEST_QUOTE // 2]}…{text[-_LONGEST_QUOTE // 2 :]}"
    return "“" + reveal(text).replace("\n", "↵") + "”"


def listed(items: Iterable[str]) -> str:
    """Join the first few items, and count the rest."""
    shown = list(items)
    if len(shown) > _MOST_LISTED:
        shown[_MOST_LISTED - 1 :] = [_("{number} more", number=len(shown) - _MOST_LISTED + 1)]
    if len(shown) < 2:
        return "".join(shown)
    text = shown[0]
    for item in shown[1:-1]:
        text = _("{list}, {item}", list=text, item=item)
    return _("{first} and {second}", first=text, second=shown[-1])


def steps_preview(
    language: Literal["sql", "shell"], path: Path, steps: list[Step], warnings: dict[str, str]
) -> StepsPreview:
    """Return the steps, summed up by the gravest. `warnings` maps each text to its code."""
    steps = [step for i, step in enumerate(steps) if i == 0 or step != steps[i - 1]]
    effect = gravest(step.effect for step in steps)
    summary = next(step.text for step in steps if step.effect == effect)
    if effect != "unknown" and any(step.effect == "unknown" for step in steps):
        summary = _("{step} What else it does is unknown.", step=summary)
    elif len(steps) == 2 and effect != "reads":
        summary = " ".join(step.text for step in steps)
    elif len(steps) > 1:
        summary = ngettext(
            "{step} There is {count} other step.",
            "{step} There are {count} other steps.",
            len(steps) - 1,
            step=summary,
        )
    return StepsPreview(
        path=path,
        language=language,
        effect=effect,
        summary=summary,
        steps=tuple(steps),
        warnings=tuple(ActionWarning(code, path, text) for text, code in warnings.items()),
    )
