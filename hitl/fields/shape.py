"""What a schema says about one value, with references followed and alternatives settled."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from hitl.domain.values import Schema, same, title_of
from hitl.fields.hidden import reveal
from hitl.fields.schemas import (
    BRANCH_TITLE,
    alternatives,
    keyword_of,
    likeness,
    options_of,
    takes_null,
    type_of,
    types_of,
)
from hitl.i18n import N_, _, stored

Path = tuple[str | int, ...]


@dataclass(frozen=True)
class Shape:
    """One value's keywords, flattened. A keyword that is malformed counts as missing."""

    keywords: Schema
    root: Any
    branches: tuple[Schema, ...] = ()
    """Every alternative of a union, of which `keywords` suits the value best."""
    english: bool = False
    """Whether its words stay in English whoever is looking, as those that are stored must."""

    @classmethod
    def of(cls, schema: Any, value: Any, root: Any = None) -> "Shape":
        root = schema if root is None else root
        branches = alternatives(schema, root)
        if len(branches) == 1:
            return cls(branches[0], root)
        return cls(max(branches, key=lambda each: likeness(each, value)), root, tuple(branches))

    def get(self, keyword: str, expected: type) -> Any:
        return keyword_of(self.keywords, keyword, expected)

    @property
    def types(self) -> list[str]:
        """The types that are allowed, other than null. Empty if the schema does not say."""
        return [name for name in types_of(self.keywords) if name != "null"]

    @property
    def nullable(self) -> bool:
        return takes_null(self.keywords)

    @property
    def properties(self) -> Schema:
        return keyword_of(self.keywords, "properties", dict)  # type: ignore[no-any-return]

    @property
    def options(self) -> list[Any]:
        return [option for option in options_of(self.keywords) if option is not None]

    @property
    def is_map(self) -> bool:
        """Whether an object takes keys of the person's own choosing."""
        others = self.keywords.get(
            "additionalProperties", self.keywords.get("unevaluatedProperties")
        )
        if self.get("patternProperties", dict):
            return True
        return "properties" not in self.keywords if others is None else others is not False

    @property
    def tags(self) -> dict[str, Any]:
        """The properties whose one possible value tells this branch of a union from the others."""
        keys = self.properties if BRANCH_TITLE in self.keywords else {}
        options = {key: self.child(key, None).options for key in keys}
        return {key: values[0] for key, values in options.items() if len(values) == 1}

    def say(self, words: str) -> str:
        """A title or a label, and never a value, in the language that this shape speaks."""
        return words if self.english else stored(words)

    def option_title(self, value: Any) -> str:
        """The schema's own name for one of the options, if it gives one."""
        named = zip(options_of(self.keywords), self.get("enumNames", list), strict=False)
        titles = (str(name) for option, name in named if name and same(option, value))
        return self.say(next(titles, ""))

    def child(self, key: str | int, value: Any) -> "Shape":
        """The shape of what an object holds under a key, or a list at an index."""
        schema = self._item(key) if isinstance(key, int) else self._property(key)
        child = Shape.of(schema, value, self.root)
        return replace(child, english=True) if self.english else child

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
            return f"Item {key + 1}" if self.english else _("Item {number}", number=key + 1)
        # A map's keys are data, where "Content-Type" must not read as "Content type".
        is_data = key not in self.properties and "object" in self.types and self.is_map
        name = self._titles.get(key) or (key if is_data else title_of(key)).strip()
        return reveal(name if is_data else self.say(name), self.english) or self.say(
            N_("(no name)")
        )

    def labels(self, keys: Iterable[str]) -> dict[str, str]:
        """A label for each key. Keys that would read alike keep their own spelling."""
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
