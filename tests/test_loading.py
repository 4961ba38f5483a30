import json
import os
from pathlib import Path

import pytest

from hitl import Desk, NotFound
from tests.kit import Chat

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
