"""Collects the steps of a shell command as it is read."""

from dataclasses import dataclass, field

from hitl.explain.explanation import Effect, Step
from hitl.explain.previews.shell.arguments import Word, named
from hitl.explain.previews.steps import quoted
from hitl.i18n import _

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
