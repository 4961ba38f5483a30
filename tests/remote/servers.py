"""Real remote agents in environments of their own, and a proxy that breaks their connections."""

import json
import os
import shutil
import socket
import socketserver
import subprocess
import threading
import uuid
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx

from tests.kit import Ledger, until
from tests.server import ROOT, free_port

OLDER, NEWEST = ROOT / ".venv/remote-agents", ROOT / ".venv/remote-agents-newest"
AGENTS = Path(__file__).parent / "agents"
OFFLINE = {
    "LANGGRAPH_CLI_NO_ANALYTICS": "1",
    "LANGGRAPH_NO_VERSION_CHECK": "true",
    "LANGSMITH_TRACING": "false",
    "LANGCHAIN_TRACING_V2": "false",
    "OTEL_SDK_DISABLED": "true",
    "LANGGRAPH_DISABLE_FILE_PERSISTENCE": "true",
}


def is_installed():
    return all((environment / "installed.txt").exists() for environment in (OLDER, NEWEST))


def unique(word="order"):
    """Return a name for an order or a signal. Tests share each server, and its ledger."""
    return f"{word}{uuid.uuid4().hex[:8]}"


class Remote(Ledger):
    """A running server. `spec` names its agent or agents to a desk."""

    def __init__(self, folder, port, form):
        super().__init__(folder)
        self.port, self.form = port, form
        self.url = f"http://127.0.0.1:{port}"
        self.spec = form.format(self.url)

    def amounts(self, order):
        """Return the amount of each refund that was made on this order."""
        return [args["amount"] for _, args in self.calls if args.get("order") == order]


def agent_server(folder, environment=OLDER):
    options = ["--no-browser", "--no-reload", "--allow-blocking", "--n-jobs-per-worker", "10"]
    command = ["-m", "langgraph_cli", "dev", *options, "--host", "127.0.0.1", "--port"]
    return _running(folder, environment, command, "langgraph+{}")


def newest_server(folder):
    return agent_server(folder, NEWEST)


def ag_ui_agent(folder):
    return _running(folder, OLDER, ["clerk.py"], "ag-ui+{}/refunds")


def adapters(folder):
    return _running(folder, NEWEST, ["adapters.py"], "ag-ui+{}")


@contextmanager
def _running(folder, environment, arguments, form):
    shutil.copytree(AGENTS, folder, dirs_exist_ok=True)
    remote, log = Remote(folder, free_port(), form), Path(folder) / "server.log"
    env = {name: os.environ[name] for name in ("PATH", "HOME") if name in os.environ}
    command = [environment / "bin/python", *arguments, str(remote.port)]
    with log.open("w") as out:
        process = subprocess.Popen(command, cwd=folder, env=env | OFFLINE, stdout=out, stderr=out)

    def answers():
        assert process.poll() is None, log.read_text()
        with suppress(OSError), socket.create_connection(("127.0.0.1", remote.port)):
            return httpx.get(f"{remote.url}/ok", timeout=120).is_success

    try:
        until(answers, 200)
        yield remote
    finally:
        process.kill()
        process.wait()


class Proxy(socketserver.ThreadingTCPServer):
    """Stands before a server, and counts the resumes that it lets through.

    `on_resume(point)` is called at each point of a resume's way: "request" before the server has
    it, then 0, 1, 2 and so on before each line of the answer. If it returns true, the connection
    is cut there. While `is_down`, every connection is cut.
    """

    daemon_threads = True
    request_queue_size = 64

    def __init__(self, remote):
        super().__init__(("127.0.0.1", 0), _Forward)
        self.target = remote.port
        self.spec = remote.form.format(f"http://127.0.0.1:{self.server_address[1]}")
        self.resumes = []
        self.is_down = False
        self.on_resume = lambda point: False
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()

    def cut_once(self, where, then=lambda: None):
        """Cut the next resume at this point."""

        def cut(point):
            if point == where:
                self.on_resume = lambda point: False
                then()
            return point == where

        self.on_resume = cut


class _Forward(socketserver.StreamRequestHandler):
    def handle(self):
        with suppress(OSError):
            self._forward(self.server)

    def _forward(self, proxy):
        head = list(iter(lambda: self.rfile.readline().rstrip(), b""))
        size = sum(int(line[15:]) for line in head if line.lower().startswith(b"content-length:"))
        body = self.rfile.read(size)
        resumes = b'"resume"' in body
        if (
            not head
            or len(body) < size
            or proxy.is_down
            or (resumes and proxy.on_resume("request"))
        ):
            return
        head = [line for line in head if not line.lower().startswith(b"connection:")]
        with socket.create_connection(("127.0.0.1", proxy.target)) as server:
            proxy.resumes += [json.loads(body)] if resumes else []
            server.sendall(b"\r\n".join([*head, b"Connection: close", b"", body]))
            point = 0
            for number, line in enumerate(server.makefile("rb")):
                if resumes and (number == 0 or line.startswith((b"data:", b"{"))):
                    if proxy.on_resume(point):
                        return
                    point += 1
                if proxy.is_down:
                    return
                self.wfile.write(line)
