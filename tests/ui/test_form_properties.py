"""On generated schemas, the form draws, gives back what it got, and changes only what is edited."""

import json

import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from hitl.forms.field import ReadState
from hitl.forms.kinds import Date, DateTime, LongText, Number, Text
from tests.ui.test_form import read, start

TEXT = st.text(max_size=60)
LEAVES = st.one_of(
    st.tuples(st.just(schema), values)
    for schema, values in [
        ({"type": "string"}, TEXT),
        ({"type": "number"}, st.integers() | st.floats(allow_nan=False, allow_infinity=False)),
        ({"type": "integer", "default": "none"}, st.integers()),
        ({"type": "boolean"}, st.booleans()),
        ({"enum": ["a", 1, None]}, st.sampled_from(["a", 1, None])),
        ({"items": {"enum": ["a", "b"]}}, st.lists(st.sampled_from("ab"), max_size=2)),
        ({"type": "string", "format": "date"}, st.dates().map(str)),
        ({"type": "string", "format": "date-time"}, st.datetimes().map("{}+08:00".format)),
        ({"type": "object"}, st.dictionaries(TEXT, st.none() | st.integers() | TEXT, max_size=2)),
        ({"$ref": "#"}, st.just({"id": 7})),
    ]
)
EDITS = {
    Text: ("edited", "edited"),
    LongText: ("edited", "edited"),
    Number: ("31337", 31337),
    Date: ("2040-02-29", "2040-02-29"),
    DateTime: ("2040-02-29 10:00:01+01:00", "2040-02-29 10:00:01+01:00"),
}


def group(parts):
    properties = {key: schema for key, (schema, _) in parts.items()}
    unset = {"unset": {"type": "string", "default": "x"}}
    return {"properties": properties | unset}, {key: value for key, (_, value) in parts.items()}


def nested(inner):
    return st.one_of(
        st.dictionaries(st.sampled_from("abc"), inner).map(group),
        inner.map(lambda one: ({"type": "array", "items": one[0]}, [one[1], one[1]])),
        inner.map(lambda one: ({"anyOf": [one[0], {"type": "null"}]}, None)),
        st.tuples(inner, inner).map(lambda two: ({"anyOf": [two[0][0], two[1][0]]}, two[1][1])),
    )


CASES = st.recursive(LEAVES, nested, max_leaves=5)


def differences(before, after, path=()):
    if type(before) is type(after) is dict and list(before) == list(after):
        return [d for key in before for d in differences(before[key], after[key], (*path, key))]
    if type(before) is type(after) is list and len(before) == len(after):
        return differences(dict(enumerate(before)), dict(enumerate(after)), path)
    return [] if json.dumps(before) == json.dumps(after) else [(path, after)]


@pytest.fixture(scope="module")
def app():
    return start()


@settings(
    derandomize=True,
    max_examples=25,
    deadline=None,
    database=None,
    # Each example is several runs of a page, so shrinking would take minutes.
    phases=[Phase.generate],
    suppress_health_check=list(HealthCheck),
)
@given(CASES, CASES, st.data())
@pytest.mark.slow
def test_a_form_changes_nothing_but_the_edited_field(app, first, second, data):
    schema, args = group({"id": ({"type": "number"}, 7), "x": first, "y": second})
    app.session_state.schema, app.session_state.proposed = schema, args
    assert not app.button(key="reset").click().run().exception
    assert "Technical details" not in [expander.label for expander in app.expander]
    reading = read(app)
    assert (json.dumps(reading.value), reading.problems) == (json.dumps(args), [])

    findings = ReadState()
    app.session_state.form.root.read((), findings)
    drawn = {widget.key: widget for widget in [*app.text_input, *app.text_area]}
    editable = {
        path: field
        for path, field in findings.fields.items()
        if f"hitl-entry-{field.id}" in drawn and type(field) in EDITS and field.start
    }
    path = data.draw(st.sampled_from(list(editable)))
    entry, value = EDITS[type(editable[path])]
    drawn[f"hitl-entry-{editable[path].id}"].input(entry)
    assert differences(args, read(app).value) == [(path, value)]
