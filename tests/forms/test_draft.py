"""A draft gives back what it was given, except where a person changed it."""

import json
from datetime import date
from typing import Any, Literal

import pytest
from pydantic import BaseModel, Field

from hitl.forms import BLANK, FormValue, Problem
from hitl.forms.kinds import Choice, Date, Group, Items, LongText, Number, Text, YesNo


class Guest(BaseModel):
    name: str
    age: int = Field(ge=0)


class Booking(BaseModel):
    account_id: int
    room: Literal["single", "double"]
    rate: float
    arrives: date
    breakfast: bool
    guests: list[Guest]
    payer: Guest | None = None
    nights: int = 1
    floor: int | None = None
    remark: str | None = None
    other: dict[str, Any] = {}


BOOKING = {
    "rate": 90.0,
    "account_id": 2**63 + 1,
    "room": "double",
    "arrives": "2032-05-04",
    "breakfast": False,
    "guests": [{"name": "Ida", "age": 41}, {"age": 9, "name": "Bo"}],
    "floor": 3,
    "remark": None,
    "other": {"door": "007", "tax": 0.00004, "cot": None},
}


@pytest.fixture
def draft():
    return FormValue(Booking.model_json_schema(), BOOKING)


def enter(schema, original, entry):
    draft = FormValue(schema, original)
    draft.root.entry = entry
    return draft.read()


@pytest.mark.parametrize("schema", [Booking.model_json_schema(), None])
def test_untouched_arguments_come_back_to_the_letter(schema):
    reading = FormValue(schema, BOOKING).read()
    assert json.dumps(reading.value) == json.dumps(BOOKING)
    assert reading.problems == []


def test_each_argument_gets_the_kind_and_label_of_its_schema(draft):
    assert [(field.label, type(field)) for field in draft.root.children][:7] == [
        ("Account ID", Number),
        ("Room", Choice),
        ("Rate", Number),
        ("Arrives", Date),
        ("Breakfast", YesNo),
        ("Guests", Items),
        ("Floor", Number),
    ]


@pytest.mark.parametrize(
    ("key", "entry", "value"),
    [
        ("rate", "85", 85.0),
        ("account_id", "9223372036854775811", 2**63 + 3),
        ("room", "single", "single"),
        ("breakfast", "Yes", True),
        ("remark", "12", "12"),
        ("nights", "2", 2),
        ("floor", "", None),
    ],
)
def test_one_changed_field_changes_only_that_field(draft, key, entry, value):
    draft.root.fields[key].entry = entry
    assert json.dumps(draft.read().value) == json.dumps(BOOKING | {key: value})


def test_small_numbers_are_shown_in_full(draft):
    assert draft.root.fields["other"].fields["tax"].entry == "0.00004"


@pytest.mark.parametrize(
    ("entry", "value"),
    [
        (" 7 ", 7),
        ("7.0", 7),
        ("1,200.50", 1200.5),
        ("1.200,50", 1200.5),
        ("1 200", 1200),
        ("1,200,000", 1200000),
        ("12,34,567", 1234567),
        ("2,5", 2.5),
        ("0,125", 0.125),
        ("1.125", 1.125),
        ("１２．５", 12.5),
        ("−3", -3),
        ("2e3", 2000),
    ],
)
def test_numbers_are_read_as_people_type_them(entry, value):
    reading = enter(None, 1, entry)
    assert (repr(reading.value), reading.problems) == (repr(value), [])


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("1,200", "Do you mean 1200 or 1.2?"),
        ("-5.000", "Do you mean -5000 or -5?"),
        ("1,2,3", "Enter a number, like 12 or 12.5."),
        ("2²", "Enter a number, like 12 or 12.5."),
        ("nan", "Enter a number, like 12 or 12.5."),
        ("1e999", "Too many digits to keep exactly."),
        ("0.12345678901234567891", "Too many digits to keep exactly."),
        ("", "This is required."),
    ],
)
def test_a_doubtful_number_is_asked_about_and_never_passes_for_unchanged(entry, message):
    reading = enter({"type": "number"}, 1.5, entry)
    assert reading.problems == [Problem((), "Value", message)]
    assert reading.value == entry


def test_an_integer_field_refuses_a_fraction():
    assert enter({"type": "integer"}, 1, "1.5").problems[0].message == "Enter a whole number."


