"""Reads a Word document, with its tables and notes, a section for each heading."""

import io
import re
import zipfile
from collections.abc import Iterator

from lxml import etree

from hitl.agents.research.reading.sections import (
    Paragraph,
    ReadError,
    Section,
    by_heading,
    table_text,
)
from hitl.i18n import N_, _

_MOST_UNPACKED = 50 * 2**20
_OLD_CONTAINER = b"\xd0\xcf\x11\xe0"
_NOTES = {
    "word/footnotes.xml": N_("footnote {number}"),
    "word/endnotes.xml": N_("endnote {number}"),
}
_SIGNS = {"tab": " ", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}


def read_word(data: bytes) -> Iterator[Section]:
    """Read the XML directly, since python-docx skips insertions, form fields and text boxes."""
    if data.startswith(_OLD_CONTAINER):
        if "EncryptedPackage".encode("utf-16-le") in data:
            raise ReadError(_("it is protected by a password"))
        raise ReadError(_("it is in the old Word format, so save it as .docx"))
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        names = archive.namelist()
        main = [name for name in names if re.fullmatch(r"word/document\d*\.xml", name)]
        headings = set()
        if "word/styles.xml" in names:
            headings = _heading_styles(_part(archive, "word/styles.xml"))
        yield from by_heading(_paragraphs(_part(archive, main[0]), headings))
        for name, place in _NOTES.items():
            if name in names:
                notes = filter(None, map(_words, _part(archive, name)))
                yield from (Section(note, _(place, number=n)) for n, note in enumerate(notes, 1))


def _part(archive: zipfile.ZipFile, name: str) -> etree._Element:
    entry = archive.getinfo(name)
    if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise zipfile.BadZipFile("Word never packs this way, and unpacking it has no bound")
    with archive.open(entry) as packed:
        if entry.file_size > _MOST_UNPACKED:
            raise ReadError(_("it unpacks to far more than a document would"))
        xml = packed.read(_MOST_UNPACKED)
    root = etree.fromstring(xml, etree.XMLParser(resolve_entities=False, no_network=True))
    # Text that was deleted or moved away, and the second copy of each text box.
    etree.strip_elements(root, "{*}del", "{*}moveFrom", "{*}Fallback", "{*}tabs")
    return root


def _heading_styles(styles: etree._Element) -> set[str]:
    """Return the ids of the heading styles. Ids vary by language, but names are always English."""
    return {
        _attribute(style, "styleId")
        for style in styles.iter("{*}style")
        if re.fullmatch(r"title|heading \d", _attribute(style.find("{*}name")).lower())
        or _in_outline(style)
    }


def _paragraphs(parent: etree._Element, headings: set[str]) -> Iterator[Paragraph]:
    for child in parent.iterchildren("{*}*"):
        tag = etree.QName(child).localname
        if tag == "p":
            styled = _attribute(child.find("{*}pPr/{*}pStyle")) in headings
            yield Paragraph(_words(child), styled or _in_outline(child))
        elif tag == "tbl":
            yield Paragraph(_table(child))
        else:
            yield from _paragraphs(child, headings)


def _table(table: etree._Element) -> str:
    rows: list[list[str]] = []
    for row in table.iter("{*}tr"):
        if next(row.iterancestors("{*}tbl")) is not table:
            continue
        cells: list[str] = []
        for cell in row.iter("{*}tc"):
            if next(cell.iterancestors("{*}tr")) is not row:
                continue
            merge = cell.find("{*}tcPr/{*}vMerge")
            above = rows[-1][len(cells) :] if rows else []
            continued = merge is not None and _attribute(merge) != "restart" and above
            cells.append(above[0] if continued else " ".join(_words(cell).split()))
            span = int(_attribute(cell.find("{*}tcPr/{*}gridSpan")) or 1)
            cells += [""] * (min(span, 64) - 1)
        rows.append(cells)
    # Two columns are as often labels beside values, where the first row heads nothing.
    marked = table.find("{*}tr/{*}trPr/{*}tblHeader") is not None
    return table_text(rows, headed=marked or (bool(rows) and len(rows[0]) > 2 and all(rows[0][1:])))


def _words(element: etree._Element) -> str:
    pieces = []
    for node in element.iter("{*}*"):
        tag = etree.QName(node).localname
        pieces.append(
            node.text or "" if tag == "t" else "\n" if tag == "p" else _SIGNS.get(tag, "")
        )
    return "".join(pieces).strip()


def _in_outline(element: etree._Element) -> bool:
    return _attribute(element.find("{*}pPr/{*}outlineLvl")) not in ("", "9")


def _attribute(element: etree._Element | None, name: str = "val") -> str:
    if element is None:
        return ""
    return element.get(f"{{{etree.QName(element).namespace}}}{name}") or ""
