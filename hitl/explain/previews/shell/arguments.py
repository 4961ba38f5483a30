"""A shell command's words and options, and the steps that are collected from them."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from hitl.explain.explanation import Effect, Step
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


_NOT_FILES = {"/dev/null", "/dev/stdout", "/dev/stderr", "/dev/tty", "/dev/fd/1", "/dev/fd/2"}


@dataclass
class StepList:
    """The steps so far, and what is needed to tell whether a download is run."""

    steps: list[Step] = field(default_factory=list)
    warnings: dict[str, str] = field(default_factory=dict)
    """The code of each warning, by its text."""
    downloads: bool = False
    unpacks: bool = False
    runs_input: bool = False
    """Whether it runs instructions that it gets from a pipe, a variable or another command."""
    files_saved: set[str] = field(default_factory=set)
    files_run: set[str] = field(default_factory=set)

    def add(self, effect: Effect, text: str) -> None:
        """Add a step."""
        self.steps.append(Step(effect, text))

    def unknown(self, program: str) -> None:
        """Add a program whose effect cannot be told."""
        self.add("unknown", _("Runs {program}, whose effect is unknown.", program=quoted(program)))

    def change_setting(self, program: str) -> None:
        """Add a program that changes a setting of the computer."""
        self.add("changes", _("Changes a setting with {program}.", program=quoted(program)))

    def unreadable(self) -> None:
        """Add a part of the command that could not be parsed with certainty."""
        text = _("Part of this command could not be understood. Its effect is unknown.")
        self.add("unknown", text)
        self.warnings[text] = "unreadable"

    def save(self, files: list[Word], append: bool = False) -> None:
        """Add the writing of each file, unless it only stands for the screen or for nowhere."""
        for file in files:
            if file.text in _NOT_FILES:
                continue
            self.files_saved.add(file_name(file.text))
            if file.text.startswith(("/dev/tcp/", "/dev/udp/")):
                self.add("sends", _("Exchanges data with {what}.", what=named([file])))
            elif append:
                self.add("changes", _("Adds to the end of {what}.", what=named([file])))
            else:
                self.add("changes", _("Writes {what}, replacing what it held.", what=named([file])))

    def runs_download(self) -> bool:
        """Return whether the command both downloads something and may run it."""
        runs_file = self.files_run and (self.unpacks or self.files_run & self.files_saved)
        return self.downloads and bool(self.runs_input or runs_file)


def file_name(path: str) -> str:
    """Return the last part of a path or of a web address."""
    return path.partition("?")[0].rpartition("/")[2]
