"""Applies the titles and labels that the operator gave to tools in `hitl.toml`."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from hitl.domain.review import StoredAction, StoredReview
from hitl.domain.values import title_of
from hitl.forms.shape import infer
from hitl.i18n import _
from hitl.settings import ToolDisplay

Displays = Mapping[str, ToolDisplay]


def title(name: str, displays: Displays) -> str:
    """Return what a reviewer calls the tool or action of this name."""
    return (name in displays and displays[name].title) or _(title_of(name))


def labelled(review: StoredReview, displays: Displays) -> StoredReview:
    """Return the review for showing, with the operator's labels as titles in its schemas."""
    return replace(review, actions=[_action(action, displays) for action in review.actions])


def _action(action: StoredAction, displays: Displays) -> StoredAction:
    if action.kind == "question" or action.name not in displays:
        return action
    if not (labels := displays[action.name].labels):
        return action
    schema = action.schema or {}
    if not schema.get("properties") and not schema.keys() & {"$ref", "allOf", "anyOf", "oneOf"}:
        schema = {**schema, **infer([action.args])}
    return replace(action, schema=_titled(schema, labels))


def _titled(node: Any, labels: Mapping[str, str]) -> Any:
    if isinstance(node, list):
        return [_titled(item, labels) for item in node]
    if not isinstance(node, dict):
        return node
    copy = {key: _titled(item, labels) for key, item in node.items()}
    if isinstance(properties := copy.get("properties"), dict):
        for key in properties.keys() & labels.keys():
            if isinstance(properties[key], dict):
                properties[key]["title"] = labels[key]
    return copy
