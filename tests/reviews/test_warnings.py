"""Nothing is approved unseen against a warning, and the trail holds those that were shown."""

import pytest

from hitl import DeskError, InvalidDecision, i18n
from hitl.explain import parsing
from hitl.reviews import draft
from hitl.reviews.batch import Batch
from hitl.team.rules.rule import Rule
from tests.explain.scenes import Office, codes, tool
from tests.kit import REFUND, Chat, agent, approve, calls, edit, reject

SMALL = {"tool": "refund", "when": {"amount": {"below": 100}}, "decide": "approve"}
MAIL = ("send_email", {"to": "kim@example.com", "subject": "Hello", "body": "Monday suits."})
ENDLESS = "SELECT * FROM t " + " ".join(f"JOIN t{n}" for n in range(40))


def sql(query):
    return ("run_sql", {"query": query})


def sql_agent(*turns):
    return agent(*turns, tools=[tool("run_sql")])


def refunds(first, count):
    return calls(*(("refund", {"order": 1042, "amount": first + n}) for n in range(count)))


def test_a_rule_leaves_a_warned_call_to_a_person_and_the_action_says_why(team, ledger):
    c = team(agent(calls(REFUND), calls(REFUND)), SMALL)
    assert c.send("Order 1042") == "waiting"
    assert ledger.calls == [REFUND]
    assert "warning, so a person must decide" in str(c.review.actions[0].held)


def test_any_rule_that_lists_the_warning_approves_and_records_it(team, ledger):
    c = team(agent(calls(REFUND, REFUND)), SMALL, {**SMALL, "despite": ["repeated"]})
    assert c.send("Order 1042") == "idle"
    assert [list(record.warnings) for record in c.audit] == [[], ["repeated"]]
    assert Chat(c.desk).send("Nobody names the order") == "waiting"


@pytest.mark.parametrize(
    ("sizes", "ran"), [((25,), 25), ((26,), 0), ((20, 5, 1), 25), ((20, 6), 20)]
)
def test_at_most_25_calls_in_a_row_are_decided_automatically(team, ledger, sizes, ran):
    turns = [refunds(30.0 + sum(sizes[:n]), size) for n, size in enumerate(sizes)]
    c = team(agent(*turns), SMALL)
    status = c.send("Order 1042")
    assert (status, len(ledger.calls)) == ("idle" if ran == sum(sizes) else "waiting", ran)
    assert status == "idle" or "at most 25" in str(c.review.actions[0].held)


@pytest.mark.parametrize(
    ("query", "code"),
    [
        ("DROP TABLE customers", "every_row"),
        ("DELETE FROM customers", "every_row"),
        ("DROP THE LOT, please (", "unreadable"),
        ("DELETE FROM customers WHERE id = 7", None),
    ],
)
def test_an_allowed_tool_still_asks_about_a_warning_or_a_deletion(chat, query, code):
    c = chat(sql_agent(calls(sql("SELECT 1")), calls(sql("SELECT 2")), calls(sql(query))))
    c.send()
    c.desk.reviewer("ben").decide(c.review.id, [approve()], allow_tool="run_sql")
    assert (c.wait(), len(c.audit)) == ("waiting", 2)
    assert codes(c.desk.explain(c.review.id)[0]) == [code] * bool(code)
    assert c.review.actions[0].held.code == ("held_for_warning" if code else "held_for_a_look")


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ({**SMALL, "despite": ["repeat"]}, "despite: there is no warning “repeat”"),
        ({"role": "finance", "despite": ["repeated"]}, "only a rule that approves"),
    ],
)
def test_a_mistake_in_despite_is_named(rule, message):
    with pytest.raises(DeskError, match=message):
        Rule.read({"name": "R", **rule})


@pytest.fixture
def second_mail(open_desk):
    """A desk, and a review whose twin was approved after it had opened."""
    office = Office(open_desk, tool("send_email"))
    first, second = office.ask(MAIL), office.ask(MAIL)
    office.desk.decide(first, [approve()], by="ben")
    return office.desk, second


