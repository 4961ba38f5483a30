"""Puts a command into words, or raises `NoWords` at the first word that is not listed here."""

import re
from collections.abc import Sequence
from itertools import takewhile

from hitl.explain.previews.shell.programs import Word
from hitl.explain.previews.steps import NoWords, exact, listed
from hitl.i18n import N_, _

_INSIDE = N_("Folders are included, with everything inside.")
# For each program: its sentence, and one for each option that is understood. `{what}` stands for
# the operands, `{first}` and `{last}` for one, and `{rest}` and `{others}` for those beside it.
_PROGRAMS: dict[str, tuple[str, dict[str, str]]] = {
    "cat": (N_("Shows {what}."), {}),
    "head": (N_("Shows the first ten lines of {what}."), {}),
    "tail": (N_("Shows the last ten lines of {what}."), {}),
    "sort": (N_("Shows the lines of {what} in order."), {}),
    "wc": (N_("Counts what {what} holds."), {"l": N_("Lines are counted.")}),
    "grep": (
        N_("Shows the lines of {rest} that fit the pattern {first}."),
        {"i": N_("Capitals make no difference."), "r": _INSIDE, "n": N_("Lines are numbered.")},
    ),
    "ls": (
        N_("Lists the files in {what}."),
        {"l": N_("Details are shown."), "a": N_("Hidden files are included.")},
    ),
    "pwd": (N_("Shows the name of the current folder."), {}),
    "echo": (N_("Shows the text {what}."), {}),
    "cd": (N_("Goes to {what}."), {}),
    "rm": (N_("Deletes {what}."), {"r": _INSIDE, "R": _INSIDE, "f": N_("It does not ask first.")}),
    "rmdir": (N_("Deletes {what}, if empty."), {}),
    "mkdir": (N_("Creates the folder {what}."), {"p": N_("Missing folders above it are made.")}),
    "touch": (N_("Creates {what}, or changes its date."), {}),
    "cp": (N_("Copies {others} to {last}, replacing any file of the same name."), {"r": _INSIDE}),
    "mv": (N_("Moves or renames {others} to {last}, replacing any file of the same name."), {}),
    "chmod": (N_("Applies the permissions {first} to {rest}."), {"R": _INSIDE}),
    "chown": (N_("Makes {first} the owner of {rest}."), {"R": _INSIDE}),
}
_FILTERS = ("cat", "head", "tail", "sort", "wc", "grep")
# Each of find's tests, as it is written together with its value.
_TESTS = {
    "-name (.+)": N_("has a name like {name}"),
    "-iname (.+)": N_("has a name like {name} (capitals aside)"),
    "-type f()": N_("is a file"),
    "-type d()": N_("is a folder"),
    "-user (.+)": N_("belongs to {name}"),
    r"-maxdepth (\d+)": N_("lies at most {number} levels down"),
    r"-mtime -(\d+)": N_("was changed less than {number} days ago"),
    r"-mtime \+(\d+)": N_("was last changed more than {number} whole days ago"),
}
_ENDINGS = {
    ("-print",): "",
    ("-delete",): N_("Deletes the files and the empty folders among them."),
    ("-exec", "rm", "{}", ";"): N_("Deletes the files among them."),
    ("-exec", "rm", "-f", "{}", ";"): N_("Deletes the files among them, without asking."),
}


def sentence(words: Sequence[Word], piped: bool) -> str:
    """Return all that a command does. `piped` says that it gets the output of the one before."""
    if not words or any(word.variable for word in words):
        raise NoWords
    name, rest = words[0].text, words[1:]
    if name == "sudo":
        return _("{how}: {step}", how=_("With special rights"), step=sentence(rest, piped))
    if name == "find" and not piped:
        return _find(rest)
    options = list(takewhile(lambda word: len(word.text) > 1 and word.text[0] == "-", rest))
    letters, operands = "".join(word.text[1:] for word in options), list(rest[len(options) :])
    text, understood = _PROGRAMS.get(name, ("", {}))
    if not text or set(letters) - set(understood) or any(w.text[:1] == "-" for w in operands):
        raise NoWords
    if name == "ls" and not operands:
        operands = [Word(".")]
    is_text = len(operands) if name == "echo" else int("{first}" in text)
    if any(word.pattern for word in operands[:is_text]):
        raise NoWords
    names = [*(exact(w.text) for w in operands[:is_text]), *map(place, operands[is_text:])]
    needed = 0 if name == "pwd" else 1 if "{what}" in text else 2
    if piped:
        if name not in _FILTERS or len(names) >= needed or "r" in letters:
            raise NoWords
        names.append(_("the result of the step before"))
    if len(names) < needed or (name in ("pwd", "cd") and len(names) > needed):
        raise NoWords
    parts = {"what": names, "first": names[:1], "rest": names[1:]}
    parts |= {"others": names[:-1], "last": names[-1:]}
    said = _(text).format(**{key: listed(each) for key, each in parts.items()})
    return " ".join([said, *dict.fromkeys(_(understood[letter]) for letter in letters)])


def place(word: Word) -> str:
    """Return a file or a folder in words."""
    if word.variable:
        raise NoWords
    if word.pattern:
        return _("everything that matches {pattern}", pattern=exact(word.text))
    places = {".": _("the current folder"), "/": _("the whole computer"), "~": _("the home folder")}
    return places.get(word.text) or exact(word.text)


def _find(words: Sequence[Word]) -> str:
    places = list(takewhile(lambda word: word.text[:1] not in "-(!", words))
    rest = words[len(places) :]
    texts, action = [word.text for word in rest], ""
    for ending, said in _ENDINGS.items():
        if texts[-len(ending) :] == list(ending):
            texts, action = texts[: -len(ending)], _(said)
            break
    if len(texts) % 2 or any(word.pattern for word in rest):
        raise NoWords
    where = listed(map(place, places or [Word(".")]))
    if tests := listed(map(_test, texts[::2], texts[1::2])):
        said = _("Finds everything in {place} that {conditions}.", place=where, conditions=tests)
    else:
        said = _("Finds everything in {place}.", place=where)
    return f"{said} {action}".strip()


def _test(option: str, value: str) -> str:
    for pattern, text in _TESTS.items():
        if " " not in option and (found := re.fullmatch(pattern, f"{option} {value}")):
            return _(text).format(name=exact(found[1]), number=found[1])
    raise NoWords
