import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from hitl import Desk
from hitl.agents import mcp
from hitl.agents.office.agent import connect
from hitl.runs import loop
from hitl.settings import Settings
from tests.kit import Chat, approve, reject, respond, until

ROOT = Path(__file__).parents[2]
SERVERS = ROOT / "tests" / "mcp_servers"
FASTMCP = Path(sys.prefix) / "fastmcp"


def python(*args, **more):
    return {"command": sys.executable, "args": [str(arg) for arg in args], **more}


def configure(**servers):
    Path("mcp.json").write_text(json.dumps({"mcpServers": servers}))
    os.environ["HITL_MCP"] = "mcp.json"


@pytest.mark.slow
def test_tools_are_reviewed_unless_exempt_and_faults_become_warnings(open_desk, monkeypatch):
    Path("work").mkdir()
    configure(
        tracker=python(SERVERS / "tracker.py", env={"TEAM": "${MY_TEAM}"}, cwd="work"),
        off={"command": "never-started", "disabled": True},
        missing={"command": "no-such-program"},
        dead=python("-c", "pass"),
        typo={"comand": "x"},
    )
    monkeypatch.setenv("MY_TEAM", "web")
    monkeypatch.setenv("HITL_MCP_EXEMPT", "count_tickets,send_email")
    graph = loop.call(connect(Settings.load()))
    typo, clash, missing, dead, exempt = graph.config["metadata"]["approval_desk"]["warnings"]
    assert "Did you mean “command”?" in typo
    assert "send_email of the MCP server “tracker” is left out" in clash
    assert "no-such-program was not found" in missing
    assert "“dead” is left out" in dead
    assert exempt.endswith("tool: send_email.")

    chat = Chat(open_desk(graph))
    assert chat.send("call count_tickets {}") == "idle"
    assert "7 tickets" in chat.last
    assert chat.send('call file_ticket {"title": "Bug"}') == "waiting"
    chat.decide(approve())
    assert "Bug for web in work" in chat.last


def read(entry, file="mcp.json"):
    Path(file).write_text(json.dumps({"servers": {"one": entry}}))
    servers, warnings = mcp.read(Path(file))
    return servers.get("one"), warnings


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        *[(form, "k1") for form in ("$KEY", "${KEY}", "${env:KEY}", "{env:KEY}", "%KEY%")],
        ("Bearer $KEY", "Bearer k1"),
        ("$FILED/${UNSET:-x}", "f1/x"),
        ("${workspaceFolderBasename}${/}a", f"project{os.sep}a"),
        ("${DOLLAR:-$}KEY", "$KEY"),
        *[(text, text) for text in ("pa$KEY", "$$KEY", "?$top=5", "$5", "%E4%B8%AD%E6", "5%")],
    ],
)
def test_variables_are_filled_in_and_other_text_is_kept(monkeypatch, written, meant):
    monkeypatch.setenv("KEY", "k1")
    Path("project/.vscode").mkdir(parents=True)
    Path("project/.env").write_text("FILED=f1\nSET=by the file\n")
    both = {"envFile": "${workspaceFolder}/.env"}
    entry = {"command": "x", "args": [written], "env": {"SET": written}, **both}
    server, warnings = read(entry, "project/.vscode/mcp.json")
    assert (server.connection.args, warnings) == ([meant], [])
    assert server.connection.env == {"FILED": "f1", "SET": meant}
    entry = {"serverUrl": "http://127.0.0.1/mcp", "headers": {"Key": written}, **both}
    assert read(entry, "project/.vscode/mcp.json")[0].connection.headers == {"Key": meant}


def test_a_shell_script_keeps_its_own_variables():
    args = ["-c", 'X=1; exec server "$X" ${X%.*}']
    assert read({"command": "sh", "args": args})[0].connection.args == args


