"""The preview of a shell command: each of its steps in plain words. The command is only parsed."""

import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import pairwise, takewhile
from posixpath import basename

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from hitl.explain.explanation import StepsPreview, gravest
from hitl.explain.previews import sql
from hitl.explain.previews.shell import programs, sentences
from hitl.explain.previews.shell.programs import Use, Word
from hitl.explain.previews.steps import NoWords, Steps, listed, quoted, readable_length
from hitl.forms.shape import Path
from hitl.i18n import N_, _

_BASH = Language(tree_sitter_bash.language())
_LITERAL = {"command_name", "word", "number", "string", "string_content", "raw_string"}
_LITERAL |= {"concatenation"}
_CHAINS = ("program", "list", "pipeline", "redirected_statement")
# These do nothing but run or hold what is inside them. Any other construct has an unknown effect.
_INERT = """
    command_substitution process_substitution simple_expansion variable_name special_variable_name
    if_statement elif_clause else_clause subshell compound_statement negated_command comment
    file_descriptor file_redirect herestring_redirect heredoc_redirect heredoc_start heredoc_body
    heredoc_content heredoc_end brace_expression
"""
# The parser splits a word at a continued line, and misses a substitution in some places.
_MISPARSED = re.compile(r"\S\\\n\S|\n\\|\r(?!\n)|\0|\\`")
_SUBSTITUTION = re.compile(r"`|\$\(|^[<>]\(")
_PLAIN_VARIABLE = re.compile(r"\$[A-Za-z]\w*|\$\{[A-Za-z]\w*\}")
_UNREADABLE = Use("", "unknown", [Word("")])
_OUTLINES = {
    "reads": N_("Uses {program} to read or show something."),
    "changes": N_("Uses {program}, and can change things."),
    "sends": N_("Uses {program}, and can send data."),
    "deletes": N_("Uses {program}, and can delete things."),
    "unknown": N_("Uses {program}. Its effect is unknown."),
}
_RUNNERS = (*programs.SHELLS, "eval", "source", ".", "python", "perl", "ruby", "node", "php")
_SENDERS = ("curl", "wget", "mail", "mailx", "sendmail", "nc", "ncat", "netcat", "telnet", "ssh")


@dataclass
class _Link:
    """One command of a chain, or one construct that holds others, with the operator before it."""

    operator: str
    node: Node
    redirects: list[Node] = field(default_factory=list)


def preview(text: str, path: Path) -> StepsPreview:
    """Return what the command does."""
    root, found = _parse(text), Steps()
    everything = list(_script(text))
    if _is_misparsed(root) or not everything:
        everything.append(_UNREADABLE)
        _outline(found, everything, text)
    else:
        for link in _chain(root):
            own = list(_uses(link))
            try:
                found.add(gravest(use.effect for use in own), _sentence(link, own))
            except NoWords:
                source = " ".join(map(_text, [link.node, *link.redirects]))
                _outline(found, own, f"{link.operator.strip(';')} {source}".strip())
    found.warnings = dict(_warnings(everything))
    return found.preview("shell", path)


def _outline(found: Steps, uses: list[Use], source: str) -> None:
    """Add a step that gives only the programs and their gravest effect."""
    effect = gravest(use.effect for use in uses)
    names = [use.program.replace(":", " ") for use in uses if use.program]
    program = listed(map(quoted, list(dict.fromkeys(names))[:20])) or _("the shell")
    found.add(effect, _(_OUTLINES[effect], program=program), source)


def _sentence(link: _Link, uses: list[Use]) -> str:
    if link.node.type != "command" or any(use.effect == "unknown" for use in uses):
        raise NoWords
    said = [sentences.sentence(_words(link), piped=link.operator == "|")]
    redirects = [*link.node.children_by_field_name("redirect"), *link.redirects]
    for redirect in redirects:
        operator, target = _redirection(redirect)
        # A file that the command also reads is emptied first.
        is_plain = not target.text.startswith("/dev/") and target not in _words(link)
        if (operator, target.text) == ("2>", "/dev/null"):
            said.append(_("Error messages are hidden."))
        elif len(redirects) > 1 or not is_plain or operator not in (">", ">>"):
            raise NoWords
        elif operator == ">":
            said.append(_("The result replaces what {file} held.", file=sentences.place(target)))
        else:
            said.append(_("The result is added to {file}.", file=sentences.place(target)))
    text = readable_length(" ".join(said))
    return _("{how}: {step}", how=_("If that works"), step=text) if link.operator == "&&" else text


