"""What people type into fields: how it is read, refused in plain words, stored and restored."""

import json
import random
from datetime import date, time
from decimal import Decimal

import pytest
from pydantic import TypeAdapter

from hitl.agents.office.forms import EmailForm, MeetingForm
from hitl.forms import BLANK, FormValue
from hitl.forms.field import Entry
from hitl.forms.kinds import Choice, Group, Items, MultiChoice, Variant
from tests.forms.test_draft import BOOKING, Booking

CLOCK = MeetingForm.model_json_schema()["properties"]["start"]
ADDRESS = EmailForm.model_json_schema()["properties"]["to"]
DECIMAL = TypeAdapter(Decimal).json_schema()
DAY, MOMENT = ({"type": "string", "format": name} for name in ("date", "date-time"))
BELOW_TEN = {"type": "number", "maximum": 10, "exclusiveMaximum": True}
LETTERS = {"type": "string", "pattern": r"^\p{L}+$"}
WRONG_FORM = "This is not written in the way that is needed."


def typed(schema, proposed, entry):
    """Return the value that the entry is read as, or the sentence that refuses it."""
    form = FormValue(schema, proposed)
    form.root.active.entry = entry
    reading = form.read()
    return reading.problems[0].message if reading.problems else reading.value


@pytest.mark.parametrize(
    ("schema", "proposed", "entry", "expected"),
    [
        (CLOCK, "10:00", "9:30", "09:30"),
        (CLOCK, "10:00", "3pm", "15:00"),
        (CLOCK, BLANK, "下午3点", "15:00"),
        (CLOCK, "10:00", "25:00", "There is no such time."),
        (CLOCK, "10:00", "soon", "Enter a time like 14:30."),
        ({"type": "string", "pattern": r"^\d\d:\d\d$"}, "40:00", "45:10", "45:10"),
        (ADDRESS, "a@b.org", "kim@example", "Enter an email address like kim@example.com."),
        (ADDRESS, "a@b.org", " kim@example.com ", "kim@example.com"),
        (DECIMAL, "12.50", "1,300.75", "1300.75"),
        (DECIMAL, "12.50", "1.300,70", "1300.70"),
        (DECIMAL, "12.50", "1,300", "Do you mean 1300 or 1.3?"),
        (DECIMAL, 12.5, "1,300.75", 1300.75),
        (DECIMAL, "12.50", "1300 EUR", "Enter a number, like 12 or 12.5."),
        (DAY, "2030-12-26", "Friday 12 March 2027", "2027-03-12"),
        (DAY, "2030-12-26", "Fri, March 12th, 2027", "2027-03-12"),
        (DAY, "2030-12-26", "2027年3月12日星期五", "2027-03-12"),
        (DAY, "2030-12-26", "Monday 12 March 2027", "That date is Friday 12 March 2027."),
        (MOMENT, "2030-12-26T10:00Z", "12 March 2027 9.30", "2027-03-12T09:30Z"),
        (MOMENT, "2030-12-26T10:00Z", "Friday 12 March 2027, 09:30, UTC", "2027-03-12T09:30Z"),
        (MOMENT, "2030-12-26T10:00", "12 March 2027, 09:30, no time zone", "2027-03-12T09:30"),
        (DECIMAL, "all", "1, 2", "1, 2"),
        (DAY, "2030-12-26", "30 Dec", "2030-12-30"),
        (DAY, "2030-12-26", "Jan 3rd", "2031-01-03"),
        (DAY, "2030-12-26", "12月30日", "2030-12-30"),
        (DAY, "2030-12-26", "30/12", "2030-12-30"),
        (DAY, "2030-12-26", "1/7", "Add the year, like 2030-12-31."),
        (DAY, "2030-12-26", "15 Aug", "Add the year, like 2030-12-31."),
        (DAY, BLANK, "30 Dec", "Add the year, like 2030-12-31."),
        (DAY, "2030-12-26", "31 Nov", "There is no such date."),
        (MOMENT, "2030-12-26T10:00:00Z", "30 Dec 3pm", "2030-12-30T15:00:00Z"),
        ({"type": "string", "pattern": r"^\d{4}-\d\d-\d\d$"}, "2030-12-26", "30 Dec", "2030-12-30"),
        (BELOW_TEN, 1, "10", "Must be less than 10."),
        (BELOW_TEN, 1, "9.5", 9.5),
        (BELOW_TEN | {"exclusiveMaximum": False}, 1, "10", 10),
        (BELOW_TEN | {"exclusiveMaximum": False}, 1, "11", "Must be at most 10."),
        ({"type": "number", "minimum": 0, "exclusiveMinimum": True}, 2, "0.5", 0.5),
        (
            {"type": "number", "minimum": 0, "exclusiveMinimum": True},
            2,
            "0",
            "Must be more than 0.",
        ),
        (LETTERS, "Kim", "Zoë王", "Zoë王"),
        (LETTERS, "Kim", "R2D2", WRONG_FORM),
        (LETTERS | {"examples": ["Ada"]}, "Kim", "R2D2", "Enter it like Ada."),
        (LETTERS | {"description": "Letters only."}, "Kim", "R2", f"{WRONG_FORM} Letters only."),
        (LETTERS | {"description": r"Matches ^\p{L}+$"}, "Kim", "R2D2", WRONG_FORM),
    ],
)
def test_an_entry_is_read_or_refused_in_a_plain_sentence(schema, proposed, entry, expected):
    assert typed(schema, proposed, entry) == expected


