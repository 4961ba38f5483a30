"""The format of a scenario file, and reading one with errors that name the line."""

import base64
import difflib
import json
import re
from collections.abc import Callable
from datetime import date
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

import yaml
from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)

from hitl import textfiles
from hitl.lab.leeway import Leeway
from hitl.lab.notation import items, line_of, pairs, parse, text_of, value_of
from hitl.lab.scenario import KEYS, MARKER, Exchange, Scenario, Step
from hitl.textfiles import LineError

_MARKER_LINE = re.compile(rb"(?:^|\r)[^\w#\n]*" + MARKER.encode(), re.M | re.I)
_ACTION_KEYS = ("args", "args_include", "may_vary", "decision", "answer")
_REVIEW_KEYS = (*_ACTION_KEYS, "reason", "changes", "removes")
# Each key that starts a step, with the other keys that such a step may have.
_STEP_KEYS = {
    "user": ("attachments", "sent_on"),
    "call": (*_REVIEW_KEYS, "result", "error", "output", "required"),
    "never": ("args", "args_include", "may_vary"),
    "question": _ACTION_KEYS,
    "plan": _REVIEW_KEYS,
    "delivery": _REVIEW_KEYS,
    "together": (),
    "reply_contains": (),
    "reply_like": (),
    "stop": ("may_fail",),
}
_KINDS = {key: kind for kind, key in KEYS.items()}
_NEEDS_DECISION = {"reason": "reject", "answer": "respond", "changes": "edit", "removes": "edit"}


def read(path: Path) -> Scenario:
    """Return the scenario in this file, or raise `SetupError`."""
    with textfiles.opened(path) as text:
        return from_text(text, path)


def from_text(text: str, path: Path = Path()) -> Scenario:
    """Return the scenario in this text, or raise `LineError`."""
    file = _File.model_validate(parse(text))
    free, line = file.lookups == "free", file.line_of("agent")
    exchanges = _exchanges(file.steps, free)
    return Scenario(path, file.title, file.agent.strip(), line, exchanges, file.context, free)


def is_scenario(path: Path) -> bool:
    """Return whether the file is meant as a scenario. An unreadable one may be, so it counts."""
    try:
        # Without its zero bytes, the key is the same in every encoding.
        return bool(_MARKER_LINE.search(path.read_bytes().replace(b"\0", b"")))
    except OSError:
        return True


# The models take YAML nodes, since a node knows its line and its text as it was typed.


def _nonblank(node: yaml.Node) -> str:
    if not (text := text_of(node)).strip():
        raise LineError(line_of(node), "a text is empty")
    return text


def _mapping(node: yaml.Node, what: str = "the values") -> dict[str, Any]:
    return {name: value_of(item) for name, (_, item) in pairs(node, what).items()}


def _arguments(node: yaml.Node) -> dict[str, Any] | None:
    return None if node.value == "any" else _mapping(node, "the arguments")


def _message(node: yaml.Node) -> Any:
    return text_of(node) if isinstance(node, yaml.ScalarNode) else value_of(node)


def _day(node: yaml.Node) -> date:
    try:
        return date.fromisoformat(text_of(node))
    except ValueError:
        raise LineError(line_of(node), "write the date as in 2031-01-31") from None


def _attachments(node: yaml.Node) -> dict[str, bytes]:
    files = {}
    for name, (line, item) in pairs(node, "the attachments").items():
        if isinstance(item, yaml.ScalarNode):
            files[name] = text_of(item).encode()
            continue
        try:
            files[name] = base64.b64decode(_mapping(item)["base64"])
        except (KeyError, TypeError, ValueError):
            raise LineError(line, "an attachment is its text, or “base64:” and its bytes") from None
    return files


def _result(node: yaml.Node) -> str:
    if isinstance(node, yaml.ScalarNode):
        return text_of(node)
    return json.dumps(value_of(node), ensure_ascii=False)


def _one_or_more(node: yaml.Node) -> list[yaml.Node]:
    return list(node.value) if isinstance(node, yaml.SequenceNode) else [node]


