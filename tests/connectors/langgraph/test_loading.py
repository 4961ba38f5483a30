import json
import os
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest
from langgraph_sdk.runtime import ServerRuntime

from hitl import Desk, NotFound
from hitl.cli import main
from hitl.errors import SetupError
from tests.kit import REFUND, Chat, Ledger, agent, approve, calls, edit, note, refund, until
from tests.provider import provider
from tests.server import ROOT

HEAD = "from tests.kit import agent as make\n"


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text if isinstance(text, str) else json.dumps(text))


def reply(desk, name):
    chat = Chat(desk, agent=name)
    assert chat.send() == "idle"
    return chat.last


@pytest.mark.parametrize("module", ["words", "shelf.words", "box.words", "calendar"])
def test_agents_get_their_own_siblings_even_in_a_late_import(database, module):
    source = f"{HEAD}def say(_):\n  import {module} as m\n  return m.WORD\nagent = make(say)"
    for name in ("one", "two"):
        write({f"{name}/{name}.py": source, f"{name}/box/__init__.py": ""})
        write({f"{name}/{module.replace('.', '/')}.py": "from inner import WORD"})
        write({f"{name}/inner.py": f"WORD = '{name}'"})
    with Desk.open(["one/one.py:agent", "two\\two.py:agent"], database) as desk:
        assert [reply(desk, "two"), reply(desk, "one")] == ["two", "one"]


@pytest.mark.parametrize("init", ["__init__.py", "README"])
@pytest.mark.parametrize("spec", ["src/shop/desk.py:bot", "shop.desk:bot"])
def test_a_package_in_a_src_layout_loads(database, tmp_path, spec, init):
    source = f"{HEAD}from .a import A\nfrom shop.b import B\nbot = make(A + B)"
    write({f"src/shop/{init}": "", "src/shop/desk.py": source})
    write({"src/shop/a.py": "A = 'in '", "src/shop/b.py": f"B = {tmp_path.name!r}"})
    with Desk.open([spec], database) as desk:
        assert reply(desk, "bot") == f"in {tmp_path.name}"


@pytest.mark.parametrize(
    "source",
    [
        "def bot(config): return make(config['configurable'].get('word', 'Hi'))",
        "async def bot(*, config): return make('Hi')",
        "def bot(word='Hi'): return make(word)",
        "bot = make('Hi').with_config(tags=['a'])",
        "bot = make('Hi').with_types(input_type=dict)",
        "import contextlib\n@contextlib.asynccontextmanager\nasync def bot(config):\n"
        "  state = ['Hi']\n  try: yield make(lambda _: state[0])\n  finally: state[0] = 'Closed'",
    ],
)
def test_factories_and_wrapped_graphs_load(database, source):
    write({"mine.py": HEAD + source})
    with Desk.open(["mine.py:bot"], database) as desk:
        assert reply(desk, "bot") == "Hi"


@pytest.mark.parametrize("env", ["keys.env", {"SHOP_WORD": "Hi"}])
def test_a_project_file_gives_graphs_dependencies_and_variables(database, env):
    graphs = {"a": "./code/a.py:graph", "b": {"path": "code\\a.py:graph"}, "c": "a_lib:graph"}
    config = {"graphs": graphs, "dependencies": ["../lib", "requests"], "env": env}
    write({"shop/langgraph.json": config, "shop/keys.env": "SHOP_WORD=Hi"})
    write({"shop/code/a.py": "from a_lib import graph"})
    write({"lib/a_lib.py": f"{HEAD}import os\ngraph = make(os.environ['SHOP_WORD'])"})
    with Desk.open(["shop/langgraph.json"], database) as desk:
        assert [reply(desk, name) for name in graphs] == ["Hi"] * 3
    assert os.environ["SHOP_WORD"] == "Hi"


def test_faulty_agents_do_not_stop_the_others(database):
    graphs = {"good": "a.py:bot", "gone": "b.py:bot", "odd": 5}
    write(
        {
            "langgraph.json": {"graphs": graphs},
            "bad.json": "{\n,,",
            "a.py": f"{HEAD}bot = make('Hi')",
        }
    )
    causes = {
        "bad.json": "bad.json, line 2",
        "gone": "no file b.py",
        "odd": "“odd” must be like",
        "good (good.py:agent)": "already called “good”",
    }
    with Desk.open(["bad.json", "langgraph.json", "good.py:agent"], database) as desk:
        assert reply(desk, "good") == "Hi"
        for name, cause in causes.items():
            with pytest.raises(NotFound, match=cause):
                desk.start(name, by="ana")


