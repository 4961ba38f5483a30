"""A few trials of the campaign for remote agents: real kills, before and after a resume arrives."""

import json
import subprocess
import sys

import pytest

from benchmarks.faults.remote import BROKEN, Trial, play
from tests.remote.servers import Remote, unique
from tests.server import clean_env

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(("server", "asks"), [("agent_server", 0), ("ag_ui_agent", 1)])
def test_a_kill_around_the_resume_sends_no_decision_twice(request, server, asks):
    remote = request.getfixturevalue(server)
    # Pytest's own process has threads, so a new one does the forking.
    given = map(str, (remote.folder, remote.port, remote.form))
    command = [sys.executable, "-m", "tests.benchmarks.test_remote_campaign", *given]
    done = subprocess.run(command, env=clean_env(), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    before, after = json.loads(done.stdout)
    for counts in (before, after):
        assert [name for name in BROKEN if counts[name]] == []
        assert (counts["kill"], counts["A person was asked"]) == (1, asks)


if __name__ == "__main__":
    remote = Remote(sys.argv[1], int(sys.argv[2]), sys.argv[3])
    trials = [Trial(unique(), "approve", "kill", at, choice="reject") for at in ("request", 0)]
    print(json.dumps([play(remote, "desk.db", trial) for trial in trials]))
