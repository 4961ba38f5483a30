"""What a graph takes besides messages: its context and inputs, described as JSON Schema.

Fields are described one by one, because Pydantic refuses a whole class for one that has no JSON
form, such as a client or a model.

As on LangGraph's Agent Server, a thread's values reach the graph twice: as `runtime.context`, and
in `config["configurable"]`, where older graphs look for them.
"""

import dataclasses
import inspect
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from typing import Annotated, Any, NotRequired, Required, get_args, get_origin

from langchain_core.messages import BaseMessage, HumanMessage
from langgraph.graph import add_messages
from langgraph.pregel import Pregel
from pydantic import AliasChoices, BaseModel, TypeAdapter, ValidationError
from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import PydanticOmit, to_jsonable_python
from typing_extensions import ReadOnly, get_type_hints, is_typeddict

from hitl import forms
from hitl.agent import Agent, ContextSpec, Inputs
from hitl.domain.thread import REQUESTER_KEYS, Thread
from hitl.domain.values import Schema, plain
from hitl.errors import DeskError
from hitl.forms.shape import Shape
from hitl.i18n import _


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


Graph = Pregel[Any, Any, Any, Any]

_RESERVED = ("thread_id", "run_id", "task_id", "assistant_id", "graph_id")
_RESERVED_PREFIXES = ("__", "checkpoint_", "langgraph_")


class DeclaredContext(ContextSpec):
    """The context of a LangGraph graph, here or on a server, as its JSON Schema declares it."""

    def __init__(self, declared: Schema, preset: Mapping[str, Any]) -> None:
        super().__init__()
        self._declared = declared
        self.preset = preset

    @property
    def schema(self) -> Schema:
        schema = {k: v for k, v in self._declared.items() if k not in ("required", "description")}
        if listed := schema.get("properties"):
            schema["properties"] = {
                k: part for k, part in listed.items() if not self.is_reserved(k)
            }
        return schema

    def is_reserved(self, key: str) -> bool:
        return key in _RESERVED or key.startswith(_RESERVED_PREFIXES)

    def _needed(self, class_name: str) -> list[str]:
        """Return the required keys that a graph cannot do without."""
        # Graphs read their older `config_schema` with defaults of their own. LangGraph keeps it in
        # the same attribute as a context schema, so only its name tells the two apart.
        required = [] if "config" in class_name.lower() else self._declared.get("required", [])
        return [key for key in required if not takes_none(self._declared, key)]


class ContextSchema(DeclaredContext):
    """The values that a graph takes as its context. With no class, it takes any."""

    def __init__(self, graph: Graph) -> None:
        self.cls = _context_class(graph)
        declared = json_schema(self.cls) if self.cls else {"type": "object"}
        super().__init__(declared, (graph.config or {}).get("configurable") or {})
        # LangGraph fails on any context if the schema is, say, `dict[str, str]`.
        self._takes_context = isinstance(graph.context_schema, type | None)
        self.user_key = key_of(self.cls, "user_id")
        self.keys = list(annotations(self.cls)) if self.cls else []

    def is_reserved(self, key: str) -> bool:
        return key not in REQUESTER_KEYS and super().is_reserved(key)

    def missing(self, values: Mapping[str, Any], requester: str) -> list[str]:
        needed: list[str] = self._declared.get("required", [])
        if self.cls and is_typeddict(self.cls):  # any other class enforces its required keys
            needed = self._needed(self.cls.__name__)
        supplied = self._arguments(values, requester, "")
        return [key for key in needed if key not in supplied]

    def build(self, values: Mapping[str, Any], requester: str, thread_id: str = "") -> Any:
        if self.cls is None:
            return super().build(values, requester)
        arguments = self._arguments(values, requester, thread_id)
        try:
            if issubclass(self.cls, BaseModel):
                return self.cls.model_validate(arguments)
            return self.cls(**typed(self.cls, arguments))
        except Exception as error:  # the class is the agent's own code
            raise DeskError(
                _("The assistant cannot start with these settings: {cause}", cause=_cause(error))
            ) from error

    def for_run(self, thread: Thread) -> Any:
        """Return the value for `context=` in this thread's runs."""
        if not self._takes_context:
            return None
        return self.build(thread.context or {}, thread.started_by, thread.id)

    def configurable(self, thread: Thread) -> dict[str, Any]:
        """Return the `configurable` part of the config for this thread's runs."""
        who = {key: thread.started_by for key in REQUESTER_KEYS if key not in self.preset}
        return {**who, **(thread.context or {}), "thread_id": thread.id}

    def unmet_subgraphs(self, graph: Graph) -> Iterator[tuple[str, list[str]]]:
        """Yield each subgraph that declares context fields which this context lacks."""
        for name, subgraph in _subgraph_nodes(graph):
            cls = subgraph.context_schema
            declared = annotations(cls) if cls and has_fields(cls) else {}
            if lacking := [key for key in declared if key not in self.keys]:
                yield name, lacking

    def _arguments(self, values: Mapping[str, Any], requester: str, thread: str) -> dict[str, Any]:
        found = {key: self.preset[key] for key in self.keys if key in self.preset}
        takes_others = bool(self._declared.get("additionalProperties"))
        found |= {key: value for key, value in values.items() if takes_others or key in self.keys}
        if "thread_id" in self.keys:
            found["thread_id"] = thread
        if self.user_key in self.keys:
            user = {self.user_key: values.get("user_id", self.preset.get("user_id", requester))}
            # A name cannot stand in a field that takes, say, only numbers.
            is_set = "user_id" in values or "user_id" in self.preset
            if is_set or not forms.problems(self.schema, user):
                found |= user
        return found


