"""An office assistant on raw LangGraph, with its own data folder."""

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from hitl.agents import office
from hitl.settings import Settings


class Chat:
    """One thread. `say` and `decide` return the actions that then wait for a decision."""

    def __init__(self, graph):
        graph.checkpointer = InMemorySaver()
        self.graph = graph
        self.config = {"configurable": {"thread_id": "1"}}

    def say(self, text):
        return self._run({"messages": [{"role": "user", "content": text}]})

    def decide(self, *decisions):
        listed = [{"type": d} if isinstance(d, str) else d for d in decisions]
        return self._run(Command(resume={"decisions": listed}))

    @property
    def messages(self):
        return self.graph.get_state(self.config).values["messages"]

    @property
    def reply(self):
        return self.messages[-1].text

    def _run(self, value):
        interrupts = self.graph.invoke(value, self.config).get("__interrupt__", [])
        self.review = interrupts[0].value if interrupts else {"action_requests": []}
        return [(action["name"], action["args"]) for action in self.review["action_requests"]]


@pytest.fixture
def settings(tmp_path):
    return Settings(data_dir=tmp_path / "data", database=str(tmp_path / "desk.db"))


@pytest.fixture
def open_chat():
    return lambda *args, **kwargs: Chat(office.build(*args, **kwargs))


@pytest.fixture
def chat(open_chat, settings):
    return open_chat(settings)


@pytest.fixture
def tools(settings):
    return office.build(settings).nodes["tools"].bound.tools_by_name


@pytest.fixture
def run(tools):
    """Runs one tool as the graph does, and returns its ToolMessage."""
    return lambda name, **args: tools[name].invoke(
        {"type": "tool_call", "id": "1", "name": name, "args": args}
    )


@pytest.fixture
def saved(settings):
    """The text of each file in one folder."""
    return lambda folder: sorted(
        path.read_bytes().decode() for path in (settings.files_dir / folder).glob("*")
    )
