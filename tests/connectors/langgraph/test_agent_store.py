import io
import json
import os
import random
from contextlib import closing
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import numpy as np
import pytest
import sqlalchemy as sa
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.config import get_store
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.store.memory import InMemoryStore
from langgraph.types import interrupt

from hitl import Desk, DeskError
from hitl.cli import main
from hitl.connectors.langgraph.persistence.rehearsal_store import RehearsalStore
from hitl.connectors.langgraph.persistence.store import DatabaseStore, Index
from hitl.db import migrations, open_database
from hitl.db.columns import now
from tests.kit import Chat, one_node, respond
from tests.postgres import PostgresServer

pytestmark = pytest.mark.both_databases

LABELS = ["a", "ab", "a%", "a_", "A", "a-b", "a/", "记忆"]
FILTERS = [None, {"kind": "x"}, {"kind": {"$ne": "x"}, "n": {"$gte": 3}}]
VALUES = {
    "json": {"text": "绿", "n": 10.0, "inner": {"tags": ["p", 1, None, True]}},
    "text": "Be brief.",
    "list": [1, 2],
    "objects": {"kind": "x", "at": datetime(2031, 5, 1, tzinfo=UTC), "sum": Decimal("1.10")},
    "odd": {"nul": "a\0b", "bytes": b"\xff", "set": {1}, "keys": {1: 2}, "far": float("inf")},
    "a\0键": {},
    "lookalike": {"__hitl_packed__": 1},
}


@pytest.fixture(scope="module")
def pgvector():
    if not (folder := os.environ.get("PGVECTOR_PROGRAMS")):
        pytest.skip("PGVECTOR_PROGRAMS names no folder with a PostgreSQL that has pgvector")
    with PostgresServer(folder) as server:
        yield server


@pytest.fixture
def opened(database):
    with closing(open_database(database)) as found:
        yield found


def embed(texts):
    return [[random.Random(f"{text}{i}").uniform(-1, 1) for i in range(6)] for text in texts]


def some_put(dice, step):
    namespace = tuple(dice.choices(LABELS, k=dice.randint(1, 3)))
    value = {
        "text": f"text {step}",
        "kind": dice.choice("xy"),
        "n": dice.randrange(9),
    }
    return namespace, dice.choice(["k", "K", "", "键"]), value


def some_page(dice):
    return {"limit": dice.choice([0, 1, 3, 500]), "offset": dice.choice([0, 0, 1, 4])}


def seen(items):
    return [(item.namespace, item.key, item.value) for item in items if item]


@pytest.mark.sqlite_only
@pytest.mark.slow
def test_a_rehearsals_view_answers_as_the_store_would_and_leaves_it_alone(opened):
    dice = random.Random(5)
    real = DatabaseStore(opened, Index(embed, ["text"]))
    copy = InMemoryStore(index={"dims": 6, "embed": embed, "fields": ["text"]})
    known = [some_put(dice, step) for step in range(30)]
    for put in known:
        real.put(*put)
        copy.put(*put)
    before, view = real.search((), limit=99), RehearsalStore(real, opened, "rehearsal")
    for step in range(30, 80):
        new = some_put(dice, step)
        place = dice.choice([new, dice.choice(known)])[:2]
        method, args = dice.choice([("put", (*place, new[2])), ("delete", place)])
        asked = {"query": f"query {step}", "filter": dice.choice(FILTERS), **some_page(dice)}
        answers = []
        for store in (view, copy):
            getattr(store, method)(*args)
            answers.append(seen([store.get(*place), *store.search((), **asked)]))
        assert answers[0] == answers[1]
        assert view.list_namespaces() == sorted({i.namespace for i in copy.search((), limit=999)})
    assert real.search((), limit=99) == before


def holds_the_values(store):
    assert {key: store.get(("a", "b"), key).value for key in VALUES} == VALUES
    [found] = store.search(("a",), filter={"kind": "x"})
    assert found.value == VALUES["objects"]
    assert found.updated_at <= now() + timedelta(minutes=1)


@pytest.mark.parametrize("rehearsed", [False, True])
def test_values_that_are_not_json_are_kept(opened, rehearsed):
    store = DatabaseStore(opened)
    store = RehearsalStore(store, opened, "rehearsal") if rehearsed else store
    for key, value in VALUES.items():
        store.put(("a", "b"), key, value)
    holds_the_values(store)


