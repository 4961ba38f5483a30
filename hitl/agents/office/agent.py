"""Puts the office assistant together, and says which of its calls need a review."""

import asyncio
from collections.abc import Collection, Sequence
from datetime import datetime
from typing import Any

from langchain.agents import create_agent
from langchain.agents.middleware import (
    AgentMiddleware,
    HumanInTheLoopMiddleware,
    InterruptOnConfig,
    ModelRequest,
    dynamic_prompt,
)
from langchain_core.tools import BaseTool
from langgraph.graph.state import CompiledStateGraph

from hitl import models
from hitl.agents import language, mcp, tool_protocol
from hitl.agents.context import Context
from hitl.agents.demo_model import DemoModel
from hitl.agents.office import demo_model
from hitl.agents.office.tools import own_tools, refund_needs_review
from hitl.errors import SetupError
from hitl.i18n import N_
from hitl.settings import Settings

# The chat translates each, so the demo model follows their Chinese too.
EXAMPLES = (
    N_("Draft a notice: The office closes at 3 pm on Friday."),
    N_("Refund order 1045"),
    N_("Email kim@example.com: Lunch at noon?"),
    N_("Delete customer Sam Rivera"),
)


async def connect(settings: Settings) -> CompiledStateGraph[Any, Any, Any, Any]:
    """Build the office assistant with the tools of the MCP servers that the settings name."""
    tools, warnings = await mcp.load(settings, taken=[tool.name for tool in own_tools(settings)])
    return await asyncio.to_thread(build, settings, tools, settings.mcp_exempt, warnings)


def build(
    settings: Settings,
    extra_tools: Sequence[BaseTool] = (),
    exempt: Collection[str] = (),
    warnings: Sequence[str] = (),
) -> CompiledStateGraph[Any, Any, Any, Any]:
    """Build the office assistant. Each extra tool needs a review, unless `exempt` names it."""
    own = own_tools(settings, language.of_request if settings.model else demo_model.language_of)
    tools = [*own, *extra_tools]
    _refuse_duplicates([tool.name for tool in tools])

    reviewed = [*own, *(tool for tool in extra_tools if tool.name not in exempt)]
    policy = {tool.name: _any_decision(tool) for tool in reviewed}
    del policy["look_up_order"], policy["find_orders"]
    policy["refund_order"]["when"] = refund_needs_review
    policy["delete_customer"]["allowed_decisions"] = ["approve", "reject"]

    middleware: list[AgentMiddleware[Any, Any, Any]] = [
        _system_prompt,
        HumanInTheLoopMiddleware({**policy}),
    ]
    if settings.model:
        middleware.append(tool_protocol.adapt)
    model = models.load(settings) if settings.model else DemoModel(rules=demo_model.reply)
    graph = create_agent(model, tools, middleware=middleware, context_schema=Context)
    about = {
        "title": N_("Office assistant"),
        "description": N_(
            "Drafts notices, sends email, schedules meetings and refunds sample orders."
        ),
        "examples": list(EXAMPLES) if settings.model else [demo_model.STAGED, *EXAMPLES],
        "plans": False,
        "documents": not settings.model,  # the demo model would read a file as commands
        "demo_model": not settings.model,
        "warnings": list(warnings),
    }
    return graph.with_config(metadata={"approval_desk": about})


@dynamic_prompt
def _system_prompt(request: ModelRequest[Any]) -> str:
    # Made for each request, because a server outlives the day on which it started.
    return (
        f"You are an office assistant. Today is {datetime.now().astimezone():%A %Y-%m-%d}. "
        "Use a tool to do what is asked. Never invent details: ask. Never retry a rejected call. "
        "Reply briefly, in the user's language."
    )


def _any_decision(tool: BaseTool) -> InterruptOnConfig:
    return InterruptOnConfig(
        allowed_decisions=["approve", "edit", "reject", "respond"], description=tool.description
    )


def _refuse_duplicates(names: list[str]) -> None:
    """Refuse two tools of one name, since the second would take over the first's review policy."""
    for name in names:
        if names.count(name) > 1:
            raise SetupError(f"The office assistant has two tools named {name}. Rename one.")
