import pytest

from hitl import DeskError
from hitl.textfiles import decode, read_env, read_json, read_toml

FORMS = {
    read_env: '# note\nname="%s"\n',
    read_toml: '# note\nname = "%s"\n',
    read_json: '{ // note\n"name": "%s", /* more */\n}\n',
}


@pytest.mark.parametrize("read", FORMS)
@pytest.mark.parametrize(
    ("value", "encoding"),
    [
        *(("办公室 é", name) for name in ("utf-8-sig", "utf-16", "utf-16-be", "utf-32")),
        ("办公室，资料", "gbk"),
        ("Größe – Café €5", "cp1252"),
        (r"C:\new\table", "utf-8"),
        (r"\\server\share", "utf-8"),
        ("https://example.com/a,] “b”", "utf-8"),
    ],
)
def test_a_file_from_windows_reads_like_a_clean_one(tmp_path, read, value, encoding):
    path = tmp_path / "file"
    path.write_bytes((FORMS[read] % value).replace("\n", "\r\n").encode(encoding))
    assert read(path) == {"name": value}


@pytest.mark.parametrize("read", FORMS)
def test_escaped_backslashes_stay_escapes(tmp_path, read):
    (tmp_path / "file").write_text(FORMS[read] % r"C:\\new\\data")
    assert read(tmp_path / "file") == {"name": r"C:\new\data"}


@pytest.mark.parametrize(
    ("read", "text", "message"),
    [
        (read_env, "A=1\n\nKEY: secret", "line 3: it is not of the form NAME=value"),
        (read_env, "A=1\nsecret", "line 2: it is not of the form NAME=value"),
        (read_env, 'KEY="secret', "line 1: a quote is not closed"),
        (read_env, "KEY=“secret”", "line 1: it has curly quotes"),
        (read_toml, "\nkey = “secret”", "line 2: it has curly quotes"),
        (read_json, '{/*\n*/\n“key”: "secret"}', "line 3: it has curly quotes"),
        (read_json, '{"a": 1,\n"a": 2}', "line 2: “a” is there twice"),
        (read_json, '{"a": {"a": 1},\n"b": {"a": 1,\n"a": 2}}', "line 3: “a” is there twice"),
        (read_json, r'{"a": "\"C:\data\""}', "line 1: a backslash"),
        (read_json, '{"a": "C:\\tools\\"\n}', "line 1: a backslash hides the closing quote"),
    ],
)
def test_a_fault_is_named_by_file_and_line_but_not_quoted(tmp_path, read, text, message):
    (tmp_path / "file").write_text(text, encoding="utf-8")
    with pytest.raises(DeskError, match=f"file, {message}") as raised:
        read(tmp_path / "file")
    assert "secret" not in str(raised.value).partition("file, ")[2]


@pytest.mark.parametrize(
    "data",
    [
        "Привет, мир".encode("cp1251"),
        "こんにちは".encode("shift_jis"),
        "é\n".encode() + "é".encode("cp1252"),
        b"A_LONG_NAME=and a long value\n" * 9 + "B=2".encode("utf-16"),
    ],
)
def test_an_unclear_encoding_is_refused(data):
    with pytest.raises(DeskError, match="Save the file as UTF-8"):
        decode(data)


def test_gbk_is_read_though_one_of_its_lines_is_valid_utf8_by_chance():
    text = "数量\n一\n两个苹果\n"
    assert decode(text.encode("gbk")) == text


@pytest.mark.parametrize("text", ["BMW sales rose.\n", "ID3 tags\n", "\x1b[31mFailed\x1b[0m\n", ""])
def test_text_that_resembles_a_binary_file_is_read(text):
    assert decode(text.encode()) == text


def test_a_character_far_into_a_file_decides_its_encoding():
    text = "plain\n" * 50_000 + "Die Größe ändert sich.\n"
    assert decode(text.encode("cp1252")) == text


@pytest.mark.parametrize(
    ("written", "value"),
    [(r"'C:\new'", r"C:\new"), (r'"\ud83d\ude00 \"a\""', '😀 "a"'), (r'"\d+"', r"\d+")],
)
def test_json_strings_lose_no_character(tmp_path, written, value):
    (tmp_path / "file").write_text(f'{{"name": {written}}}')
    assert read_json(tmp_path / "file") == {"name": value}


def test_a_stray_zero_byte_is_named_by_its_line():
    with pytest.raises(DeskError, match="line 2"):
        decode("Item,Price,Town\nCafé\0,3.50,Köln\nTea,2.10,Genève\n".encode())
