"""What a graph takes as its input: messages with other inputs beside them, or a start form."""

from typing import Any, get_args, get_origin

from langchain_core.messages import BaseMessage
from langgraph.graph import add_messages
from typing_extensions import is_typeddict

from hitl.agent import Inputs
from hitl.connectors.langgraph.loading import schemas
from hitl.connectors.langgraph.loading.context import Graph
from hitl.domain.values import Schema, plain


def start_form(graph: Graph) -> Schema | None:
    """Return the schema of the graph's input, or None if the graph takes messages."""
    builder = getattr(graph, "builder", None)
    if builder and "messages" in builder.schemas[builder.input_schema]:
        return None
    try:
        schema: Schema = plain(graph.get_input_jsonschema())
    except Exception:  # a type with no JSON Schema, or `typing.TypedDict` before Python 3.12
        by_field = builder and schemas.has_fields(builder.input_schema)
        schema = schemas.json_schema(builder.input_schema) if builder and by_field else {}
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
    if not schemas.has_fields(cls):
        return Inputs()
    keys = [
        key
        for key, hint in schemas.annotations(cls).items()
        if key != "messages" and not key.startswith("_") and not _holds_messages(hint)
        if not builder or key in builder.channels  # LangGraph computes the others itself
    ]
    if not keys:
        return Inputs()
    whole = schemas.json_schema(cls, keys)
    schema: Schema = {key: whole[key] for key in ("type", "properties", "$defs") if key in whole}
    # A key with a reducer starts out empty, and nothing enforces a TypedDict's optional value.
    unset = [
        key
        for key in whole["required"]
        if not (builder and builder.channels[key].is_available())
        if not (is_typeddict(cls) and schemas.takes_none(whole, key))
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
