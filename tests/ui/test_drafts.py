"""A question's answer, and the type that was picked for it, come back in a new session."""

from langgraph.types import interrupt
from streamlit.testing.v1 import AppTest

from hitl.ui import server
from tests.kit import Chat, one_node


def card_page(thread):
    from hitl.ui import review_card, server

    review_card(server.desk(), thread, by="ana")


def test_an_answer_is_restored_and_an_older_tab_cannot_send_it_unseen(open_desk):
    answers = []
    desk = open_desk(one_node(lambda state: answers.append(interrupt("How many chairs?"))))
    chat = Chat(desk)
    chat.send("Go")
    server.use(desk)

    def new_tab():
        return AppTest.from_function(card_page, args=(chat.thread,), default_timeout=60).run()

    def submit(tab):
        next(button for button in tab.button if button.label == "Submit").click().run()
        return chat.wait()

    try:
        first, older = new_tab(), new_tab()
        first.radio[0].set_value("number").run()
        first.text_input[0].set_value("12").run()
        reloaded = new_tab()
        assert (reloaded.radio[0].value, reloaded.text_input[0].value) == ("number", "12")
        assert (len(reloaded.info), len(first.info)) == (1, 0)
        assert (submit(older), older.text_input[0].value) == ("waiting", "12")
        assert (submit(older), answers) == ("idle", [12])
    finally:
        server.use(None)
