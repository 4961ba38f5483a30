"""The real app in a process of its own, on a free loopback port."""

import os
import socket
import subprocess
import sys
import threading
import time
import urllib.request
from contextlib import contextmanager
from http.server import ThreadingHTTPServer
from pathlib import Path

ROOT = Path(__file__).parent.parent


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def serving(handler):
    """Answers HTTP requests with this handler class, on a free port. Yields the address."""
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def clean_env(**extra):
    kept = {k: v for k, v in os.environ.items() if not k.startswith(("HITL_", "OPENAI_"))}
    return {**kept, "PYTHONPATH": str(ROOT), **{k: str(v) for k, v in extra.items()}}


class Server:
    def __init__(self, folder, *agents, command=None, **env):
        self.folder = Path(folder)
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        command = command or [sys.executable, "-m", "hitl", "serve", *agents, "--port"]
        self.command = [*map(str, command), str(self.port)]
        self.env = clean_env(**env)
        self.log = self.folder / "server.log"

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *error):
        self.kill()

    def start(self):
        with self.log.open("a") as log:
            self.process = subprocess.Popen(
                self.command, cwd=self.folder, env=self.env, stdout=log, stderr=log
            )
        deadline = time.monotonic() + 120
        while self.process.poll() is None and time.monotonic() < deadline:
            try:
                urllib.request.urlopen(f"{self.url}/_stcore/health", timeout=5).close()
            except OSError:
                time.sleep(0.1)
            else:
                return
        self.kill()
        raise AssertionError(f"The server did not start:\n{self.log.read_text()}")

    def kill(self):
        self.process.kill()
        self.process.wait()

    def files(self, kind):
        found = sorted((self.folder / ".hitl/files" / kind).glob("*"), key=os.path.getmtime)
        return [path.read_text(encoding="utf-8") for path in found]
