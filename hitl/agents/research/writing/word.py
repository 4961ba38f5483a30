"""Writes a report as a Word document, in Word's own styles."""

import io
from datetime import UTC, datetime

import docx
from docx.document import Document
from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.opc.constants import RELATIONSHIP_TYPE
from docx.oxml import OxmlElement
from docx.oxml.ns import qn
from docx.shared import Mm, Pt, RGBColor
from docx.text.paragraph import Paragraph

from hitl.agents.research.writing.markup import CHINESE, Block, Run, blocks, one_line

_INDENT = 22


def write(title: str, markdown: str) -> bytes:
    """Return the .docx file, on A4."""
    document = docx.Document()
    page, about = document.sections[0], document.core_properties
    page.page_width, page.page_height = Mm(210), Mm(297)
    page.left_margin = page.right_margin = Mm(22)
    about.title = one_line(title)[:255]
    about.author = about.comments = ""
    about.created = about.modified = datetime.now(UTC)
    # The template's East Asian language is Japanese, whose fonts lack simplified characters.
    for language in document.settings.element.iter(qn("w:themeFontLang")):
        language.set(qn("w:eastAsia"), "zh-CN")
    for block in blocks(title, markdown):
        (_table if block.kind == "table" else _paragraph)(document, block)
    file = io.BytesIO()
    document.save(file)
    return file.getvalue()


def _paragraph(document: Document, block: Block) -> None:
    style = f"Heading {block.level}" if block.level else "Quote" if block.quoted else None
    paragraph = document.add_paragraph(style=style)
    if block.kind == "rule":
        border = OxmlElement("w:pBdr")
        border.append(OxmlElement("w:bottom", {qn("w:val"): "single", qn("w:sz"): "4"}))
        paragraph.paragraph_format.element.get_or_add_pPr().append(border)
    if block.depth:
        paragraph.paragraph_format.left_indent = Pt(_INDENT * block.depth)
    if block.marker:
        # Typed, not automatic: citations refer to these numbers, so Word must not change them.
        paragraph.add_run(f"{block.marker}\t")
        paragraph.paragraph_format.first_line_indent = Pt(-_INDENT)
        paragraph.paragraph_format.space_after = Pt(4)
    _fill(paragraph, block.runs)


def _table(document: Document, block: Block) -> None:
    table = document.add_table(0, len(block.rows[0]), "Table Grid")
    for cells in block.rows:
        for cell, content in zip(table.add_row().cells, cells, strict=True):
            cell.paragraphs[0].alignment = WD_ALIGN_PARAGRAPH.from_xml(content.align)
            _fill(cell.paragraphs[0], content.runs)
    table.rows[0]._tr.get_or_add_trPr().append(OxmlElement("w:tblHeader"))
    document.add_paragraph()


def _fill(paragraph: Paragraph, runs: list[Run]) -> None:
    for run in runs:
        added = paragraph.add_run(run.text)
        added.bold = "strong" in run.marks or None
        added.italic = "em" in run.marks or None
        added.font.strike = "s" in run.marks or None
        if "code_inline" in run.marks:
            added.font.name, added.font.size = "Courier New", Pt(9.5)
        if CHINESE.search(run.text):
            fonts = added.element.get_or_add_rPr().get_or_add_rFonts()
            fonts.set(qn("w:eastAsia"), "Microsoft YaHei")
        if run.link:
            added.underline, added.font.color.rgb = True, RGBColor(0x0B, 0x57, 0xD0)
            target = paragraph.part.relate_to(run.link, RELATIONSHIP_TYPE.HYPERLINK, True)
            link = OxmlElement("w:hyperlink", {qn("r:id"): target})
            added.element.addprevious(link)
            link.append(added.element)
