"""Finds a font for each character of a PDF."""

# mypy: disable-error-code="import-untyped"

import io
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path
from typing import Any

from fontTools import ttLib
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.cu2quPen import Cu2QuPen
from fontTools.pens.ttGlyphPen import TTGlyphPen
from reportlab.pdfbase.cidfonts import UnicodeCIDFont
from reportlab.pdfbase.pdfmetrics import registerFont
from reportlab.pdfbase.ttfonts import TTFont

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
