"""The preview of a file's edit or write: a diff, and whether the write replaces a file."""

import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

from rapidfuzz.distance import Levenshtein

from hitl.explain.arguments import first_text, parts_of
from hitl.explain.explanation import DiffLine, FilePreview, Mark
from hitl.explain.previews.steps import quoted
from hitl.forms.diff import compare_words
from hitl.forms.hidden import reveal
from hitl.i18n import _, ngettext

_FILE = "file_path filepath path file filename file_name target_file"
_CONTENT = "content contents file_text file_content text data body"
_OLD = "old_string old_str old_text old_content old search find"
_NEW = "new_string new_str new_text new_content new replace replacement"
_WRITES = {"write", "create", "save", "overwrite", "append", "put"}
# deepagents puts this header above what it read. Other tools number each line.
_HEADER = re.compile(r"@@ lines (\d+)-(\d+)(?: of (\d+))?(.*) @@\n")
_LINE_NUMBER = re.compile(r"^ *\d+\t", re.MULTILINE)
_LONGEST = 200_000
_CONTEXT = 2
_MOST_LINES = 200


@dataclass(frozen=True)
class EarlierCall:
    """A call of the same thread that has run without an error."""

    name: str
    args: Mapping[str, Any]
    result: str


@dataclass(frozen=True)
class _Change:
    """An edit, which has pairs of old and new text, or a write, which has `content`."""

    key: str
    file: str
    pairs: Sequence[tuple[str, str]] = ()
    content: str = ""
    appends: bool = False
    everywhere: bool = False


def preview(
    name: str,
    args: Mapping[str, Any],
    earlier: Sequence[EarlierCall],
    files: Mapping[str, str] | None,
    certain: bool,
) -> FilePreview | None:
    """Return what the call does to a file, or `None` if it neither edits nor writes one."""
    change = change_of(name, args, certain)
    if change is None:
        return None
    file, replaces = quoted(change.file), None
    if len(change.content) + sum(len(old + new) for old, new in change.pairs) > _LONGEST:
        summary = _("Changes or replaces {file}. The text is too long to preview.", file=file)
        diff = []
    elif change.pairs:
        replaces, diff = False, [line for old, new in change.pairs for line in _diff(old, new)]
        summary = _("Edits {file}.", file=file)
        if change.everywhere:
            summary = _("Edits {file}, wherever this text occurs in it.", file=file)
    elif change.appends:
        replaces, diff = False, list(_diff("", change.content))
        summary = _("Adds to the end of {what}.", what=file)
    else:
        exists, before = _known(change.file, earlier, files)
        if before and len(before) > _LONGEST:
            before = None
        replaces, diff = exists or None, list(_diff(before or "", change.content))
        if before == change.content:
            summary = _("Writes {file} with the text that it had when last seen.", file=file)
        elif before is not None:
            summary = _(
                "Replaces {file}. It is compared here with how it was last seen.", file=file
            )
        elif exists:
            summary = _("Replaces {file}, whose present text cannot be shown.", file=file)
        else:
            summary = _(
                "Writes {file}. If that file already exists, it may be replaced.", file=file
            )
    if (more := len(diff) - _MOST_LINES) > 0:
        text = ngettext("{count} more line is not shown", "{count} more lines are not shown", more)
        diff[_MOST_LINES:] = [DiffLine("gap", ((text, "same"),))]
    return FilePreview(
        path=(change.key,),
        effect="changes",
        summary=summary,
        file=change.file,
        replaces=replaces,
        diff=tuple(diff),
    )


def change_of(name: str, args: Mapping[str, Any], certain: bool = False) -> _Change | None:
    """Return the edit or the write that a call makes, if any. This parses nothing."""
    if not (file := first_text(args, _FILE)):
        return None
    edits = args.get("edits")
    pairs = [
        (each[old], each[new])
        for each in (edits if isinstance(edits, list) else [args])
        if isinstance(each, dict)
        and (old := first_text(each, _OLD))
        and (new := first_text(each, _NEW))
    ]
    if pairs and (not isinstance(edits, list) or len(pairs) == len(edits)):
        everywhere = any(each.get("replace_all") for each in [args, *(edits or [])])
        return _Change(first_text(args, _NEW) or "edits", args[file], pairs, everywhere=everywhere)
    verbs = parts_of(name) | parts_of(str(args.get("command", "")))
    if (content := first_text(args, _CONTENT)) and (certain or verbs & _WRITES):
        appends = (
            "append" in verbs or args.get("append") is True or args.get("mode") in ("a", "append")
        )
        return _Change(content, args[file], content=args[content], appends=appends)
    return None


