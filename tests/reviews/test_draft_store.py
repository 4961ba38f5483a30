"""Drafts in the store: whose they are, when they come back, and when they go."""

import json
from datetime import timedelta

import pytest
import sqlalchemy as sa

from hitl.db import maintenance, tables
from hitl.db.columns import now
from hitl.domain.decisions import Edit, Reject
from hitl.forms import FormValue
from hitl.reviews.draft import WHICH_VERSION, ReviewCards
from hitl.reviews.draft_store import Synced
from tests.browser.agents import vault
from tests.kit import REFUND, agent, approve, calls


class Tab:
    """One browser tab with the thread's open review, as the page keeps it."""

    def __init__(self, desk, thread, by="ana", browser=None):
        view = desk.view.of(by)
        [review] = view.open_reviews(thread)
        self.cards = ReviewCards(review, view.eligibility(review))
        self.card, self.synced = self.cards.cards[0], Synced()
        self.drafts = desk.drafts(by, browser)
        self.sync()

    def sync(self):
        self.drafts.sync(self.cards, self.synced)
        return self

    def type(self, **entries):
        form = FormValue(*self.card.form_start)
        for name, entry in entries.items():
            form.root.fields[name].entry = entry
        self.card.draft.entries, reading = form.root.dump(), form.read()
        self.card.enter(reading.value, valid=not reading.problems)
        return self.sync()

    def choose(self, choice):
        submits = self.cards.choose(self.card, choice)
        self.sync()
        return submits


def waiting(desk, **options):
    thread = desk.start("agent", by="ana", **options)
    desk.send(thread, "Go", by="ana")
    assert desk.wait(thread) == "waiting"
    return thread


def stored(desk):
    with desk._database.read() as tx:
        return list(tx.scalars(sa.select(tables.drafts.c.body)))


@pytest.fixture
def desk(open_desk):
    return open_desk(agent(calls(REFUND)))


def test_a_draft_outlives_its_desk_and_goes_with_its_review(desk, open_desk, database):
    thread = waiting(desk)
    first = Tab(desk, thread)
    assert stored(desk) == []
    first.type(amount="40").choose("edit")
    desk.close()

    desk = open_desk(agent(calls(REFUND)))
    again = Tab(desk, thread)
    assert again.drafts.with_edits() == {again.cards.review.id}
    assert again.cards.decisions() == [Edit("refund", {"order": 1042, "amount": 40.0})]
    desk.decide(again.cards.review.id, [approve()], by="ben")
    assert again.sync().card.is_changed  # it stays on the screen
    again.drafts.save(again.cards.review.id, {"0.reason": "Late"}, edited=False)
    assert stored(desk) == []


def test_a_draft_is_only_its_owners(desk):
    thread = waiting(desk)
    Tab(desk, thread, "Ana").type(amount="40")
    Tab(desk, thread, "Guest", "first").type(amount="30")
    seen = [
        Tab(desk, thread, *who).card.draft.value["amount"]
        for who in [["ana"], ["ben"], ["Guest", "first"], ["Guest", "second"]]
    ]
    assert seen == [40, 80, 30, 80]
    assert Tab(desk, thread, "ben").drafts.with_edits() == set()


@pytest.mark.parametrize("typed", ["40", "forty"])
def test_approve_in_an_older_tab_does_not_approve_the_original(desk, typed):
    thread = waiting(desk)
    older = Tab(desk, thread)
    Tab(desk, thread).type(amount=typed)
    assert not older.sync().choose("approve")
    assert older.card.draft.choice == (WHICH_VERSION if typed == "40" else None)


def test_changes_in_two_tabs_are_both_kept_and_neither_is_approved_unseen(desk):
    thread = waiting(desk)
    one, other = Tab(desk, thread), Tab(desk, thread)
    one.type(amount="40").choose("edit")
    other.card.draft.reason = "Too much"
    other.sync()
    for draft in (one.sync().card.draft, other.card.draft):
        assert (draft.value["amount"], draft.reason, draft.choice) == (40, "Too much", None)


def test_a_rejection_counts_as_an_edit_and_undoing_leaves_nothing(desk):
    thread = waiting(desk)
    tab = Tab(desk, thread)
    tab.card.draft.reason = "Paid already"
    tab.choose("reject")
    assert Tab(desk, thread).cards.decisions() == [Reject("Paid already")]
    assert tab.drafts.with_edits() == {tab.cards.review.id}
    tab.card.draft.reason = ""
    tab.card.undo()
    assert (tab.sync().drafts.with_edits(), stored(desk)) == (set(), [])


def test_a_typed_secret_is_not_stored_and_the_old_one_is_not_sent_in_its_place(open_desk):
    desk = open_desk(vault)
    thread = waiting(desk)
    Tab(desk, thread).type(user="sam", password="hunter-two").choose("edit")
    assert "sam" in json.dumps(stored(desk))
    assert "hunter" not in json.dumps(stored(desk))
    again = Tab(desk, thread)
    assert again.cards.decisions() == [None]
    assert not again.choose("approve")


def test_pruning_an_abandoned_rehearsal_takes_its_drafts(desk):
    Tab(desk, waiting(desk, rehearsal=True)).type(amount="40")
    assert maintenance.prune(desk._database, now() + timedelta(days=1), "root") == 1
    assert stored(desk) == []