def project(folder, source, **keys):
    config = {"graphs": {"agent": "./src/agent/graph.py:graph"}, "dependencies": ["."], **keys}
    write({f"{folder}/langgraph.json": config, f"{folder}/src/agent/__init__.py": ""})
    write({f"{folder}/src/agent/graph.py": source})
    return f"{folder}/langgraph.json"


def test_projects_that_name_their_graphs_and_modules_alike_are_all_served(database):
    source = f"{HEAD}from agent.words import WORD\ngraph = make(WORD)"
    folders = ["crm", "shop", "old/shop"]
    specs = [project(folder, source) for folder in folders]
    write({f"{folder}/src/agent/words.py": f"WORD = {folder!r}" for folder in folders})
    names = ["agent", "agent (shop)", "agent (old-shop)"]
    for written in (specs, [*map(os.path.abspath, specs), f"./{specs[0]}"]):
        with Desk.open(written, database) as desk:
            assert list(desk.view.agents) == names
            assert [reply(desk, name) for name in names] == folders


RECALL = """
from langgraph.config import get_store
from tests.kit import one_node

async def recall(state):
    store = get_store()
    await store.aput(("pets",), "cat", {"text": "cat", "other": "dog dog dog"})
    await store.aput(("pets",), "dog", {"text": "dog", "other": "cat cat cat"})
    return {"messages": [("ai", str((await store.asearch(("pets",), query="dog"))[0].score))]}

graph = one_node(recall)
"""
EMBEDDERS = """
def plain(texts):
    return [[text.count("cat"), text.count("dog")] for text in texts]

async def awaited(texts):
    return plain(texts)

def failing(texts):
    raise ConnectionError("no route")

number = 3
"""


@pytest.mark.parametrize(
    ("embed", "score", "warning"),
    [
        ("./embed.py:plain", "1.0", ""),
        ("embed.py:awaited", "1.0", ""),
        ("./embed.py:failing", "None", "no route"),
        ("./embed.py:number", "None", "neither a function"),
        ("./gone.py:plain", "None", "there is no file"),
        ("nobody:small", "None", "cannot search by meaning"),
    ],
)
def test_the_store_has_the_index_that_a_project_declares(database, caplog, embed, score, warning):
    index = {"embed": embed, "dims": 2, "fields": ["text"]}
    spec = project("pets", RECALL, store={"index": index, "ttl": {"default_ttl": 5}})
    write({"pets/embed.py": EMBEDDERS})
    with Desk.open([spec], database) as desk:
        assert reply(desk, "agent") == score
        assert desk.view.agents["agent"].graph.store.ttl_config == {"default_ttl": 5}
    assert warning in caplog.text if warning else not caplog.text


@pytest.mark.parametrize(
    ("keys", "named"),
    [
        ({"store": {"index": {"fields": "text"}}}, "store.index.fields"),
        ({"store": {"ttl": {"default_tll": 5}}}, "default_tll"),
        ({"store": {"path": "./a.py:store", "ttl": {"default_ttl": 5}}}, "“store.ttl” cannot"),
        ({"auth": {"path": "./auth.py:auth"}}, "name one graph directly"),
        ({"checkpointer": {"ttl": {"default_ttl": 5}}}, "“checkpointer” cannot"),
        ({"http": {"app": "./web.py:app"}}, "“http.app” cannot"),
        ({"enviroment": ".env"}, "“enviroment” cannot"),
    ],
)
def test_a_key_that_cannot_be_applied_refuses_its_project(database, caplog, keys, named):
    source = f"{HEAD}graph = make('Fine')"
    harmless = {"python_version": "3.12", "ui": {"agent": "./ui.tsx"}, "auth": None}
    good = project("good", source, **harmless, http={"disable_store": True})
    bad = project("bad", source, **keys)
    with Desk.open([good, bad], database) as desk:
        assert list(desk.view.agents) == ["agent"]
    assert "“ui” has nothing to apply to" in caplog.text
    assert named in caplog.text


@pytest.mark.parametrize(
    ("head", "store"),
    [
        ("def graph(store)", "store"),
        ("def graph(config)", "get_store()"),
        ("async def graph()", "get_store()"),
        ("def graph(memory: BaseStore | None = None)", "memory"),
        ("async def graph(c: RunnableConfig, r: ServerRuntime)", "r.execution_runtime.store"),
    ],
)
def test_a_factory_gets_the_store_that_its_graph_runs_with(database, head, store):
    source = f"""{HEAD}
from langchain_core.runnables import RunnableConfig
from langgraph.config import get_store
from langgraph.store.base import BaseStore
from langgraph_sdk.runtime import ServerRuntime
{head}:
    {store}.put(("set",), "up", {{"text": "Ready"}})
    return make(lambda _: get_store().get(("set",), "up").value["text"])
"""
    spec = project("made", source)
    with Desk.open([spec], database) as desk:
        assert reply(desk, "agent") == "Ready"
    assert main(["check", spec]) == 0


