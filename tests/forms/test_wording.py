"""Values and changes, as a person reads them."""

from hitl.forms import Change, changes, readable


def test_a_value_reads_as_indented_labelled_lines():
    value = {"dueDate": None, "paid": True, "rows": [{"n": 1, "kg": 2.0}], "text": "a\nb", "cc": []}
    assert readable(value, {"properties": {"paid": {"title": "Settled"}}}).splitlines() == [
        "Due date: (none)",
        "Settled: Yes",
        "Rows:",
        "  • N: 1",
        "    Kg: 2",
        "Text:",
        "  a",
        "  b",
        "Cc: (empty)",
    ]


def test_keys_that_would_read_alike_keep_their_spelling():
    assert readable({"user_id": 1, "userId": 2}) == "user_id: 1\nuserId: 2"


def test_key_order_is_no_change():
    assert changes({"a": 1, "b": 2}, {"b": 2, "a": 1}) == []


def test_changed_added_and_dropped_fields_are_each_named():
    assert changes({"to": {"city": "Rome"}, "cc": "al"}, {"to": {"city": "Bern"}, "n": 0}) == [
        Change("To › City", "Rome", "Bern"),
        Change("Cc", "al", "(not set)"),
        Change("N", "(not set)", "0"),
    ]


def test_a_change_of_type_alone_is_visible():
    assert changes({"a": 7, "b": 1}, {"a": "7", "b": 1.0}) == [
        Change("A", "7 (number)", "7 (text)"),
        Change("B", "1", "1.0"),
    ]


def test_a_short_list_is_shown_whole():
    assert changes(["a", "b"], ["b"]) == [Change("Value", "• a\n• b", "• b")]


def test_rows_are_followed_through_removals_additions_and_moves():
    one, two, three = ({"n": n} for n in (1, 2, 3))
    assert changes([one, two, three], [two, three]) == [Change("Item 1", "N: 1", "(removed)")]
    assert changes([one], [one, two]) == [Change("Item 2", "(not in the list)", "N: 2")]
    assert changes([one, two], [one, three]) == [Change("Item 2 › N", "2", "3")]
    assert changes([one, two, three], [two, three, one]) == [
        Change("Value", "Item 1:\nN: 1", "Moved to item 3:\nN: 1")
    ]
