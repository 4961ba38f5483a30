"""Cards for questions, Markdown descriptions and running tools, without a browser."""

import pytest
from langgraph.types import interrupt
from streamlit.testing.v1 import AppTest

from hitl.reviews.formats import questions
from hitl.ui import server
from tests.kit import REFUND, Chat, agent, calls, one_node
from tests.ui.test_app import whole_app


class Page:
    """The chat, on a graph that asks once and keeps its answer."""

    def __init__(self, open_desk, payload):
        self.answers = []
        server.use(open_desk(one_node(lambda state: self.answers.append(interrupt(payload)))))
        self.app = AppTest.from_function(whole_app, default_timeout=60).run()
        self.chat = Chat(server.desk(), self.app.session_state["thread_id"])
        self.app.chat_input[0].set_value("Go").run()
        self.chat.wait()
        self.app.run()

    def press(self, label):
        next(button for button in self.app.button if button.label == label).click().run()
        assert not self.app.exception
        return self.chat.wait()

    def radio(self, label):
        return next(radio for radio in self.app.radio if radio.label == label)

    def type(self, words):
        [field] = [f for f in [*self.app.text_input, *self.app.text_area] if f.label == "Answer"]
        field.set_value(words)

    @property
    def html(self):
        return "\n".join(element.proto.body for element in self.app.get("html"))


@pytest.fixture
def asked(open_desk):
    yield lambda payload: Page(open_desk, payload)
    server.use(None)


GATE = {"transfer": "40 EUR to Kim", "step": "Approve or reject the transfer"}


@pytest.mark.parametrize(
    ("payload", "choice", "sent"),
    [
        (GATE, "No", False),
        (GATE, "Yes", True),
        ("Wipe the disk? (y/n)", "Yes", "y"),
        ("Wipe the disk? (y/n)", "No", False),
        ({"__copilotkit_interrupt_value__": "Wipe the disk?"}, "No", ""),
    ],
)
def test_yes_and_no_come_first_and_no_is_never_truthy(asked, payload, choice, sent):
    page = asked(payload)
    first = page.app.main.radio[0]
    assert (first.options, first.value) == (["Yes", "No"], None)
    assert "could misread" in page.html
    assert page.press("Submit") == "waiting"
    page.radio("Answer").set_value(choice)
    assert page.press("Submit") == "idle"
    assert repr(page.answers) == repr([sent])


@pytest.mark.parametrize(("button", "sent"), [("Send No", False), ("Send my text", "reject")])
def test_a_typed_refusal_is_asked_about_before_it_is_sent(asked, button, sent):
    page = asked(GATE)
    page.radio("Answer with").set_value("text").run()
    page.type("reject")
    assert page.press("Submit") == "waiting"
    assert page.answers == []
    assert "reads as a refusal" in page.html
    assert page.press(button) == "idle"
    assert repr(page.answers) == repr([sent])


def test_a_refusal_that_was_retyped_is_not_sent_by_the_old_buttons(asked):
    page = asked("Your verdict, please")
    page.type("不同意")
    assert page.press("Submit") == "waiting"
    page.type("Fine by me")
    assert page.press("Send No") == "waiting"
    assert page.press("Submit") == "idle"
    assert page.answers == ["Fine by me"]


def test_an_option_that_the_graph_listed_is_sent_as_its_word(asked):
    page = asked({"question": "Approve or reject?", "options": ["approve", "reject"]})
    page.app.main.selectbox[0].select_index(1)
    assert page.press("Submit") == "idle"
    assert page.answers == ["reject"]


@pytest.mark.parametrize(
    "question",
    [
        "Accept or decline the offer",
        "Please approve the refund.",
        "Do you approve? The amount is 40 EUR.",
        "Should I call Kim when the parcel arrives?",
        "Reply yes to send it, no to drop it",
        "Type 'confirm' to delete the folder",
        "Continue [Y/n]",
        "approve/edit/reject",
        "This payment requires your approval",
        "**Send it?**\n\nIt goes to 40 people.",
        "请批准或拒绝这笔付款",
        "是否继续",
        "要不要发送？",
        "可以发送吗？",
        "同意还是拒绝？",
    ],
)
def test_these_ask_for_a_yes_or_no(question):
    assert questions.is_asked_for(question)
    assert questions.value(True, question)
    assert not questions.value(False, question)


