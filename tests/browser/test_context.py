"""A conversation's settings and other inputs, given in the chat."""

from dataclasses import dataclass

from playwright.sync_api import expect

from tests.runs.test_context import Case, saying
from tests.server import Server


@dataclass
class Branch:
    office: str
    api_key: str = "default-key"
    tone: str = "polite"
    user_id: str = "nobody"


def _words(state, context, config):
    return f"{state['customer']} at {context.office}, {context.tone}, for {context.user_id}"


clerk = saying(_words, Case, context_schema=Branch)
unlisted = saying(lambda state, context, config: f"Locker {config['locker']!r}")


def test_settings_and_inputs_reach_the_graph_and_a_refused_message_is_kept(tmp_path, new_tab):
    with Server(tmp_path, f"{__name__}:clerk") as server:
        tab = new_tab(server.url)
        tab.sign("Ana")
        expect(tab.field("Customer")).to_be_hidden()
        tab.say("Hello")
        tab.sees("Nothing was sent. Office:")
        expect(tab.box).to_have_value("Hello")

        tab.field("Office").fill("Leeds")
        tab.page.get_by_role("button", name="More options").click()
        tab.page.get_by_label("API key", exact=True).fill("sk-typed-here")
        expect(tab.field("User ID")).to_have_count(0)
        tab.say("Hello")

        # The graph fails for lack of a customer, which unfolds the inputs.
        tab.field("Customer").fill("Acme")
        tab.press("Send without a message")
        tab.replies("Acme at Leeds, polite, for Ana")

        tab.page.reload()
        tab.main.get_by_text("Settings of this conversation").click()
        tab.sees("Office: Leeds")
        expect(tab.main).not_to_contain_text("Tone")
        assert "sk-typed-here" not in tab.page.content()


def test_a_setting_that_no_schema_lists_is_given_by_its_name(tmp_path, new_tab):
    with Server(tmp_path, f"{__name__}:unlisted") as server:
        tab = new_tab(server.url)
        tab.main.get_by_text("Settings of this conversation").click()
        tab.main.get_by_role("button", name="Add a field").click()
        tab.field("Name").fill("checkpoint_id")
        tab.field("Value").fill("0042")
        tab.say("Hello")
        tab.sees("cannot set “checkpoint_id”")

        tab.field("Name").fill("locker")
        tab.say("Hello")
        tab.replies("Locker '0042'")
