"""An office assistant on a desk, with its own data folder."""

import json

import pytest

from hitl.agents import office
from hitl.settings import Settings
from tests import kit


class Chat(kit.Chat):
    """One thread. `say` and `decide` return the actions that then wait for a decision."""

    def __init__(self, desk):
        super().__init__(desk)
        self.graph = desk.view.agents["agent"].graph
        self.config = {"configurable": {"thread_id": self.thread}}

    def say(self, text):
        return self._waiting(self.send(text))

    def decide(self, *decisions):
        listed = [{"type": d} if isinstance(d, str) else d for d in decisions]
        return self._waiting(super().decide(*listed))

    @property
    def messages(self):
        return self.graph.get_state(self.config).values["messages"]

    @property
    def reply(self):
        return self.messages[-1].text

    def _waiting(self, status):
        assert status != "failed", self.transcript[-1]
        return [(a.name, a.args) for a in self.review.actions] if status == "waiting" else []


@pytest.fixture
def settings(tmp_path):
    return Settings(data_dir=tmp_path / "data", database=str(tmp_path / "desk.db"))


@pytest.fixture
def open_chat(open_desk):
    def start(*args, **kwargs):
        if opened:
            opened.pop().close()
        opened.append(open_desk(office.build(*args, **kwargs)))
        return Chat(opened[0])

    opened = []
    return start


@pytest.fixture
def chat(open_chat, settings):
    return open_chat(settings)


@pytest.fixture
def tools(settings):
    return office.build(settings).nodes["tools"].bound.tools_by_name


@pytest.fixture
def run(tools, open_desk):
    """Has one call approved and run, and returns its ToolMessage."""

    def as_told(messages):
        return kit.calls(json.loads(messages[-1].text))

    def approved(name, **args):
        chat = Chat(desk)
        chat.say(json.dumps([name, args]))
        chat.decide("approve")
        return chat.messages[-2]

    review = dict.fromkeys(tools, True)
    desk = open_desk(kit.agent(as_told, tools=list(tools.values()), review=review))
    return approved


@pytest.fixture
def saved(settings):
    """The text of each file in one folder."""
    return lambda folder: sorted(
        path.read_bytes().decode() for path in (settings.files_dir / folder).glob("*")
    )