@pytest.mark.parametrize(
    "question",
    [
        "",
        "Which floor?",
        "Tea or coffee?",
        "Should it go by post or by email?",
        "Could you provide the order number?",
        "Why was it not approved?",
        "Enter the invoice number",
        "寄到哪个办公室？",
        "要茶还是咖啡？",
        "请输入订单号",
    ],
)
def test_these_ask_for_something_else(question):
    assert not questions.is_asked_for(question)


@pytest.mark.parametrize(
    ("question", "sent"),
    [("Go on? (true/false)", True), ("Type 'CONFIRM' to go on", "CONFIRM"), ("发送请按(y)", "y")],
)
def test_yes_is_spelled_as_the_question_spells_it(question, sent):
    assert repr(questions.value(True, question)) == repr(sent)


def test_refusals_are_told_from_other_answers():
    refusals = ["No.", " N ", "REJECTED", "don’t pay", "not approved", "please cancel", "false"]
    refusals += ["ｎｏ", "denied", "0", "拒绝", "不要付款", "否", "先别发", "算了吧", "驳回"]
    others = ["yes", "Oslo", "November", "Norway", "10", "the notes", "同意", "上海"]
    assert [text for text in refusals + others if questions.reads_as_refusal(text)] == refusals


def described(text):
    return {"action_request": {"action": "file", "args": {}}, "description": text}


def test_a_markdown_description_is_drawn_and_hides_and_fetches_nothing(asked):
    exact = ["2*3*4", "__init__.py", "*.txt,*.md", "[Bank](http://a.test)", "![](http://a.test/p)"]
    page = asked(described("\n\n".join(["# Letter", "**From**: *Kim* <img src=x>", *exact])))
    assert ">Letter</h3>" in page.html
    assert "<strong>From</strong>: <em>Kim</em> &lt;img src=x&gt;" in page.html
    assert [text for text in exact if f"<p>{text}</p>" not in page.html] == []


def test_a_dismissed_notice_is_quoted_without_its_markdown_marks(asked):
    config = {"allow_ignore": True, "allow_respond": True, "allow_edit": False}
    notice = described("**Subject**: Maintenance\n**Cost**: 2*3*4")
    page = asked({**notice, "config": {**config, "allow_accept": False}})
    page.chat.decide({"type": "reject"})
    page.app.run()
    assert "Subject: Maintenance · Cost: 2*3*4" in page.html
    assert "**" not in page.html


def test_a_plain_description_stays_exactly_as_written(asked):
    plain = "Removes **/tmp/** and *old* files:\n- 2**3**4"
    assert plain in asked(described(plain)).html


def test_a_request_that_cannot_be_approved_is_headed_as_a_question(asked):
    page = asked({**described("Which day?"), "config": {"allow_respond": True}})
    assert "The assistant asks" in page.html


def test_the_card_of_a_running_tool_says_that_it_starts_again():
    def card():
        from hitl.desk.rows import Explanation
        from hitl.domain.review import StoredAction
        from hitl.reviews.draft import Card
        from hitl.ui.review import proposal
        from tests.reviews.test_draft import review_of

        actions = [
            StoredAction("question", "question", "Sure?", allowed=[], reenters=running)
            for running in ("close_ticket", None)
        ]
        for position in (0, 1):
            proposal.draw(Card(review_of(actions), position), Explanation("", "unknown", ""))

    drawn = "".join(e.proto.body for e in AppTest.from_function(card).run(timeout=60).get("html"))
    assert drawn.count("has already started") == drawn.count("“Close ticket” has already") == 1


def test_an_answer_to_a_request_that_only_asks_has_no_outcome(asked):
    page = asked({**described("Which day?"), "config": {"allow_respond": True}})
    page.press("Respond")
    page.app.text_area[0].set_value("Friday")
    assert page.press("Submit") == "idle"
    page.app.run()
    assert "answered this" in page.html
    assert "Not run" not in page.html


def test_an_answer_in_place_of_an_approval_says_that_nothing_ran(asked):
    page = asked({**described("File it?"), "config": {"allow_respond": True, "allow_accept": True}})
    page.press("Respond")
    page.app.text_area[0].set_value("Filed by hand")
    assert page.press("Submit") == "idle"
    page.app.run()
    assert "Not run" in page.html


def requested(kind, args, description):
    request = {"name": "post", "args": args, "description": description, "kind": kind}
    config = {"action_name": "post", "allowed_decisions": ["approve", "edit", "respond"]}
    return {"action_requests": [request], "review_configs": [config]}


def fill(page, label, value):
    fields = [*page.app.main.text_input, *page.app.main.text_area]
    next(field for field in fields if field.label == label).set_value(value).run()


