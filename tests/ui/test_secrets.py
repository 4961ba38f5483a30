"""A card never sends a secret to the browser."""

from streamlit.testing.v1 import AppTest

from hitl.ui import server
from tests.forms.test_secrets import repeats_a_secret
from tests.kit import Chat, approve
from tests.ui.test_app import whole_app


def test_a_secret_from_an_earlier_call_is_masked_and_survives_an_edit(open_desk, ledger, request):
    server.use(desk := open_desk(repeats_a_secret()))
    request.addfinalizer(lambda: server.use(None))
    page = AppTest.from_function(whole_app, default_timeout=60).run()
    chat = Chat(desk, page.session_state["thread_id"])
    chat.send()
    chat.decide(approve())
    page.run()
    [field] = [f for f in [*page.text_input, *page.text_area] if f.label.startswith("Link")]
    field.set_value(f"{field.value}&page=2").run()
    for label in ("Edit", "Submit"):
        assert "hunter" not in repr([field.value, *(part.proto for part in page.get("html"))])
        next(button for button in page.button if button.label == label).click().run()
    assert chat.wait() == "idle"
    assert ledger.calls == [("visit", {"link": "/in?key=hunter%40one&page=2"})]
