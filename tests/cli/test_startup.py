import os
import subprocess
import sys
from pathlib import Path

import pytest

import hitl

COMMANDS = """
import contextlib, sys
from hitl.cli import main

def loaded():
    return {name.partition(".")[0] for name in sys.modules}

with contextlib.suppress(SystemExit):
    main(["--help"])
assert not loaded() & {"sqlalchemy", "pydantic"}
for command in ("user add ana --no-password", "audit verify", "audit export", "backup copy.db"):
    assert main(command.split()) == 0
    heavy = {name for name in loaded() if name.startswith(("lang", "streamlit"))}
    assert not heavy, (command, heavy)
"""


@pytest.mark.slow
def test_commands_that_need_no_agent_load_neither_langchain_nor_streamlit():
    env = {**os.environ, "PYTHONPATH": str(Path(hitl.__file__).parents[1])}
    done = subprocess.run([sys.executable, "-c", COMMANDS], env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_every_public_name_is_listed_and_loads():
    assert set(hitl.__all__) <= set(dir(hitl))
    assert [getattr(hitl, name).__name__ for name in hitl.__all__] == hitl.__all__
    assert not hasattr(hitl, "desk_of_mine")
