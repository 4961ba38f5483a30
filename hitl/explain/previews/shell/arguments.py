"""The words of a shell command, and their division into options and operands."""

from collections.abc import Sequence
from dataclasses import dataclass

from hitl.explain.previews.steps import listed, quoted
from hitl.i18n import _


@dataclass(frozen=True)
class Word:
    """One word of a command, without its quotation marks."""

    text: str
    variable: bool = False
    """Whether part of it is only filled in when the command runs."""
    computed: bool = False
    """Whether the command itself makes that part, which could therefore be any option."""
    label: str = ""
    """What to call it in a sentence, if not by its text."""


def named(words: Sequence[Word]) -> str:
    """Return the words as a list in a sentence. With none, a program works on its input."""
    places = {".": _("the current folder"), "/": _("the whole computer"), "~": _("the home folder")}
    names = (w.label or places.get(w.text.rstrip("/") or w.text) or quoted(w.text) for w in words)
    return listed(dict.fromkeys(names)) or _("the text that it is given")


class Arguments:
    """A program's options and operands, read in the manner of getopt.

    `valued` lists the options that take a value, such as "-o --output". With `leading`, the options
    end at the first operand, as they do for a program that starts another.
    """

    def __init__(self, words: Sequence[Word], valued: str = "", leading: bool = False) -> None:
        self.options: list[tuple[str, Word | None]] = []
        self.operands: list[Word] = []
        takes_value, rest = valued.split(), iter(words)
        for word in rest:
            if word.text == "--":
                self.operands += rest
            elif word.text.startswith("--"):
                name, equals, text = word.text.partition("=")
                given = Word(text, word.variable) if equals else None
                self.options.append(
                    (name, given or (next(rest, None) if name in takes_value else None))
                )
            elif word.text.startswith("-") and word.text != "-":
                for end, letter in enumerate(word.text[1:], 2):
                    if f"-{letter}" in takes_value:
                        text = word.text[end:]
                        given = Word(text, word.variable) if text else next(rest, None)
                        self.options.append((f"-{letter}", given))
                        break
                    self.options.append((f"-{letter}", None))
            else:
                self.operands += [word, *rest] if leading else [word]

    def has(self, names: str) -> bool:
        """Return whether any of these options is given. A long one may be abbreviated."""
        return any(_is_among(option, names) for option, _given in self.options)

    def values(self, names: str) -> list[Word]:
        """Return the values of these options."""
        return [given for option, given in self.options if given and _is_among(option, names)]


def _is_among(option: str, names: str) -> bool:
    return any(
        name == option or (option.startswith("--") and name.startswith(option))
        for name in names.split()
    )