def _parse(text: str) -> Node:
    return Parser(_BASH).parse(text.encode(errors="replace")).root_node


def _is_misparsed(root: Node) -> bool:
    return root.has_error or bool(_MISPARSED.search(_text(root)))


def _chain(node: Node, operator: str = "") -> list[_Link]:
    """Return the commands that follow one another, as far as `;`, `&&` and `|` join them."""
    if node.type == "redirected_statement" and (body := node.child_by_field_name("body")):
        links = _chain(body, operator)
        links[-1].redirects += [child for child in node.named_children if child != body]
        return links
    operators = {child.type for child in node.children if not child.is_named}
    if node.type not in _CHAINS[:3] or operators - {";", "&&", "|"}:
        return [_Link(operator, node)]
    links = []
    for child in node.children:
        if not child.is_named:
            operator = child.type
        elif child.type != "comment":
            links += _chain(child, operator)
            operator = ""
    return links


def _script(text: str) -> Iterator[Use]:
    root = _parse(text)
    yield from [_UNREADABLE] if _is_misparsed(root) else ()
    for link in _chain(root):
        yield from _uses(link)


def _uses(link: _Link) -> Iterator[Use]:
    """Yield every program that may start, wherever it stands, and every file that is written."""
    node, inner = link.node, [*link.node.named_children, *link.redirects]
    if node.type == "command" and (words := _words(link)):
        takes_file = any(_redirection(each)[0] == "<" for each in inner)
        yield from programs.uses(words, takes_file or link.operator == "|", _script)
        if words[0].text in programs.SHELLS:
            yield from (use for text in _given_texts(inner) for use in _script(text))
    elif any(each.children_by_field_name("destination")[1:] for each in link.redirects):
        yield _UNREADABLE
    elif node.type == "file_redirect":
        operator, target = _redirection(node)
        if target.text.startswith(("/dev/tcp/", "/dev/udp/")):
            yield Use(target.text, "sends", fed=True)
        elif ">" in operator and target.text != "/dev/null":
            is_stream = operator.endswith("&") and target.text.isdigit()
            yield from () if is_stream else [Use("", "changes", [target])]
    elif node.type == "heredoc_redirect" and _text(node).lstrip("<- ").startswith(("'", '"')):
        inner = [each for each in inner if each.type != "heredoc_body"]  # nothing in it is run
    elif node.type in ("word", "string_content", "heredoc_body", "heredoc_content"):
        yield from [_UNREADABLE] if _SUBSTITUTION.search(_text(node)) else ()
    elif _PLAIN_VARIABLE.fullmatch(_text(node)):
        return
    elif node.type not in (*_LITERAL, *_CHAINS, *_INERT.split()):
        yield Use("", "unknown")
    for child in inner:
        for each in _chain(child, "|" if node.type == "pipeline" else ""):
            yield from _uses(each)


def _given_texts(redirects: list[Node]) -> Iterator[str]:
    """Yield the here-documents and here-strings, which a shell would run."""
    for node in redirects:
        if node.type == "herestring_redirect":
            yield _word(node.named_children[-1:]).text
        yield from (_text(each) for each in node.children if each.type == "heredoc_body")


def _redirection(node: Node) -> tuple[str, Word]:
    if node.type != "file_redirect" or not (target := node.child_by_field_name("destination")):
        return "", Word("")
    operator = (node.text or b"")[: target.start_byte - node.start_byte].decode().strip()
    return operator, _word([target])


def _words(link: _Link) -> list[Word]:
    node = link.node
    parts = node.children_by_field_name("name") + node.children_by_field_name("argument")
    redirects = node.children_by_field_name("redirect") + link.redirects
    for redirect in redirects:
        redirects += redirect.children_by_field_name("redirect")
        # The parser takes the words after a redirection's file for further files.
        parts += redirect.children_by_field_name("destination")[1:]
        parts += redirect.children_by_field_name("argument")
    parts.sort(key=lambda part: part.start_byte)
    groups = [parts[:1]] if parts else []
    for before, part in pairwise(parts):  # it also splits some words that no space divides
        if before.end_byte == part.start_byte:
            groups[-1].append(part)
        else:
            groups.append([part])
    return list(map(_word, groups))


