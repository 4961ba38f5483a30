"""Writes a report as a PDF, with a font for each of its characters."""

import io
import os
import re
import threading
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress
from functools import cache
from html import escape
from itertools import groupby
from pathlib import Path
from typing import Any

from fontTools import ttLib
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.cu2quPen import Cu2QuPen
from fontTools.pens.ttGlyphPen import TTGlyphPen
from reportlab.lib.colors import HexColor
from reportlab.lib.pagesizes import A4
from reportlab.lib.styles import ParagraphStyle
from reportlab.pdfbase.cidfonts import UnicodeCIDFont
from reportlab.pdfbase.pdfmetrics import registerFont
from reportlab.pdfbase.ttfonts import TTFont
from reportlab.pdfgen.canvas import Canvas
from reportlab.platypus import Flowable, HRFlowable, Paragraph, SimpleDocTemplate, Table, paragraph

from hitl.agents.research.writing.markup import CHINESE, Block, Run, blocks, one_line

# mypy: disable-error-code="import-untyped"


FOLDERS = (
    "/usr/share/fonts",
    "/usr/local/share/fonts",
    "~/.local/share/fonts",
    "/System/Library/Fonts",
    "/Library/Fonts",
    os.environ.get("WINDIR", "C:/Windows") + "/Fonts",
)
# Each family's files: regular, bold, italic, bold italic.
_WESTERN = (
    [f"LiberationSans-{style}.ttf" for style in ("Regular", "Bold", "Italic", "BoldItalic")],
    [f"arial{style}.ttf" for style in ("", "bd", "i", "bi")],
    [f"Arial{style}.ttf" for style in ("", " Bold", " Italic", " Bold Italic")],
    [f"DejaVuSans{style}.ttf" for style in ("", "-Bold", "-Oblique", "-BoldOblique")],
)
_BUNDLED = ("Vera.ttf", "VeraBd.ttf", "VeraIt.ttf", "VeraBI.ttf")
_OPENTYPE = ("NotoSansCJK-{}.ttc", "NotoSansCJKsc-{}.otf", "SourceHanSansSC-{}.otf")
_CHINESE_BOLD = ("msyhbd.ttc",)
_CHINESE = (
    *("msyh.ttc", "simsun.ttc", "Arial Unicode.ttf", "wqy-microhei.ttc", "wqy-zenhei.ttc"),
    *("DroidSansFallbackFull.ttf", "uming.ttc"),
)
# Every PDF viewer is expected to supply this one.
_STANDARD = "STSong-Light"


class _Embedded(TTFont):
    def addObjects(self, doc: Any) -> None:
        """Write rare characters in UTF-16. ReportLab uses five hex digits, which PDF forbids."""
        super().addObjects(doc)
        for name, stream in doc.idToObject.items():
            if name.startswith("toUnicodeCMap:"):
                stream.content = re.sub("(?<=> <)[0-9A-F]{5,6}(?=>)", _in_utf16, stream.content)


class Fonts(ExitStack):
    """The fonts of one document, which holds this text."""

    def __init__(self, text: str) -> None:
        super().__init__()
        self._text = text
        self._files = _installed(FOLDERS)
        self._converted: dict[str, TTFont | None] = {}
        self._picked: dict[tuple[str, bool, bool], str | None] = {}
        registerFont(UnicodeCIDFont(_STANDARD))

    def pick(self, char: str, *, bold: bool = False, italic: bool = False) -> str | None:
        """Return the name of a font that draws this character, if there is one."""
        if (key := (char, bold, italic)) not in self._picked:
            fonts = filter(None, self._candidates(bold, italic))
            names = (font.fontName for font in fonts if font.face.charToGlyph.get(ord(char)))
            self._picked[key] = next(names, _STANDARD if char.encode("gbk", "ignore") else None)
        return self._picked[key]

    def _candidates(self, bold: bool, italic: bool) -> Iterator[TTFont | None]:
        for style in (bold + 2 * italic, 0):
            yield from map(_load, self._paths(family[style] for family in _WESTERN))
            yield _load(_BUNDLED[style])
        for weight in ("Bold", "Regular") if bold else ("Regular",):
            yield from map(self._convert, self._paths(name.format(weight) for name in _OPENTYPE))
        yield from map(_load, self._paths((_CHINESE_BOLD if bold else ()) + _CHINESE))

    def _paths(self, names: Iterable[str]) -> Iterator[str]:
        return filter(None, (self._files.get(name.lower()) for name in names))

    def _convert(self, path: str) -> TTFont | None:
        if path not in self._converted:
            self._converted[path] = None
            with suppress(Exception):  # as in _load
                name = f"{Path(path).stem}-Part"
                font = _Embedded(name, truetype(path, self._text, name))
                registerFont(font)
                self.callback(font.unregister)
                self._converted[path] = font
        return self._converted[path]


def _in_utf16(code: re.Match[str]) -> str:
    return chr(int(code[0], 16)).encode("utf-16-be").hex()


@cache
def _installed(folders: tuple[str, ...]) -> dict[str, str]:
    walks = (os.walk(os.path.expanduser(folder)) for folder in folders)  # noqa: PTH111 (never raises)
    paths = (Path(root, name) for walk in walks for root, _, names in walk for name in names)
    return {path.name.lower(): str(path) for path in paths}


@cache
def _load(path: str) -> TTFont | None:
    # A font that is damaged, or that forbids embedding, leaves its characters to the next.
    with suppress(Exception):
        font = _Embedded(Path(path).stem.replace(" ", ""), path)
        registerFont(font)
        return font
    return None


def truetype(path: str, text: str, name: str) -> io.BytesIO:
    """Convert the text's characters in an OpenType font to TrueType, which ReportLab can embed.

    Noto Sans CJK, the usual Chinese font on Linux, needs this.
    """
    with io.FileIO(path) as file:
        is_collection = path.endswith(".ttc")
        faces = ttLib.TTCollection(file, lazy=True).fonts if is_collection else [ttLib.TTFont(file)]
        face = next((f for f in faces if " SC" in f["name"].getDebugName(1)), faces[0])
        known, shapes = face.getBestCmap(), face.getGlyphSet()
        names = {code: f"u{code:X}" for code in sorted(set(map(ord, text))) if code in known}
        glyphs, metrics = {".notdef": TTGlyphPen(None).glyph()}, {".notdef": (0, 0)}
        for code, glyph in names.items():
            pen = TTGlyphPen(None)
            shapes[known[code]].draw(Cu2QuPen(pen, max_err=1, reverse_direction=True))
            glyphs[glyph], metrics[glyph] = pen.glyph(), face["hmtx"][known[code]]
        size = face["head"].unitsPerEm
    builder = FontBuilder(size, isTTF=True)
    builder.setupGlyphOrder(list(glyphs))
    builder.setupCharacterMap(names)
    builder.setupGlyf(glyphs)
    builder.setupHorizontalMetrics(metrics)
    builder.setupHorizontalHeader(ascent=round(size * 0.88), descent=round(size * -0.12))
    builder.setupNameTable({"familyName": name, "styleName": "Regular", "psName": name})
    builder.setupPost()
    built = io.BytesIO()
    builder.save(built)
    built.seek(0)
    return built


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
