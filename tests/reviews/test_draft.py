"""What the buttons of a review's cards come to, with no page."""

import subprocess
import sys
from dataclasses import fields, replace
from pathlib import Path

import pytest

from hitl.domain.decisions import Approve, Edit, Reject, Respond
from hitl.domain.review import FinalDecision, Interrupt, StoredAction, StoredReview
from hitl.explain.explanation import ActionWarning, Explanation
from hitl.reviews.draft import HAPPENED, WHICH_VERSION, ReviewCards, only_asks
from hitl.team.eligibility import Eligibility

REFUND = StoredAction("tool", "refund", args={"order": 1042, "amount": 80.0})
CALM = Explanation("Refund", "changes", "")
LESS = {"order": 1042, "amount": 8.0}
UNCERTAIN = replace(REFUND, kind="uncertain", allowed=["approve", "reject", "respond"])
PLAN = StoredAction("plan", "plan", args={"title": "Trip", "steps": [{"title": "Book"}]})
LOGIN = StoredAction(
    "tool",
    "login",
    args={"user": "kim", "password": "hunter-one"},
    schema={"properties": {"user": {"type": "string"}, "password": {"format": "password"}}},
)


def question(text, **more):
    return StoredAction("question", "question", text, allowed=["respond", "reject"], **more)


def review_of(actions, interrupts=()):
    """Return a review with only the fields that its cards read."""
    unset = dict.fromkeys(field.name for field in fields(StoredReview))
    return StoredReview(**unset | {"id": "review", "actions": actions, "interrupts": interrupts})


def cards_of(*actions, interrupts=(), **eligibility):
    anyone = Eligibility([], [], 1, [], None, None, None, [None] * len(actions), True)
    cards = ReviewCards(review_of(actions, interrupts), replace(anyone, **eligibility))
    return cards, *cards.cards


def test_approving_a_single_unchanged_action_submits_at_once():
    cards, card = cards_of(REFUND)
    assert cards.choose(card, "approve")
    assert cards.decisions() == [Approve()]


def test_approving_a_changed_action_asks_which_version_is_meant():
    cards, card = cards_of(REFUND)
    card.enter(LESS)
    assert not cards.choose(card, "approve")
    assert card.draft.choice == WHICH_VERSION
    assert cards.decisions() == [None]


@pytest.mark.parametrize(
    ("button", "decision"), [("use_changes", Edit("refund", LESS)), ("use_original", Approve())]
)
def test_the_version_that_was_meant_is_submitted(button, decision):
    cards, card = cards_of(REFUND)
    card.enter(LESS)
    cards.choose(card, "approve")
    assert getattr(cards, button)(card)
    assert cards.decisions() == [decision]


def test_changes_that_were_changed_again_are_not_submitted_unseen():
    cards, card = cards_of(REFUND)
    card.enter(LESS)
    cards.choose(card, "approve")
    card.enter({**LESS, "amount": 800.0})
    assert not cards.use_changes(card)
    assert cards.decisions() == [None]


def test_an_edit_needs_a_change_and_then_submit():
    cards, card = cards_of(REFUND)
    cards.choose(card, "edit")
    assert card.draft.hint == "change_a_field"
    card.enter(LESS)
    assert not cards.choose(card, "edit")
    assert [change.label for change in card.changes()] == ["Amount"]
    assert cards.decisions() == [Edit("refund", LESS)]


@pytest.mark.parametrize(("choice", "value"), [("approve", REFUND.args), ("edit", LESS)])
@pytest.mark.parametrize("valid", [True, False])
def test_a_field_changed_after_the_choice_takes_it_back(choice, value, valid):
    cards, card, _ = cards_of(REFUND, REFUND)
    card.enter(value)
    cards.choose(card, choice)
    card.enter({**value, "order": 7} if valid else value, valid=valid)
    assert card.decision() is None
    assert card.draft.hint == ("choose_again" if valid else "fix_a_field")


@pytest.mark.parametrize("choice", ["approve", "edit"])
def test_a_form_with_a_problem_is_not_approved_until_it_is_undone(choice):
    cards, card = cards_of(REFUND)
    card.enter({**LESS, "amount": "eight"}, valid=False)
    assert not cards.choose(card, choice)
    assert card.draft.hint == "fix_a_field"
    card.undo()
    assert cards.choose(card, "approve")


@pytest.mark.parametrize(("reason", "sent"), [("", None), (" ", None), ("Too much", "Too much")])
def test_a_rejection_rejects_whatever_the_reason_and_the_fields_hold(reason, sent):
    cards, card = cards_of(REFUND)
    assert not cards.choose(card, "reject")
    card.draft.reason = reason
    card.enter({}, valid=False)
    assert cards.decisions() == [Reject(sent)]


def test_a_response_needs_text():
    cards, card = cards_of(REFUND)
    cards.choose(card, "respond")
    card.draft.response = " \n"
    assert cards.decisions() == [None]
    assert card.draft.hint == "write_response"
    card.draft.response = "Paid in cash"
    assert cards.decisions() == [Respond("Paid in cash")]


def test_approve_the_rest_leaves_choices_changes_and_uncertain_calls_alone():
    cards, rejected, changed, *_ = cards_of(REFUND, REFUND, UNCERTAIN, question("Why?"), REFUND)
    cards.choose(rejected, "reject")
    changed.enter(LESS)
    assert not cards.approve_rest([CALM] * 5)
    assert cards.decisions() == [Reject(), None, None, None, Approve()]
    assert changed.draft.hint == "choose_yourself"