def _known(
    file: str, earlier: Sequence[EarlierCall], files: Mapping[str, str] | None
) -> tuple[bool, str | None]:
    """Return whether the file is known to exist, and its whole text if that is known too."""
    file = posixpath.normpath(file)
    for path in files or ():
        if files and posixpath.normpath(f"/{path.lstrip('/')}") == f"/{file.lstrip('/')}":
            return True, files[path]
    exists, text = False, None
    listed = re.compile(rf"(?<![\w./-]){re.escape(file)}(?![\w./-])")
    for call in earlier:
        if re.match(r"\s*Error\b", call.result):
            continue
        key, verbs = first_text(call.args, _FILE), parts_of(call.name)
        if not key or posixpath.normpath(call.args[key]) != file:
            if verbs & {"ls", "glob", "list"} and listed.search(call.result):
                exists = True
            elif any(posixpath.basename(file) in str(call.args.get(k)) for k in ("command", "cmd")):
                text = None  # A shell command may have changed it.
        elif change := change_of(call.name, call.args):
            exists, text = True, _applied(change, text)
        elif verbs & {"read", "view", "cat"} or call.args.get("command") == "view":
            whole = _whole_text(call)
            exists, text = True, text if whole is None else whole
        else:
            exists, text = exists and not verbs & {"delete", "remove", "move"}, None
    return exists, text


def _applied(change: _Change, text: str | None) -> str | None:
    if not change.pairs and not change.appends:
        return change.content
    for old, new in change.pairs:
        if text is None or old not in text:
            return None
        text = text.replace(old, new, -1 if change.everywhere else 1)
    return None if text is None else text + change.content


def _whole_text(call: EarlierCall) -> str | None:
    """Return the text that a call read, unless it read only a part of the file."""
    if header := _HEADER.search(call.result):
        whole = (
            header.start() == 0 and header[1] == "1" and header[3] == header[2] and not header[4]
        )
        return call.result[header.end() :] if whole else None
    if any(call.args.get(key) for key in ("offset", "limit", "head", "tail", "view_range")):
        return None
    numbered = len(_LINE_NUMBER.findall(call.result)) == len(call.result.splitlines())
    return _LINE_NUMBER.sub("", call.result) if numbered else call.result


def _diff(before: str, after: str) -> Iterator[DiffLine]:
    old, new = (text.removesuffix("\n").split("\n") if text else [] for text in (before, after))
    blocks = Levenshtein.opcodes(old, new).as_list()
    for index, (tag, i1, i2, j1, j2) in enumerate(blocks):
        if tag == "equal":
            yield from _unchanged(old[i1:i2], first=index == 0, last=index == len(blocks) - 1)
            continue
        pairs = list(zip_longest(old[i1:i2], new[j1:j2]))
        yield from (_line("removed", was, now) for was, now in pairs if was is not None)
        yield from (_line("added", was, now) for was, now in pairs if now is not None)


def _unchanged(lines: list[str], *, first: bool, last: bool) -> list[DiffLine]:
    shown = [DiffLine("same", ((reveal(line), "same"),)) for line in lines]
    start, end = 0 if first else _CONTEXT, len(lines) - (0 if last else _CONTEXT)
    if end - start > _CONTEXT:
        text = _("{number} lines unchanged", number=end - start)
        shown[start:end] = [DiffLine("gap", ((text, "same"),))]
    return shown


def _line(mark: Mark, was: str | None, now: str | None) -> DiffLine:
    """Return one side of a changed line. If it has another side, mark only the changed words."""
    if was is None or now is None:
        return DiffLine(mark, ((reveal(was or now or ""), mark),))
    pieces: list[tuple[str, Mark]] = [
        (text, mark if kind == mark else "same")
        for kind, text in compare_words(was, now)
        if kind in (mark, "same", "elided")
    ]
    return DiffLine(mark, tuple(pieces))
