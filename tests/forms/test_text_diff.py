"""Long texts compared word by word, and characters that cannot be seen."""

import pytest

from hitl.forms import changes, diff, readable


def marked(before, after):
    [change] = changes(before, after)
    return [tuple(piece) for piece in change.words if piece.kind != "same"]


def test_neighbouring_changed_words_are_one_change():
    start = "We are sorry about the delay to your order, and will send the money back "
    assert marked(start + "next week, Kim.", start + "this Friday, Kim.") == [
        ("removed", "next week"),
        ("added", "this Friday"),
    ]


def test_chinese_is_compared_by_character():
    start = "请各位同事准时参加会议。" * 8
    assert marked(start + "上午十点", start + "下午十点") == [("removed", "上"), ("added", "下")]


def test_far_apart_changes_in_a_huge_text_are_found_and_the_rest_is_elided():
    before = " ".join(f"word{n}" for n in range(12_000))
    pieces = marked(before, before.replace("word100 ", "one ").replace("word11000 ", ""))
    assert [kind for kind, _ in pieces] == [
        "elided",
        "removed",
        "added",
        "elided",
        "removed",
        "elided",
    ]
    assert [text.strip() for kind, text in pieces if kind != "elided"] == [
        "word100",
        "one",
        "word11000",
    ]


def test_a_change_in_every_row_of_a_long_table_marks_only_the_changed_words():
    before = "".join(f"{n},Kim,10,paid\n" for n in range(100, 3000))
    pieces = marked(before, before.replace(",10,", ",12,"))
    assert pieces == [("removed", "10"), ("added", "12")] * 2900


def test_texts_too_different_to_align_are_one_change_between_their_common_ends(monkeypatch):
    monkeypatch.setattr(diff, "_MOST_WORK", 100)
    pieces = marked("Dear Kim " + "a, " * 40 + "a. Bye", "Dear Kim " + "b, " * 40 + "b. Bye")
    assert pieces == [("removed", "a, " * 40 + "a"), ("added", "b, " * 40 + "b")]


@pytest.mark.parametrize(
    ("value", "shown"),
    [
        ("pay\u200bpal", "pay⟦zero width space⟧pal"),
        ({"a\u2066": "\x1b"}, "A⟦left-to-right isolate⟧: ⟦U+001B⟧"),
        ("👩\u200d💻 ❤\ufe0f\tok", "👩\u200d💻 ❤\ufe0f\tok"),
    ],
)
def test_hidden_characters_are_named_but_emoji_are_left_alone(value, shown):
    assert readable(value) == shown


def test_a_change_of_spacing_alone_can_be_seen():
    [change] = changes({"text": "Hi there"}, {"text": "Hi  there\n"})
    assert (change.before, change.after) == ("Hi·there", "Hi··there↵\n")
