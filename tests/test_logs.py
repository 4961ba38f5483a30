"""What the log leaves out."""

import logging
import subprocess
import sys

import pytest

from hitl import logs
from hitl.settings import Settings
from tests.server import clean_env

ADDRESS = "slack://T0KEN/B0KEN/C0KEN"


@pytest.mark.parametrize(
    "given",
    [{"notify": ADDRESS}, {"notify_roles": f"finance={ADDRESS}"}, {"notify_people": ADDRESS}],
)
def test_the_address_of_any_notice_is_masked(given):
    record = logging.makeLogRecord({"msg": f"Cannot reach {ADDRESS}"})
    assert logs._Formatter(Settings(**given)).format(record).endswith("Cannot reach ********")


TALK = """
from dataclasses import dataclass
from langchain.agents import create_agent
from langchain.tools import ToolRuntime, tool
from hitl import Desk, logs
from hitl.settings import Settings
from tests.kit import Script, calls

@dataclass
class Context:
    password: str

@tool
def look(runtime: ToolRuntime, text: str) -> str:
    "Looks."
    return "Nothing"

logs.set_up(Settings.load())
model = Script(turns=[calls(("look", {"text": "x"})), "Done"])
with Desk.open({"agent": create_agent(model, [look], context_schema=Context)}) as desk:
    thread = desk.start("agent", by="ana", context={"password": "hunter2"})
    desk.send(thread, "Go", by="ana")
    print(desk.wait(thread))
"""


@pytest.mark.slow
def test_no_warning_of_pydantic_quotes_a_secret_of_the_context():
    command = [sys.executable, "-c", TALK]
    done = subprocess.run(command, env=clean_env(), capture_output=True, text=True)
    assert (done.stdout, "hunter2" in done.stderr) == ("idle\n", False), done.stderr
