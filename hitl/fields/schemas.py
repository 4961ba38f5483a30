"""Reads a schema: follows its references, and spreads its unions into flat alternatives."""

import enum
from functools import reduce
from itertools import islice, product
from typing import Any
from urllib.parse import unquote

from hitl.domain.values import Schema

BRANCH_TITLE = "x-branch-title"
"""Marks a union's branch, and keeps its title, which the union's own would replace."""
# Unions inside allOf multiply.
_MOST_ALTERNATIVES = 200


class _Blank(enum.Enum):
    BLANK = "blank"


BLANK = _Blank.BLANK
"""No value at all: an absent key, or a form that starts empty. Null is a value."""

_JSON_TYPES = {
    type(None): "null",
    bool: "boolean",
    int: "number",
    float: "number",
    str: "string",
    list: "array",
    dict: "object",
}


def type_of(value: Any) -> str | None:
    """The value's JSON type, where an integer is a number too."""
    return next((name for cls, name in _JSON_TYPES.items() if isinstance(value, cls)), None)


def is_unset(value: Any) -> bool:
    return value is None or value is BLANK


def keyword_of(schema: Any, keyword: str, expected: type) -> Any:
    found = schema.get(keyword) if isinstance(schema, dict) else None
    return found if isinstance(found, expected) else expected()


def options_of(schema: Schema) -> list[Any]:
    return [schema["const"]] if "const" in schema else list(keyword_of(schema, "enum", list))


def types_of(schema: Schema) -> list[str]:
    declared = keyword_of(schema, "type", list) or [schema.get("type")]
    if names := [name for name in declared if name in ("integer", *_JSON_TYPES.values())]:
        return names
    if "properties" in schema:
        return ["object"]
    if "items" in schema or "prefixItems" in schema:
        return ["array"]
    return [name for name in dict.fromkeys(map(type_of, options_of(schema))) if name]


def takes_null(schema: Schema) -> bool:
    return "null" in types_of(schema) or schema.get("nullable") is True


def alternatives(schema: Any, root: Any, followed: frozenset[str] = frozenset()) -> list[Schema]:
    """Each form that a value may take, as one flat schema. There is always at least one."""
    if not isinstance(schema, dict):
        return [{}]
    parts = list(keyword_of(schema, "allOf", list))
    if (ref := keyword_of(schema, "$ref", str)) and ref not in followed:
        followed |= {ref}
        parts.append(_lookup(ref, root))
    factors = [alternatives(part, root, followed) for part in parts]
    for keyword in ("anyOf", "oneOf"):
        if branches := keyword_of(schema, keyword, list):
            factors.append(_union([a for b in branches for a in alternatives(b, root, followed)]))
    combinations = islice(product(*factors, [schema]), _MOST_ALTERNATIVES)
    return [reduce(_merge, combination, {}) for combination in combinations]


def _merge(base: Schema, over: Schema) -> Schema:
    merged = base | over
    first, second = keyword_of(base, "properties", dict), keyword_of(over, "properties", dict)
    if first:
        shared = {key: {"allOf": [first[key], second[key]]} for key in first if key in second}
        merged["properties"] = first | second | shared
    merged["required"] = keyword_of(base, "required", list) + keyword_of(over, "required", list)
    return merged


def _lookup(ref: str, root: Any) -> Any:
    """Follow a pointer within the schema. Any other reference says nothing."""
    if ref != "#" and not ref.startswith("#/"):
        return None
    target = root
    for token in unquote(ref).split("/")[1:]:
        key = token.replace("~1", "/").replace("~0", "~")
        try:
            target = target[int(key) if isinstance(target, list) else key]
        except (LookupError, TypeError, ValueError):
            return None
    return target


def _union(branches: list[Schema]) -> list[Schema]:
    """Null becomes a mark on the other branches, and constants become one choice."""
    null = {"nullable": True} if any(map(takes_null, branches)) else {}
    branches = [branch for branch in branches if types_of(branch) != ["null"]] or [{}]
    if len(branches) == 1:
        return [branches[0] | null]
    if all(map(options_of, branches)):
        names = [
            branch.get("title") if len(options_of(branch)) == 1 else None
            for branch in branches
            for _ in options_of(branch)
        ]
        options = [option for branch in branches for option in options_of(branch)]
        return [null | {"enum": options, "enumNames": names}]
    return [branch | null | {BRANCH_TITLE: keyword_of(branch, "title", str)} for branch in branches]


def likeness(branch: Schema, value: Any) -> tuple[int, ...]:
    """How well an alternative describes the value. Higher is better."""
    types = types_of(branch)
    fits = is_unset(value) or type_of(value) in types or (type(value) is int and "integer" in types)
    if not isinstance(value, dict):
        # The widest alternative wins, so that every allowed value can be typed.
        return (fits, not options_of(branch), "format" not in branch, types != ["integer"])
    properties = keyword_of(branch, "properties", dict)
    tags = {key: options_of(part) for key, part in properties.items() if isinstance(part, dict)}
    wrong_tags = sum(1 for key in value if tags.get(key) and value[key] not in tags[key])
    missing = sum(1 for key in keyword_of(branch, "required", list) if str(key) not in value)
    return (fits, -wrong_tags, -missing, len(properties.keys() & value.keys()))
