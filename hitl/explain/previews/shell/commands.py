"""Describes one command, and follows it into the commands that it starts."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import takewhile

from hitl.explain.previews.shell.arguments import Arguments, StepList, Word, file_name, named
from hitl.explain.previews.shell.by_options import BY_OPTIONS
from hitl.explain.previews.shell.programs import (
    INTERPRETERS,
    NETWORK,
    PROGRAMS,
    SHELLS,
    SILENT,
    SYSTEM,
    WRAPPERS,
)
from hitl.explain.previews.steps import listed, quoted
from hitl.i18n import _

_SYSTEM_FOLDER = re.compile(r"^(/usr(/local)?)?/s?bin/(?=[^/]+$)")
# Any other setting, such as PATH or LD_PRELOAD, may change what the command does.
_HARMLESS_SETTING = re.compile(r"(LC_\w+|LANG|LANGUAGE|TZ|IFS|COLUMNS|TERM|NO_COLOR)=")
_FIND_VALUED = re.compile(
    r"-(i?(l?name|path|wholename|regex)|x?type|[acm](time|min)|[ac]?newer\w*|size|perm|user|group"
    r"|[ug]id|inum|links|m(ax|in)depth|printf|regextype|samefile|fstype|used)"
)
_FIND_RUNS = ("-exec", "-execdir", "-ok", "-okdir")
_FIND_SAVES = ("-fprint", "-fprint0", "-fprintf", "-fls")
_XARGS_VALUED = """
    -a -d -E -I -J -L -n -P -s --arg-file --delimiter --max-args --max-procs --max-chars
    --process-slot-var