_Text = Annotated[str, BeforeValidator(text_of)]
_Nonblank = Annotated[str, BeforeValidator(_nonblank)]
_Arguments = Annotated[dict[str, Any] | None, BeforeValidator(_arguments)]
_Result = Annotated[str | None, BeforeValidator(_result)]
_Reply = Annotated[tuple[int, str], BeforeValidator(lambda node: (line_of(node), _nonblank(node)))]
_Decision = Annotated[
    Literal["approve", "edit", "reject", "respond", "stop"],
    BeforeValidator(lambda node: text_of(node).strip().lower()),
]


class _Mapping(BaseModel):
    """A YAML mapping with fixed keys, which remembers the line of each."""

    model_config = ConfigDict(extra="forbid", arbitrary_types_allowed=True)
    what: ClassVar[str]
    _lines: dict[str | None, int]

    def line_of(self, key: str | None = None) -> int:
        """Return the line of this key, or without one, the line where the mapping starts."""
        return self._lines[key]

    @model_validator(mode="wrap")
    @classmethod
    def _from_node(cls, node: yaml.Node, validate: Callable[[Any], Self]) -> Self:
        given = pairs(node, cls.what)
        try:
            model = validate({key: item for key, (_, item) in given.items()})
        except ValidationError as invalid:
            # A mistyped key also makes the right one missing, so it is reported first.
            error = min(invalid.errors(), key=lambda error: error["type"] != "extra_forbidden")
            key = str(error["loc"][0])
            if error["type"] == "missing":
                raise LineError(line_of(node), f"{cls.what} needs “{key}:”") from None
            cause = f"“{key}” is one of {error.get('ctx', {}).get('expected')}"
            if error["type"] == "extra_forbidden":
                known = [field.alias or name for name, field in cls.model_fields.items()]
                near = difflib.get_close_matches(key.lower(), known, 1)
                hint = f". The nearest is “{near[0]}”" if near else ""
                cause = f"{cls.what} takes no “{key}”{hint}"
            elif error["type"] != "literal_error":
                cause = f"“{key}” cannot be read ({error['msg']})"
            raise LineError(given[key][0], cause) from None
        model._lines = {None: line_of(node), **{key: line for key, (line, _) in given.items()}}
        return model


