"""Each server starts once for a session, when a test first asks for it."""

import pytest

from tests.remote import servers


def _serve(start, folders):
    if not servers.is_installed():
        pytest.skip("the remote agents are not installed; scripts/test installs them")
    with start(folders.mktemp("remote")) as remote:
        yield remote


@pytest.fixture(scope="session")
def agent_server(tmp_path_factory):
    yield from _serve(servers.agent_server, tmp_path_factory)


@pytest.fixture(scope="session")
def ag_ui_agent(tmp_path_factory):
    yield from _serve(servers.ag_ui_agent, tmp_path_factory)


@pytest.fixture(scope="session")
def newest_server(tmp_path_factory):
    yield from _serve(servers.newest_server, tmp_path_factory)


@pytest.fixture(scope="session")
def adapters(tmp_path_factory):
    yield from _serve(servers.adapters, tmp_path_factory)
