"""Which edits are refused, and in what words."""

import urllib.request

import pytest

from hitl.forms import BLANK, FormValue, Problem, problems, readable


def of(**properties):
    return {"type": "object", "properties": properties}


def messages(schema, value, original=BLANK):
    return [problem.message for problem in problems(schema, value, original)]


@pytest.mark.parametrize(
    ("schema", "value", "message"),
    [
        ({"type": "integer"}, "3", "Must be a whole number."),
        ({"type": "number"}, True, "Must be a number."),
        ({"type": "number"}, float("nan"), "Must be a number."),
        ({"maximum": 50}, 51, "Must be at most 50."),
        ({"minItems": 1}, [], "Needs at least 1 item."),
        ({"enum": ["tea", "milk"]}, "gin", "Choose one of: tea, milk."),
        ({"format": "date"}, "2031-02-30", "Enter a date like 2030-12-31."),
        ({"format": "time"}, "25:00", "Enter a time like 14:30:00."),
        ({"format": "date-time"}, "2031-02-03", "Enter it like 2030-12-31T14:30:00."),
        (
            {"anyOf": [{"type": "null"}, {"type": "integer", "minimum": 1}]},
            0,
            "Must be at least 1.",
        ),
        ({"anyOf": [{"type": "null"}, {"type": "integer"}]}, "x", "Must be a whole number."),
    ],
)
def test_a_fault_is_told_in_plain_words(schema, value, message):
    assert problems(of(top_up=schema), {"top_up": value}) == [
        Problem(("top_up",), "Top up", message)
    ]


@pytest.mark.parametrize(
    ("schema", "value"),
    [
        ({"multipleOf": 0.01}, 19.99),
        ({"type": "string", "nullable": True}, None),
        ({"format": "date-time"}, "2031-02-03T09:00:00"),
        ({"format": "date-time"}, "2031-02-03T09:00:00.5+08:00"),
    ],
)
def test_a_sound_value_has_no_problem(schema, value):
    assert problems(schema, value) == []


def test_an_old_fault_is_excused_only_while_its_part_is_unchanged():
    schema = of(size={"maximum": 5}, name={"type": "string"}) | {"required": ["code"]}
    original = {"size": 9, "name": "a"}
    assert messages(schema, {"size": 9, "name": "b"}, original) == []
    assert messages(schema, {"size": 8, "name": "a"}, original) == ["Must be at most 5."]


def test_an_old_fault_may_move_in_its_list_but_not_multiply():
    schema = {"items": {"minimum": 1}}
    assert problems(schema, [2, 0], [0, 2]) == []
    assert [problem.path for problem in problems(schema, [0, 0], [2, 0])] == [(0,)]


def test_an_old_fault_inside_an_optional_object_does_not_block_its_neighbour():
    schema = {"anyOf": [of(a={"type": "integer"}, b={"type": "integer"}), {"type": "null"}]}
    assert problems(schema, {"a": "x", "b": 2}, {"a": "x", "b": 1}) == []


@pytest.mark.parametrize("extra", [{}, {"additionalProperties": False}])
def test_a_new_key_that_the_schema_does_not_list_is_refused(extra):
    schema = of(to={"$ref": "#/$defs/To"}) | {"$defs": {"To": of(city={}) | extra}}
    found = problems(schema, {"to": {"old": 1, "town": "Oslo"}}, {"to": {"old": 1}})
    assert found == [Problem(("to", "town"), "To › Town", "There is no such field. Remove it.")]


@pytest.mark.parametrize(
    "schema",
    [
        {"type": "object"},
        of() | {"additionalProperties": True},
        of() | {"additionalProperties": {}},
        of() | {"patternProperties": {"^x": {}}},
        {"allOf": [of(a={}), of(x={})]},
        {"anyOf": [of(a={}), of(x={})]},
    ],
)
def test_a_new_key_that_the_schema_allows_is_taken(schema):
    assert problems(schema, {"x": 1}, {}) == []


def test_with_no_schema_the_original_types_hold():
    original = {"count": 1, "note": None, "rows": [{"on": True}]}
    assert messages(None, {"count": 1.5, "note": [1], "rows": []}, original) == []
    assert messages(None, {"count": "1", "note": None, "rows": [{"on": 1}]}, original) == [
        "Must be a number.",
        "Must be yes or no.",
    ]


@pytest.mark.parametrize(
    "broken",
    [
        {"$ref": "#/nowhere"},
        {"$ref": "#/properties/odd"},
        {"allOf": [{"$ref": "#/properties/odd"}, {"$ref": "#/properties/odd"}]},
        {"type": "str"},
        {"type": [{}], "enum": 3, "title": 4, "description": []},
        {"pattern": "(", "minLength": "two"},
        {"anyOf": 7, "properties": [], "required": True},
        {"$id": 5},
        "text",
    ],
)
def test_a_broken_part_of_a_schema_leaves_the_rest_in_force(broken):
    schema, value = of(odd=broken, size={"maximum": 5}), {"odd": "x", "size": 6}
    assert messages(schema, value) == ["Must be at most 5."]
    assert readable(value, schema) == "Odd: x\nSize: 6"
    assert FormValue(schema, value).read().value == value


def test_a_remote_reference_is_never_fetched(monkeypatch):
    fetched = []
    monkeypatch.setattr(urllib.request, "urlopen", fetched.append)
    assert problems(of(a={"$ref": "https://schemas.invalid/a.json"}), {"a": 1}) == []
    assert fetched == []
