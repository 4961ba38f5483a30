"""What a schema says about one value, with references followed and alternatives settled."""

import enum
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from urllib.parse import unquote

from hitl.values import Schema, same, title_of

Path = tuple[str | int, ...]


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


@dataclass(frozen=True)
class Shape:
    """One value's keywords, flattened. A keyword that is malformed counts as missing."""

    keywords: Schema
    root: Any

    @classmethod
    def of(cls, schema: Any, value: Any, root: Any = None) -> "Shape":
        root = schema if root is None else root
        return cls(_flatten(schema, value, root, frozenset()), root)

    def get(self, keyword: str, expected: type) -> Any:
        return _get(self.keywords, keyword, expected)

    @property
    def types(self) -> list[str]:
        """The types that are allowed, other than null. Empty if the schema does not say."""
        return [name for name in _types(self.keywords) if name != "null"]

    @property
    def nullable(self) -> bool:
        return _takes_null(self.keywords)

    @property
    def properties(self) -> Schema:
        return _get(self.keywords, "properties", dict)  # type: ignore[no-any-return]

    @property
    def options(self) -> list[Any]:
        return [option for option in _options(self.keywords) if option is not None]

    def option_title(self, value: Any) -> str:
        """The schema's own name for one of the options, if it gives one."""
        named = zip(_options(self.keywords), self.get("enumNames", list), strict=False)
        return next((str(name) for option, name in named if name and same(option, value)), "")

    def child(self, key: str | int, value: Any) -> "Shape":
        """The shape of what an object holds under a key, or a list at an index."""
        schema = self._item(key) if isinstance(key, int) else self._property(key)
        return Shape.of(schema, value, self.root)

    def allows(self, key: str) -> bool:
        """Whether the schema lists the key, or says outright that it takes others."""
        if not isinstance(self.keywords.get("properties"), dict):
            return True
        conditional = [self.get("then", dict), self.get("else", dict)]
        conditional += self.get("dependentSchemas", dict).values()
        return (
            self._property(key) not in (None, False)
            or key in self.get("required", list)
            or any(key in Shape.of(part, {}, self.root).properties for part in conditional)
        )

    def label(self, key: str | int) -> str:
        if isinstance(key, int):
            return f"Item {key + 1}"
        return self._titles.get(key) or title_of(key).strip() or "(no name)"

    def labels(self, keys: Iterable[str]) -> dict[str, str]:
        """A label for each key. Keys that would read alike keep their own spelling."""
        labels = {key: self.label(key) for key in keys}
        uses = Counter(labels.values())
        return {key: text if uses[text] == 1 else key or text for key, text in labels.items()}

    @cached_property
    def _titles(self) -> dict[str, str]:
        # Pydantic titles `customer_id` "Customer Id", and two fields of one class alike.
        titles = {key: _get(part, "title", str).strip() for key, part in self.properties.items()}
        uses = Counter(titles.values())
        return {
            key: title
            for key, title in titles.items()
            if uses[title] == 1 and title not in (key, key.title().replace("_", " ").strip())
        }

    def _property(self, key: str) -> Any:
        if key in self.properties:
            return self.properties[key]
        for pattern, schema in self.get("patternProperties", dict).items():
            try:
                if re.search(pattern, key):
                    return schema
            except (re.error, OverflowError):
                return {}
        return self.keywords.get("additionalProperties", self.keywords.get("unevaluatedProperties"))

    def _item(self, index: int) -> Any:
        leading = self.get("prefixItems", list) or self.get("items", list)
        return leading[index] if index < len(leading) else self.get("items", dict)


def infer(values: list[Any]) -> Schema:
    """The schema that the values' own types imply. Null implies nothing."""
    types = [type_of(value) for value in values]
    if not types or "null" in types or None in types:
        return {}
    schema: Schema = {"type": list(dict.fromkeys(types))}
    if objects := [value for value in values if isinstance(value, dict)]:
        keys = dict.fromkeys(key for value in objects for key in value)
        schema["properties"] = {k: infer([each[k] for each in objects if k in each]) for k in keys}
        schema["additionalProperties"] = True
    if "array" in types:
        schema["items"] = infer(
            [item for each in values if isinstance(each, list) for item in each]
        )
    return schema


def _get(schema: Any, keyword: str, expected: type) -> Any:
    found = schema.get(keyword) if isinstance(schema, dict) else None
    return found if isinstance(found, expected) else expected()


def _options(schema: Schema) -> list[Any]:
    return [schema["const"]] if "const" in schema else list(_get(schema, "enum", list))


def _types(schema: Schema) -> list[str]:
    declared = _get(schema, "type", list) or [schema.get("type")]
    if names := [name for name in declared if name in ("integer", *_JSON_TYPES.values())]:
        return names
    if "properties" in schema:
        return ["object"]
    if "items" in schema or "prefixItems" in schema:
        return ["array"]
    return [name for name in dict.fromkeys(map(type_of, _options(schema))) if name]


def _takes_null(schema: Schema) -> bool:
    return "null" in _types(schema) or schema.get("nullable") is True


def _flatten(schema: Any, value: Any, root: Any, followed: frozenset[str]) -> Schema:
    if not isinstance(schema, dict):
        return {}
    parts = list(_get(schema, "allOf", list))
    if (ref := _get(schema, "$ref", str)) and ref not in followed:
        followed |= {ref}
        parts.append(_lookup(ref, root))
    flat = [_flatten(part, value, root, followed) for part in parts]
    for keyword in ("anyOf", "oneOf"):
        if branches := _get(schema, keyword, list):
            flat.append(
                _settle([_flatten(each, value, root, followed) for each in branches], value)
            )
    merged: Schema = {}
    for part in [*flat, schema]:
        merged = _merge(merged, part)
    return merged


def _merge(base: Schema, over: Schema) -> Schema:
    merged = base | over
    first, second = _get(base, "properties", dict), _get(over, "properties", dict)
    if first:
        shared = {key: {"allOf": [first[key], second[key]]} for key in first if key in second}
        merged["properties"] = first | second | shared
    merged["required"] = _get(base, "required", list) + _get(over, "required", list)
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


def _settle(branches: list[Schema], value: Any) -> Schema:
    """The alternative that describes the value best, or one choice if all are constants."""
    null = {"nullable": True} if any(map(_takes_null, branches)) else {}
    branches = [branch for branch in branches if _types(branch) != ["null"]]
    if len(branches) > 1 and all(map(_options, branches)):
        return null | {
            "enum": [option for branch in branches for option in _options(branch)],
            "enumNames": [
                branch.get("title") if len(_options(branch)) == 1 else None
                for branch in branches
                for _ in _options(branch)
            ],
        }
    return max(branches, key=lambda branch: _likeness(branch, value), default={}) | null


def _likeness(branch: Schema, value: Any) -> tuple[int, ...]:
    types = _types(branch)
    fits = is_unset(value) or type_of(value) in types or (type(value) is int and "integer" in types)
    if not isinstance(value, dict):
        # The widest alternative wins, so that every allowed value can be typed.
        return (fits, not _options(branch), "format" not in branch, types != ["integer"])
    properties = _get(branch, "properties", dict)
    tags = {key: _options(part) for key, part in properties.items() if isinstance(part, dict)}
    wrong_tags = sum(1 for key in value if tags.get(key) and value[key] not in tags[key])
    missing = sum(1 for key in _get(branch, "required", list) if str(key) not in value)
    return (fits, -wrong_tags, -missing, len(properties.keys() & value.keys()))