def test_an_item_expires_unless_reads_renew_it(opened):
    store = DatabaseStore(opened, ttl={"default_ttl": 10})
    for key in ("read", "peeked"):
        store.put(("a",), key, {})
    store.put(("b",), "found", {})
    store.put(("a",), "lasting", {}, ttl=None)

    def change(statement, minutes):
        with opened.write() as tx:
            tx.execute(sa.text(statement), {"at": now() + timedelta(minutes=minutes)})

    change("UPDATE store SET expires_at = :at WHERE ttl_minutes = 10", 2)
    assert store.get(("a",), "read")
    assert store.search(("b",))
    assert store.get(("a",), "peeked", refresh_ttl=False)
    change("UPDATE store SET expires_at = '2000-01-01' WHERE expires_at < :at", 5)
    assert store.get(("a",), "peeked") is None
    assert {item.key for item in store.search(())} == {"read", "found", "lasting"}


@pytest.mark.sqlite_only
def test_a_failing_embedder_loses_no_item_and_is_named(opened, caplog):
    def failing(texts):
        raise ConnectionError("no route")

    store = DatabaseStore(opened, Index(failing, ["text"]))
    store.put(("a",), "first", {"text": "one"})
    assert [(i.key, i.score) for i in store.search(("a",), query="one")] == [("first", None)]
    assert "no route" in caplog.text


def test_without_pgvector_only_search_by_meaning_is_refused(postgres):
    with closing(open_database(postgres.emptied())) as opened:
        with opened.read() as tx:
            if tx.scalar(sa.text("SELECT 1 FROM pg_available_extensions WHERE name = 'vector'")):
                pytest.skip("This server has pgvector")
        store = DatabaseStore(opened, Index(embed, ["text"]))
        store.put(("a",), "k", {"text": "one"})
        with pytest.raises(DeskError, match="Search by meaning needs pgvector"):
            store.search(("a",), query="one")
        assert seen(store.search(("a",))) == [(("a",), "k", {"text": "one"})]


def write_format_2(url):
    """Write items as the release of format 2 did."""
    at = now().replace(tzinfo=None)

    def row(namespace, key, value, texts=(), **others):
        kind, body = JsonPlusSerializer().dumps_typed(value)
        np.save(file := io.BytesIO(), np.array(embed(texts), np.float32))
        vectors = {"embedder": "test", "vectors": file.getvalue()} if texts else {}
        place = {"thread_id": "", "namespace": namespace, "key": json.dumps(key)}
        times = {"created_at": at, "updated_at": at}
        return {**place, **times, "type": kind, "value": body, **vectors, **others}

    rows = [
        *(row("a.b.", key, value) for key, value in VALUES.items()),
        row("pets.", "cat", {"text": "cat"}, ["purr", "cat"]),
        row("pets.", "dog", {"text": "dog"}, ["dog"]),
        row("t.", "gone", {}, ttl_minutes=0.5, expires_at=at - timedelta(minutes=1)),
        row("t.", "left", {}, ttl_minutes=9.5, expires_at=at + timedelta(minutes=5)),
        row("pets.", "cat", {"__hitl_deleted__": True}, thread_id="rehearsal"),
        row("pets.", "fish", {"text": "fish"}, ["fish"], thread_id="rehearsal"),
    ]
    with sa.create_engine(url, poolclass=sa.NullPool).begin() as tx:
        migrations.upgrade(tx, "10")
        table = sa.Table("hitl_store_items", sa.MetaData(), autoload_with=tx)
        for one in rows:
            tx.execute(table.insert(), one)


@pytest.mark.parametrize(
    "way", ["sqlite", *(pytest.param(w, marks=pytest.mark.slow) for w in ("pgvector", "moved"))]
)
def test_format_2s_items_are_migrated_whole(way, request):
    location = "old.db" if way == "sqlite" else request.getfixturevalue("pgvector").new_database()
    write_format_2(
        location.replace(":", "+psycopg:", 1) if way == "pgvector" else "sqlite:///old.db"
    )
    if way == "moved":
        assert main(["move", location, "--database", "old.db"]) == 0
    with closing(open_database(location)) as opened:
        store = DatabaseStore(opened, Index(embed, ["text"]))
        holds_the_values(store)
        assert [item.key for item in store.search(("t",))] == ["left"]
        store.put(("pets",), "before", {"text": "before"})
        store.search(("pets",), query="the first search")
        store.put(("pets",), "after", {"text": "after"})
        for key in ("cat", "dog", "before", "after"):
            found = store.search(("pets",), query=key)
            assert (len(found), found[0].key, found[0].score) == (4, key, pytest.approx(1))
        assert seen(store.search(("pets",), query=key, limit=1, offset=3)) == seen(found[3:])
        found = RehearsalStore(store, opened, "rehearsal").search(("pets",), query="fish")
        assert found[0].key == "fish"
        assert {item.key for item in found} == {"fish", "dog", "before", "after"}