"""


@dataclass
class Commands:
    """Adds the steps of commands to `found`. `read_script` does so for shell code inside one."""

    found: StepList
    read_script: Callable[[str], None]
    input_is_file_names: bool = False

    def describe(self, words: list[Word], stdin: Word | None = None) -> None:
        """Describe a command. `stdin` is its here-document, if it has one."""
        if not words:
            return
        name, rest = _SYSTEM_FOLDER.sub("", words[0].text), words[1:]
        if words[0].variable or words[0].label:
            self.found.runs_input = True
            self.found.unknown(name)
        elif name in WRAPPERS:
            self._wrapper(name, rest, stdin)
        elif name in SHELLS or name in ("su", "source", "."):
            self._shell(name, rest, stdin)
        elif name in ("eval", "watch"):
            code = Arguments(rest, "-n --interval", leading=True).operands
            self._script(Word(" ".join(w.text for w in code), any(w.variable for w in code)))
        elif name.rstrip("0123456789.") in INTERPRETERS:
            self._interpreter(name, rest, stdin)
        elif name == "trap" and len(rest) > 1:
            self._script(rest[0])
        elif name in ("docker", "kubectl") and rest and rest[0].text == "exec":
            self._in_container(name, rest[1:])
        elif name == "ssh":
            self._ssh(rest)
        elif name in ("xargs", "parallel"):
            self._xargs(rest)
            if name == "parallel":  # its arguments are shell code, and may hold Perl
                self.found.unknown(name)
        elif name == "find":
            self._find(rest)
        elif name in BY_OPTIONS:
            start = len(self.found.steps)
            BY_OPTIONS[name](self.found, name, rest)
            if all(step.effect == "reads" for step in self.found.steps[start:]):
                self._check_computed_options(name, rest)
        elif name in PROGRAMS:
            self._program(name, rest)
        elif name not in SILENT and not (name == "set" and rest and rest[0].text[:1] in "-+"):
            if "/" in name or file_name(name) in self.found.files_saved:
                self.found.files_run.add(file_name(name))
            self.found.unknown(name)

    def setting(self, text: str) -> None:
        """Describe an environment variable that is set for one command."""
        if not _HARMLESS_SETTING.match(text):
            name = quoted(text.partition("=")[0])
            self.found.add("unknown", _("Sets {name}, whose effect is unknown.", name=name))

    def _check_computed_options(self, name: str, words: list[Word]) -> None:
        if any(word.computed for word in words):
            text = _("What {program} does depends on text that is not shown.", program=quoted(name))
            self.found.add("unknown", text)

    def _program(self, name: str, words: list[Word]) -> None:
        program = PROGRAMS[name]
        args = Arguments(words, f"{program.valued} {program.saves}")
        operands = args.operands
        if name in ("cp", "mv", "install"):
            operands = operands + args.values("-t --target-directory")
        elif name.endswith("grep"):
            operands = args.values("-e -f --regexp --file")[:1] + operands
        elif name in ("chmod", "chown", "chgrp") and (args.has("--reference") or len(operands) < 2):
            operands = words[:1] + operands
        elif name in ("ls", "dir", "tree", "du", "cd"):
            operands = operands or [Word("~" if name == "cd" else ".")]
        elif name in ("echo", "printf"):
            operands = [replace(words[0], text=" ".join(w.text for w in words))] if words else []
        has_command = "+" in program.unless and any(word.text.startswith("+") for word in words)
        uncounted = program.most is not None and any(w.label or "*" in w.text for w in operands)
        if args.has(program.unless) or has_command or uncounted:
            self.found.unknown(name)
            return
        too_many = program.most is not None and len(operands) > program.most
        sets_clock = name == "date" and any(word.text[:1].isdigit() for word in operands)
        if args.has(program.sets) or sets_clock or (too_many and program.sentence == SYSTEM):
            self.found.change_setting(name)
            return
        written = [operands.pop()] if too_many else []
        if name == "rm" and args.has("-r -R --recursive"):
            text = _("Deletes {what}, with everything inside.", what=named(operands))
        else:
            text = _(
                program.sentence,
                what=named(operands),
                first=named(operands[:1]),
                rest=named(operands[1:]),
                others=named(operands[:-1]),
                last=named(operands[-1:]),
            )
        # A name that is looked up can carry data out, as in `dig $(cat key).host.example`.
        leaks = program.sentence == NETWORK and any(word.computed for word in words)
        self.found.add("sends" if leaks else program.effect, text)
        self.found.save(args.values(program.saves) + written)
        if name in ("cp", "mv", "install") and operands:
            if any(file_name(word.text) in self.found.files_saved for word in operands[:-1]):
                self.found.files_saved.add(file_name(operands[-1].text))
            if name == "cp" and operands[0].text == "/dev/null":
                self.found.add("deletes", _("Erases {what} for good.", what=named(operands[1:])))
        if (
            program.effect == "reads"
            and name not in ("printf", "test", "[")
            and (program.saves or program.unless or program.sets or program.most)
        ):
            self._check_computed_options(name, words)

    def _wrapper(self, name: str, words: list[Word], stdin: Word | None) -> None:
        valued, skipped = WRAPPERS[name]
        args = Arguments(words, valued, leading=True)
        command = args.operands[skipped:]
        while command and re.match(r"\w+=", command[0].text):
            self.setting(command.pop(0).text)
        opaque = {"env": "-S --split-string", "time": "-o --output", "sudo": "-e --edit"}
        if args.has(opaque.get(name, "")):
            self.found.unknown(name)
        elif (name == "command" and args.has("-v -V")) or (name == "env" and not command):
            self.found.add("reads", _("Shows facts about the computer."))
        elif not command and name != "exec":
            self.found.runs_input |= name == "sudo"
            self.found.unknown(name)
        else:
            start = len(self.found.steps)
            self.describe(command, stdin)
            if name in ("sudo", "doas"):
                self._qualify(start, _("With special rights"))

    def _qualify(self, start: int, how: str) -> None:
        """Say of the latest steps how or where they run."""
        self.found.steps[start:] = [
            replace(step, text=_("{how}: {step}", how=how, step=step.text))
            for step in self.found.steps[start:]
        ]

    def _shell(self, name: str, words: list[Word], stdin: Word | None) -> None:
        if name == "su":
            args = Arguments(words, "-c --command")
            code, args.operands = args.values("-c --command"), []
        else:
            args = Arguments(words, "-o -O --rcfile --init-file", leading=True)
            code = args.operands[:1] if args.has("-c") else []
        if code:
            self._script(code[0])
            passed = args.operands[1:]
            if args.has("--rcfile --init-file -s") or any(w.text.startswith("-") for w in passed):
                self.found.unknown(name)
        elif stdin and (args.has("-s") or not args.operands):
            self._script(stdin)
        else:
            self._run_file([] if args.has("-s") else args.operands)

    def _script(self, code: Word) -> None:
        self.read_script(code.text)
        if code.variable:
            self.found.runs_input |= code.computed or code.text.lstrip().startswith(
                ("$", "`", "{}")
            )
            self.found.add("unknown", _("Runs instructions that are not shown here."))

    def _interpreter(self, name: str, words: list[Word], stdin: Word | None) -> None:
        inline = "-c -m" if name.startswith("python") else "-e -E -c -r --eval"
        args = Arguments(words, inline, leading=True)
        code = args.values(inline) or ([stdin] if stdin else [])
        if name == "perl" and args.has("-i"):
            self.found.add("changes", _("Edits the text of {what}.", what=named(args.operands)))
        if code:
            self.found.runs_input |= any(
                word.computed or re.search(r"\b(exec|eval)\b", word.text) for word in code
            )
            self.found.unknown(name)
        else:
            self._run_file(args.operands)

    def _run_file(self, operands: list[Word]) -> None:
        if not operands or operands[0].variable or operands[0].text in ("-", "/dev/stdin"):
            self.found.runs_input = True
            self.found.add("unknown", _("Runs instructions that are not shown here."))
        else:
            self.found.files_run.add(file_name(operands[0].text))
            self.found.unknown(operands[0].text)

    def _ssh(self, words: list[Word]) -> None:
        args = Arguments(words, "-p -i -l -o -F -J -L -R -D -S -b -c -E", leading=True)
        self.found.add("sends", _("Exchanges data with {what}.", what=named(args.operands[:1])))
        start, command = len(self.found.steps), args.operands[1:]
        if command:
            self._script(Word(" ".join(w.text for w in command), any(w.variable for w in command)))
        else:
            self._run_file([])
        self._qualify(start, _("On the other computer"))

    def _in_container(self, name: str, words: list[Word]) -> None:
        """Describe `docker exec` or `kubectl exec`. The container's programs may be any."""
        valued = "-u -w -e -n -c --user --workdir --env --namespace --container"
        after_container = Arguments(words, valued, leading=True).operands[1:]
        start = len(self.found.steps)
        self.describe(Arguments(after_container, valued, leading=True).operands)
        self._qualify(start, _("In a container"))
        self.found.unknown(f"{name} exec")

    def _xargs(self, words: list[Word]) -> None:
        args = Arguments(words, _XARGS_VALUED, leading=True)
        options = words[: len(words) - len(args.operands)]
        marks = [word.text for word in args.values("-I -J --replace")]
        marks += [w.text[2:] or "{}" for w in options if w.text.startswith("-i")]
        if not marks and args.has("-i --replace"):
            marks = ["{}"]
        label = _("the items from the step before")
        item = Word("{}", True, not self.input_is_file_names, label)
        command = args.operands or [Word("echo")]
        self.describe(_filled(command, marks[0], item) if marks else [*command, item])

    def _find(self, words: list[Word]) -> None:
        words = [word for word in words if not re.fullmatch(r"-[HLPEdsx]|-O\d", word.text)]
        places = list(takewhile(lambda word: word.text[:1] not in ("-", "(", "!"), words))
        rest, start = iter(words[len(places) :]), len(self.found.steps)
        item, tests, loose = Word("{}", True, label=_("what was found")), [], list(places)
        for word in rest:
            if word.text == "-delete":
                self.found.add("deletes", _("Deletes {what}.", what=item.label))
            elif word.text in _FIND_RUNS:
                command: list[Word] = []
                for each in rest:
                    if each.text == ";" or (each.text == "+" and command[-1:] == [Word("{}")]):
                        break
                    command.append(each)
                self.describe(_filled(command, "{}", item))
            elif word.text in _FIND_SAVES:
                self.found.save([next(rest, Word(""))])
            else:
                given = next(rest, Word("")) if _FIND_VALUED.fullmatch(word.text) else Word("")
                loose.append(word)
                if re.search(r"-(delete|exec|ok|fprint|fls)", word.text):
                    self.found.unreadable()  # a mistyped action, such as one with a stray space
                if len(self.found.steps) == start and not word.text.startswith("-print"):
                    tests.append((word.text, given.text))
        self.found.add("reads", _search(named(places or [Word(".")]), tests))
        self.found.steps.insert(start, self.found.steps.pop())
        self._check_computed_options("find", loose)


