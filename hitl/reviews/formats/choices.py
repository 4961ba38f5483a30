"""The format of questions with choices: several on one card, as Deep Agents' `ask_user` puts them.

The card's form has a field for each question. A question with choices also offers "Other", which
brings up a field for the person's own words.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from hitl.domain.decisions import Decision, Respond
from hitl.domain.events import Event
from hitl.domain.review import StoredAction
from hitl.domain.values import Schema, plain
from hitl.i18n import N_
from hitl.reviews.formats.base import UNANSWERABLE, RaisedInterrupt
from hitl.reviews.formats.questions import read_question

_OTHER = N_("Other")
_TAKES_SEVERAL = ("multi_select", "multiSelect", "multiple", "allow_multiple")


@dataclass(frozen=True)
class _Question:
    number: int
    text: str
    options: list[dict[str, str]]  # each has a `value` and a `label`, and may have a `description`
    takes_several: bool
    is_required: bool

    @property
    def key(self) -> str:
        return f"{self.number}. {self.text}"

    @property
    def other_key(self) -> str:
        return f"{self.number}. {_OTHER}"


def read_choices(interrupt: RaisedInterrupt) -> list[StoredAction] | None:
    """Return one question, whose answer has a field for each of the payload's."""
    value = plain(interrupt.value)
    if not (questions := _questions(value)):
        return None
    schema: Schema = {"type": "object", "properties": {}, "required": [q.key for q in questions]}
    for question in questions:
        schema["properties"][question.key] = _field(question)
        if question.options:
            own_words = {"type": "string", "title": f"{question.text} ({_OTHER})", "minLength": 1}
            schema["properties"][question.other_key] = own_words
            schema.setdefault("allOf", []).extend(_rules_for_other(question))
    rest = {k: v for k, v in value.items() if k not in ("type", "questions", "tool_call_id")}
    [about] = read_question(RaisedInterrupt(rest))
    event = None if about.description else Event("questions_asked")
    text, allowed = about.description or str(event), ["reject", "respond"]
    return [
        StoredAction(
            "question", "question", text, about.args, schema, allowed, description_event=event
        )
    ]


def answer_choices(interrupt: RaisedInterrupt, decisions: list[Decision]) -> Any:
    """Return one text for each question to `ask_user`, and to others the answers by question."""
    [decision] = decisions
    if not isinstance(decision, Respond):
        return UNANSWERABLE
    value = plain(interrupt.value)
    given = [(one.text, _answer(one, decision.message)) for one in _questions(value)]
    if value.get("type") != "ask_user":
        return {"answers": dict(given)}
    texts = [a if isinstance(a, str) else json.dumps(a, ensure_ascii=False) for _, a in given]
    return {"status": "answered", "answers": texts}


def _questions(value: Any) -> list[_Question]:
    """Return the payload's questions, or none if any of them cannot be read."""
    listed = value.get("questions") if isinstance(value, Mapping) else None
    found = []
    for number, item in enumerate(listed if isinstance(listed, list) else [], 1):
        one = item if isinstance(item, Mapping) else {"question": item}
        offered = one.get("choices") or one.get("options") or []
        options = list(map(_option, offered)) if isinstance(offered, list) else [{}]
        if not (isinstance(one.get("question"), str) and all(options)):
            return []
        several = any(one.get("type") == name or one.get(name) is True for name in _TAKES_SEVERAL)
        found.append(
            _Question(number, one["question"], options, several, one.get("required") is not False)
        )
    is_known = found and (value.get("type") == "ask_user" or any(one.options for one in found))
    return found if is_known else []


def _option(given: Any) -> dict[str, str]:
    one = given if isinstance(given, Mapping) else {"value": given}
    texts = {key: item for key, item in one.items() if isinstance(item, str)}
    value = texts.get("value") or texts.get("label")
    return {"value": value, "label": value, **texts} if value else {}


def _field(question: _Question) -> Schema:
    field: Schema = {"type": "string", "minLength": 1}
    if question.options:
        labels = {one["value"]: one["label"] for one in question.options} | {_OTHER: _OTHER}
        field = {"enum": list(labels), "enumNames": list(labels.values())}
        if question.takes_several:
            field = {"type": "array", "items": field, "minItems": int(question.is_required)}
    if not question.is_required:
        field = {"anyOf": [field, {"type": "null"}]}
    notes = [f"{o['label']}: {o['description']}" for o in question.options if o.get("description")]
    return {**field, "title": question.text, **({"description": "\n".join(notes)} if notes else {})}


def _rules_for_other(question: _Question) -> list[Schema]:
    """Return the rules that "Other" needs its words, and that the words need "Other"."""
    other: Schema = {"const": _OTHER}
    other = {"type": "array", "contains": other} if question.takes_several else other
    picked = {"properties": {question.key: other}, "required": [question.key]}
    written = {"required": [question.other_key]}
    return [{"if": picked, "then": written}, {"if": written, "then": picked}]


def _answer(question: _Question, form: Mapping[str, Any]) -> str | list[str]:
    given = form[question.key]
    own_words = {_OTHER: form.get(question.other_key, _OTHER)}
    if question.options and question.takes_several:
        return [own_words.get(one, one) for one in given or []]
    return str(own_words.get(given, given or ""))