def test_a_loading_error_names_the_users_line_and_not_the_desks(database):
    source = "from hitl.domain.events import Event\n\ngraph = Event('no such code')\n"
    Path("faulty.py").write_text(source)
    with pytest.raises(SetupError, match=r"\(faulty\.py, line 3\)"):
        Desk.open({"agent": "faulty.py:graph"}, database)


def test_a_factory_is_called_for_each_run_with_its_threads_settings_and_user(open_desk):
    events = []

    @asynccontextmanager
    async def factory(settings):
        given = settings["configurable"]
        events.append(given["user_id"])
        tools = [refund] if given.get("plan") == "full" else [note]
        yield agent(calls(REFUND), f"For {given['user_id']}", tools=tools).with_config(settings)
        events.append("left")

    desk = open_desk(factory)
    c = Chat(desk, desk.start("agent", by="ana", context={"plan": "full"}))
    assert c.send() == "waiting"
    assert c.decide(edit("refund", order=1042, amount=5)) == "idle"
    assert (c.last, Ledger().calls) == ("For ana", [("refund", {"order": 1042, "amount": 5})])
    until(lambda: len(events) == 6)
    assert events == ["approval-desk", "left", "ana", "left", "ana", "left"]
    assert Chat(desk).send() == "idle"  # this thread has no such tool
    assert len(Ledger().calls) == 1


def test_a_factory_reads_the_runs_context_and_its_failure_fails_only_that_run(open_desk):
    @dataclass
    class Options:
        word: str = "Hi"

    def factory(runtime: ServerRuntime):
        word = run.context.word if (run := runtime.execution_runtime) else ""
        if word == "Fail":
            raise ConnectionError("no route")
        return agent(f"{word} {runtime.ensure_user().identity}", context_schema=Options)

    desk = open_desk(factory)
    bad, good = (
        Chat(desk, desk.start("agent", by="ana", context={"word": w})) for w in ("Fail", "Yo")
    )
    assert (bad.send(), good.send(), good.last) == ("failed", "idle", "Yo ana")


def test_an_added_review_holds_in_each_graph_that_a_factory_makes(database):
    factory = {"agent": lambda config: agent(calls(("note", {"text": "a"})))}
    with Desk.open(factory, database, review=["note"]) as desk:
        assert (Chat(desk).send(), Ledger().calls) == ("waiting", [])


def test_a_projects_own_store_is_used_and_encryption_is_refused(database, caplog):
    source = f"{HEAD}from langgraph.config import get_store\n"
    source += "graph = make(lambda _: get_store().get(('a',), 'b').value['text'])"
    own = project("own", source, store={"path": "./mine.py:store"})
    store = "from langgraph.store.memory import InMemoryStore\nstore = InMemoryStore()\n"
    write({"own/mine.py": store + "store.put(('a',), 'b', {'text': 'Mine'})"})
    with Desk.open([own, project("secret", source, encryption={"path": "x"})], database) as desk:
        assert (list(desk.view.agents), reply(desk, "agent")) == (["agent"], "Mine")
    assert "stored unencrypted" in caplog.text


def manuals_example(number):
    page = (ROOT / "docs/developers/agents.md").read_text("utf-8")
    return page.split("```python\n")[number].split("```")[0]


@pytest.mark.parametrize("spec", ["notice.py", "notice.py:main", "notice.py:agent", "notice:main"])
@pytest.mark.parametrize("ending", ["", "    return state\n"])
def test_a_script_is_not_run_and_its_error_shows_the_change(capsys, spec, ending):
    script = manuals_example(1).partition("\n\nif __name__")[0] + ending
    write({"notice.py": f"raise SystemExit('It ran')\n{script}\nmain()"})
    assert main(["check", spec]) == 2
    said = capsys.readouterr().err
    assert "agent = create_agent(...)" in said
    assert "notice.py:agent" in said


def test_the_manuals_script_runs_alone_and_its_changed_form_is_served(
    database, monkeypatch, capsys
):
    turns = [("draft_notice", {"text": "Closed"}), "Done."]
    monkeypatch.setenv("OPENAI_API_KEY", "none")
    with provider(turns * 2) as url:
        monkeypatch.setenv("OPENAI_BASE_URL", url)
        exec(manuals_example(1), {"__name__": "__main__"})
        assert capsys.readouterr().out == "Done.\n"
        write({"notice.py": manuals_example(2)})
        with Desk.open(["notice.py:agent"], database) as desk:
            c = Chat(desk, agent="notice")
            assert (c.send(), c.decide(approve())) == ("waiting", "idle")
            assert c.audit[0].result == "Drafted: Closed"
