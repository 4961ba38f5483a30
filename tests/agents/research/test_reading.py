"""Documents are read into sections, or refused in one sentence."""

import io
import random
import subprocess
import sys
import zipfile
from pathlib import Path

import docx
import pytest
from pypdf import PdfWriter
from reportlab.pdfgen.canvas import Canvas

from hitl import i18n
from hitl.agents.research.reading import MAX_BYTES, Section, Unreadable, read

TABLE = "地区,销售额,备注\n华东,1200,增长\n华北,900,下降\n"
OLD_WORD = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(64)


def pdf(*pages):
    canvas = Canvas(io.BytesIO())
    for text in pages:
        canvas.drawString(72, 720, text)
        canvas.showPage()
    return canvas.getpdfdata()


def encrypted(password):
    writer, file = PdfWriter(clone_from=io.BytesIO(pdf("Secret plan"))), io.BytesIO()
    writer.encrypt(password, "owner", algorithm="AES-128")
    writer.write(file)
    return file.getvalue()


def word(body):
    file = io.BytesIO()
    space = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        xml = f'<w:document xmlns:w="{space}"><w:body>{body}</w:body></w:document>'
        archive.writestr("word/document.xml", xml)
    return file.getvalue()


def texts(name, data):
    return [section.text for section in read(name, data)]


def test_pdf_pages_without_text_are_named_as_skipped():
    notes = []
    read("a.pdf", pdf("Sales grew.", "", "Costs fell.", "", "", ""), notes)
    assert notes == ["a.pdf has scanned or blank pages, which were skipped: 2, 4–6."]


def test_pdf_pages_keep_their_numbers_past_a_blank_one():
    assert read("A.PDF", pdf("Sales grew.", "", "Costs fell.")) == [
        Section("Sales grew.", "page 1"),
        Section("Costs fell.", "page 3"),
    ]


def test_pdf_that_only_restricts_editing_is_read():
    assert texts("a.pdf", encrypted("")) == ["Secret plan"]


def test_word_tables_stay_in_place_under_their_heading():
    document, file = docx.Document(), io.BytesIO()
    document.add_paragraph("Report")
    document.add_heading("销售")
    table = document.add_table(3, 3)
    cells = [cell for row in table.rows for cell in row.cells]
    values = ["Region", "Year", "Sales", "East", "2025", "7", "", "2026", "9"]
    for cell, value in zip(cells, values, strict=True):
        cell.text = value
    table.cell(1, 0).merge(table.cell(2, 0))
    document.add_paragraph("Unaudited.")
    document.save(file)
    rows = "Region: East; Year: 2025; Sales: 7\n\nRegion: East; Year: 2026; Sales: 9"
    assert read("a.docx", file.getvalue()) == [
        Section("Report", "start"),
        Section(f"{rows}\n\nUnaudited.", "销售"),
    ]


def test_word_is_read_with_tracked_changes_accepted():
    body = (
        "<w:p><w:r><w:t>Pay </w:t></w:r><w:del><w:r><w:delText>10</w:delText></w:r></w:del>"
        "<w:ins><w:r><w:t>20</w:t></w:r></w:ins></w:p>"
    )
    assert texts("a.docx", word(body)) == ["Pay 20"]


def test_markdown_splits_at_headings_but_not_inside_code():
    source = b"Dear <name>, **hi**\n\n# Setup\n\n```\n# not a heading\n```\n\nUse\n---\nRun it."
    assert read("a.md", source) == [
        Section("Dear <name>, hi", "start"),
        Section("# not a heading", "Setup"),
        Section("Run it.", "Use"),
    ]


def test_html_gives_only_what_a_visitor_sees():
    page = b"""<style>p {}</style><h1>Prices</h1><script>alert(1)</script><!-- note -->
    <p>Tea &amp; <b>ca</b>ke<p hidden>Old</p>
    <table><tr><th>Item<th>Price<tr><td>Tea<td>3</table>"""
    assert read("a.html", page) == [Section("Tea & cake\n\nItem: Tea; Price: 3", "Prices")]


@pytest.mark.parametrize(
    ("label", "encoding", "text"),
    [
        ("big5", "big5", "繁體中文"),
        ("windows-1251", "cp1251", "Привет"),
        ("gb2312", "gbk", "朱镕基"),
        ("gbk", "utf-8", "销售额"),
        ("iso-8859-1", "cp1252", "“Café” 5 €"),
        ("shift_jis", "cp932", "①日本語"),
        ("iso-8859-2", "iso8859-2", "Żółć gęślą"),
        ("unknown", "cp1252", "Größe – Café €5"),
        ("unknown", "gbk", "销售额增长"),
        ("utf-8", "utf-16", "销售额"),
    ],
)
def test_html_follows_its_declared_charset_unless_it_was_saved_again(label, encoding, text):
    assert texts("a.html", f'<meta charset="{label}"><p>{text}'.encode(encoding)) == [text]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gbk"])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_text_reads_the_same_however_it_was_saved(encoding, ending):
    data = "季度报告\n\n\n销售额增长。\n成本下降。\n".replace("\n", ending).encode(encoding)
    assert read("a.txt", data) == [
        Section("季度报告", "paragraph 1"),
        Section("销售额增长。\n成本下降。", "paragraph 2"),
    ]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "gbk"])
