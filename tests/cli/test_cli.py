import pytest

from hitl.cli import main


@pytest.mark.parametrize(
    ("source", "spec", "cause"),
    [
        ("", "nowhere.py:agent", "there is no file nowhere.py"),
        ("", "no.such.module:agent", "there is no module named no.such.module"),
        ("from tests.kit import agent\ngraph = agent()", "mine.py:grpah", "It has graph."),
        ("from tests.kit import agent\ngraph = agent()", "mine.py", "as in mine.py:graph"),
        ("\nimport not_installed", "mine.py:agent", "'not_installed' (mine.py, line 2)"),
        ("def broken(:", "mine.py:agent", "SyntaxError"),
        ("agent = 5", "mine.py:agent", "not a LangGraph graph"),
        ("def agent(): raise ValueError('no\\nkey')", "mine.py:agent", "ValueError: no key"),
        ("raise SystemExit(1)", "mine.py:agent", "SystemExit"),
    ],
)
def test_a_wrong_agent_gets_one_clear_line(tmp_path, capsys, source, spec, cause):
    (tmp_path / "mine.py").write_text(source)
    assert main(["serve", spec]) == 2
    [line] = capsys.readouterr().err.splitlines()
    assert cause in line


def test_a_missing_key_is_named(monkeypatch, capsys):
    monkeypatch.setenv("HITL_MODEL", "openai:gpt-5")
    assert main(["serve", "office"]) == 2
    assert "Set OPENAI_API_KEY" in capsys.readouterr().err


CHECKED = """
from deepagents import create_deep_agent
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from tests.kit import Script, note, refund

model = Script(turns=[])
clerk = dict(name="clerk", description="d", system_prompt="p", tools=[refund, note], model=model)
deep = create_deep_agent(model, [note], subagents=[{**clerk, "interrupt_on": {"refund": True}}])

builder = StateGraph(MessagesState).add_edge(START, "safe").add_edge("safe", "open")
builder.add_node("safe", ToolNode([refund, note])).add_node("open", ToolNode([note]))
paused = builder.compile(interrupt_before=["safe"])
"""


def lines_of(text):
    return [" ".join(line.split()) for line in text.splitlines()]


def test_check_lists_each_tool_and_leaves_nothing_behind(tmp_path, capsys):
    assert main(["check", "office"]) == 0
    lines = lines_of(capsys.readouterr().out)
    assert "delete_customer always approve, reject" in lines
    assert "refund_order when its condition holds approve, edit, reject, respond" in lines
    assert "look_up_order no" in lines
    assert list(tmp_path.iterdir()) == []


def test_check_sees_subagents_and_breakpoints_and_goes_past_a_broken_agent(tmp_path, capsys):
    (tmp_path / "mine.py").write_text(CHECKED)
    assert main(["check", "gone.py:agent", "mine.py:deep", "mine.py:paused"]) == 2
    out, err = capsys.readouterr()
    deep, paused = map(lines_of, out.strip().split("\n\n"))
    assert [line for line in deep if "refund" in line] == [
        "clerk > refund always approve, edit, reject, respond"
    ]
    assert paused[2:4] == ["refund at a breakpoint approve, edit, reject", "note no"]
    assert "there is no file gone.py" in err


NEEDY = """
import sqlite3
from dataclasses import dataclass
from typing import TypedDict
from tests.runs.test_context import *

@dataclass
class Connected:
    client: sqlite3.Connection

@dataclass
class Fussy:
    def __post_init__(self):
        raise ValueError("Set REGION")

@dataclass
class Member:
    user_id: int

class Worded(TypedDict):
    messages: str

class Job(BaseModel):
    topic: dict

outer = StateGraph(MessagesState, context_schema=Office).add_edge(START, "inner")
outer.add_node("inner", saying(who, context_schema=Tenant))
"""


@pytest.mark.parametrize(
    ("graph", "status", "line"),
    [
        ("saying(who, context_schema=Tenant)", 0, "Needs context values: tenant."),
        ("saying(who, context_schema=Member)", 0, "only a program can start it"),
        ("saying(who, CaseModel)", 0, "Needs inputs beside the first message: customer."),
        ("case", 0, "have no default: customer, approved."),
        ("saying(who, Job)", 0, "Takes no messages, and starts from a form with: topic."),
        ("saying(who, Job)", 0, "The input topic declares no fields"),
        ("outer", 0, "inner expects context that the agent lacks: tenant."),
        ("saying(who, context_schema=Connected)", 2, "context value client is required"),
        ("saying(who, context_schema=Fussy)", 2, "Set REGION"),
        ("saying(who, Worded)", 2, "does not take a list of messages"),
    ],
)
def test_check_names_what_would_stop_a_first_message(tmp_path, capsys, graph, status, line):
    (tmp_path / "needy.py").write_text(f"{NEEDY}\ngraph = {graph}")
    assert main(["check", "needy.py:graph"]) == status
    assert line in capsys.readouterr().out
