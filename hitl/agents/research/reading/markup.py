"""Reads the visible text of HTML and Markdown. It runs nothing and fetches nothing."""

import re
from collections.abc import Iterator
from typing import cast

from lxml import etree
from markdown_it import MarkdownIt

from hitl import textfiles
from hitl.agents.research.reading.sections import (
    Paragraph,
    ReadError,
    Section,
    by_heading,
    table_text,
    tidy,
)
from hitl.i18n import _

_UNSEEN = {"script", "style", "template", "noscript", "title", "svg", "iframe", "select"}
_HIDDEN = """//*[@hidden or contains(translate(@style, " ", ""), "display:none")]"""
_HEADINGS = {"h1", "h2", "h3", "h4", "h5", "h6"}
_BLOCKS = _HEADINGS | {
    *("address", "article", "aside", "blockquote", "body", "caption", "center", "dd", "details"),
    *("div", "dt", "figcaption", "footer", "form", "header", "hr", "li", "main", "nav", "ol"),
    *("p", "pre", "section", "summary", "table", "td", "th", "tr", "ul"),
}


def read_html(data: bytes) -> Iterator[Section]:
    """Return a section for each heading of the page."""
    return _sections(textfiles.decode(data, web_page=True))


def _sections(page: str) -> Iterator[Section]:
    parser = etree.HTMLParser(
        encoding="utf-8", remove_comments=True, remove_pis=True, huge_tree=True
    )
    root = etree.fromstring(f"<html>{page}".encode(errors="replace"), parser)
    if any("depth" in str(entry) for entry in parser.error_log):
        raise ReadError(_("it is nested too deeply"))
    for hidden in cast(list[etree._Element], root.xpath(_HIDDEN)):
        hidden.tag = "template"
    etree.strip_elements(root, *_UNSEEN, with_tail=False)
    return by_heading(_inside(root))


def _inside(root: etree._Element) -> list[Paragraph]:
    """Return the headings, paragraphs and tables in an element, in order."""
    found: list[Paragraph] = []
    pieces: list[str] = []
    walk = etree.iterwalk(root, events=("start", "end"))
    for event, element in walk:
        if element.tag in _BLOCKS or element is root:
            text = re.sub(" ?\n ?", "\n", re.sub(" +", " ", "".join(pieces))).strip()
            found += [Paragraph(text)] if text else []
            pieces.clear()
        if event == "start" and element is not root and (whole := _read_as_one(element)):
            found += whole
            walk.skip_subtree()
        elif event == "start" and element.tag == "br":
            pieces.append("\n")
        elif words := element.text if event == "start" else element.tail:
            pieces.append(re.sub(r"[\t\r\n]", " ", words))
    return found


def _read_as_one(element: etree._Element) -> list[Paragraph] | None:
    """Return the paragraphs of a heading, a code block or a data table, or else None."""
    if element.tag in _HEADINGS:
        first, *rest = _inside(element) or [Paragraph("")]
        return [Paragraph(first.text, is_heading=True), *rest]
    if element.tag == "pre":
        return [Paragraph("".join(map(str, element.itertext())))]
    # A table with headings or tables inside only lays out the page.
    if element.tag != "table" or list(element.iterdescendants("table", *_HEADINGS)):
        return None
    cells = [found for row in element.iter("tr") if (found := list(row.iterchildren("th", "td")))]
    if not cells:
        return None
    merged = any(
        c.get(span, "1") != "1" for r in cells for c in r for span in ("colspan", "rowspan")
    )
    headed = not merged and all(cell.tag == "th" for cell in cells[0])
    rows = [[_words(cell) for cell in row] for row in cells]
    captions = [Paragraph(_words(caption)) for caption in element.iter("caption")]
    return [*captions, Paragraph(table_text(rows, headed=headed))]


def _words(element: etree._Element) -> str:
    return " ".join(part.text for part in _inside(element))


_FRONT_MATTER = re.compile(r"\A---\n(\w[\w-]*:.*?)\n---$", re.DOTALL | re.MULTILINE)
# Any other word in angle brackets is likelier a placeholder, as in "Dear <name>".
_NOT_A_TAG = re.compile(
    r"<(?!/?(?:a|b|blockquote|br|center|code|dd|del|details|div|dl|dt|em|h[1-6]|hr|i|img|kbd|li"
    r"|ol|p|picture|pre|source|span|strong|sub|summary|sup|table|tbody|td|th|thead|tr|u|ul)[\s/>]"
    r"|(script|style)\b[^<]*</\1>|/script>|/style>|!--)",
    re.IGNORECASE,
)


def read_markdown(data: bytes) -> Iterator[Section]:
    """Return a section for each heading, with the text as it would be displayed."""
    source = _FRONT_MATTER.sub(r"\1\n", tidy(textfiles.decode(data)))
    parser = MarkdownIt("commonmark", {"breaks": True}).enable("table")
    tokens = parser.parse(source)
    for block in tokens:
        for token in [block, *(block.children or [])]:
            if token.type.startswith("html_") and not re.match("</?(script|style)", token.content):
                token.content = _NOT_A_TAG.sub("&lt;", token.content)
    return _sections(parser.renderer.render(tokens, parser.options, {}))
