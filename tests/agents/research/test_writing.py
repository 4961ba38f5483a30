"""A report's text comes back out of every format that it is written in."""

import io
import zipfile

import docx
import pytest
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.t2CharStringPen import T2CharStringPen
from pypdf import PdfReader

from hitl.agents.research.reading import read
from hitl.agents.research.writing import FORMATS, pdf

REPORT = """\
Sales **grew** *fast*, says [the survey](https://example.com/?a=1&b=2) [1].

## 市场概况

3. Café
   - Привет Ελλας
4. `x < y`

> 华东地区增长

```
if a:
    b()
```

| Region | 销售额 |
| --- | --: |
| East | 1,200 |
"""
rendered = pytest.mark.parametrize("suffix", [".html", ".docx", ".pdf"])


def shown(suffix, markdown, title="Report"):
    """The file's text, without the spacing that differs between formats."""
    sections = read(f"a{suffix}", FORMATS[suffix](title, markdown))
    parts = (
        s.text if suffix == ".pdf" or s.text == s.place else s.place + s.text for s in sections
    )
    return "".join("".join(parts).split())


def pages(markdown):
    return PdfReader(io.BytesIO(FORMATS[".pdf"]("", markdown))).pages


def font_names(page):
    return " ".join(font["/BaseFont"] for font in page["/Resources"]["/Font"].values())


def test_markdown_is_the_title_and_exactly_what_was_given():
    assert FORMATS[".md"]("Title", "正文 <b>\r\n\x07") == "# Title\n\n正文 <b>\r\n\x07".encode()


@rendered
def test_every_kind_of_block_keeps_its_text(suffix):
    text = shown(suffix, REPORT)
    assert "ReportSalesgrewfast,saysthesurvey[1].市场概况" in text
    for words in ("Café", "ПриветΕλλας", "x<y", "华东地区增长", "ifa:b()", "销售额", "1,200"):
        assert words in text


@rendered
def test_title_is_added_as_written_unless_the_text_starts_with_it(suffix):
    assert "<b>*A*&BBody" in shown(suffix, "Body", title="<b>*A* & B")
    assert "Report" in shown(suffix, "\n## Own\n\nBody")
    assert shown(suffix, "# Report\n\nBody").count("Report") == shown(suffix, "Body").count(
        "Report"
    )


@rendered
@pytest.mark.parametrize(
    "text",
    [
        '<img src="missing.png"/><script>alert(1)</script>',
        "</font></para><w:p>",
        "[a](javascript:alert(1)) [b](file:///notes.txt) [c](#nowhere)",
    ],
)
def test_markup_stays_text(suffix, text):
    assert text.replace(" ", "") in shown(suffix, text)


def test_image_is_never_loaded():
    image = "![chart](https://example.com/chart.png)"
    assert b"<img" not in FORMATS[".html"]("", image)
    assert len(docx.Document(io.BytesIO(FORMATS[".docx"]("", image))).inline_shapes) == 0
    assert len(pages(image)[0].images) == 0


@rendered
def test_control_characters_are_dropped(suffix):
    assert "Tiabcd" in shown(suffix, "a\x00\x1bb\ud800\uffffc&#12;d", title="T\x01i")


@rendered
@pytest.mark.parametrize(
    "markdown",
    [
        "",
        "#\n\n-\n\n```\n```\n\n| |\n|-|",
        "> " * 30 + "deep",
        "中[文](https://example.com)  \n`a`\n\n```\n中\n\n  文\n```",
        "x" * 5000,
        "|a" * 40 + "|\n" + "|-" * 40 + "|\n" + "|中文" * 40 + "|",
        "|a|b|\n|-|-|\n|" + "word " * 3000 + "|" + "中文" * 1500 + "|",
    ],
    ids=["empty", "empty-blocks", "deep", "breaks", "long-word", "wide-table", "tall-row"],
)
def test_awkward_shapes_are_written_to_the_end(suffix, markdown):
    assert shown(suffix, f"{markdown}\n\nThe end").endswith("Theend")


def test_word_has_real_styles_tables_and_links():
    data = FORMATS[".docx"]("Report", REPORT)
    document = docx.Document(io.BytesIO(data))
    title, first, heading, third, *_ = document.paragraphs
    assert (title.style.name, heading.style.name) == ("Heading 1", "Heading 2")
    assert [run.text for run in first.runs if run.bold] == ["grew"]
    assert first.hyperlinks[0].url == "https://example.com/?a=1&b=2"
    assert third.text == "3.\tCafé"
    assert document.tables[0].cell(1, 1).text == "1,200"
    assert b'w:eastAsia="zh-CN"' in zipfile.ZipFile(io.BytesIO(data)).read("word/settings.xml")


def test_pdf_link_keeps_its_address():
    link = pages(REPORT)[0]["/Annots"][0].get_object()
    assert link["/A"]["/URI"] == "https://example.com/?a=1&b=2"


@pytest.mark.parametrize("folders", [pdf.FOLDERS, ()], ids=["system-fonts", "no-fonts"])
def test_chinese_wraps_over_pdf_pages_and_reads_back_whole(monkeypatch, folders):
    monkeypatch.setattr(pdf, "FOLDERS", folders)
    text = "华东地区销售额增长，繁體字也可以。" * 200
    lines = [line for page in pages(text) for line in page.extract_text().split()[1:]]
    assert "".join(lines) == text
    assert max(map(len, lines)) <= 46
    assert not [line for line in lines if line[0] in "，。"]


def test_pdf_without_system_fonts_spells_out_what_it_cannot_draw(monkeypatch):
    monkeypatch.setattr(pdf, "FOLDERS", ())
    page = pages("中文 Café Привет 😀")[0]
    assert "中文 Café Привет [U+1F600]" in page.extract_text()
    assert "STSong-Light" in font_names(page)


def test_pdf_embeds_an_opentype_font_anew_for_each_report(monkeypatch, tmp_path):
    names = {ord("中"): "one", ord("文"): "two", ord("𠮷"): "rare"}
    glyphs = [".notdef", *names.values()]
    pen = T2CharStringPen(1000, None)
    pen.moveTo((0, 0))
    pen.curveTo((0, 500), (500, 500), (500, 0))
    pen.closePath()
    builder = FontBuilder(1000, isTTF=False)
    builder.setupGlyphOrder(glyphs)
    builder.setupCharacterMap(names)
    builder.setupCFF("Sample", {}, {glyph: pen.getCharString() for glyph in glyphs}, {})
    builder.setupHorizontalMetrics(dict.fromkeys(glyphs, (1000, 0)))
    builder.setupHorizontalHeader()
    builder.setupNameTable({"familyName": "Sample", "styleName": "Regular"})
    builder.save(tmp_path / "NotoSansCJKsc-Regular.otf")
    monkeypatch.setattr(pdf, "FOLDERS", (str(tmp_path),))
    for text in ("中", "文𠮷"):
        page = pages(text)[0]
        assert page.extract_text().split() == ["1", text]
        assert "+NotoSansCJKsc" in font_names(page)
        assert "STSong" not in font_names(page)
