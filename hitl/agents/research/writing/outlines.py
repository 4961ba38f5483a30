"""Redraws part of an OpenType font as TrueType, the only kind that ReportLab embeds.

Noto Sans CJK, the usual Chinese font on Linux, needs this.
"""

# mypy: disable-error-code="import-untyped"

import io

from fontTools.fontBuilder import FontBuilder
from fontTools.pens.cu2quPen import Cu2QuPen
from fontTools.pens.ttGlyphPen import TTGlyphPen
from fontTools.ttLib import TTCollection, TTFont


def truetype(path: str, text: str, name: str) -> io.BytesIO:
    """A font file with this name, which holds the characters of the text and no others."""
    with io.FileIO(path) as file:
        faces = TTCollection(file, lazy=True).fonts if path.endswith(".ttc") else [TTFont(file)]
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
