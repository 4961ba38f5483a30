"""Reads the visible text of HTML and Markdown. It runs nothing and fetches nothing."""

import re
from collections.abc import Iterator

from chardet.registry import lookup_encoding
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

_DECLARED = re.compile(rb"""<(?:meta[^>]*?charset|\?xml[^>]*?encoding)\s*=\s*["']?([\w-]+)""", re.I)
# Browsers read these labels as the larger set, and pages rely on it.
_WIDER = {"iso8859-1": "cp1252", "ascii": "cp1252", "shift_jis_2004": "cp932"}
_UNSEEN = {"script", "style", "template", "noscript", "title", "svg", "iframe", "select"}
_HEADINGS = {"h1", "h2", "h3", "h4", "h5", "h6"}
_BLOCKS = _HEADINGS | {
    *("address", "article", "aside", "blockquote", "body", "caption", "center", "dd", "details"),
    *("div", "dt", "figcaption", "footer", "form", "header", "hr", "li", "main", "nav", "ol"),
    *("p", "pre", "section", "summary", "table", "td", "th", "tr", "ul"),
}


def read_html(data: bytes) -> Iterator[Section]:
    """Return a section for each heading of the page."""
    label = _DECLARED.search(data[:4096])
    declared = (label and lookup_encoding(label[1].decode())) or "utf-8"
    return by_heading(paragraphs(textfiles.decode(data, _WIDER.get(declared, declared))))


def paragraphs(page: str) -> list[Paragraph]:
    """Return the page's headings, paragraphs and tables, in order."""
    parser = etree.HTMLParser(encoding="utf-8", no_network=True, huge_tree=True)
    root = etree.fromstring(page.encode(errors="replace") or b" ", parser)
    if any("depth" in str(entry) for entry in parser.error_log):
        raise ReadError(_("it is nested too deeply"))
    return [] if root is None else _inside(root)


def _inside(root: etree._Element) -> list[Paragraph]:
    found: list[Paragraph] = []
    pieces: list[str] = []
    # A stack, because unclosed tags nest deeper than Python recurses. None ends a paragraph.
    todo: list[etree._Element | str | None] = [None, *_content(root)]
    while todo:
        item = todo.pop()
        if item is None:
            text = re.sub(" ?\n ?", "\n", re.sub(" +", " ", "".join(pieces))).strip()
            found += [Paragraph(text)] if text else []
            pieces.clear()
        elif isinstance(item, str):
            pieces.append(re.sub(r"[\t\r\n]", " ", item))
        elif not _is_visible(item):
            continue
        elif item.tag == "br":
            pieces.append("\n")
        elif (whole := _read_as_one(item)) is not None:
            if pieces:
                todo += [item, None]
            else:
                found += whole
        else:
            todo += [None, *_content(item), None] if item.tag in _BLOCKS else _content(item)
    return found


def _content(element: etree._Element) -> list[etree._Element | str]:
    """Return the element's text and children, last first."""
    items: list[etree._Element | str] = [element.text or ""]
    for child in element:
        items += [child, child.tail or ""]
    return [item for item in reversed(items) if item != ""]


def _is_visible(element: etree._Element) -> bool:
    hidden = "hidden" in element.attrib or re.search(r"display:\s*none", element.get("style") or "")
    return isinstance(element.tag, str) and element.tag not in _UNSEEN and not hidden


def _read_as_one(element: etree._Element) -> list[Paragraph] | None:
    """Return the paragraphs of a heading, a code block or a data table, or else None."""
    if element.tag in _HEADINGS:
        first, *rest = _inside(element) or [Paragraph("")]
        return [Paragraph(first.text, is_heading=True), *rest]
    if element.tag == "pre":
        etree.strip_elements(element, "script", "style", with_tail=False)
        return [Paragraph("".join(map(str, element.itertext())))]
    # A table with headings or tables inside only lays out the page.
    if element.tag != "table" or list(element.iterdescendants("table", *_HEADINGS)):
        return None
    lines = [row for row in element.iter("tr") if _is_visible(row)]
    cells = [list(row.iterchildren("th", "td")) for row in lines]
    if not any(cells):
        return None
    merged = any(
        c.get(span, "1") != "1" for r in cells for c in r for span in ("colspan", "rowspan")
    )
    headed = not merged and all(cell.tag == "th" for cell in cells[0])
    rows = [[_words(cell) for cell in row] for row in cells]
    captions = [Paragraph(_words(caption)) for caption in element.iter("caption")]
    return [*captions, Paragraph(table_text(rows, headed=headed))]


def _words(element: etree._Element) -> str:
    return " ".join(part.text for part in _inside(element)) if _is_visible(element) else ""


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
    return by_heading(paragraphs(parser.renderer.render(tokens, parser.options, {})))