@pytest.mark.parametrize(
    "written",
    [
        TABLE,
        TABLE.replace(",", ";"),
        TABLE.replace(",", "\t"),
        TABLE.replace("\n", ",,\r\n,,\r\n"),
        f"```csv\n{TABLE}```\n",
        "sep=;\n" + TABLE.replace(",", ";"),
    ],
)
def test_csv_reads_the_same_however_it_was_saved(written, encoding):
    assert texts("a.csv", written.encode(encoding)) == [
        "地区: 华东; 销售额: 1200; 备注: 增长",
        "地区: 华北; 销售额: 900; 备注: 下降",
    ]


def test_csv_title_is_kept_and_rows_have_their_spreadsheet_numbers():
    assert read("a.csv", b"Prices, net;\n\nItem;Price\nTea;1,50\nCake;2,75\n") == [
        Section("Prices, net", "row 1"),
        Section("Item: Tea; Price: 1,50", "row 4"),
        Section("Item: Cake; Price: 2,75", "row 5"),
    ]


def test_csv_without_a_header_loses_no_row():
    assert texts("a.csv", b"Tea,3\nCake,4\n") == ["Tea; 3", "Cake; 4"]


def test_csv_column_without_a_name_keeps_its_values():
    assert texts("a.csv", b"Item,Price,\nTea,3,hot\nCake,4,new\n") == [
        "Item: Tea; Price: 3; hot",
        "Item: Cake; Price: 4; new",
    ]


REFUSED = {
    "empty.txt": (lambda: b"", "it is empty"),
    "blank.md": (lambda: b" \n\n", "it has no text"),
    "large.txt": (lambda: b"a" * (MAX_BYTES + 1), "larger than 20 MB"),
    "photo.png": (lambda: b"x", "not a PDF, Word"),
    "binary.txt": (lambda: b"\x89PNG\x00\x01\xff\xfe", "not text"),
    "old.doc": (lambda: OLD_WORD, "old Word format"),
    "renamed.docx": (lambda: OLD_WORD, "old Word format"),
    "locked.docx": (lambda: OLD_WORD + "EncryptedPackage".encode("utf-16-le"), "password"),
    "bomb.docx": (lambda: word(" " * 60 * 2**20), "unpacks to far more"),
    "cut.docx": (lambda: word("<w:p/>")[:50], "damaged"),
    "cut.pdf": (lambda: pdf("Sales")[:300], "damaged"),
    "locked.pdf": (lambda: encrypted("open"), "password"),
    "scan.pdf": (lambda: pdf(""), "scan"),
    "quote.csv": (lambda: b'a,b\n1,2\n3,"4\n5,6\n', "quote in row 3"),
    "deep.html": (lambda: b"<p>a</p>" + b"<div>" * 5000 + b"b", "nested too deeply"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_unreadable_file_is_named_with_the_cause(name):
    data, cause = REFUSED[name]
    with pytest.raises(Unreadable, match=rf"^{name} cannot be read: .*{cause}.*\.$"):
        read(name, data())
    with i18n.using("zh_Hans"), pytest.raises(Unreadable, match=f"^无法读取 {name}：[^a-z].*。$"):
        read(name, data())


@pytest.mark.parametrize("name", ["a.pdf", "a.docx", "a.html", "a.csv", "a.md"])
def test_random_damage_gives_text_or_a_refusal(name):
    samples = {"a.pdf": pdf("Sales"), "a.docx": word("<w:p><w:r><w:t>Sales</w:t></w:r></w:p>")}
    chance = random.Random(1)
    for _ in range(60):
        data = bytearray(samples.get(name, b'<h1>a</h1>,b\n"c",<p>d</p>\n'))
        for _ in range(3):
            data[chance.randrange(len(data))] = chance.randrange(256)
        try:
            assert all(texts(name, bytes(data)))
        except Unreadable as error:
            assert str(error).startswith(f"{name} cannot be read")


@pytest.mark.slow
def test_no_document_library_loads_at_start_up():
    code = (
        "import sys, hitl.agents.research.agent;"
        "print({'pypdf', 'docx', 'reportlab', 'fontTools'} & set(sys.modules))"
    )
    loaded = subprocess.check_output([sys.executable, "-c", code], cwd=Path(__file__).parents[3])
    assert loaded.strip() == b"set()"
