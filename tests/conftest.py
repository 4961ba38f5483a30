import gc
import os
import shutil
from contextlib import ExitStack
from pathlib import Path

import pytest

from hitl import Desk
from hitl.db import open_database
from hitl.db.database import is_postgres
from tests.caches import shared_caches  # noqa: F401
from tests.kit import Chat, Ledger
from tests.people import team  # noqa: F401
from tests.postgres import PostgresServer, programs
from tests.remote.fixtures import adapters, ag_ui_agent, agent_server, newest_server  # noqa: F401


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"CI skips no test: {report.longrepr}"
    return report


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    """No test sees the developer's settings, keys or data, or leaves any behind."""
    before = dict(os.environ)
    for name in before:
        if name.startswith(("HITL_", "OPENAI_", "LANGSMITH_", "LANGCHAIN_")):
            del os.environ[name]
    os.environ["TEST_LEDGER"] = str(tmp_path)
    monkeypatch.chdir(tmp_path)
    yield
    os.environ.clear()
    os.environ.update(before)


@pytest.fixture
def ledger(tmp_path):
    return Ledger(tmp_path)


def pytest_collection_finish():
    gc.freeze()  # or each full collection walks every library that the tests import
    gc.set_threshold(20_000)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Mark every test that needs PostgreSQL as slow, before `-m` selects."""
    for item in items:
        params = item.callspec.params.values() if hasattr(item, "callspec") else ()
        texts = [param for param in params if isinstance(param, str)]
        if "postgres" in getattr(item, "fixturenames", ()) or "postgresql" in texts:
            item.add_marker(pytest.mark.slow)


def pytest_generate_tests(metafunc):
    """A test marked `both_databases` also runs on PostgreSQL, unless it is `sqlite_only` too."""
    marks = {mark.name for mark in metafunc.definition.iter_markers()}
    both = "both_databases" in marks and "sqlite_only" not in marks
    if both and "database" in metafunc.fixturenames:
        metafunc.parametrize("database", ["sqlite", "postgresql"], indirect=True)


@pytest.fixture(scope="session")
def postgres():
    if not programs():
        pytest.skip("PostgreSQL's server programs are not installed")
    with PostgresServer() as server:
        yield server


@pytest.fixture(scope="session")
def empty_desk(tmp_path_factory):
    """A SQLite file with today's tables. To copy it is far quicker than to run the migrations."""
    path = tmp_path_factory.mktemp("empty") / "desk.db"
    open_database(path).close()
    return path


@pytest.fixture
def database(request, tmp_path):
    if getattr(request, "param", "sqlite") == "postgresql":
        return request.getfixturevalue("postgres").emptied()
    return str(tmp_path / "desk.db")


@pytest.fixture
def open_desk(database, ledger, empty_desk):
    """Opens desks on the test's one database."""

    def open_one(graph=None, **named):
        if not (is_postgres(database) or Path(database).exists()):
            shutil.copy(empty_desk, database)
        return stack.enter_context(Desk.open(named or {"agent": graph}, database))

    with ExitStack() as stack:
        yield open_one
        ledger.signal("bank")


@pytest.fixture
def chat(open_desk):
    """Starts a thread with a graph."""
    return lambda graph: Chat(open_desk(graph))


@pytest.fixture(params=["batched", "per_call"])
def mode(request):
    return request.param