@pytest.mark.parametrize(
    "entry",
    ["2032/5/24", "24.05.2032", "5/24/2032", "24 May 2032", "may 24th, 2032", "2032年5月24日"],
)
def test_dates_are_read_as_people_type_them(entry):
    assert enter(None, "2032-01-01", entry).value == "2032-05-24"


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("3/4/2032", "Do you mean 2032-03-04 or 2032-04-03?"),
        ("2032-02-30", "There is no such date."),
        ("soon", "Enter a date like 2030-12-31."),
    ],
)
def test_a_doubtful_date_is_asked_about(entry, message):
    assert enter(None, "2032-01-01", entry).problems[0].message == message


@pytest.mark.parametrize(
    ("original", "entry", "value"),
    [
        ("a\r\nb", "a\nb\nc", "a\r\nb\r\nc"),
        ("a\nb\r\nc\nd", "new\na\nb\nc\nd", "new\na\nb\r\nc\nd"),
        ("a\rb\r\n", "a\nb\n", "a\rb\r\n"),
    ],
)
def test_long_text_keeps_its_line_endings(original, entry, value):
    assert enter(None, original, entry).value == value


@pytest.mark.parametrize(
    ("schema", "value", "kind", "entry"),
    [
        ({"type": "string", "format": "multiline"}, "hi", LongText, "hi"),
        (None, "会" * 30, LongText, "会" * 30),
        ({"type": "integer"}, "many", Number, "many"),
        ({"type": "integer"}, "1\n2", LongText, "1\n2"),
        ({"type": "boolean"}, "maybe", YesNo, "maybe"),
        ({"enum": ["a", "b"]}, "c", Choice, "c"),
        ({"enum": [1, 2]}, "1", Choice, '1 ("1")'),
        ({"type": "string", "format": "date"}, "Monday", Date, "Monday"),
        ({"type": "array"}, "a, b", Text, "a, b"),
        ({"oneOf": [{"const": 1, "title": "Low"}, {"const": 2}]}, 1, Choice, "Low"),
    ],
)
def test_the_true_value_is_shown_even_when_it_breaks_its_schema(schema, value, kind, entry):
    draft = FormValue(schema, value)
    assert (type(draft.root), draft.root.entry) == (kind, entry)
    assert (draft.read().value, draft.read().problems) == (value, [])


def test_items_can_be_added_moved_and_removed(draft):
    guests = draft.root.fields["guests"]
    guests.add()
    assert [problem.label for problem in draft.read().problems] == [
        "Guests › Item 3 › Name",
        "Guests › Item 3 › Age",
    ]
    ida, _, new = guests.items
    new.fields["name"].entry, new.fields["age"].entry = "Cy", "30"
    guests.move(new, -1)
    guests.remove(ida)
    assert draft.read().value["guests"] == [{"name": "Cy", "age": 30}, {"age": 9, "name": "Bo"}]


def test_with_no_schema_a_new_item_is_like_the_others():
    draft = FormValue(None, [{"size": 1}])
    draft.root.add()
    draft.root.items[1].fields["size"].entry = "2"
    assert draft.read().value == [{"size": 1}, {"size": 2}]


def test_an_optional_object_can_be_filled_in_and_left_out_again(draft):
    payer = draft.root.fields["payer"]
    payer.open()
    payer.fields["name"].entry, payer.fields["age"].entry = "Al", "-1"
    assert draft.messages() == {payer.fields["age"].id: "Must be at least 0."}
    payer.close()
    assert draft.read().value == BOOKING


def test_a_blank_form_asks_for_what_is_required_and_fills_in_no_default():
    reading = FormValue(Booking.model_json_schema(), BLANK).read()
    assert reading.value == {"guests": []}
    assert [problem.path[0] for problem in reading.problems] == [
        "account_id",
        "room",
        "rate",
        "arrives",
        "breakfast",
    ]


def test_a_blank_answer_is_required_under_its_own_label():
    problems = FormValue({"type": "boolean"}, BLANK, "Go ahead?").read().problems
    assert problems == [Problem((), "Go ahead?", "This is required.")]


def test_a_schema_that_requires_itself_still_gives_a_form():
    schema = {"properties": {"next": {"$ref": "#"}}, "required": ["next"]}
    assert [type(field) for field in FormValue(schema, BLANK).root.walk()] == [Group] * 6


def test_deep_nesting_comes_back_whole():
    value = 1
    for _ in range(40):
        value = {"in": [value]}
    assert FormValue(None, value).read().value == value