def _word(parts: list[Node]) -> Word:
    source, nodes = "".join(map(_text, parts)), list(parts)
    for node in nodes:
        nodes += node.named_children
    bare = re.sub(r"\\.", "", "".join(_text(node) for node in nodes if node.type == "word"))
    filled = [node for node in nodes if node.type not in (*_LITERAL, "variable_name")]
    try:
        [text] = shlex.split(source)
    except ValueError:
        return Word(source, variable=True, computed=True)
    # A variable from outside is taken for a value: setting one here makes the effect unknown.
    computed = any(not _PLAIN_VARIABLE.fullmatch(_text(node)) for node in filled)
    computed |= "{" in bare.replace("{}", "") or (source.startswith("$") and not filled)
    pattern = bool({*"*?["} & {*bare})
    # What quotation marks do to these characters cannot be told from the text without them.
    mixed = source != text and (pattern or text.startswith("~") or "\\" in text)
    return Word(text, bool(filled) or computed or mixed, computed, pattern)


def _text(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")


def _warnings(uses: list[Use]) -> Iterator[tuple[str, str]]:
    """Yield the text and the code of each warning."""
    if _UNREADABLE in uses:
        yield _("Part of this command could not be understood."), "unreadable"
    if any(_deletes_tree(use, uses) for use in uses):
        yield _("This can delete files anywhere inside a folder, or all of it."), "destructive"
    for use in uses:
        if use.program in ("psql", "mysql", "sqlite3"):
            found = [each for word in use.words for each in sql.preview(word.text, ()).warnings]
            yield from ((each.text, each.code) for each in found if each.code == "every_row")
    has_file = len(uses) == 1 or any(use.program not in (*_SENDERS, "echo") for use in uses)
    if any(_sends_file(use, has_file) for use in uses):
        yield _("This can send a file from this computer to another."), "destructive"
    fetched = [
        basename(word.text.partition("?")[0])
        for use in uses
        if use.program in ("curl", "wget", "")
        for word in use.words
    ]
    downloads = any(use.program in ("curl", "wget") for use in uses)
    if downloads and any(_may_run(use, fetched) for use in uses):
        text = _("This downloads something and may run it. It could do anything on the computer.")
        yield text, "runs_download"


def _deletes_tree(use: Use, uses: list[Use]) -> bool:
    if use.program == "rm" and use.has("-r -R --recursive"):
        return True
    if use.effect != "deletes":
        return False
    if use.program == "find" or (use.program == "rm" and use.fed):  # unless names narrow it
        return not all(_seeks_by_name(each) for each in uses if each.program == "find")
    return use.program in ("rsync", "git:clean", "wipefs", "mkfs", "mkfs.ext4")


def _seeks_by_name(find: Use) -> bool:
    """Return whether all that a `find` acts on has first passed a test of its name."""
    texts = [word.text for word in find.words]
    tests = {*takewhile(lambda text: text not in ("-delete", "-exec"), texts)}
    return bool(tests & {"-name", "-iname"}) and not {*texts} & {"!", "-not", "-o", "-or", "*"}


def _sends_file(use: Use, has_file: bool) -> bool:
    if use.program not in _SENDERS:  # such as scp
        return use.effect == "sends" and use.program != "git:push"
    names_file = any(re.match(r"(-\w+|[\w-]+=)?[@<](?!-$)", word.text) for word in use.words)
    options = {"curl": "-T --upload-file", "wget": "--post-file --body-file", "mail": "-a -A"}
    use = replace(use, words=[word for word in use.words if word.text not in ("-XPUT", "-XPOST")])
    uploads = use.has(options.get(use.program, "")) or (use.program == "curl" and names_file)
    return uploads or (use.fed and has_file)


def _may_run(use: Use, fetched: list[str]) -> bool:
    if use.program.rstrip("0123456789") not in _RUNNERS:
        is_script = "/" in use.program or use.program.startswith(("$", "`"))
        return use.effect == "unknown" and is_script
    if use.has("-m"):
        return False
    return use.fed or not use.operands or use.has("-c") or basename(use.operands[0]) in fetched