def _filled(command: list[Word], mark: str, item: Word) -> list[Word]:
    """Put the item that find or xargs supplies in the place of its mark."""
    return [
        item
        if word.text == mark
        else replace(word, variable=True, computed=word.computed or item.computed)
        if mark in word.text
        else word
        for word in command
    ]


def _search(place: str, tests: list[tuple[str, str]]) -> str:
    """Return what find looks for, from the tests before its first action."""
    if not tests:
        return _("Finds everything in {place}.", place=place)
    is_compound = any(test in ("!", "-not", "-o", "-or", ",", "-prune") for test, _given in tests)
    said = [_test(test, given) for test, given in tests]
    conditions = [*filter(None, said), *([] if all(said) else [_("meets other conditions")])]
    if is_compound or not any(said):
        return _("Looks in {place} for files that meet certain conditions.", place=place)
    return _(
        "Finds everything in {place} that {conditions}.", place=place, conditions=listed(conditions)
    )


def _test(test: str, given: str) -> str:
    """Return one of find's common tests in words, or "" for any other."""
    if test in ("-name", "-iname"):
        return _("has a name like {name}", name=quoted(given))
    if test == "-type" and given in ("f", "d"):
        return _("is a file") if given == "f" else _("is a folder")
    if test == "-empty":
        return _("is empty")
    if test == "-mtime" and re.fullmatch(r"\+\d+", given):
        return _("is more than {number} days old", number=given[1:])
    return ""
