"""The agent's graph, with the node that the thread stands at."""

import streamlit as st

from hitl.i18n import _
from hitl.lab.timeline import Timeline
from hitl.ui import text
from hitl.ui.app import visitor


def draw(timeline: Timeline) -> None:
    """Names are labels of numbered nodes, so none of them is read as DOT."""
    try:
        drawn = visitor.view().agent(timeline.thread.agent).graph.get_graph()
    except Exception:  # drawing tries the graph's own reducers, which may raise anything
        st.info(_("This agent's graph cannot be drawn."))
        return
    numbers = {name: number for number, name in enumerate(drawn.nodes)}
    titles = {"__start__": _("Start"), "__end__": _("End")}
    lines = ['node [shape=box style="rounded,filled" fillcolor="#f4f6f5" fontname=sans]']
    lines += ['bgcolor=transparent; edge [color="#888888"]']
    for name, number in numbers.items():
        here = name == timeline.node
        label = ("▶ " * here + titles.get(name, name)).replace("\\", "\\\\").replace('"', '\\"')
        colours = ' fillcolor="#0f6b5c" fontcolor=white' if here else ""
        lines.append(f'{number} [label="{label}"{colours}]')
    for edge in drawn.edges:
        style = "dashed" if edge.conditional else "solid"
        lines.append(f"{numbers[edge.source]} -> {numbers[edge.target]} [style={style}]")
    if timeline.node:
        text.write(_("It stands at: {node}", node=titles.get(timeline.node, timeline.node)))
    st.graphviz_chart("digraph {\n" + "\n".join(lines) + "\n}", alt=_("The agent's graph"))
