"""The recorder on its own, and what it costs a run."""

import asyncio
from contextlib import closing

import pytest
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage

from hitl.connectors.langgraph.transcript.facts import AgentFacts, Snapshot, ToolFacts
from hitl.connectors.langgraph.transcript.recorder import Recorder
from hitl.db import entries, open_database, runs, threads, turns
from hitl.domain.values import plain
from hitl.runs.connector import RunContext
from tests.kit import REFUND, agent, approve, calls, one_node

ORDER = ToolMessage("Order 7 is on its way", id="result", name="find", tool_call_id="call_0")
FIND = calls(("find", {})).model_copy(update={"id": "call"})


@pytest.fixture
def record(chat, database):
    """Record a turn from states that are plain JSON, and return the entries after its message."""
    c = chat(one_node(lambda state: None))
    c.send()
    c.desk.close()

    async def play(context, facts, states):
        async def read_snapshot(checkpoint_id):
            return Snapshot(states[-1])

        recorder = Recorder(context, facts, read_snapshot)
        recorder.begin({}, has_begun=False)
        for state in states:
            await recorder.on_state(state)
        await recorder.write_final_replies(states[-1], finished=True)

    def record(*states, **facts):
        with closing(open_database(database)) as opened:
            with opened.write() as tx:
                run, thread = runs.last(tx, c.thread), threads.get(tx, c.thread)
                runs.change(tx, run.id, state="running")
            context = RunContext(opened, run, thread, calls_in_order=True)
            request = HumanMessage("Go", id=run.id)
            whole = [plain({**one, "messages": [request, *one["messages"]]}) for one in states]
            asyncio.run(play(context, AgentFacts(**facts), whole))
            with opened.read() as tx:
                return [(entry.role, entry.text) for entry in entries.turn(tx, c.thread)[1:]]

    return record


def test_a_reply_in_a_json_state_is_written_once_and_follows_a_rewrite(record):
    first, second = ({"messages": [AIMessage(text, id="reply")]} for text in ("Rude", "Polite"))
    assert record(first, second, second) == [("assistant", "Polite")]


def test_a_direct_return_in_a_json_state_becomes_the_reply(record):
    tools = {"find": ToolFacts(returns_directly=True)}
    written = record({"messages": [FIND, ORDER]}, find_tool=tools.get)
    assert written == [("tool", ORDER.text), ("assistant", ORDER.text)]


def test_only_the_declared_outputs_of_a_json_state_are_shown(record):
    state = {"messages": [], "verdict": "Pay it.", "answer": "No", "notes": [AIMessage("Hm")]}
    written = record(state, output_keys={"verdict", "notes"}, declares_outputs=True)
    assert written == [("assistant", "Pay it.")]


def test_a_reply_and_its_model_turn_are_saved_in_one_transaction(chat, monkeypatch):
    c = chat(agent(calls(REFUND), "Refunded"))
    c.send()
    seen = []

    def spy(module, name):
        original = getattr(module, name)
        monkeypatch.setattr(
            module, name, lambda tx, *a, **k: seen.append(tx) or original(tx, *a, **k)
        )

    spy(turns, "add")
    spy(entries, "put")
    assert c.decide(approve()) == "idle"
    of_turn, of_reply = seen
    assert of_turn is of_reply