def test_a_picker_changes_only_its_own_part():
    form = FormValue(MOMENT, "2030-12-26T10:15:30+02:00")
    form.root.pick_day(date(2031, 1, 2))
    assert form.read().value == "2031-01-02T10:15:30+02:00"
    form.root.pick_clock(time(9, 30))
    assert form.read().value == "2031-01-02T09:30:00+02:00"
    form = FormValue(MOMENT, BLANK)
    form.root.pick_clock(time(9, 30))
    form.root.pick_day(date(2031, 1, 2))
    assert form.read().value == "2031-01-02T09:30:00"


def test_a_tools_refusal_marks_its_field_until_something_changes():
    form = FormValue(None, {"amount": 33.333})
    amount = form.root.fields["amount"]
    form.refuse({("amount", "float"): "it has too many decimals."})
    assert (form.annotate({}), amount.is_marked) == ({amount.id: "It has too many decimals."}, True)
    amount.entry = "33"
    assert form.annotate({("amount",): "From Kim"}) == {}
    assert (amount.is_marked, amount.note) == (False, "From Kim")


def test_whole_numbers_and_empty_defaults_read_plainly():
    form = FormValue({"properties": {"cc": {"type": "string", "default": ""}}}, {"sql_url": 80.0})
    number, copy = form.root.fields["sql_url"], form.root.fields["cc"]
    assert (number.label, number.entry, copy.placeholder) == ("SQL URL", "80", "Not set")
    assert json.dumps(form.read().value) == '{"sql_url": 80.0}'


@pytest.mark.parametrize(
    ("schema", "proposed"),
    [
        ({"type": "object", "writeOnly": True}, {"pin": "0000"}),
        ({"type": "array", "items": {"format": "password", "type": "string"}}, ["old"]),
        ({"type": "object", "properties": {"pin": {"format": "password"}}}, '{"pin": "0000"}'),
    ],
)
def test_a_secret_is_left_out_and_asked_for_again(schema, proposed):
    if isinstance(proposed, str):
        schema = {"type": "string", "contentSchema": schema}
    form, again = FormValue(schema, proposed), FormValue(schema, proposed)
    [*_, field] = form.root.walk()
    field.entry = '{"pin": "hunter"}'
    assert "hunter" not in json.dumps(form.root.dump())
    again.root.load(form.root.dump())
    assert [p.message for p in again.read().problems] == [
        "Secrets are not kept in drafts. Type it again."
    ]
    assert again.root.dump() == form.root.dump()


def meddle(form, chance):
    """Do one of the things that a person can do to a form."""
    field = chance.choice(list(form.root.walk()))
    steps = list(field.actions().values())
    if isinstance(field, MultiChoice):
        steps.append(lambda: setattr(field, "entry", list(field.options)[::-2]))
    elif isinstance(field, Entry):
        entries = list(field.options) if isinstance(field, Choice) else ["", "7", "half ty"]
        steps += [lambda: setattr(field, "entry", chance.choice(entries))] * 2
    elif isinstance(field, Items):
        steps.append(field.add)
        for item in field.items[-1:]:
            steps += [lambda i=item: field.move(i, -1), lambda i=item: field.remove(i)]
    elif isinstance(field, Group):
        steps.append(field.add if field.is_open and field.is_map else field.open)
        for member in field.members[-1:]:
            steps += field.actions_on(member).values()
    assert steps or isinstance(field, Variant)
    chance.choice(steps)()


def restores_exactly(schema, proposed, chance, steps=8):
    form, again = FormValue(schema, proposed), FormValue(schema, proposed)
    for _ in range(steps):
        meddle(form, chance)
    entries = form.root.dump()
    again.root.load(json.loads(json.dumps(entries)))
    assert again.root.dump() == entries
    assert repr(again.read()) == repr(form.read())


@pytest.mark.parametrize("proposed", [BOOKING, BLANK])
def test_any_entries_come_back_as_they_were(proposed):
    schema = Booking.model_json_schema()
    schema["properties"]["extras"] = {"type": "array", "items": {"enum": ["cot", "desk", "pet"]}}
    for seed in range(60):
        restores_exactly(schema, proposed, random.Random(seed))


@pytest.mark.parametrize("proposed", [12.5, 12, "12.50", None])
def test_a_decimal_is_one_box_that_takes_only_a_number(proposed):
    schema = TypeAdapter(Decimal | None).json_schema()
    assert list(FormValue(schema, proposed).root.actions()) in ([], ["Set to nothing"])
    assert typed(schema, proposed, "1300 EUR") == "Enter a number, like 12 or 12.5."
    assert Decimal(str(typed(schema, proposed, "1,300.75"))) == Decimal("1300.75")