def recorded(desk, review_id):
    [record] = [record for record in desk.audit() if record.review_id == review_id]
    return list(record.warnings)


def test_a_warning_that_is_new_since_the_card_was_drawn_is_shown_first(second_mail):
    desk, review = second_mail
    with pytest.raises(InvalidDecision, match="new warning: The same action"):
        desk.decide(review, [approve()], by="ben", shown=[[]])
    with pytest.raises(InvalidDecision, match="for each action"):
        desk.decide(review, [approve()], by="ben", shown=["repeated"])
    desk.decide(review, [approve()], by="ben", shown=[["repeated"]])
    assert recorded(desk, review) == ["repeated"]


def test_a_warning_that_appears_just_before_a_press_does_not_count_as_shown(
    second_mail, monkeypatch
):
    desk, review = second_mail
    card = draft.Card(desk.view.review(review), 0)
    monkeypatch.setattr(draft, "monotonic", lambda: 100.0)
    card.show(["unsourced"])
    card.show(["unsourced", "repeated"])
    assert card.shown == ["unsourced"]
    monkeypatch.setattr(draft, "monotonic", lambda: 110.0)
    card.show(["unsourced", "repeated"])
    assert card.shown == ["unsourced", "repeated"]


def test_the_twin_of_a_rejected_action_needs_no_warning_of_a_repeat(chat, ledger):
    c = chat(agent(calls(REFUND, REFUND)))
    c.send("Order 1042")
    c.desk.decide(c.review.id, [reject(), approve()], by="ben", shown=[[], []])
    assert (c.wait(), ledger.calls) == ("idle", [REFUND])


def test_a_new_warning_keeps_a_review_out_of_a_batch_but_not_from_being_rejected(second_mail):
    desk, review = second_mail
    for kind, state in [("approve", "not_decided"), ("reject", "decided")]:
        batch, reviewer = Batch([review], kind), desk.reviewer("ben")
        batch.shown[review] = [[]]
        batch.start(reviewer, desk.drafts("ben"))
        assert batch.wait(60) and batch.results[review].state == state
    assert recorded(desk, review) == []


@pytest.mark.parametrize(("asker", "warnings"), [("ben", 1), (None, 1), ("cy", 0)])
def test_a_program_s_record_has_the_warnings_that_it_was_given(second_mail, asker, warnings):
    desk, review = second_mail
    assert codes(desk.explain(review, by=asker)[0]) == ["repeated"]
    desk.decide(review, [approve()], by="ben")
    assert recorded(desk, review) == ["repeated"] * warnings


def test_an_endless_parse_is_stopped_once_and_counts_as_a_warning(team, monkeypatch):
    monkeypatch.setattr(parsing, "ACTION_SECONDS", 0.3)
    c = team(sql_agent(calls(sql(ENDLESS))), {"tool": "run_sql", "decide": "approve"})
    assert c.send() == "waiting"
    monkeypatch.setattr(parsing, "_answers", {})  # as after a restart
    monkeypatch.setattr(parsing, "_ask", lambda request: pytest.fail("It was parsed again."))
    assert codes(c.desk.explain(c.review.id)[0]) == ["unchecked"]
    assert c.decide(reject()) == "idle"


def test_lists_and_decisions_ask_no_parser_in_any_language(chat, monkeypatch):
    c = chat(sql_agent(calls(sql("DELETE FROM t"))))
    c.send()
    monkeypatch.setattr(parsing, "_answers", {})
    monkeypatch.setattr(parsing, "_ask", lambda request: pytest.fail("It waited for a parser."))
    with i18n.using("zh_Hans"):
        [[warning]] = c.desk.view.warnings(c.review)
    assert warning.text == "删除“t”的所有行。"
    c.desk.decide(c.review.id, [edit("run_sql", query=ENDLESS)], by="ben", shown=[["every_row"]])
    assert (c.wait(), list(c.audit[0].warnings)) == ("idle", ["every_row"])