@pytest.mark.parametrize(
    ("entry", "served", "said"),
    [
        ({"env": {"A": "${input:api-key}"}}, False, "${input:api-key} is not supported"),
        ({"args": ["${command:pick}"]}, False, "${command:pick} is not supported"),
        ({"env": {"A": "$NOT_SET"}}, False, "the variable NOT_SET is not set"),
        ({"envFile": "gone.env"}, False, "gone.env"),
        ({"envfile": ".env"}, False, "Did you mean “envFile”?"),
        ({"disabled_tools": ["a"]}, False, "Did you mean “disabledTools”?"),
        ({"disabledTools": "a"}, False, "“disabledTools” must be a list"),
        ({"autoApprove": ["a"], "alwaysAllow": []}, True, "“autoApprove” is not supported"),
        ({"timeout": 60, "description": "Ours"}, True, "“timeout” is not supported"),
        ({"headers": {"A": "b"}}, True, "“headers” is not supported"),
    ],
)
def test_what_cannot_be_honoured_is_named(entry, served, said):
    server, [warning] = read({"command": "x", **entry})
    assert (server is not None, said in warning) == (served, True), warning


@pytest.mark.slow
def test_the_file_chooses_among_a_servers_tools():
    choice = {"includeTools": ["*_ticket*"], "disabledTools": ["file_ticket", "cuont_tickets"]}
    configure(tracker=python(SERVERS / "tracker.py", **choice))
    tools, warnings = loop.call(mcp.load(Settings.load()))
    assert [tool.name for tool in tools] == ["count_tickets"]
    assert warnings == ["The MCP server “tracker” has no tool called cuont_tickets."]


@pytest.mark.slow
def test_a_hanging_server_is_named_and_ended(monkeypatch):
    hang = "import os, time; open('pid', 'w').write(str(os.getpid())); time.sleep(300)"
    configure(slow=python("-c", hang))
    monkeypatch.setenv("HITL_MCP_TIMEOUT", "2")
    warning = "The MCP server “slow” is left out: it did not answer within 2 seconds."
    assert loop.call(mcp.load(Settings.load())) == ([], [warning])
    until(lambda: not Path("/proc", Path("pid").read_text()).exists())


@pytest.mark.slow
def test_an_http_server_gives_its_tools():
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]

    def listening():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    configure(web={"url": f"http://127.0.0.1:{port}/mcp"})
    with subprocess.Popen([sys.executable, SERVERS / "tracker.py", str(port)]) as server:
        try:
            until(listening)
            tools, warnings = loop.call(mcp.load(Settings.load(), taken=["send_email"]))
        finally:
            server.kill()
    assert [tool.name for tool in tools] == ["file_ticket", "count_tickets"]
    assert len(warnings) == 1


def test_without_a_client_the_warning_says_what_to_install(monkeypatch):
    configure(tracker=python(SERVERS / "tracker.py"))
    for name in ("langchain.mcp", "langchain_mcp_adapters.tools"):
        monkeypatch.setitem(sys.modules, name, None)
    tools, [warning] = loop.call(mcp.load(Settings.load()))
    assert tools == []
    assert "hitl-desk[mcp]" in warning


@pytest.mark.slow
@pytest.mark.skipif(not FASTMCP.is_dir(), reason="scripts/test installs fastmcp")
def test_a_server_elicits_a_form_through_langchain_mcp():
    configure(
        booking=python(SERVERS / "booking.py", env={"PYTHONPATH": str(FASTMCP)}),
        missing={"command": "no-such-program"},
    )
    env = {**os.environ, "PYTHONPATH": os.pathsep.join([str(FASTMCP), str(ROOT)])}
    done = subprocess.run(
        [sys.executable, "-m", "tests.agents.test_mcp"], env=env, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert "no-such-program was not found" in done.stderr


def book_a_table():
    """Runs in a process of its own, where `mcp` is version 2."""
    with Desk.open(["office"]) as desk:
        for decision, result in [
            (respond({"seats": 4}), "Booked 4 on Friday"),
            (reject(), "decline"),
        ]:
            chat = Chat(desk, agent="office")
            assert chat.send('call book_table {"day": "Friday"}') == "waiting"
            assert chat.decide(approve()) == "waiting", chat.last
            [action] = chat.review.actions
            assert (action.kind, list(action.allowed)) == ("question", ["reject", "respond"])
            assert action.schema["properties"]["seats"]["type"] == "integer"
            assert chat.decide(decision) == "idle", chat.last
            assert result in chat.last, chat.last


if __name__ == "__main__":
    book_a_table()