def test_an_uncertain_call_needs_submit_and_is_confirmed_without_text():
    cards, card = cards_of(UNCERTAIN)
    assert not cards.choose(card, "approve")
    cards.choose(card, "respond")
    assert cards.decisions() == [Respond(HAPPENED)]


def test_edit_on_a_plan_first_opens_its_fields():
    cards, card = cards_of(PLAN)
    cards.choose(card, "edit")
    assert (card.draft.editing, card.draft.choice, card.draft.hint) == (True, None, None)


@pytest.mark.parametrize(
    ("eligibility", "offered"),
    [
        ({}, ["approve", "edit", "reject", "respond"]),
        ({"rejected_by_rule": ["Limit"]}, ["edit", "reject", "respond"]),
        ({"cannot_approve": "You asked."}, ["reject", "respond"]),
        ({"cannot_decide": "No role."}, []),
    ],
)
def test_only_what_this_person_may_decide_is_offered(eligibility, offered):
    cards, card = cards_of(REFUND, **eligibility)
    assert cards.offered(card) == offered
    assert cards.is_editable(card) == ("edit" in offered)
    assert bool(cards.quick_to_approve) == bool(cards.allowable_tool) == ("approve" in offered)


def test_a_colleagues_rejection_is_final():
    cards, card = cards_of(replace(REFUND, final=FinalDecision("ben", Reject("No"))))
    assert cards.offered(card) == []
    assert cards.decisions() == [Reject("No")]


@pytest.mark.parametrize(
    ("choice", "ticked", "tool"),
    [("approve", True, "refund"), ("approve", False, None), ("reject", True, None)],
)
def test_a_tool_is_allowed_only_if_ticked_and_approved(choice, ticked, tool):
    cards, card = cards_of(REFUND)
    cards.allow_tool = ticked
    cards.choose(card, choice)
    assert cards.tool_to_allow == tool


def test_a_blank_question_is_unchanged_and_asks_for_an_answer():
    cards, card = cards_of(question("Which floor?"))
    card.enter(None, valid=False)
    assert not card.is_changed
    assert cards.decisions() == [None]
    assert card.draft.hint == "give_answer"


def test_a_second_reject_goes_back_to_answering():
    cards, card = cards_of(question("Which floor?"))
    card.enter("Third")
    cards.choose(card, "reject")
    assert cards.decisions() == [Reject()]
    cards.choose(card, "reject")
    assert cards.decisions() == [Respond("Third")]


@pytest.mark.parametrize(("as_no", "sent"), [(True, False), (False, "no")])
def test_a_typed_refusal_waits_for_confirmation(as_no, sent):
    cards, card = cards_of(question("Your verdict, please"))
    card.enter("no")
    assert cards.decisions() == [None]
    assert cards.confirm_refusal(card, as_no)
    assert cards.decisions() == [Respond(sent)]


def test_an_answer_with_a_schema_is_sent_as_it_is():
    cards, card = cards_of(question("Go on? (y/n)", schema={"type": "string"}))
    card.enter("no")
    assert cards.decisions() == [Respond("no")]


def test_a_secret_that_was_typed_is_masked_for_reading():
    _, login = cards_of(LOGIN)
    login.enter({"user": "lee", "password": "hunter-two"})
    assert login.readable_value == {"user": "lee", "password": "•••••••• (new)"}


def test_the_technical_details_hold_no_secret():
    payload = {"action_requests": [{"name": "login", "args": LOGIN.args}]}
    cards, _ = cards_of(LOGIN, interrupts=[Interrupt("id", "middleware", 1, payload)])
    assert "kim" in repr(cards.masked_payloads())
    assert "hunter" not in repr(cards.masked_payloads())


def test_an_action_only_asks_if_its_agent_offers_no_approval():
    asking = replace(REFUND, allowed=["respond", "reject"])
    assert only_asks(asking)
    assert not only_asks(REFUND)
    assert not only_asks(replace(asking, over_limit="Too large."))
    assert not only_asks(replace(asking, final=FinalDecision("ben", Respond("Done"))))


@pytest.mark.slow
def test_the_draft_needs_no_streamlit():
    code = "import sys, hitl.reviews.draft; sys.exit('streamlit' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], cwd=Path(__file__).parents[2], check=True)


def test_responding_to_an_edited_plan_asks_until_the_edit_is_undone():
    cards, card = cards_of(PLAN)
    card.enter({**PLAN.args, "title": "Holiday"})
    cards.choose(card, "respond")
    card.draft.response = "Add a step"
    assert (cards.decisions(), card.draft.hint) == ([None], "edit_or_respond")
    card.undo()
    assert cards.decisions() == [Respond("Add a step")]


@pytest.mark.parametrize(
    ("found", "hint"),
    [
        ({"warnings": [ActionWarning("unusual", (), "High.")]}, "warned"),
        ({"effect": "deletes"}, "deletes"),
        ({"complete": False}, "not_understood"),
    ],
)
def test_approving_the_rest_leaves_out_a_card_that_needs_a_look(found, hint):
    cards, calm, warned = cards_of(REFUND, REFUND)
    cards.approve_rest([CALM, replace(CALM, **found)])
    assert (calm.decision(), warned.decision(), warned.draft.hint) == (Approve(), None, hint)
    warned.enter({**REFUND.args, "amount": 1.0})
    assert (warned.decision(), warned.draft.hint) == (None, "choose_yourself")
