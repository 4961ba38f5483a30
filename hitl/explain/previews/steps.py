"""What the previews of SQL and of shell commands share: naming things, and summing up steps."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import reduce
from typing import Literal

from hitl.explain.explanation import ActionWarning, Effect, Step, StepsPreview, gravest
from hitl.forms.hidden import reveal
from hitl.forms.shape import Path
from hitl.i18n import _, ngettext

_LONGEST_SENTENCE = 600


class NoWords(Exception):
    """A part is not among those that are understood, so its sentence is not written."""


def quoted(text: str, longest: int = 120) -> str:
    """Return a name or a value in quotation marks, on one line, and shortened if it is long."""
    if len(text) > longest:
        text = f"{text[: longest // 2]}…{text[-longest // 2 :]}"
    return "“" + reveal(text).replace("\n", "↵") + "”"


def exact(text: str) -> str:
    """Return a text whole, in quotation marks that it cannot seem to close."""
    if "“" in text or "”" in text:
        raise NoWords
    return quoted(text, len(text))


def readable_length(sentence: str) -> str:
    """Return the sentence, unless it is too long to help."""
    if len(sentence) > _LONGEST_SENTENCE:
        raise NoWords
    return sentence


def listed(items: Iterable[str]) -> str:
    """Join the items as in a sentence."""
    *others, last = list(items) or [""]
    if not others:
        return last
    first = reduce(lambda text, item: _("{list}, {item}", list=text, item=item), others)
    return _("{first} and {second}", first=first, second=last)


@dataclass
class Steps:
    """The steps of a statement or a command so far, with the code of each warning by its text."""

    steps: list[Step] = field(default_factory=list)
    warnings: dict[str, str] = field(default_factory=dict)
    complete: bool = True

    @property
    def effect(self) -> Effect:
        return gravest(step.effect for step in self.steps)

    def add(self, effect: Effect, text: str, rest: str = "") -> None:
        """Add a step. `rest` is the part of the source that its sentence leaves out."""
        if rest:
            part = quoted(rest, _LONGEST_SENTENCE // 2)
            text = _("{step} The rest cannot be put into words: {part}", step=text, part=part)
        self.complete &= not rest and effect != "unknown"
        self.steps.append(Step(effect, text))

    def preview(self, language: Literal["sql", "shell"], path: Path) -> StepsPreview:
        """Return the steps, summed up by the gravest."""
        summary = next(step.text for step in self.steps if step.effect == self.effect)
        if len(self.steps) == 2:
            summary = " ".join(step.text for step in self.steps)
        elif len(self.steps) > 2:
            summary = ngettext(
                "{step} There is {count} other step.",
                "{step} There are {count} other steps.",
                len(self.steps) - 1,
                step=summary,
            )
        return StepsPreview(
            path=path,
            language=language,
            effect=self.effect,
            summary=summary,
            complete=self.complete,
            steps=tuple(self.steps),
            warnings=tuple(ActionWarning(code, path, text) for text, code in self.warnings.items()),
        )
