import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path
from xml.etree import ElementTree

import pytest

from hitl.cli import main

ROOT = Path(__file__).parents[2]
EXAMPLE = (ROOT / "examples/scenarios/refund.yaml").read_text(encoding="utf-8")
REWORDED = f"{EXAMPLE}  - reply_like: Nothing was paid\n"
FICKLE = """
from itertools import cycle
from tests import kit

turns = cycle([kit.calls(("note", {"text": "x"})), "No"])
graph = kit.agent(lambda messages: next(turns))
"""


@pytest.fixture
def folder():
    """A scenario that passes, one that departs, one that is broken, and someone's other YAML."""
    Path("all").mkdir()
    Path("all/good.yaml").write_text(EXAMPLE, encoding="utf-16")
    Path("all/other.yml").write_text(EXAMPLE.replace("order: 1042", "order: 7", 1), "utf-8-sig")
    Path("all/torn.yaml").write_text(EXAMPLE.replace("changes:", "change:"), "utf-8")
    Path("all/compose.yaml").write_text("agent: x\nsteps: [{{ hitl_scenario }}\n")


def python(*args):
    env = {**os.environ, "PYTHONPATH": str(ROOT), "PYTHONUTF8": "1"}
    env["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    return subprocess.run([sys.executable, *args], env=env, capture_output=True, encoding="utf-8")


def test_the_example_passes_whatever_the_rules_and_leaves_no_data(capsys):
    rules = 'notify = "no such channel"\n[[rules]]\nname = "Never"\ndecide = "reject"\n'
    Path("hitl.toml").write_text(rules)
    assert main(["replay", str(ROOT / "examples/scenarios")]) == 0
    assert capsys.readouterr().out.endswith("refund.yaml\n\n1 passed.\n")
    assert [path.name for path in Path().iterdir()] == ["hitl.toml"]


def test_a_folder_gives_each_verdict_and_junit(folder, capsys):
    assert main(["replay", "all", "--junit", "out/junit.xml"]) == 2
    printed = capsys.readouterr()
    assert printed.out.endswith("1 passed, 1 departed, 1 broken.\n")
    assert "compose.yaml, which has no “hitl_scenario:”" in printed.err
    suite = ElementTree.parse("out/junit.xml").find("testsuite")
    assert [suite.get(key) for key in ("tests", "failures", "errors")] == ["3", "1", "1"]
    assert "-   order: 7\n    +   order: 1042" in suite.find("*/failure").text
    assert "torn.yaml, line 14" in suite.find("*/error").get("message")


def test_repeat_gives_a_pass_rate(capsys):
    Path("fickle.py").write_text(FICKLE)
    steps = "steps: [{user: Go}, {call: note, result: Noted}]"
    Path("s.yaml").write_text(f"hitl_scenario:\nagent: fickle\n{steps}")
    assert main(["replay", "s.yaml", "--agent", "fickle.py:graph", "--repeat", "4"]) == 1
    assert "2 of 4 passed (50%)\n    2 times: s.yaml, line 3" in capsys.readouterr().out


def test_a_comparison_fails_on_a_regression(capsys):
    for version, amount in (("old", 80), ("new", 800)):
        Path(version).mkdir()
        made = f"kit.agent(kit.calls(('refund', {{'order': 1, 'amount': {amount}}})))"
        Path(version, "agent.py").write_text(f"from tests import kit\ngraph = {made}")
    steps = "steps: [{user: Go}, {call: refund, args_include: {amount: 80}, decision: reject}]"
    Path("s.yaml").write_text(f"hitl_scenario:\nagent: any\n{steps}")
    old, new, command = "old/agent.py:graph", "new/agent.py:graph", ["replay", "s.yaml"]
    assert main([*command, "--agent", new, "--against", old, "--repeat", "3"]) == 1
    printed = capsys.readouterr().out
    for told in ("old: 3 of 3 passed", "new: 0 of 3", '3 × refund {"amount": 800', "1 worse."):
        assert told in printed
    assert main([*command, "--agent", old, "--against", new, "--repeat", "1"]) == 0
    assert "is better. These are too few runs" in capsys.readouterr().out


def test_two_contexts_are_compared_with_their_tokens(capsys):
    steps = "steps: [{user: Go}, {call: refund, args_include: {amount: 80}, decision: reject}]"
    Path("s.yaml").write_text(f"hitl_scenario:\nagent: any\n{steps}")
    command = ["replay", "s.yaml", "--agent", "tests.lab.versions:tiered", "--repeat", "3"]
    command += ["--against-context", '{"model": "a"}', "--context"]
    assert main([*command, '{"model": "b"}']) == 1
    assert re.search(
        r"old: 3 of 3 .* 220 tokens(.|\n)*new: 0 of 3 .* 110 tok", capsys.readouterr().out
    )
    assert main([*command, '{"model": "fickle"}']) == 0
    assert capsys.readouterr().out.endswith("1 too small to tell.\n")


def test_no_report_calls_a_text_that_is_not_checked_a_pass(capsys):
    Path("s.yaml").write_text(REWORDED, "utf-8")
    assert main(["replay", "s.yaml", "--repeat", "2", "--junit", "junit.xml"]) == 0
    printed = capsys.readouterr().out
    assert printed.startswith("not fully checked  s.yaml  2 of 2 passed on actions alone, with")
    assert "saved:  Nothing was paid" in printed
    assert printed.endswith("1 not fully checked.\n")
    assert "Not checked" in ElementTree.parse("junit.xml").find("*/*/skipped").get("message")


@pytest.mark.parametrize(
    ("args", "told"),
    [
        (["all/good.yaml", "--agent", "research"], "line 3: there is no agent “office”"),
        (["all/good.yaml", "--agent", "office.py:graph"], "office.py"),
        (["lost.yaml"], "there is no file lost.yaml"),
        (["empty"], "there are no scenarios in empty"),
    ],
)
def test_what_cannot_be_played_is_no_success(folder, capsys, args, told):
    Path("empty").mkdir()
    assert main(["replay", *args]) == 2
    assert told in "".join(capsys.readouterr())


@pytest.mark.slow
def test_pytest_plays_the_same_files_and_no_other_yaml(folder):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    [plugin] = project["entry-points"]["pytest11"].values()
    Path("all/empty.yaml").write_text("hitl_scenario:\nagent: office\nsteps: [{user: Hello}]")
    assert main(["replay", "all/empty.yaml"]) == 3
    Path("all/reworded.yaml").write_text(REWORDED, "utf-8")
    printed = python("-m", "pytest", "-p", plugin, "--hitl-agent=office", "all").stdout
    assert "2 failed, 1 passed, 1 skipped, 1 error" in printed
    assert "saved:  Nothing was paid" in printed
    assert "-   order: 7" in printed
    assert "torn.yaml, line 14" in printed


@pytest.mark.slow
def test_the_plugin_does_not_import_the_desk():
    assert python("-c", "import sys, hitl_pytest; print('hitl' in sys.modules)").stdout == "False\n"
