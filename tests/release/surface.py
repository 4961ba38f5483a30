"""Describes the public surface: for each of its parts, what it `has` and what it `needs`.

A later version is compatible if each part still has all that it had, and needs nothing more.
"""

import argparse
import inspect
import re
import runpy
from contextlib import suppress
from unittest import mock

import hitl
import hitl_pytest
from hitl import api, ui

METHODS = [
    *("open", "close", "start", "send", "wait", "pending", "decide", "stop", "retry"),
    *("auto_accept", "explain", "transcript", "audit", "__enter__", "__exit__"),
]


def describe():
    parts = [*python(), *plugin(), *command_line(), *routes()]
    return {name: {"has": sorted(has), "needs": sorted(needs)} for name, has, needs in parts}


def documented(parts, manual):
    """Return the parts with only those facts whose names the manual's text shows."""

    def is_shown(part, fact):
        if part.startswith(("hitl.", "Desk.")):
            if fact.startswith(("argument", "base")) or fact == "by by keyword":
                return True
            name, _, default = fact.removesuffix(" by keyword").partition(" = ")
            if part in ("hitl.gate", "hitl.require_approval") and not default:
                return f"`{name}" in manual
            call = rf"\b{part.rpartition('.')[2]}\([^)]*\b{name}={re.escape(default)}"
            return re.search(call.replace("'", "."), manual)
        words = re.sub(r"^(argument \d|query|header|option|ini)| \(.*|: \w+$|\[\]", "", fact)
        names = set(re.findall(r"[\w-]+", words)) - {"body", "200"}
        return all(re.search(rf"(?<![\w-]){n}(?![\w-])", manual, re.I) for n in names)

    return {
        name: {**part, "has": [fact for fact in part["has"] if is_shown(name, fact)]}
        for name, part in parts.items()
    }


def breaks(released, today):
    """Return each way in which today's surface would break a program written for the release."""
    found = []
    for name, old in released.items():
        if (new := today.get(name)) is None:
            found.append(f"{name} is gone")
            continue
        found += [f"{name} has lost {fact}" for fact in old["has"] if fact not in new["has"]]
        found += [f"{name} now needs {fact}" for fact in new["needs"] if fact not in old["needs"]]
    return found


def python():
    yield "hitl", hitl.__all__, []
    for name in hitl.__all__:
        thing = getattr(hitl, name)
        if inspect.isfunction(thing):
            yield f"hitl.{name}", *signature(thing)
        elif inspect.isclass(thing) and issubclass(thing, Exception):
            bases = [base for base in ("DeskError",) if issubclass(thing, getattr(hitl, base))]
            yield f"hitl.{name}", [f"base {base}" for base in bases], []
    yield "hitl.ui.review_card", *signature(ui.review_card)
    for name in METHODS:
        if method := getattr(hitl.Desk, name, None):
            yield f"Desk.{name}", *signature(method)


def signature(function):
    has, needs = [], []
    named = inspect.signature(function).parameters.values()
    given = [
        p for p in named if p.name != "self" and p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)
    ]
    for position, parameter in enumerate(given):
        if parameter.kind != parameter.KEYWORD_ONLY:
            has.append(f"argument {position + 1}")
        if parameter.kind != parameter.POSITIONAL_ONLY:
            has.append(f"{parameter.name} by keyword")
        if parameter.default is parameter.empty:
            by_name = parameter.kind == parameter.KEYWORD_ONLY
            needs.append(parameter.name if by_name else f"argument {position + 1}")
        else:
            has.append(f"{parameter.name} = {parameter.default!r}")
    return has, needs


def plugin():
    hitl_pytest.pytest_addoption(given := mock.Mock())
    options = [f"option {call.args[0]}" for call in given.getgroup().addoption.call_args_list]
    yield "pytest plugin", options + [f"ini {c.args[0]}" for c in given.addini.call_args_list], []


def command_line():
    """Describe each command from a parser of its own, since only the chosen one is built whole."""
    parts = {name: rest for name, *rest in commands(parser([]))}
    for word in {name.split()[2] for name in parts if name != "$ hitl"}:
        own = (part for part in commands(parser([word])) if part[0].split()[2:3] == [word])
        parts |= {name: rest for name, *rest in own}
    return [(name, *rest) for name, rest in parts.items()]


def parser(argv):
    """Return the parser for these arguments, caught just before it would parse."""
    stop = {"autospec": True, "side_effect": SystemExit}
    with mock.patch.object(argparse.ArgumentParser, "parse_args", **stop) as parse:
        with suppress(SystemExit), mock.patch("sys.argv", ["hitl", *argv]):
            runpy.run_module("hitl", run_name="__main__")
        return parse.call_args.args[0]


def commands(command, name="hitl"):
    has, needs, position = [], [], 0
    for action in command._actions:
        if isinstance(action, argparse._SubParsersAction):
            for word, below in action.choices.items():
                yield from commands(below, f"{name} {word}")
            continue
        position += not action.option_strings
        for label in action.option_strings or [f"argument {position}"]:
            has.append(f"{label} (no value)" if action.nargs == 0 else label)
            has += [f"{label} {choice}" for choice in action.choices or []]
            if action.nargs in ("*", "+") or isinstance(action, argparse._AppendAction):
                has.append(f"{label} (many)")
            if action.required and action.nargs != "*":
                needs.append(label)
    yield f"$ {name}", has, needs


def routes():
    document = api.build(lambda: None).openapi()

    def resolved(schema):
        name = schema.get("$ref", "").rpartition("/")[2]
        return document["components"]["schemas"][name] if name else schema

    def fields(schema, path):
        schema = resolved(schema)
        if "type" in schema:
            yield f"{path}: {schema['type']}"
        elif "anyOf" not in schema:
            yield path
        yield from (f"{path} = {value}" for value in schema.get("enum", []))
        for option in schema.get("anyOf", []):
            yield from fields(option, path)
        if "items" in schema:
            yield from fields(schema["items"], f"{path}[]")
        for key, value in schema.get("properties", {}).items():
            yield from fields(value, f"{path}.{key}")

    def body(message):
        return resolved(message.get("content", {}).get("application/json", {}).get("schema", {}))

    for path, methods in document["paths"].items():
        for method, route in methods.items():
            has, needs = [], []
            for parameter in route.get("parameters", []):
                if parameter["in"] == "path":
                    continue
                has += fields(
                    parameter["schema"], label := f"{parameter['in']} {parameter['name']}"
                )
                needs += [label] if parameter.get("required") else []
            if request := body(route.get("requestBody", {})):
                has += fields(request, "body")
                needs += [f"body.{key}" for key in request.get("required", [])]
            for status, reply in route["responses"].items():
                # Every refusal has the same fields, so those of one status stand for all.
                whole = status.startswith("2") or (path, status) == ("/health", "503")
                has += [status, *(fields(body(reply), status) if whole and body(reply) else [])]
            yield f"{method.upper()} {re.sub('{.*?}', 'ID', path)}", set(has), needs
