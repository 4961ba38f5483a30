"""The preview of a shell command: each of its steps in plain words. The command is only parsed."""

import re
from itertools import pairwise

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from hitl.explain.explanation import StepsPreview
from hitl.explain.previews.shell.arguments import StepList, Word
from hitl.explain.previews.shell.commands import Commands
from hitl.explain.previews.steps import steps_preview
from hitl.forms.shape import Path
from hitl.i18n import _

_BASH = Language(tree_sitter_bash.language())
_SUBSTITUTIONS = ("command_substitution", "process_substitution")
_EXPANSIONS = ("simple_expansion", "expansion", "arithmetic_expansion")
# The output of these is a path or a name, and never an option.
_PLAIN_OUTPUT = re.compile(
    r"(\$\(|`)\s*(pwd|whoami|hostname|date( ['\"]?\+%[\w%:-]*['\"]?)?)\s*[)`]"
)
_STEERING_VARIABLE = re.compile(r"PATH$|^(LD|DYLD|GIT|BASH|LESS)|PAGER|ENV$|OPT|CONFIG|^PS4|^HOME$")
_LISTS_FILES = re.compile(r"\s*(sudo )?(find|ls|locate|grep -\w*l)\b(?!.*-printf)")
# The parser misses a substitution in some places, and splits a word at a continued line.
_MISSED_SUBSTITUTION = re.compile(r"(?<!\\)(\\\\)*(`|\$\()")
_SPLIT_WORD = re.compile(r"\S\\\n\S|\r(?!\n)|\0")
_MOST_SCRIPTS = 50


def preview(text: str, path: Path) -> StepsPreview:
    """Return what the command does."""
    reader = _Reader()
    reader.read(text)
    found = reader.found
    if not found.steps:
        found.add("unknown", _("No step that does anything was found in this command."))
    if found.runs_download():
        warning = _("This downloads something and runs it. It could do anything on the computer.")
        found.warnings[warning] = "runs_download"
    return steps_preview("shell", path, found.steps, found.warnings)


