"""Plays a short conversation through a desk, up to the review of one call."""

import json

from langchain_core.tools import StructuredTool

from tests.kit import Chat, agent, approve, calls


def tool(name, result="Done.", properties=None, **options):
    """A tool that takes any arguments, and always returns `result`."""
    text = result if isinstance(result, str) else json.dumps(result)
    schema = {"type": "object", "properties": properties or {}}
    return StructuredTool.from_function(
        lambda **args: text, name=name, description=".", args_schema=schema, **options
    )


class Office:
    """A desk whose agent proposes whichever calls it is told to, each time in a new thread."""

    def __init__(self, open_desk, *tools):
        self.next = []
        self.desk = open_desk(agent(lambda messages: calls(*self.next), tools=list(tools)))

    def ask(self, *proposed, by="ana"):
        """Return the id of the review. The person's message holds every value of the calls."""
        self.next = proposed
        thread = self.desk.start("agent", by=by)
        self.desk.send(thread, f"Please {proposed}", by=by)
        assert self.desk.wait(thread) == "waiting"
        return self.desk.pending(thread)[0].id

    def decide(self, call, decision=None, by="ana"):
        review = self.ask(call, by=by)
        self.desk.decide(review, [decision or approve()], by="ben")
        self.desk.wait(self.desk.view.review(review).thread_id)
        return review

    def warnings(self, call, by="ana", reader=None):
        [explanation] = self.desk.explain(self.ask(call, by=by), by=reader)
        return {warning.code: warning.text for warning in explanation.warnings}


def scene(open_desk, message, call, *earlier, properties=None, said=""):
    """Return the chat at the review of `call`. An earlier call is (name, args, result)."""
    tools = [tool(name, result) for name, _args, result in earlier]
    turns = [calls((name, args)) for name, args, _result in earlier]
    graph = agent(
        *turns,
        calls(call, text=said),
        tools=[*tools, tool(call[0], properties=properties)],
        review={call[0]: True},
    )
    chat = Chat(open_desk(graph))
    assert chat.send(message) == "waiting"
    return chat


def explained(chat, by=None):
    [explanation] = chat.desk.explain(chat.review.id, by=by)
    return explanation


def codes(explanation):
    return [warning.code for warning in explanation.warnings]
