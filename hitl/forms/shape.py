"""Reads what a schema says about one value, following references and patterns."""

import enum
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import islice, product
from typing import Any
from urllib.parse import unquote

import regex  # type: ignore[import-untyped]  # unlike `re`, it knows classes such as \p{L}

from hitl.domain.values import Schema, same, title_of
from hitl.forms.hidden import reveal
from hitl.i18n import N_, _

# A pattern comes from a tool, and may take for ever on some text.
_SECONDS = 1.0
# For each format: texts of which a pattern for it accepts one, and texts that it refuses.
_PROBES = {
    "date": (["2030-12-31"], ["20301231", "2030-1231", "abcd-ef-gh"]),
    "time": (["14:30", "14:30:00"], ["1430", "14:30:00:00", "ab:cd"]),
    "email": (["kim@example.com"], ["kim", "kim.example.com"]),
    "decimal": (["1300.75"], ["1,300.75", "1.3.0", "abc"]),
}


def matches(pattern: str, text: str) -> bool | None:
    """Return whether the pattern is found in the text, or None if it is malformed."""
    try:
        return regex.search(pattern, text, timeout=_SECONDS) is not None
    except TimeoutError:
        return False
    except (regex.error, OverflowError, RecursionError):
        return None


def format_of(pattern: str) -> str:
    """Return the format that a pattern stands for, such as "time", or "" if it is none of ours."""

    def accepts_any(texts: Iterable[str]) -> bool:
        return any(matches(pattern, text) for text in texts)

    for name, (good, bad) in _PROBES.items() if pattern else ():
        if accepts_any(good) and not accepts_any(bad):
            return name
    return ""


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
    """Return the value's JSON type, where an integer is a number too."""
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
    """Return each form that a value may take, as a flat schema. There is always at least one."""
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
    """Simplify a union: null makes the other branches nullable, and constants become one enum."""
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


def match_score(branch: Schema, value: Any) -> tuple[int, ...]:
    """Return how well an alternative describes the value. Higher is better."""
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


Path = tuple[str | int, ...]


@dataclass(frozen=True)
class Shape:
    """One value's keywords, flattened. A keyword that is malformed counts as missing."""

    keywords: Schema
    root: Any
    branches: tuple[Schema, ...] = ()
    """Every alternative of a union, of which `keywords` suits the value best."""
    english: bool = False
    """Whether its labels stay in English in every language. Text that is stored needs this."""

    @classmethod
    def of(cls, schema: Any, value: Any, root: Any = None) -> "Shape":
        root = schema if root is None else root
        branches = alternatives(schema, root)
        if len(branches) == 1:
            return cls(branches[0], root)
        return cls(max(branches, key=lambda each: match_score(each, value)), root, tuple(branches))

    def get(self, keyword: str, expected: type) -> Any:
        return keyword_of(self.keywords, keyword, expected)

    @property
    def types(self) -> list[str]:
        """Return the types that are allowed, other than null. Empty if the schema does not say."""
        return [name for name in types_of(self.keywords) if name != "null"]

    @property
    def nullable(self) -> bool:
        return takes_null(self.keywords)

    @property
    def format(self) -> str:
        """Return the format of a text, which the schema names or its pattern implies."""
        return self.get("format", str) or format_of(self.get("pattern", str))

    @property
    def properties(self) -> Schema:
        return keyword_of(self.keywords, "properties", dict)  # type: ignore[no-any-return]

    @property
    def options(self) -> list[Any]:
        return [option for option in options_of(self.keywords) if option is not None]

    @property
    def is_map(self) -> bool:
        """Return whether an object takes keys of the person's own choosing."""
        others = self.keywords.get(
            "additionalProperties", self.keywords.get("unevaluatedProperties")
        )
        if self.get("patternProperties", dict):
            return True
        return "properties" not in self.keywords if others is None else others is not False

    @property
    def tags(self) -> dict[str, Any]:
        """Return the properties whose one possible value tells this branch from the others."""
        keys = self.properties if BRANCH_TITLE in self.keywords else {}
        options = {key: self.child(key, None).options for key in keys}
        return {key: values[0] for key, values in options.items() if len(values) == 1}

    def translate(self, words: str) -> str:
        """Translate a title or a label, unless this shape's words stay in English."""
        return words if self.english else _(words)

    def option_title(self, value: Any) -> str:
        """Return the schema's own name for one of the options, if it gives one."""
        named = zip(options_of(self.keywords), self.get("enumNames", list), strict=False)
        titles = (str(name) for option, name in named if name and same(option, value))
        return self.translate(next(titles, ""))

    def child(self, key: str | int, value: Any) -> "Shape":
        """Return the shape of what an object holds under a key, or a list at an index."""
        schema = self._item(key) if isinstance(key, int) else self._property(key)
        child = Shape.of(schema, value, self.root)
        return replace(child, english=True) if self.english else child

    def allows(self, key: str) -> bool:
        """Return whether the schema lists the key, or says outright that it takes others."""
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
            return f"Item {key + 1}" if self.english else _("Item {number}", number=key + 1)
        # A map's keys are data, where "Content-Type" must not read as "Content type".
        is_data = key not in self.properties and "object" in self.types and self.is_map
        name = self._titles.get(key) or (key if is_data else title_of(key)).strip()
        return reveal(name if is_data else self.translate(name), self.english) or self.translate(
            N_("(no name)")
        )

    def labels(self, keys: Iterable[str]) -> dict[str, str]:
        """Return a label for each key. Keys whose labels would be equal keep their own spelling."""
        labels = {key: self.label(key) for key in keys}
        uses = Counter(labels.values())
        return {
            key: text if uses[text] == 1 else reveal(key, self.english) or text
            for key, text in labels.items()
        }

    @cached_property
    def _titles(self) -> dict[str, str]:
        # Pydantic titles `customer_id` "Customer Id", and two fields of one class alike.
        titles = {
            key: keyword_of(part, "title", str).strip() for key, part in self.properties.items()
        }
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
            if (found := matches(pattern, key)) is not False:
                return schema if found else {}
        return self.keywords.get("additionalProperties", self.keywords.get("unevaluatedProperties"))

    def _item(self, index: int) -> Any:
        leading = self.get("prefixItems", list) or self.get("items", list)
        return leading[index] if index < len(leading) else self.get("items", dict)


def infer(values: list[Any]) -> Schema:
    """Return the schema that the values' own types imply. Null implies nothing."""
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