class _Reader:
    """Walks the syntax tree, and hands each command's words to `Commands`."""

    def __init__(self) -> None:
        self.found = StepList()
        self._commands = Commands(self.found, self.read)
        self._assigned: set[str] = {"_", "REPLY"}
        self._redirects: dict[int, list[Node]] = {}
        self._piped: dict[int, Word] = {}
        self._scripts = 0

    def read(self, text: str) -> None:
        self._scripts += 1
        if self._scripts > _MOST_SCRIPTS:
            self.found.unreadable()
            return
        root = Parser(_BASH).parse(text.encode(errors="replace")).root_node
        self._walk(root)
        if root.has_error or _SPLIT_WORD.search(text):
            self.found.unreadable()

    def _walk(self, node: Node) -> None:
        match node.type:
            case "command":
                self._command(node)
                return
            case "redirected_statement":
                self._note_redirects(node)
            case "pipeline":
                self._commands.input_is_file_names = bool(_LISTS_FILES.match(_text(node)))
                self._note_echoed(node)
            case "file_redirect":
                self._redirect(node)
            case "heredoc_redirect":
                self._heredoc(node)
                return
            case "variable_assignment" | "for_statement":
                self._assign(_text(node.named_children[0]))
            case "unset_command":
                for variable in node.named_children:
                    self._assign(_text(variable))
            case "test_command":
                self.found.add("reads", _("Checks a condition."))
            case "function_definition":
                self.found.unknown(_text(node.named_children[0]))
            case "command_substitution" if "\\`" in _text(node):
                self.found.unreadable()
            case "expansion" if re.search(r"@P|^\$\{\w+:?=", _text(node)):
                self.found.unreadable()
            case "word" | "regex" | "string_content" | "extglob_pattern":
                if _MISSED_SUBSTITUTION.search(_text(node)) or re.match(
                    r"\n\\|[<>]\(", _text(node)
                ):
                    self.found.unreadable()
            case "raw_string" if re.search(r"\w\[.*(\$\(|`)", _text(node)):
                self.found.unreadable()  # Bash runs an array's subscript, even from a quoted text.
        for child in node.named_children:
            self._walk(child)
        if node.type == "pipeline":
            self._commands.input_is_file_names = False

    def _assign(self, name: str) -> None:
        self._assigned.add(name.partition("[")[0])
        if _STEERING_VARIABLE.search(name):
            self._commands.setting(name)

    def _note_redirects(self, node: Node) -> None:
        """Give a statement's redirections to its last command, to which the shell applies them."""
        last = node.child_by_field_name("body")
        while last and last.type in ("pipeline", "list", "negated_command"):
            last = last.named_children[-1]
        if last:
            self._redirects[last.id] = node.children_by_field_name("redirect")

    def _note_echoed(self, pipeline: Node) -> None:
        """Give the text that `echo` writes to the next command, which may be a shell."""
        for first, second in pairwise(pipeline.named_children):
            name = first.child_by_field_name("name")
            if name and _text(name) == "echo":
                words = self._words(first.children_by_field_name("argument"))
                # Marked as variable, since echo may turn its options and escapes into other text.
                self._piped[second.id] = Word(" ".join(word.text for word in words), True)

    def _command(self, node: Node) -> None:
        parts = node.children_by_field_name("name") + node.children_by_field_name("argument")
        own = node.children_by_field_name("redirect")
        stdin = self._piped.pop(node.id, None)
        redirects = own + self._redirects.pop(node.id, [])
        for redirect in redirects:
            redirects += redirect.children_by_field_name("redirect")
            # The parser takes the words after a redirection's file for further files.
            parts += redirect.children_by_field_name("destination")[1:]
            parts += redirect.children_by_field_name("argument")
            if redirect.type == "herestring_redirect":
                stdin = self._word(redirect.named_children[-1])
            elif body := _child(redirect, "heredoc_body"):
                expands = _expands(redirect) and bool(re.search(r"[$`\\]", _text(body)))
                stdin = Word(_text(body), expands)
        for child in node.named_children:
            if child.type == "variable_assignment":
                self._commands.setting(_text(child))
            if child not in own:
                self._walk(child)
        words = self._words(sorted(parts, key=lambda part: part.start_byte))
        if words and words[0].text == "read":
            for word in words[1:]:
                self._assign(word.text)
        elif words and words[0].text == "set":
            self._assigned.update("@*123456789")
        if any(
            b"\n" in _between(node, a, b).replace(b"\\\n", b"") for a, b in pairwise(node.children)
        ):
            self.found.unreadable()
        self._commands.describe(words, stdin)
        for redirect in own:
            self._walk(redirect)

    def _redirect(self, node: Node) -> None:
        operator = next((child.type for child in node.children if not child.is_named), "")
        target = node.child_by_field_name("destination")
        if target is None or target.type == "process_substitution":
            return
        file = self._word(target)
        if operator == ">&" and re.fullmatch(r"\d+-?|-", file.text):
            return
        if ">" in operator or file.text.startswith(("/dev/tcp/", "/dev/udp/")):
            self.found.save([file], append=">>" in operator)

    def _heredoc(self, node: Node) -> None:
        for child in node.named_children:
            if child.type != "heredoc_body":
                self._walk(child)
            elif _expands(node):
                rest = _text(child)
                for part in child.named_children:
                    if part.type != "heredoc_content":
                        self._walk(part)
                        rest = rest.replace(_text(part), "", 1)
                if _MISSED_SUBSTITUTION.search(rest):
                    self.found.unreadable()

    def _words(self, parts: list[Node]) -> list[Word]:
        """Return the words, and join those that the parser split though no space divides them."""
        words: list[Word] = []
        for before, part in zip([None, *parts], parts, strict=False):
            word = self._word(part)
            if before and before.end_byte == part.start_byte and not _text(part)[:1].isspace():
                word = _joined([words.pop(), word])
            words.append(word)
        return words

    def _word(self, node: Node) -> Word:
        text = _text(node)
        if node.type in _SUBSTITUTIONS:
            computed = node.type == "command_substitution" and not _PLAIN_OUTPUT.fullmatch(text)
            return Word(text, True, computed, _("the result of an earlier step"))
        if node.type in _EXPANSIONS:
            plain = re.fullmatch(r"\$\{?(\w+|[@*#?$])\}?", text)
            computed = plain[1] in self._assigned if plain else node.type == "expansion"
            return Word(text, True, computed)
        if node.type == "raw_string":
            return Word(text[1:-1])
        if node.type == "ansi_c_string":
            coded = bool(re.search(r"\\[^nt]", text))
            return Word(text[2:-1].replace("\\n", "\n").replace("\\t", "\t"), coded, coded)
        if node.type == "string":
            pieces, position = [], 1
            raw = node.text or b""
            for child in node.named_children:
                if child.type != "string_content":
                    pieces += [_unescaped(raw[position : child.start_byte - node.start_byte])]
                    pieces += [self._word(child)]
                    position = child.end_byte - node.start_byte
            return _joined([*pieces, _unescaped(raw[position:-1])])
        if node.type in ("concatenation", "command_name", "translated_string"):
            word = _joined([self._word(child) for child in node.children])
            braces = re.match(r"-\S*\{.*,|\{(.*,)?[-,]", word.text) and "{" in map(
                _text, node.children
            )
            return Word(word.text, True, True) if braces else word
        return Word(re.sub(r"\\(.)", r"\1", text, flags=re.DOTALL))


def _joined(pieces: list[Word]) -> Word:
    pieces = [piece for piece in pieces if piece.text]
    if len(pieces) == 1:
        return pieces[0]
    text = "".join(piece.text for piece in pieces)
    return Word(text, any(p.variable for p in pieces), any(p.computed for p in pieces))


def _unescaped(raw: bytes) -> Word:
    """Return a stretch of a text in double quotation marks."""
    return Word(re.sub(r'\\([$`"\\])|\\\n', r"\1", raw.decode(errors="replace")))


def _expands(heredoc: Node) -> bool:
    """Return whether the shell fills in a here-document, as it does unless its mark is quoted."""
    start = _child(heredoc, "heredoc_start")
    return not (start and re.search(r"""['"\\]""", _text(start)))


def _between(parent: Node, first: Node, second: Node) -> bytes:
    offset = parent.start_byte
    return (parent.text or b"")[first.end_byte - offset : second.start_byte - offset]


def _child(node: Node, kind: str) -> Node | None:
    return next((child for child in node.children if child.type == kind), None)


def _text(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")
