"""Reads a scenario file, or names the line that is wrong."""

import difflib
import json
import re
from collections.abc import Collection
from pathlib import Path
from typing import Any

import yaml

from hitl.domain.review import DECISION_TYPES
from hitl.errors import SetupError
from hitl.lab.scenarios.notation import items, line_of, pairs, parse, text_of, value_of
from hitl.lab.scenarios.scenario import KEYS, MARKER, Exchange, Scenario, Step
from hitl.textfiles import Unreadable

_MARKED = re.compile(rb"(?:^|\r)[^\w#\n]*" + MARKER.encode(), re.M | re.I)
_ANY_ACTION = ("args", "args_include", "decision")
_DECIDED = (*_ANY_ACTION, "reason", "answer", "changes", "removes")
_TAKES = {
    "user": (),
    "call": (*_DECIDED, "result", "error"),
    "question": (*_ANY_ACTION, "answer"),
    "plan": _DECIDED,
    "delivery": _DECIDED,
    "together": (),
    "reply_contains": (),
    "stop": (),
}
_KINDS = {key: kind for kind, key in KEYS.items()}
_ONLY_WITH = {"reason": "reject", "answer": "respond", "changes": "edit", "removes": "edit"}


def read(path: Path) -> Scenario:
    """The scenario in this file, or `SetupError`."""
    try:
        return _scenario(path, parse(path.read_bytes()))
    except Unreadable as error:
        raise SetupError(f"{path}, {error}") from None
    except OSError as error:
        raise SetupError(f"{path} cannot be read: {error.strerror}.") from None
    except RecursionError:
        raise SetupError(f"{path} is nested too deeply.") from None


def is_marked(path: Path) -> bool:
    """Whether the file is meant as a scenario. One that cannot be read may be, so it counts."""
    try:
        # Without its zero bytes, the key is the same in every encoding.
        return bool(_MARKED.search(path.read_bytes().replace(b"\0", b"")))
    except OSError:
        return True


def _scenario(path: Path, root: yaml.Node) -> Scenario:
    needed = (MARKER, "agent", "steps")
    given = _known(root, "a scenario", (*needed, "context"))
    if missing := [key for key in needed if key not in given]:
        raise Unreadable(line_of(root), f"a scenario needs “{missing[0]}:”")
    exchanges: list[Exchange] = []
    for node in items(given["steps"], "“steps”"):
        key, fields = _step_fields(node)
        if key == "user":
            exchanges.append(Exchange(line_of(node), _message(fields[key])))
        elif not exchanges or (exchanges[-1].stops and key != "reply_contains"):
            raise Unreadable(line_of(node), "a “- user:” step must come first")
        else:
            _add(exchanges[-1], node, key, fields[key])
    title, agent = text_of(given[MARKER], "the title"), _words(given["agent"], "“agent”")
    context = _mapping(given["context"], "“context”") if "context" in given else None
    return Scenario(path, title, agent.strip(), line_of(given["agent"]), exchanges, context)


def _add(exchange: Exchange, node: yaml.Node, key: str, value: yaml.Node) -> None:
    if key == "stop":
        if value_of(value) is not True:
            raise Unreadable(line_of(node), "write “stop: true”, or remove the step")
        exchange.stops = True
    elif key == "reply_contains":
        exchange.replies += [(line_of(one), _words(one, f"“{key}”")) for one in _listed(value)]
    else:
        nodes = items(value, "“together”") if key == "together" else [node]
        exchange.groups.append([_step(one) for one in nodes])


