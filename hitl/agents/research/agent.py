"""Puts the research assistant's graph together."""

import asyncio
from collections.abc import Sequence
from typing import Any

from langgraph.graph import START, MessagesState, StateGraph
from langgraph.graph.state import CompiledStateGraph

from hitl import models
from hitl.agents.context import Context
from hitl.agents.research import delivery, web_search
from hitl.agents.research.demo_author import Author
from hitl.agents.research.job import State
from hitl.agents.research.model_author import ModelAuthor
from hitl.agents.research.nodes import Planner, Reporter, Steps, StepTask
from hitl.i18n import N_
from hitl.settings import Settings

EXAMPLES = (
    N_("Research the Larkfield cargo bike market: prices, customers and battery safety"),
    N_("Research Larkfield deliveries: repairs and winter demand, and email it to kim@example.com"),
)


async def connect(settings: Settings) -> CompiledStateGraph[Any, Any, Any, Any]:
    """Build the research assistant with the web search that the settings name."""
    searches, warnings = await web_search.connect(settings)
    if settings.documents and not settings.documents.is_dir():
        warnings.append(f"HITL_DOCUMENTS names no folder: {settings.documents}")
    return await asyncio.to_thread(build, settings, searches, warnings)


def build(
    settings: Settings, searches: Sequence[web_search.Search] = (), warnings: Sequence[str] = ()
) -> CompiledStateGraph[Any, Any, Any, Any]:
    """Build the research assistant. Nothing is read or indexed until a plan is accepted."""
    author = ModelAuthor(models.load(settings)) if settings.model else Author()
    planner = Planner(settings, author)
    steps = Steps(settings, author, searches)
    reporter = Reporter(settings, author, delivery.deliver_report(settings))

    graph = StateGraph(State, Context, input_schema=MessagesState)
    graph.add_node("planner", planner.plan)
    graph.add_node("plan_gate", planner.gate)
    graph.add_node("replan", planner.replan)
    graph.add_node("prepare", steps.prepare)
    graph.add_node("step", steps.run, input_schema=StepTask)
    graph.add_node("reporter", reporter.write)
    graph.add_node("delivery_gate", reporter.gate)
    graph.add_node("revise", reporter.revise)
    graph.add_node("deliver", reporter.deliver)
    graph.add_edge(START, "planner")
    graph.add_edge("replan", "plan_gate")
    graph.add_conditional_edges("prepare", steps.send_tasks, ["step"])
    graph.add_edge("step", "reporter")
    graph.add_edge("revise", "delivery_gate")

    on_samples = not (settings.documents or settings.search_url or settings.search_tool)
    about = {
        "title": N_("Research assistant"),
        "description": N_("Plans, searches your documents and writes a report with its sources."),
        "examples": list(EXAMPLES) if on_samples else [],
        "documents": True,
        "plans": True,
        "demo_model": not settings.model,
        "warnings": list(warnings),
    }
    return graph.compile().with_config(metadata={"approval_desk": about})
