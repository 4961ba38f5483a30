"""`hitl check`: which tools of an agent are reviewed, what it needs, and whether rules work."""

import argparse
import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing

from hitl.agent import Agent
from hitl.cli import arguments
from hitl.connectors import catalog
from hitl.db import open_database
from hitl.errors import DeskError, SetupError
from hitl.forms.shape import Shape
from hitl.settings import Settings
from hitl.team import rule_reports
from hitl.team.rules import rulebook

_SOMEONE = "someone"
_REVIEWED = {
    "always": "always",
    "when": "when its condition holds",
    "breakpoint": "at a breakpoint",
    "no": "no",
}


def add_check(command: argparse.ArgumentParser) -> None:
    arguments.add_agents(command)
    arguments.add_review(command)
    command.set_defaults(run=_check)


def _check(args: argparse.Namespace) -> int:
    settings = arguments.load_settings(args)
    status, agents = 0, []
    try:
        catalog.with_checks(settings)
    except SetupError as error:
        print(f"hitl: {error}", file=sys.stderr)
        status = 2
    for name, source in catalog.sources(args.agents or settings.agents, settings).items():
        try:
            agents.append(catalog.load(name, source, settings))
        except SetupError as error:
            print(f"hitl: {error}", file=sys.stderr)
            status = 2
    catalog.add_reviews(agents, settings.review if agents else ())
    for agent in agents:
        obstacles = [f"Cannot start: {obstacle}" for obstacle in _obstacles(agent)]
        lines = [*_tool_table(agent), *_needs(agent), *obstacles]
        print(agent.name, *(f"  {line}".rstrip() for line in lines), "", sep="\n")
        status = 2 if obstacles else status
    if lines := _rule_lines(settings, {agent.name: agent for agent in agents}):
        print("Rules", *(f"  {line}" for line in lines), "", sep="\n")
    return status


def _rule_lines(settings: Settings, agents: Mapping[str, Agent]) -> list[str]:
    """Return what is wrong with the rules that a desk with these settings would follow."""
    lines, rules = [], rulebook.read_file(settings.rules or [])
    with ExitStack() as stack:
        tx = None
        try:
            database = stack.enter_context(closing(open_database(settings.database, create=False)))
            tx = stack.enter_context(database.read())
        except DeskError as error:
            lines.append(f"Checked without accounts or past reviews. {error}")
        for rule, source in rulebook.with_sources(tx) if tx else ():
            if source == "page" or settings.rules is None:
                rules.setdefault(rule.name, rule)
        warnings = rule_reports.warnings(tx, agents, settings.tools, list(rules.values()))
    lines += [f"Warning: {line}" for line in warnings] or [f"No problem in {len(rules)} rule(s)."]
    return lines if rules else []


def _tool_table(agent: Agent) -> list[str]:
    tools = agent.list_tools()
    rows = [("Tool", "Reviewed", "Decisions")]
    for tool in tools:
        name = f"{tool.subagent} > {tool.name}" if tool.subagent else tool.name
        rows.append((name, _REVIEWED[tool.reviewed], ", ".join(tool.decisions)))
    first, second = (max(len(row[column]) for row in rows) for column in (0, 1))
    lines = (
        [f"{a:{first}}  {b:{second}}  {c}" for a, b, c in rows] if tools else ["No tools found."]
    )
    if not tools or any(tool.reviewed == "no" for tool in tools):
        lines.append("A tool or a node may still ask from inside; that shows only when it runs.")
    return lines


def _needs(agent: Agent) -> Iterator[str]:
    """Yield what a person or a program has to give the agent with its first message."""
    context, inputs = agent.context, agent.inputs
    missing = context.missing({}, _SOMEONE)
    if given := [key for key in missing if key in context.schema["properties"]]:
        yield f"Needs context values: {', '.join(given)}."
    if context.user_key in missing:
        yield f"Its {context.user_key} takes no name, so only a program can start it."
    yield from agent.notes()
    if (form := agent.start_form) is not None:
        keys = ", ".join(form.get("required") or form.get("properties") or ())
        yield f"Takes no messages, and starts from a form{f' with: {keys}' if keys else ''}."
    if given := [key for key in inputs.required if key in inputs.schema["properties"]]:
        yield f"Needs inputs beside the first message: {', '.join(given)}."
    if inputs.unsure:
        yield f"May need inputs, as these state keys have no default: {', '.join(inputs.unsure)}."
    shape = Shape.of(form or inputs.schema, {})
    for key in (form or {}).get("required") or [*inputs.required, *inputs.unsure]:
        if (part := shape.child(key, {})).types == ["object"] and not part.properties:
            yield f"The input {key} declares no fields, so a person has to know their names."
    if inputs.is_state and inputs.schema["properties"]:
        yield "It declares no input schema, so a requester can set the keys of its state."


def _obstacles(agent: Agent) -> Iterator[str]:
    """Yield what would stop the agent on its first message, whatever it is given."""
    context, inputs, form = agent.context, agent.inputs, agent.start_form or {}
    missing = context.missing({}, _SOMEONE)
    for what, required, schema in (
        ("context value", missing, context.schema),
        ("input", inputs.required, inputs.schema),
        ("input", form.get("required", []), form),
    ):
        for key in required:
            if key not in schema.get("properties", {}):
                yield f"the {what} {key} is required, but has no JSON form. Give it a default."
    yield from agent.obstacles()
    if not missing:
        try:
            context.build({}, _SOMEONE)
        except DeskError as error:
            yield f"its context refuses its own defaults. {error}"
