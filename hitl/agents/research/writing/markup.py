"""Parses a report's Markdown in the same way for every format, and writes it as HTML."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from html import escape

from markdown_it import MarkdownIt
from markdown_it.token import Token
from markdown_it.tree import SyntaxTreeNode

CHINESE = re.compile("[\u2e80-\u9fff\uf900-\ufaff\uff00-\uffef\U00020000-\U0003ffff]")
_UNWRITABLE = re.compile("[\x00-\x08\x0e-\x1f\x7f-\x9f\ud800-\udfff\ufeff\ufffe\uffff]")


class _Parser(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        """Accept only web and mail links. In a saved file, any other would open a local file."""
        return url.lower().startswith(("http://", "https://", "mailto:"))


# As the delivery card draws it. Text nested past the limit would be dropped.
PARSER = _Parser("commonmark", {"html": False, "breaks": True, "maxNesting": 100})
PARSER.enable(["table", "strikethrough"]).disable("image")


@dataclass(frozen=True)
class Run:
    """Text in one style. Its marks are among "strong", "em", "s" and "code_inline"."""

    text: str
    marks: frozenset[str] = frozenset()
    link: str = ""


@dataclass(frozen=True)
class Block:
    """A "heading", "paragraph", "code", "rule" or "table", with nesting reduced to a depth."""

    kind: str
    runs: list[Run] = field(default_factory=list)
    rows: list[list["Block"]] = field(default_factory=list)
    level: int = 0
    depth: int = 0
    marker: str = ""
    quoted: bool = False
    align: str = "left"


def one_line(title: str) -> str:
    """Return the title on one line, for a heading and for a file's properties."""
    return " ".join(_writable(title).split())


def tokens(title: str, markdown: str) -> list[Token]:
    """Parse the report, adding its title unless it starts with that very heading."""
    found = PARSER.parse(_writable(markdown))
    first = found[1].content if found and found[0].type == "heading_open" else ""
    if one_line(title) not in ("", first):
        heading = PARSER.parse("# title")
        heading[1].children = [Token("text", "", 0, content=one_line(title))]
        return heading + found
    return found


def blocks(title: str, markdown: str) -> list[Block]:
    """Return the report as a flat list, for the formats that have pages."""
    return list(_blocks(SyntaxTreeNode(tokens(title, markdown)), Block("paragraph")))


def _writable(text: str) -> str:
    return unicodedata.normalize("NFC", _UNWRITABLE.sub("", re.sub("[\v\f]", "\n", text)))


def _blocks(parent: SyntaxTreeNode, base: Block) -> Iterator[Block]:
    deeper = replace(base, depth=min(base.depth + 1, 8))
    for node in parent.children:
        if node.type == "heading":
            yield replace(base, kind="heading", level=int(node.tag[1]), runs=_runs(node))
        elif node.type == "paragraph":
            yield replace(base, runs=_runs(node))
        elif node.type in ("fence", "code_block"):
            code = Run(node.content.rstrip("\n").expandtabs(4), frozenset({"code_inline"}))
            yield replace(base, kind="code", runs=[code])
        elif node.type == "hr":
            yield replace(base, kind="rule")
        elif node.type == "table":
            rows = [
                [_cell(cell) for cell in row.children]
                for part in node.children
                for row in part.children
            ]
            yield replace(base, kind="table", rows=rows)
        elif node.type == "blockquote":
            yield from _blocks(node, replace(deeper, quoted=True))
        else:
            for number, item in enumerate(node.children, int(node.attrs.get("start", 1))):
                inside = list(_blocks(item, deeper))
                if not inside or inside[0].kind != "paragraph" or inside[0].marker:
                    inside.insert(0, deeper)
                yield replace(inside[0], marker=f"{number}." if node.tag == "ol" else "•")
                yield from inside[1:]


def _cell(node: SyntaxTreeNode) -> Block:
    align = str(node.attrs.get("style", "left")).removeprefix("text-align:")
    marks = frozenset({"strong"} if node.type == "th" else ())
    return Block("paragraph", _runs(node, marks), align=align)


def _runs(node: SyntaxTreeNode, marks: frozenset[str] = frozenset(), link: str = "") -> list[Run]:
    if node.type in ("strong", "em", "s", "code_inline"):
        marks |= {node.type}
    if node.type == "link":
        link = str(node.attrs["href"])
    if node.type in ("softbreak", "hardbreak"):
        return [Run("\n")]
    if node.type in ("text", "code_inline"):
        # Again, because a character reference can spell a control character.
        return [Run(_writable(node.content), marks, link)]
    return [run for child in node.children for run in _runs(child, marks, link)]


_STYLE = """
body { max-width: 46rem; margin: 2rem auto; padding: 0 1rem; color: #1f2328; background: #fff;
  font: 16px/1.6 system-ui, sans-serif; overflow-wrap: break-word; }
h1, h2, h3 { line-height: 1.25; }
blockquote { margin-left: 0; padding-left: 1rem; border-left: 3px solid #c8ccd0; color: #4b535b; }
pre { padding: .75rem; background: #f3f4f6; white-space: pre-wrap; }
table { display: block; overflow-x: auto; border-collapse: collapse; }
th, td { padding: .3rem .6rem; border: 1px solid #c8ccd0; text-align: left; }
th { background: #f3f4f6; }
"""


def write_html(title: str, markdown: str) -> bytes:
    """Return the report as one HTML page that loads nothing."""
    body = PARSER.renderer.render(tokens(title, markdown), PARSER.options, {})
    # Without a language, a browser may draw Chinese characters in their Japanese forms.
    language = ' lang="zh"' if len(CHINESE.findall(markdown)) > len(markdown) / 10 else ""
    return f"""<!doctype html>
<html{language}>
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{escape(one_line(title))}</title>
<style>{_STYLE}</style>
</head>
<body>
{body}</body>
</html>
""".encode()
