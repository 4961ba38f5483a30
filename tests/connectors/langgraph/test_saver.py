import asyncio
import os
import pickle
import subprocess
import sys
from contextlib import closing
from fractions import Fraction
from pathlib import Path
from typing import Annotated, TypedDict

import pytest
import sqlalchemy as sa
from cryptography.fernet import Fernet
from langgraph.channels import DeltaChannel
from langgraph.checkpoint.base import BaseCheckpointSaver, empty_checkpoint
from langgraph.checkpoint.conformance import checkpointer_test, validate
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.serde.encrypted import EncryptedSerializer
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import interrupt

from hitl.connectors.langgraph.persistence.saver import DatabaseSaver, current_run
from hitl.db import graph_state, open_database, runs, tables
from hitl.errors import StoreUnavailable
from tests.kit import REFUND, Chat, agent, approve, calls, respond

pytestmark = pytest.mark.both_databases

THREAD = {"configurable": {"thread_id": "one"}}


@pytest.fixture
def saver(database):
    with closing(open_database(database)) as opened:
        yield DatabaseSaver(opened)


class Cipher:
    fernet = Fernet(Fernet.generate_key())

    def encrypt(self, plaintext):
        return "fernet", self.fernet.encrypt(plaintext)

    def decrypt(self, name, ciphertext):
        return self.fernet.decrypt(ciphertext)


class Pickler:
    def dumps_typed(self, value):
        return "own", pickle.dumps(value)

    def loads_typed(self, data):
        return pickle.loads(data[1])


def test_the_saver_passes_langgraphs_conformance_suite(saver):
    @checkpointer_test(name="desk")
    async def fresh():
        yield saver

    results = asyncio.run(validate(fresh)).results
    assert {name: result.failures for name, result in results.items() if result.failures} == {}
    assert sum(result.tests_passed for result in results.values()) > 50


def counting(saver):
    def extend(numbers, batches):
        return [*numbers, *(number for batch in batches for number in batch)]

    class State(TypedDict):
        often: Annotated[list, DeltaChannel(extend, snapshot_frequency=7)]
        seldom: Annotated[list, DeltaChannel(extend)]

    def count(state):
        return {"often": [len(state["often"])], "seldom": [len(state["seldom"])]}

    return StateGraph(State).add_node(count).add_edge(START, "count").compile(saver)


def test_delta_channels_are_rebuilt_on_forks(saver, monkeypatch):
    monkeypatch.setattr("hitl.db.graph_state._ANCESTORS_PER_QUERY", 4)
    graph = counting(saver)
    for _ in range(10):
        graph.invoke({"often": [], "seldom": []}, THREAD)
    past = next(s for s in graph.get_state_history(THREAD) if len(s.values["seldom"]) == 8)
    graph.update_state(past.config, {"often": [-1], "seldom": [-1]}, as_node="count")
    for saved in saver.list(THREAD):
        asked = {"config": saved.config, "channels": ["often", "seldom"]}
        expected = BaseCheckpointSaver.get_delta_channel_history(saver, **asked)
        assert saver.get_delta_channel_history(**asked) == expected

    numbers = [*range(8), -1]
    state = graph.get_state(THREAD)
    assert state.values == {"often": numbers, "seldom": numbers}


def test_a_run_that_another_worker_has_taken_cannot_write(saver, chat):
    c = chat(agent("Fine"))
    c.send()
    with saver.database.read() as tx:
        lost = runs.Run(**tx.execute(tables.runs.select()).one()._mapping)
    token = current_run.set(lost)
    try:
        with pytest.raises(StoreUnavailable, match="taken this run over"):
            saver.put(THREAD, empty_checkpoint(), {}, {})
    finally:
        current_run.reset(token)
    assert saver.get_tuple(THREAD) is None


