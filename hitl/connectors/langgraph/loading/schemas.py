"""Describes a graph's state or context class as JSON Schema, one field at a time.

Pydantic refuses a whole class for one field that has no JSON form, such as a client or a model.
"""

import dataclasses
import inspect
from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import Annotated, Any, NotRequired, Required, get_args, get_origin

from pydantic import AliasChoices, BaseModel, TypeAdapter
from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import PydanticOmit, to_jsonable_python
from typing_extensions import ReadOnly, get_type_hints, is_typeddict

from hitl.domain.values import Schema, plain
from hitl.forms.shape import Shape


class _Unresolved:
    """Stands for a type that cannot be looked up, and has no JSON form."""


class _OmitUnsupported(GenerateJsonSchema):
    ignored_warning_kinds = {"skipped-choice", "non-serializable-default"}  # noqa: RUF012

    def handle_invalid_for_json_schema(self, schema: Any, error_info: str) -> Any:
        raise PydanticOmit


def has_fields(cls: Any) -> bool:
    """Return whether this is a Pydantic model, a dataclass or a TypedDict."""
    return isinstance(cls, type) and (
        issubclass(cls, BaseModel) or dataclasses.is_dataclass(cls) or is_typeddict(cls)
    )


def json_schema(cls: type, keys: Collection[str] | None = None) -> Schema:
    """Return the schema of the class, or of only these keys.

    A field with no JSON form is left out of `properties`, but stays in `required`.
    """
    hints = {key: hint for key, hint in annotations(cls).items() if keys is None or key in keys}
    needed = [key for key in _required(cls) if key in hints]
    if issubclass(cls, BaseModel):
        with suppress(Exception):  # a model that is not fully defined is described by field
            schema: Schema = plain(cls.model_json_schema(schema_generator=_OmitUnsupported))
            listed = {
                key: part for key, part in schema.get("properties", {}).items() if key in hints
            }
            return {**schema, "properties": listed, "required": needed}
    properties: Schema = {}
    definitions: Schema = {}
    for name, annotation in hints.items():
        if (part := _field_schema(annotation)) is not None:
            definitions.update(part.pop("$defs", {}))
            properties[name] = part
    for field in dataclasses.fields(cls) if dataclasses.is_dataclass(cls) else ():
        if field.name in properties:
            if isinstance(about := field.metadata.get("description"), str):
                properties[field.name].setdefault("description", about)
            if field.default is not dataclasses.MISSING:
                with suppress(ValueError):
                    properties[field.name]["default"] = plain(to_jsonable_python(field.default))
    return {"type": "object", "properties": properties, "required": needed, "$defs": definitions}


def annotations(cls: type) -> dict[str, Any]:
    """Return the type of each field that the class takes."""
    if issubclass(cls, BaseModel):
        return {key_of(cls, name): f.annotation for name, f in cls.model_fields.items()}
    hints = {
        name: _resolved(hint, base.__module__)
        for base in reversed(cls.__mro__)
        for name, hint in inspect.get_annotations(base).items()
    }
    if dataclasses.is_dataclass(cls):
        return {f.name: hints[f.name] for f in dataclasses.fields(cls) if f.init}
    return hints


def key_of(cls: Any, name: str) -> str:
    """Return the key under which the class takes a field, which in Pydantic may be an alias."""
    is_model = isinstance(cls, type) and issubclass(cls, BaseModel)
    alias = (
        cls.model_fields[name].validation_alias if is_model and name in cls.model_fields else None
    )
    if isinstance(alias, AliasChoices):
        alias = alias.choices[0]
    return alias if isinstance(alias, str) else name


def typed(cls: type, values: Mapping[str, Any]) -> dict[str, Any]:
    """Return JSON values as the fields' own types, such as dates, enums and secrets."""
    hints, result = annotations(cls), dict(values)
    for name in values.keys() & hints.keys():
        # What Pydantic cannot convert was checked against its JSON Schema, and stays as it is.
        with suppress(Exception):
            result[name] = TypeAdapter(_without_marks(hints[name])).validate_python(values[name])
    return result


def takes_none(schema: Schema, key: str) -> bool:
    """Return whether this property of the schema may be null."""
    return Shape.of(schema, {}).child(key, None).nullable


def _required(cls: type) -> list[str]:
    if issubclass(cls, BaseModel):
        return [key_of(cls, name) for name, f in cls.model_fields.items() if f.is_required()]
    if dataclasses.is_dataclass(cls):
        unset = dataclasses.MISSING
        fields = dataclasses.fields(cls)
        return [f.name for f in fields if f.init and f.default is unset is f.default_factory]
    # `__required_keys__` overlooks these marks when annotations are postponed.
    declared = getattr(cls, "__required_keys__", ())
    return [
        name
        for name, hint in annotations(cls).items()
        if get_origin(hint) is Required
        or (name in declared and get_origin(hint) is not NotRequired)
    ]


def _resolved(hint: Any, module: str) -> Any:
    """Return the type that an annotation names, also if it is written as text."""
    holder = type("Holder", (), {"__annotations__": {"it": hint}, "__module__": module})
    try:
        return get_type_hints(holder, include_extras=True)["it"]
    except (NameError, TypeError):  # such as a type that is imported only for type checkers
        return _Unresolved


def _without_marks(annotation: Any) -> Any:
    """Return the type without the marks that only a TypedDict may carry."""
    origin, args = get_origin(annotation), get_args(annotation)
    if origin in (Required, NotRequired, ReadOnly):
        return _without_marks(args[0])
    return Annotated[(_without_marks(args[0]), *args[1:])] if origin is Annotated else annotation


def _field_schema(annotation: Any) -> Schema | None:
    try:
        found: Schema = plain(TypeAdapter(_without_marks(annotation)).json_schema())
    except Exception as error:
        # Before Python 3.12, Pydantic refuses `typing.TypedDict`, though JSON can carry one.
        return {} if getattr(error, "code", "") == "typed-dict-version" else None
    return found
