"""An install gets the tested versions, and a library that breaks the desk is refused plainly."""

import subprocess
import sys
import tomllib

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.browser.conftest import browser  # noqa: F401
from tests.server import ROOT, Server, clean_env

REFUSAL = "Approval Desk cannot run on the installed libraries (ModuleNotFoundError: "
MOVED = "import sys; sys.modules['langgraph.prebuilt'] = None; "
MAIN = "from hitl.cli import main; sys.exit(main())"


def lines(name):
    return (ROOT / name).read_text(encoding="utf-8").splitlines()


def test_each_requirement_is_bounded_and_has_a_tested_version():
    tested = {canonicalize_name(n): v for n, v in (x.split("==") for x in lines("constraints.txt"))}
    extras = tomllib.loads("\n".join(lines("pyproject.toml")))["project"]["optional-dependencies"]
    wanted = [*lines("requirements.txt"), *lines("requirements-dev.txt"), *extras["postgres"]]
    for one in map(Requirement, wanted):
        assert "<" in str(one.specifier), one
        assert tested[canonicalize_name(one.name)] in one.specifier, one


def python(code, *arguments):
    command = [sys.executable, "-c", MOVED + code, *arguments]
    return subprocess.run(command, env=clean_env(), capture_output=True, text=True)


@pytest.mark.slow
def test_a_command_refuses_in_one_sentence():
    ended = python(MAIN, "check", "office")
    [said] = ended.stderr.splitlines()
    assert (ended.returncode, said.startswith(f"hitl: {REFUSAL}")) == (2, True)
    assert "langgraph.prebuilt" in said and said.endswith(f"{ROOT / 'constraints.txt'}.")


@pytest.mark.slow
def test_a_program_gets_a_desk_error():
    ended = python("import hitl\ntry: hitl.Desk\nexcept hitl.DeskError as error: print(error)")
    assert ended.stdout.startswith(REFUSAL)


@pytest.mark.slow
def test_the_page_shows_the_refusal(tmp_path, browser):  # noqa: F811
    run = MOVED + "from streamlit.web.cli import main; main()"
    command = [sys.executable, "-c", run, "run", ROOT / "app.py", "--server.port"]
    with Server(tmp_path, command=command) as server, browser.new_page() as page:
        page.goto(server.url)
        page.get_by_text(REFUSAL).wait_for()
    assert "Traceback" not in server.log.read_text()