def visit(store):
    known = store.get(("visits",), "all")
    value = known.value if known else {"n": 0}
    value["n"] += 1
    store.put(("visits",), "all", value)
    return {"messages": [("ai", f"Visit {store.get(('visits',), 'all').value['n']}")]}


def counting(store=None, using=get_store):
    builder = StateGraph(MessagesState).add_node("count", lambda state: visit(using()))
    return builder.add_edge(START, "count").compile(store=store)


def said(desk, thread=None):
    chat = Chat(desk, thread)
    assert chat.send() == "idle"
    return chat.last


def test_an_agent_remembers_across_conversations_and_a_restart(open_desk):
    first = open_desk(counting())
    assert [said(first), said(first)] == ["Visit 1", "Visit 2"]
    first.close()
    assert said(open_desk(one_node(counting()))) == "Visit 3"


@pytest.mark.sqlite_only
def test_a_given_store_serves_only_the_graphs_that_bring_none(database):
    given, own = InMemoryStore(), InMemoryStore()
    with Desk.open({"agent": counting(), "own": counting(own)}, database, store=given) as desk:
        said(desk), said(desk), Chat(desk, agent="own").send()
    assert [store.get(("visits",), "all").value for store in (given, own)] == [{"n": 2}, {"n": 1}]


@pytest.mark.sqlite_only
def test_a_sync_only_store_serves_an_async_node(chat):
    async def remember(state):
        await get_store().aput(("a",), "k", {"n": 1})

    class SyncOnly(InMemoryStore):
        async def abatch(self, ops):
            raise NotImplementedError

    builder = StateGraph(MessagesState).add_node(remember).add_edge(START, "remember")
    store = SyncOnly()
    assert chat(builder.compile(store=store)).send() == "idle"
    assert store.get(("a",), "k").value == {"n": 1}


def detached(store):
    inner = counting(store)
    return one_node(lambda state: inner.invoke(state, {"configurable": {"thread_id": "inner"}}))


SHAPES = {
    "the desk's": lambda own: counting(),
    "its own": counting,
    "a subgraph's": lambda own: one_node(counting(own)),
    "a called graph's": detached,
    "its module's": lambda own: counting(using=lambda: own),
    "its factory's": lambda own: lambda store: counting(using=lambda: store),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_a_rehearsal_reads_a_store_and_sees_its_own_writes_but_changes_nothing(open_desk, shape):
    desk = open_desk(SHAPES[shape](InMemoryStore()))
    assert said(desk) == "Visit 1"
    one, other = (desk.lab("ana").start_strict("agent") for _ in range(2))
    assert [said(desk, one), said(desk, one), said(desk, other)] == [
        "Visit 2",
        "Visit 3",
        "Visit 2",
    ]
    assert said(desk) == "Visit 2"


def test_a_branch_at_a_review_writes_nothing_that_the_real_conversation_sees(chat):
    c = chat(one_node(lambda state: interrupt("Count?") and visit(get_store())))
    c.send()
    branch = Chat(c.desk, c.desk.lab("ana").branch(c.review.id).thread_id)
    assert branch.decide(respond("yes")) == "idle"
    assert branch.last == "Visit 1"
    assert c.decide(respond("yes")) == "idle"
    assert c.last == "Visit 1"


def test_a_backup_and_a_move_to_postgresql_carry_the_store(postgres):
    url = postgres.emptied()
    with Desk.open({"agent": counting()}, "old.db") as desk:
        said(desk)
        assert main(["backup", "copy.db", "--database", "old.db"]) == 0
    assert main(["move", url, "--database", "copy.db"]) == 0
    with Desk.open({"agent": counting()}, url) as desk:
        assert said(desk) == "Visit 2"
        store = desk.view.agents["agent"].graph.store
        store.put(("new",), "k", {})
        assert store.list_namespaces() == [("new",), ("visits",)]