@pytest.mark.parametrize("serde", [JsonPlusSerializer(pickle_fallback=True), Pickler()])
def test_the_graphs_own_serializer_keeps_its_state_across_a_restart(open_desk, serde):
    class State(MessagesState):
        share: object

    def halve(state):
        return {"share": Fraction(1, 2)}

    def tell(state):
        interrupt("Go on?")
        return {"messages": [("ai", repr(state["share"]))]}

    builder = StateGraph(State).add_sequence([halve, tell]).add_edge(START, "halve")
    graph = builder.compile(InMemorySaver(serde=serde))
    first = Chat(open_desk(graph))
    assert first.send() == "waiting"
    first.desk.close()
    later = Chat(open_desk(graph), first.thread)
    assert later.decide(respond("yes")) == "idle"
    assert later.last == "Fraction(1, 2)"


def test_encrypted_messages_are_stored_once_and_never_in_clear(chat, saver):
    c = chat(agent("Fine", checkpointer=InMemorySaver(serde=EncryptedSerializer(Cipher()))))
    assert [c.send(f"Confidential {n}") for n in range(3)] == ["idle"] * 3
    with saver.database.read() as tx:
        columns = (graph_state.checkpoints.c.checkpoint, graph_state.writes.c.value)
        messages = tx.scalars(sa.select(tables.messages.c.body)).all()
        others = [body for column in columns for body in tx.scalars(sa.select(column))]
    assert len(messages) == 6
    assert not any(b"Confidential" in body for body in (*messages, *others))


@pytest.mark.parametrize("serde", [EncryptedSerializer(Cipher()), Pickler()])
def test_a_thread_from_before_the_agent_had_a_serializer_goes_on(open_desk, ledger, serde):
    first = Chat(open_desk(agent(calls(REFUND))))
    first.send()
    first.desk.close()
    graph = agent(calls(REFUND), checkpointer=InMemorySaver(serde=serde))
    later = Chat(open_desk(graph), first.thread)
    assert later.decide(approve()) == "idle"
    assert ledger.calls == [REFUND]


STRICT = """
import sys
from dataclasses import dataclass
from langgraph.func import entrypoint
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import interrupt
from hitl import Desk
from tests.kit import Chat, one_node, respond

@dataclass
class Order:
    number: int

class State(MessagesState):
    order: Order

def find(state):
    return {"order": Order(7)}

def tell(state):
    interrupt("Go on?")
    return {"messages": [("ai", repr(state["order"]))]}

@entrypoint()
def functional(given: dict, *, previous=None) -> entrypoint.final[dict, Order]:
    return entrypoint.final(value={"messages": [("ai", repr(previous))]}, save=Order(7))

graph = StateGraph(State).add_sequence([find, tell]).add_edge(START, "find").compile()
agents = {"plain": graph, "configured": graph.with_config(tags=["a"]), "nested": one_node(graph)}
with Desk.open({**agents, "functional": functional}, sys.argv[1]) as desk:
    chats = [Chat(desk, agent=name) for name in agents]
    assert [c.send() for c in chats] == ["waiting"] * 3
    other = Chat(desk, agent="functional")
    other.send({})
with Desk.open({**agents, "functional": functional}, sys.argv[1]) as desk:
    for c in (Chat(desk, earlier.thread) for earlier in chats):
        c.decide(respond("yes"))
        print(c.last)
    Chat(desk, other.thread).send({})
    config = {"configurable": {"thread_id": other.thread}}
    state = desk.view.agents["functional"].graph.get_state(config)
    print(state.values["messages"][0][1])
"""


@pytest.mark.slow
def test_state_objects_keep_their_classes_under_strict_msgpack(database):
    root = str(Path(__file__).parents[3])
    env = {**os.environ, "LANGGRAPH_STRICT_MSGPACK": "true", "PYTHONPATH": root}
    command = [sys.executable, "-c", STRICT, database]
    done = subprocess.run(command, env=env, capture_output=True, text=True)
    assert done.stdout.splitlines() == ["Order(number=7)"] * 4, done.stderr
