import asyncio
import random
from contextlib import closing
from datetime import timedelta

import pytest
from langgraph.config import get_store
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.store.memory import InMemoryStore
from langgraph.types import interrupt

from hitl import Desk
from hitl.cli import main
from hitl.connectors.langgraph.persistence.rehearsal_store import RehearsalStore
from hitl.connectors.langgraph.persistence.store import DatabaseStore
from hitl.connectors.langgraph.persistence.store_search import Index
from hitl.store import open_database
from hitl.store.columns import now
from hitl.store.graph import store_items
from tests.kit import Chat, one_node, respond

pytestmark = pytest.mark.both_databases

LABELS = ["a", "ab", "a%", "a_", "A", "a-b", "a/", "记忆"]
FILTERS = [
    None,
    {"kind": "x"},
    {"kind": {"$ne": "x"}, "n": {"$gte": 3}},
    {"n": {"$gt": 1, "$lt": 7.5}},
    {"n": {"$lte": "4"}},
    {"inner": {"tags": ["p", 1]}},
    {"inner": {"tags": {"$eq": []}}},
    {"missing": None},
]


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
        "notes": [f"note {step} {n}" for n in range(dice.randrange(3))],
        "kind": dice.choice("xy"),
        "n": dice.randrange(9),
        "inner": {"tags": dice.choice([["p", 1], []])},
    }
    return namespace, dice.choice(["k", "K", "", "a\0b", "键"]), value


def some_page(dice):
    return {"limit": dice.choice([0, 1, 3, 500]), "offset": dice.choice([0, 0, 1, 4])}


def seen(items):
    return [(item.namespace, item.key, item.value) for item in items if item]


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.slow
def test_it_answers_as_langgraphs_store_in_memory_does(opened, seed):
    dice, fields = random.Random(seed), ["text", "notes[*]"]
    ours = DatabaseStore(opened, Index("test", embed, fields))
    theirs = InMemoryStore(index={"dims": 6, "embed": embed, "fields": fields})
    written, hits = set(), 0

    def both(method, *args, **options):
        expected = getattr(theirs, method)(*args, **options)
        if dice.random() < 0.5:
            return getattr(ours, method)(*args, **options), expected
        return asyncio.run(getattr(ours, f"a{method}")(*args, **options)), expected

    for step in range(120):
        namespace, key, value = some_put(dice, step)
        if (namespace, key) in written:  # theirs would keep the vectors of the earlier notes
            value["notes"] = theirs.get(namespace, key).value["notes"]
        written.add((namespace, key))
        both("put", namespace, key, value)
        if dice.random() < 0.3:
            both("put", namespace, "passing", value)
            both("delete", namespace, "passing")
        got, expected = both("get", namespace, dice.choice([key, "passing", "k"]))
        assert seen([got]) == seen([expected])

        prefix = namespace[: dice.randrange(3)]
        asked = {"filter": dice.choice(FILTERS), "query": dice.choice([None, f"query {step}"])}
        got, expected = both("search", prefix, **asked, **some_page(dice))
        assert seen(got) == seen(expected)
        assert [i.score for i in got] == pytest.approx([i.score for i in expected], abs=1e-6)
        hits += len(got)

        paths = [None, ("*",), namespace[:1], ("*", namespace[-1])]
        asked = {"prefix": dice.choice(paths), "suffix": dice.choice(paths)}
        depth = dice.choice([None, 1, 2])
        got, expected = both("list_namespaces", **asked, max_depth=depth, **some_page(dice))
        assert got == expected
    assert hits > 100


@pytest.mark.slow
def test_a_rehearsals_view_answers_as_the_store_would_and_leaves_it_alone(opened):
    dice, index = random.Random(5), Index("test", embed, ["text"])
    real, copy = DatabaseStore(opened, index), DatabaseStore(opened, index, thread_id="copy")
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
            found = [store.get(*place), *store.search((), **asked)]
            answers.append((seen(found), store.list_namespaces()))
        assert answers[0] == answers[1]
    assert real.search((), limit=99) == before


def test_plain_text_is_kept_and_a_missing_field_fails_no_search(opened):
    store = DatabaseStore(opened, Index("test", embed, None))
    store.put(("a",), "text", "Be brief.")
    store.put(("a",), "dated", {"due": "2031-05-01", "at": (at := now())})
    assert store.get(("a",), "text").value == "Be brief."
    [found] = store.search(("a",), filter={"due": {"$gt": "2031-01-01"}})
    assert found.value["at"] == at
    with pytest.raises(ValueError, match=r"Unsupported operator: \$in"):
        store.search(("a",), filter={"due": {"$in": []}})


def test_an_item_expires_unless_reads_renew_it(opened, monkeypatch):
    store, start = DatabaseStore(opened, ttl={"default_ttl": 10}), now()
    for key in ("read", "peeked"):
        store.put(("a",), key, {})
    store.put(("a",), "lasting", {}, ttl=None)
    monkeypatch.setattr(store_items, "now", lambda: start + timedelta(minutes=8))
    assert store.get(("a",), "read")
    assert store.get(("a",), "peeked", refresh_ttl=False)
    monkeypatch.setattr(store_items, "now", lambda: start + timedelta(minutes=16))
    assert store.get(("a",), "peeked") is None
    assert [item.key for item in store.search(("a",))] == ["read", "lasting"]


def test_a_failing_embedder_loses_no_item_and_is_named(opened, caplog):
    def failing(texts):
        raise ConnectionError("no route")

    working = DatabaseStore(opened, Index("test", embed, ["text"]))
    broken = DatabaseStore(opened, Index("test", failing, ["text"]))
    other = DatabaseStore(opened, Index("other", embed, ["text"]))
    broken.put(("a",), "first", {"text": "one"})
    working.put(("a",), "second", {"text": "two"})

    def scored(store):
        return [(item.key, item.score is not None) for item in store.search(("a",), query="one")]

    assert scored(broken) == scored(other) == [("first", False), ("second", False)]
    assert scored(working) == [("second", True), ("first", False)]
    assert "no route" in caplog.text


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