def _step(node: yaml.Node) -> Step:
    line, (key, given) = line_of(node), _step_fields(node)
    if key not in _KINDS:
        raise Unreadable(line, f"“{key}” cannot be inside “together”")
    for one, other in (("args", "args_include"), ("result", "error")):
        if one in given and other in given:
            raise Unreadable(line, f"give “{one}” or “{other}”, not both")
    decision = _decision(line, key, given)
    outcome = given.get("result") or given.get("error")
    if outcome and decision not in (None, "approve", "edit"):
        raise Unreadable(line_of(outcome), f"after “{decision}” a call does not run. Remove this")
    if not (outcome or decision):
        needed = "“result”, “error” or “decision”" if key == "call" else "“decision”"
        raise Unreadable(line, f"this {key} needs {needed}")
    args = given.get("args") or given.get("args_include")
    message = None
    if said := given.get("answer") or given.get("reason"):
        message = value_of(said) if key == "question" else text_of(said, "it")
    return Step(
        line,
        _KINDS[key],
        text_of(given[key], "it") if key == "question" else _words(given[key], f"“{key}”").strip(),
        args=None if args is None or args.value == "any" else _mapping(args, "the arguments"),
        partial="args_include" in given,
        decision=decision,
        message=message,
        changes=_mapping(given["changes"], "“changes”") if "changes" in given else {},
        removes=[text_of(one, "a name") for one in _listed(given.get("removes"))],
        result=_result(outcome) if outcome else None,
        failed="error" in given,
    )


def _decision(line: int, key: str, given: dict[str, yaml.Node]) -> str | None:
    decision = "respond" if key == "question" else None
    if node := given.get("decision"):
        decision = text_of(node, "“decision”").strip().lower()
        if decision not in (options := (*DECISION_TYPES, "stop")):
            raise Unreadable(line_of(node), f"“decision” is one of {', '.join(options)}")
    for name, needed in _ONLY_WITH.items():
        if name in given and decision != needed:
            raise Unreadable(line_of(given[name]), f"“{name}” goes with “decision: {needed}”")
    if decision == "respond" and "answer" not in given:
        raise Unreadable(line, f"this {key} needs “answer”")
    if decision == "edit" and not given.keys() & {"changes", "removes"}:
        raise Unreadable(line, "an edit needs “changes” or “removes”")
    return decision


def _step_fields(node: yaml.Node) -> tuple[str, dict[str, yaml.Node]]:
    """The key that says what kind of step this is, and all its nodes."""
    given = _known(node, "a step", {*_TAKES, *_TAKES["call"]})
    keys = [key for key in given if key in _TAKES]
    if not keys:
        raise Unreadable(line_of(node), f"a step needs one of {', '.join(_TAKES)}")
    if len(keys) > 1:
        raise Unreadable(line_of(given[keys[1]]), f"“{keys[1]}” starts a step. Put “- ” before it")
    return keys[0], _known(node, f"a “{keys[0]}” step", (keys[0], *_TAKES[keys[0]]))


def _known(node: yaml.Node, what: str, keys: Collection[str]) -> dict[str, yaml.Node]:
    found = pairs(node, what)
    for key, (line, _) in found.items():
        if key not in keys:
            near = difflib.get_close_matches(key.lower(), keys, 1)
            hint = f". The nearest is “{near[0]}”" if near else ""
            raise Unreadable(line, f"{what} takes no “{key}”{hint}")
    return {key: item for key, (_, item) in found.items()}


def _message(node: yaml.Node) -> str | dict[str, Any]:
    is_form = isinstance(node, yaml.MappingNode)
    return _mapping(node, "a form") if is_form else _words(node, "“user”")


def _result(node: yaml.Node) -> str:
    if isinstance(node, yaml.ScalarNode):
        return str(node.value)
    return json.dumps(value_of(node), ensure_ascii=False)


def _words(node: yaml.Node, what: str) -> str:
    if not (text := text_of(node, what)).strip():
        raise Unreadable(line_of(node), f"{what} is empty")
    return text


def _mapping(node: yaml.Node, what: str) -> dict[str, Any]:
    return {name: value_of(item) for name, (_, item) in pairs(node, what).items()}


def _listed(node: yaml.Node | None) -> list[yaml.Node]:
    if isinstance(node, yaml.SequenceNode):
        return list(node.value)
    return [node] if node else []
