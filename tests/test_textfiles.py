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
        (read_env, 'KEY="secret', "line 1: it is not of the form NAME=value"),
        (read_env, "KEY=“secret”", "line 1: it has curly quotes"),
        (read_env, r'KEY="\\secret\share"', "line 1: in KEY, a backslash"),
        (read_toml, "\nkey = “secret”", "not valid TOML: .*line 2"),
        (read_json, '{/*\n*/\n“key”: "secret"}', "line 3: it is not valid JSON"),
        (read_json, '{"a": 1,\n"a": 2}', 'Duplicate key "a"'),
        (read_json, '{\n"a": "secret\\graph.py"}', "line 2: a backslash"),
    ],
)
def test_a_fault_is_named_by_file_and_line_but_not_quoted(tmp_path, read, text, message):
    (tmp_path / "file").write_text(text, encoding="utf-8")
    with pytest.raises(DeskError, match=f"file.*{message}") as raised:
        read(tmp_path / "file")
    assert "secret" not in str(raised.value).rpartition("/file")[2]


@pytest.mark.parametrize("read", FORMS)
@pytest.mark.parametrize("path", [r"C:\new\table", r".\files", r"--in=C:\\data\reports"])
def test_a_path_that_an_escape_has_changed_is_refused_by_name(tmp_path, read, path):
    (tmp_path / "file").write_text(FORMS[read] % path)
    with pytest.raises(DeskError, match="file: in name, a backslash is read as an escape"):
        read(tmp_path / "file")


@pytest.mark.parametrize("read", FORMS)
def test_a_line_break_in_a_key_and_a_path_in_a_comment_are_read(tmp_path, read):
    (tmp_path / "file").write_text(FORMS[read].replace("note", r'"C:\data"') % r"BEGIN\nabc")
    assert read(tmp_path / "file") == {"name": "BEGIN\nabc"}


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


@pytest.mark.parametrize("text", ["BMW sales rose.\n", "ID3 tags\n", ""])
def test_text_that_resembles_a_binary_file_is_read(text):
    assert decode(text.encode()) == text


def test_a_character_far_into_a_file_decides_its_encoding():
    text = "plain\n" * 50_000 + "Die Größe ändert sich.\n"
    assert decode(text.encode("cp1252")) == text


def test_an_escaped_emoji_is_one_character(tmp_path):
    (tmp_path / "file").write_text(r'{"name": "\ud83d\ude00 \"a\""}')
    assert read_json(tmp_path / "file") == {"name": '😀 "a"'}
