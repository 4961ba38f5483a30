"""Finds a font for each character of a PDF."""

import os
from contextlib import suppress
from functools import cache
from pathlib import Path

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
_CHINESE = (
    *("msyh.ttc", "simsun.ttc", "Arial Unicode.ttf", "wqy-microhei.ttc", "wqy-zenhei.ttc"),
    *("DroidSansFallbackFull.ttf", "uming.ttc"),
)
# Every PDF viewer is expected to supply this one.
_STANDARD = "STSong-Light"


class Fonts:
    """The fonts of one document."""

    def __init__(self) -> None:
        self._files = _installed(FOLDERS)
        registerFont(UnicodeCIDFont(_STANDARD))

    def pick(self, char: str, *, bold: bool, italic: bool, code: bool) -> str | None:
        """The name of a font that draws this character, if there is one."""
        if code and char.isascii():
            return "Courier"
        for style in (bold + 2 * italic, 0):
            paths = [self._files.get(family[style].lower()) for family in _WESTERN]
            for path in filter(None, [*paths, _BUNDLED[style]]):
                if (font := _load(path)) and font.face.charToGlyph.get(ord(char)):
                    return font.fontName
        for path in filter(None, (self._files.get(name.lower()) for name in _CHINESE)):
            if (font := _load(path)) and font.face.charToGlyph.get(ord(char)):
                return font.fontName
        return _STANDARD if char.encode("gbk", "ignore") else None


@cache
def _installed(folders: tuple[str, ...]) -> dict[str, str]:
    walks = (os.walk(os.path.expanduser(folder)) for folder in folders)  # noqa: PTH111 (never raises)
    paths = (Path(root, name) for walk in walks for root, _, names in walk for name in names)
    return {path.name.lower(): str(path) for path in paths}


@cache
def _load(path: str) -> TTFont | None:
    # A font that is damaged, or that forbids embedding, leaves its characters to the next.
    with suppress(Exception):
        font = TTFont(Path(path).stem.replace(" ", ""), path)
        registerFont(font)
        return font
    return None