def turn_input(agent: Agent, message: Any, message_id: str, before: list[Any], **about: str) -> Any:
    """Return the graph's input for a person's message, with the messages `before` it.

    A message that has other inputs is a dict of them, with its own content under "messages".
    `about` becomes its `response_metadata`, which no provider is sent.
    """
    if agent.start_form is not None:
        return message
    given = message if isinstance(message, dict) else {"messages": message}
    own = HumanMessage(given.get("messages", ""), id=message_id, response_metadata=about)
    new = [own] if "messages" in given else []
    return {**given, "messages": [*before, *new]}


def _context_class(graph: Graph) -> type | None:
    """Return the graph's context class, or else a subgraph's, which inherits the context."""
    own = [each.context_schema for each in (graph, *(sub for _name, sub in _subgraph_nodes(graph)))]
    if graph.context_schema is not None:
        own = own[:1]
    else:
        # A node that calls a subgraph may pass it a context itself, so nothing is demanded for it.
        called = [
            getattr(s, "context_schema", None) for _name, s in graph.get_subgraphs(recurse=True)
        ]
        own += [c for c in called if c and has_fields(c) and not _has_required(c)]
    return next(filter(has_fields, own), None)


def _has_required(cls: type) -> bool:
    return bool(json_schema(cls)["required"])


def _subgraph_nodes(graph: Graph) -> Iterator[tuple[str, Graph]]:
    """Yield the subgraphs that are nodes themselves, at any depth."""
    for name, node in graph.nodes.items():
        if isinstance(node.bound, Pregel):
            yield name, node.bound
            yield from _subgraph_nodes(node.bound)


def _cause(error: Exception) -> str:
    if not isinstance(error, ValidationError):
        return str(error) or type(error).__name__
    # Pydantic's own text would quote the values, which may be secret.
    found = [(".".join(map(str, each["loc"])), each["msg"]) for each in error.errors()[:5]]
    return "; ".join(f"{place}: {text}" if place else text for place, text in found)


def start_form(graph: Graph) -> Schema | None:
    """Return the schema of the graph's input, or None if the graph takes messages."""
    builder = getattr(graph, "builder", None)
    if builder and "messages" in builder.schemas[builder.input_schema]:
        return None
    try:
        schema: Schema = plain(graph.get_input_jsonschema())
    except Exception:  # a type with no JSON Schema, or `typing.TypedDict` before Python 3.12
        by_field = builder and has_fields(builder.input_schema)
        schema = json_schema(builder.input_schema) if builder and by_field else {}
    if "messages" in schema.get("properties", {}):
        return None
    if (
        builder
        and builder.input_schema is builder.state_schema
        and is_typeddict(builder.state_schema)
    ):
        schema.pop("required", None)  # the state lists the graph's results too
    return schema


def beside_messages(graph: Graph) -> Inputs:
    """Return the other inputs of a graph that takes messages."""
    builder = getattr(graph, "builder", None)
    cls = builder.input_schema if builder else graph.InputType
    if not has_fields(cls):
        return Inputs()
    keys = [
        key
        for key, hint in annotations(cls).items()
        if key != "messages" and not key.startswith("_") and not _holds_messages(hint)
        if not builder or key in builder.channels  # LangGraph computes the others itself
    ]
    if not keys:
        return Inputs()
    whole = json_schema(cls, keys)
    schema: Schema = {key: whole[key] for key in ("type", "properties", "$defs") if key in whole}
    # A key with a reducer starts out empty, and nothing enforces a TypedDict's optional value.
    unset = [
        key
        for key in whole["required"]
        if not (builder and builder.channels[key].is_available())
        if not (is_typeddict(cls) and takes_none(whole, key))
    ]
    if not builder:
        return Inputs(schema, required=unset)
    # `create_agent` makes its input class out of the state.
    is_state = cls is builder.state_schema or cls.__module__.startswith("langchain.")
    if is_state and is_typeddict(cls):
        return Inputs(schema, unsure=unset, is_state=True)
    return Inputs(schema, required=unset, is_state=is_state)


def takes_message_list(graph: Graph) -> bool:
    """Return False if the graph's "messages" are declared as something else, such as one text."""
    kind = getattr(graph.channels.get("messages"), "ValueType", None)
    return (get_origin(kind) or kind) not in (str, int, float, bool, dict, set)


def _holds_messages(hint: Any) -> bool:
    if hint is add_messages or (isinstance(hint, type) and issubclass(hint, BaseMessage)):
        return True
    return any(map(_holds_messages, get_args(hint)))