class _WrittenStep(_Mapping):
    """One item of `steps`. It has one key of `_STEP_KEYS`, and those that go with that one."""

    what = "a step"
    user: Annotated[Any, BeforeValidator(_message)] = ""
    attachments: Annotated[dict[str, bytes], BeforeValidator(_attachments)] = {}
    sent_on: Annotated[date | None, BeforeValidator(_day)] = None
    never: _Nonblank = ""
    reply_like: _Nonblank = ""
    may_vary: Annotated[dict[str, Leeway], BeforeValidator(_mapping)] = {}
    output: Annotated[dict[str, Any], BeforeValidator(_mapping)] = {}
    call: _Nonblank = ""
    question: _Text = ""
    plan: _Nonblank = ""
    delivery: _Nonblank = ""
    together: Annotated[list[yaml.Node], BeforeValidator(items)] = []
    reply_contains: Annotated[list[_Reply], BeforeValidator(_one_or_more)] = []
    stop: Annotated[Any, BeforeValidator(value_of)] = None
    may_fail: Annotated[bool, BeforeValidator(value_of)] = False
    required: Annotated[bool, BeforeValidator(value_of)] = False
    args: _Arguments = None
    args_include: _Arguments = None
    decision: _Decision | None = None
    reason: _Text | None = None
    answer: yaml.Node | None = None  # any value for a question, and otherwise text
    changes: Annotated[dict[str, Any], BeforeValidator(_mapping)] = {}
    removes: Annotated[list[_Text], BeforeValidator(_one_or_more)] = []
    result: _Result = None
    error: _Result = None

    def kind_key(self) -> str:
        """Return the key that says what kind of step this is, and check the others against it."""
        given = [key for key in self._lines if key]
        if not (kind := next((key for key in given if key in _STEP_KEYS), None)):
            raise LineError(self.line_of(), f"a step needs one of {', '.join(_STEP_KEYS)}")
        for key in given:
            if key in _STEP_KEYS and key != kind:
                raise LineError(self.line_of(key), f"“{key}” starts a step. Put “- ” before it")
            if key not in (kind, *_STEP_KEYS[kind]):
                raise LineError(self.line_of(key), f"a “{kind}” step takes no “{key}”")
        return kind

    def to_step(self) -> Step:
        """Return the action that this step expects."""
        key = self.kind_key()
        if key not in _KINDS:
            raise LineError(self.line_of(), f"“{key}” cannot be inside “together”")
        decision = self.decision or ("respond" if key == "question" else None)
        self._check_keys(key, decision)
        read_answer = value_of if key == "question" else text_of
        return Step(
            self.line_of(),
            _KINDS[key],
            self.question if key == "question" else getattr(self, key).strip(),
            args=self.args_include if self.args is None else self.args,
            partial="args_include" in self.model_fields_set,
            decision=decision,
            message=read_answer(self.answer) if self.answer else self.reason,
            changes=self.changes,
            removes=self.removes,
            output=self.output,
            may_vary=self.may_vary,
            result=self.error if self.result is None else self.result,
            failed=self.error is not None,
            required=self.required,
        )

    def _check_keys(self, key: str, decision: str | None) -> None:
        given, line = self.model_fields_set, self.line_of()
        for one, other in (("args", "args_include"), ("result", "error")):
            if given >= {one, other}:
                raise LineError(line, f"give “{one}” or “{other}”, not both")
        for name, needed in _NEEDS_DECISION.items():
            if name in given and decision != needed:
                raise LineError(self.line_of(name), f"“{name}” goes with “decision: {needed}”")
        if decision == "respond" and "answer" not in given:
            raise LineError(line, f"this {key} needs “answer”")
        if decision == "edit" and not given & {"changes", "removes"}:
            raise LineError(line, "an edit needs “changes” or “removes”")
        outcome = given & {"result", "error"}
        if outcome and decision not in (None, "approve", "edit"):
            cause = f"after “{decision}” a call does not run. Remove this"
            raise LineError(self.line_of(outcome.pop()), cause)
        if not (outcome or decision):
            needed = "“result”, “error” or “decision”" if key == "call" else "“decision”"
            raise LineError(line, f"this {key} needs {needed}")


class _File(_Mapping):
    what = "a scenario"
    title: _Text = Field(alias="hitl_scenario")
    agent: _Nonblank
    steps: Annotated[list[_WrittenStep], BeforeValidator(items)]
    context: Annotated[dict[str, Any] | None, BeforeValidator(_mapping)] = None
    lookups: Annotated[Literal["free", "fixed"], BeforeValidator(text_of)] = "fixed"


def _exchanges(steps: list[_WrittenStep], free_lookups: bool) -> list[Exchange]:
    """Group the steps under the messages that they follow."""
    exchanges: list[Exchange] = []
    for step in steps:
        key, line = step.kind_key(), step.line_of()
        if key == "user":
            if isinstance(step.user, str) and not (step.user.strip() or step.attachments):
                raise LineError(line, "a text is empty")
            exchanges.append(Exchange(line, step.user, step.attachments, step.sent_on))
        elif not exchanges or (exchanges[-1].stops and not key.startswith("reply_")):
            raise LineError(line, "a “- user:” step must come first")
        elif key == "reply_contains":
            exchanges[-1].replies += step.reply_contains
        elif key == "reply_like":
            exchanges[-1].reply_like = line, step.reply_like
        elif key == "never":
            args, partial = step.args or step.args_include, step.args is None
            forbidden = Step(
                line, "tool", step.never.strip(), args, partial, may_vary=step.may_vary
            )
            exchanges[-1].forbidden.append(forbidden)
        elif key != "stop":
            group = [_WrittenStep.model_validate(node) for node in step.together] or [step]
            exchanges[-1].groups.append([])
            for one in (written.to_step() for written in group):
                is_free = free_lookups and not (one.decision or one.required)
                (exchanges[-1].lookups if is_free else exchanges[-1].groups[-1]).append(one)
        elif step.stop is True:
            exchanges[-1].stops, exchanges[-1].may_fail = True, step.may_fail
        else:
            raise LineError(line, "write “stop: true”, or remove the step")
    return exchanges
