"""Checks the context that a person gives a thread, and keeps its secrets out of sight."""

import re
from collections.abc import Mapping
from typing import Any

import sqlalchemy as sa

from hitl import forms
from hitl.agent import Agent
from hitl.db import secrets
from hitl.domain import events, limits
from hitl.domain.thread import REQUESTER_KEYS, Thread
from hitl.domain.values import Schema, is_json
from hitl.errors import DeskError
from hitl.forms.masking import MASK, SecretMask, is_secret, scrub
from hitl.forms.shape import Shape
from hitl.i18n import _
from hitl.runs import messaging

# Contexts seldom mark their credentials, and many have no schema to mark them in.
_SECRET_NAME = re.compile(
    r"((api|access|secret|private)[_-]?key|secret|password|token|authorization)$", re.IGNORECASE
)


def checked(agent: Agent, given: Any, requester: str) -> dict[str, Any]:
    """Return the values to keep with a thread, or raise `DeskError` if they do not fit."""
    if not isinstance(given, Mapping):
        raise DeskError(_("The context must be a JSON object."))
    values = dict(given)
    if too := limits.excess(values):
        raise DeskError(_("The context is {excess}.", excess=events.show(too)))
    if not is_json(values):
        raise DeskError(_("The context holds a value that is not JSON."))
    if reserved := [key for key in values if agent.context.is_reserved(key)]:
        raise DeskError(_("The context cannot set “{key}”: the desk does.", key=reserved[0]))
    context = agent.context
    if context.user_key in values:
        values["user_id"] = values.pop(context.user_key)
    declared = {key: value for key, value in values.items() if key not in REQUESTER_KEYS}
    if "user_id" in values and context.user_key in context.keys:
        declared[context.user_key] = values["user_id"]
    if problems := forms.problems(context.schema, declared):
        raise DeskError(
            _("The settings do not fit. {problems}", problems=forms.summarize(problems))
        )
    must_be_complete(agent, values, requester)
    try:
        context.build(values, requester)
    except DeskError as error:
        raise DeskError(scrub(str(error), find_secrets(agent, values))) from None
    return values


def must_be_complete(agent: Agent, values: Mapping[str, Any], requester: str) -> None:
    """Raise `DeskError` if the agent's context requires a value that is not among these."""
    if missing := agent.context.missing(values, requester):
        raise DeskError(messaging.describe_missing(agent.context.schema, missing))


def form(agent: Agent, requester: str) -> Schema | None:
    """Return the schema of the settings that a person may fill in, or None if there are none.

    Where the agent lists no settings and takes any, the person gives their names too.
    """
    context = agent.context
    schema, properties = context.schema, {}
    if not schema.get("properties") and schema.get("additionalProperties") is not False:
        return {"type": "object", "additionalProperties": True, "required": []}
    for key, part in schema.get("properties", {}).items():
        if key in (*REQUESTER_KEYS, context.user_key):
            continue
        properties[key] = {**part}
        shape = Shape.of(schema, {}).child(key, "")
        secret = is_secret(shape) or (_SECRET_NAME.search(key) and "string" in shape.types)
        if secret:
            properties[key]["writeOnly"] = True
        if secret or key in context.preset:
            properties[key].pop("default", None)
        elif "default" in part:
            properties[key]["default"] = _mask_by_name(part["default"], [])
    required = [key for key in context.missing({}, requester) if key in properties]
    return {**schema, "properties": properties, "required": required} if properties else None


def masked(tx: sa.Connection, agent: Agent | None, thread: Thread) -> dict[str, Any]:
    """Return the thread's context with its secrets masked. Without the agent, mask every value."""
    schema = agent.context.schema if agent else {"writeOnly": True}
    values: dict[str, Any] = _mask_by_name(SecretMask(schema, thread.context or {}).shown, [])
    return secrets.masked(tx, thread.id, values)


def find_secrets(agent: Agent, values: Mapping[str, Any]) -> list[str]:
    """Return the secrets among the values, which the thread must not repeat."""
    found = SecretMask(agent.context.schema, dict(values)).texts
    named: list[str] = []
    _mask_by_name(dict(values), named)
    return found + SecretMask({"writeOnly": True}, named).texts


def _mask_by_name(value: Any, found: list[str], name: str = "") -> Any:
    """Return the value with a mask for each text that is named like a secret, added to `found`."""
    if isinstance(value, dict):
        return {key: _mask_by_name(item, found, key) for key, item in value.items()}
    if isinstance(value, list):
        return [_mask_by_name(item, found, name) for item in value]
    if value and isinstance(value, str) and _SECRET_NAME.search(name):
        found.append(value)
        return MASK
    return value
