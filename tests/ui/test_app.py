"""The whole app without a browser."""

import pytest
from streamlit.testing.v1 import AppTest

from hitl.ui.app import server
from tests.kit import REFUND, Chat, agent, calls


def whole_app():
    import app

    app.main()


@pytest.fixture
def page(open_desk):
    server.use(open_desk(agent(calls(REFUND))))
    yield AppTest.from_function(whole_app, default_timeout=60)
    server.use(None)


def test_the_chat_keeps_its_thread_in_the_session_and_the_link(page, ledger):
    page.run()
    thread = page.session_state["thread_id"]
    assert page.query_params["thread"] in (thread, [thread])
    c = Chat(server.desk(), thread)
    page.chat_input[0].set_value("Refund it").run()
    assert c.wait() == "waiting"
    page.run()
    next(button for button in page.button if button.label == "Approve").click().run()
    assert (c.wait(), ledger.calls, list(page.exception)) == ("idle", [REFUND], [])
    assert c.audit[0].by == "Guest"
