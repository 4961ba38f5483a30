"""Writes a report as a PDF."""

import io
import threading
import unicodedata
from html import escape
from itertools import groupby
from typing import Any

from reportlab.lib.colors import HexColor
from reportlab.lib.pagesizes import A4
from reportlab.lib.styles import ParagraphStyle
from reportlab.pdfgen.canvas import Canvas
from reportlab.platypus import Flowable, HRFlowable, Paragraph, SimpleDocTemplate, Table, paragraph

from hitl.agents.research.writing.fonts import Fonts
from hitl.agents.research.writing.markup import CHINESE, Block, Run, blocks, one_line

_MARGIN = 56
_WIDTH = A4[0] - 2 * _MARGIN - 12
_INDENT = 22
_SIZES = {1: 20, 2: 15, 3: 12.5}
_ALIGN = {"left": 0, "center": 1, "right": 2}
_MOST_COLUMNS = 12
_LINE, _SHADE, _QUIET = HexColor("#c8ccd0"), HexColor("#f3f4f6"), HexColor("#4b535b")
# ReportLab keeps its fonts in globals.
_one_at_a_time = threading.Lock()
# Its list of signs that must not start a line is for Japanese.
vars(paragraph)["ALL_CANNOT_START"] += "，；：！？”’》〉"


class _Quote(Paragraph):
    def draw(self) -> None:
        super().draw()
        self.canv.setStrokeColor(_LINE)
        self.canv.setLineWidth(2)
        self.canv.line(_INDENT / 4, -2, _INDENT / 4, self.height)


def write(title: str, markdown: str) -> bytes:
    """Return the PDF, on A4 with page numbers."""
    file = io.BytesIO()
    margins: dict[str, Any] = {f"{s}Margin": _MARGIN for s in ("left", "right", "top", "bottom")}
    document = SimpleDocTemplate(file, pagesize=A4, title=one_line(title), author="", **margins)
    report = blocks(title, markdown)
    cells = [cell for block in report for row in block.rows for cell in row]
    text = "".join(run.text for block in report + cells for run in block.runs)
    with _one_at_a_time, Fonts(text) as fonts:
        story = [part for block in report for part in _flowables(block, fonts)]
        document.build(story or [Paragraph("")], onFirstPage=_number, onLaterPages=_number)
    return file.getvalue()


def _number(canvas: Canvas, _: object) -> None:
    canvas.setFont("Helvetica", 9)
    canvas.drawCentredString(A4[0] / 2, _MARGIN / 2, str(canvas.getPageNumber()))


def _flowables(block: Block, fonts: Fonts) -> list[Flowable]:
    if block.kind == "rule":
        return [HRFlowable(width="100%", color=_LINE, spaceBefore=6, spaceAfter=10)]
    if block.kind == "table":
        # A table too wide for the page goes on underneath.
        starts = range(0, len(block.rows[0]), _MOST_COLUMNS)
        return [_table([row[s : s + _MOST_COLUMNS] for row in block.rows], fonts) for s in starts]
    style: dict[str, Any] = {"leftIndent": _INDENT * block.depth, "spaceAfter": 7}
    if block.quoted:
        style |= {"textColor": _QUIET}
    if block.marker:
        style |= {"bulletIndent": _INDENT * (block.depth - 1) + 4, "spaceAfter": 4}
        style |= {"bulletFontName": fonts.pick("•"), "bulletFontSize": 10.5}
    if block.kind == "heading":
        style |= {"spaceBefore": 12, "keepWithNext": True}
    if block.kind == "code":
        style |= {"backColor": _SHADE, "borderPadding": 4, "spaceBefore": 10, "spaceAfter": 12}
    size = 9 if block.kind == "code" else _SIZES.get(block.level, 10.5)
    return [_paragraph(block, fonts, size, **style)]


def _table(rows: list[list[Block]], fonts: Fonts) -> Table:
    needs = [min(max(map(_length, column)), 40) + 6 for column in zip(*rows, strict=True)]
    least = min(48, _WIDTH / len(needs))
    spare = _WIDTH - least * len(needs)
    return Table(
        [[_paragraph(cell, fonts, 9) for cell in row] for row in rows],
        colWidths=[least + spare * need / sum(needs) for need in needs],
        style=[
            ("GRID", (0, 0), (-1, -1), 0.5, _LINE),
            ("BACKGROUND", (0, 0), (-1, 0), _SHADE),
            ("VALIGN", (0, 0), (-1, -1), "TOP"),
        ],
        # A header that fills a page cannot be repeated on each.
        repeatRows=int(max(map(_length, rows[0])) < 60),
        splitInRow=1,
        spaceBefore=4,
        spaceAfter=10,
    )


def _length(block: Block) -> int:
    return sum(len(run.text) + len(CHINESE.findall(run.text)) for run in block.runs)


def _paragraph(block: Block, fonts: Fonts, size: float, **style: Any) -> Paragraph:
    if any(CHINESE.search(run.text) for run in block.runs):
        style["wordWrap"] = "CJK"
    style |= {"fontSize": size, "leading": size * 1.45, "alignment": _ALIGN[block.align]}
    markup = "".join(_markup(run, fonts, block) for run in block.runs)
    kind = _Quote if block.quoted else Paragraph
    return kind(markup or "&nbsp;", ParagraphStyle("", **style), block.marker or None)


def _markup(run: Run, fonts: Fonts, block: Block) -> str:
    """Return the run in ReportLab's markup. Its tags can load files, so all text is escaped."""
    bold = "strong" in run.marks or block.kind == "heading"

    def font(char: str) -> str | None:
        if "code_inline" in run.marks and char.isascii():
            return "Courier"
        return fonts.pick(char, bold=bold, italic="em" in run.marks)

    def spelled(char: str) -> str:
        if char.isspace() or font(char):
            return char if char == "\n" or font(char) else " "
        unseen = unicodedata.category(char) == "Cf" or "\ufe00" <= char <= "\ufe0f"
        return "" if unseen else f"[U+{ord(char):04X}]"

    lines = []
    for line in "".join(map(spelled, run.text.replace("\t", " "))).split("\n"):
        parts = [(name, escape("".join(chars))) for name, chars in groupby(line, font)]
        if block.kind == "code":
            parts = [(name, text.replace("  ", "&nbsp;&nbsp;")) for name, text in parts]
        lines.append("".join(f'<font name="{name}">{text}</font>' for name, text in parts))
    markup = "<br/>".join(lines)
    if "s" in run.marks:
        markup = f"<strike>{markup}</strike>"
    if run.link and markup:
        markup = f'<a href="{escape(run.link)}" color="#0b57d0"><u>{markup}</u></a>'
    return markup