def test_a_description_is_its_authors_words_and_says_when_an_edit_outdates_it(asked):
    page = asked(requested("tool", {"shelf": "top", "colour": "red"}, "Puts it on the top shelf."))
    fill(page, "Colour", "blue")
    assert "Its author says: “Puts it on the top shelf.”" in page.html
    fill(page, "Shelf", "bottom")
    assert "Before the changes, its author said: “Puts it" in page.html


@pytest.mark.parametrize(
    ("proposed", "label", "typed", "sentence"),
    [
        ("kim@example.com", "Copy", "", "as the fields below say"),
        ("", "Folder", "Public", "as the fields below say"),
        ("", "Report", "Ask ola@example.com", "As first planned."),
    ],
)
def test_a_deliverys_heading_follows_the_edit(asked, proposed, label, typed, sentence):
    args = {"report": "Prices rose.", "copy": proposed, "folder": "Team"}
    page = asked(requested("delivery", args, "As first planned."))
    page.press("Edit")
    fill(page, label, typed)
    assert sentence in page.html
    assert ("As first planned." in page.html) == (label == "Report")


def test_an_answered_question_keeps_the_details_that_tell_it_from_others(asked):
    page = asked({"question": "Which account?", "invoice": "INV-7"})
    page.type("Travel")
    page.press("Submit")
    page.app.run()
    assert "↩ Which account? · Invoice: INV-7<" in page.html


@pytest.mark.parametrize("kind", ["plan", "tool"])
def test_only_an_agent_that_has_made_a_plan_offers_to_accept_plans(asked, kind):
    page = asked(requested(kind, {"steps": ["Look"]}, ""))
    assert len(page.app.sidebar.toggle) == (kind == "plan")
    page.press("Approve")
    page.app.button("hitl-new").click().run()
    assert len(page.app.sidebar.toggle) == (kind == "plan")


def test_an_embedded_card_draws_several_threads_and_explains_a_wrong_id(chat):
    def script(desk, threads):
        import hitl

        for thread in threads:
            hitl.ui.review_card(desk, thread, by="ben")

    first = chat(agent(calls(REFUND)))
    second = Chat(first.desk)
    assert (first.send(), second.send()) == ("waiting", "waiting")
    threads = [first.thread, second.thread, "missing"]
    app = AppTest.from_function(script, args=(first.desk, threads), default_timeout=60).run()
    assert (len(app.exception), len(app.error)) == (0, 1)
    [_, approve] = [button for button in app.button if button.label == "Approve"]
    approve.click().run()
    assert (first.wait(), second.wait()) == ("waiting", "idle")
    assert [record.by for record in second.audit] == ["ben"]


def test_the_operators_title_label_and_unit_are_on_the_card_and_in_its_line(asked, tmp_path):
    (tmp_path / "hitl.toml").write_text(
        '[tools.post]\ntitle = "Pay back"\nlabels = { amt = "Sum" }\nunits = { amt = "EUR cents" }'
    )
    page = asked(requested("tool", {"amt": 125000}, ""))
    assert ">Pay back<" in page.html
    assert "€1,250.00" in page.html
    fill(page, "Sum", "9900")
    assert "€99.00" in page.html
    page.press("Approve")
    assert page.press("Use my changes") == "idle"
    page.app.run()
    assert "✎ Pay back<" in page.html
    assert ">Sum\n<" in page.html


@pytest.mark.parametrize(("body", "panels"), [("See you at noon.", 0), ("<p>See you.</p>", 1)])
def test_only_a_formatted_message_is_drawn_beside_its_fields(asked, body, panels):
    request = {"name": "send_email", "args": {"to": "kim@example.com", "body": body}}
    allowed = {"action_name": "send_email", "allowed_decisions": ["approve", "edit"]}
    page = asked({"action_requests": [request], "review_configs": [allowed]})
    assert page.html.count('class="hitl-panel hitl-document"') == panels
    assert body in [field.value for field in [*page.app.text_input, *page.app.text_area]]


def test_values_that_cannot_be_edited_are_shown_whole_and_inert(asked):
    payload = requested(
        "tool", {"file": "<img src=x>\u202e", "rows": list(range(200))}, "Files it."
    )
    payload["review_configs"][0]["allowed_decisions"] = ["approve", "reject"]
    page = asked(payload)
    assert not page.app.main.text_input
    assert "&lt;img src=x&gt;⟦right-to-left override⟧" in page.html
    assert "<li>199</li>" in page.html
