"""Any order of sending, deciding, stopping, retrying and reopening keeps promises 1 to 6."""

import threading
from collections import Counter
from functools import partial
from itertools import count

import pytest
from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)
from langchain.tools import tool

from hitl import AlreadyDecided, Desk, InvalidDecision, ThreadBusy
from hitl.db import reviews
from hitl.db.audit.verify import verify
from hitl.db.database import is_postgres
from hitl.reviews import validation
from tests.kit import agent, approve, calls, edit, reject, respond, until

pytestmark = [pytest.mark.both_databases, pytest.mark.slow]

AMOUNT, EDITED = 80.0, 12.5
KINDS = st.lists(st.sampled_from(["approve", "edit", "reject", "respond"]), min_size=2, max_size=2)


def spoiled(good, args):
    """Too few, too many, an unknown type, an argument of the wrong type, and another tool."""
    ends = [{"type": "allow"}, edit("pay", **{**args, "amount": "lots"}), edit("note", **args)]
    return [good[:-1], [*good, approve()], *([*good[:-1], end] for end in ends)]


def decisions_for(review, kinds):
    return [
        {
            "approve": approve(),
            "edit": edit("pay", **{**action.args, "amount": EDITED}),
            "reject": reject("No"),
            "respond": respond("Paid by hand"),
        }[kind]
        for action, kind in zip(review.actions, kinds, strict=False)
    ]


class Machine(RuleBasedStateMachine):
    """One thread. Its tool can be held, so that a step meets a run at a known place."""

    def __init__(self, database):
        super().__init__()
        self.database = database
        self.free = threading.Event()
        self.free.set()
        self.started = []  # (order, amount, whether its approval was on record)
        self.due = {}  # by order, the amount that must run once
        self.excused = set()  # orders that a stop may have kept back
        self.record = []  # (review, reviewer, decision)
        self.closed = []  # (review, reviewer)
        self.messages = []
        self.desk = None

    @initialize(mode=st.sampled_from(["batched", "per_call"]))
    def open(self, mode):
        orders = count()

        @tool
        def pay(order: int, amount: float, fails: bool) -> str:
            """Pays an order."""
            on_record = any(r.args["order"] == order and r.goes_on for r in self.desk.audit())
            self.started.append((order, amount, on_record))
            self.free.wait(60)
            if fails:
                raise ConnectionError("The bank hung up")
            return "Paid"

        def turn(size):
            def propose(messages):
                asked = [message.text for message in messages if message.type == "human"][-1]
                args = {"amount": AMOUNT, "fails": asked == "fail" and size == 1}
                return calls(*[("pay", {"order": next(orders), **args}) for _ in range(size)])

            return propose

        self.agents = {"agent": agent(turn(1), turn(2), tools=[pay], mode=mode)}
        self.desk = Desk.open(self.agents, self.database)
        self.thread = self.desk.start("agent", by="ana")
        self.status = "idle"

    def teardown(self):
        try:
            if self.desk:
                self.rest()
                self.approved_calls_have_run()
                with self.desk._database.read() as tx:
                    assert verify(tx).fault is None
        finally:
            self.free.set()
            if self.desk:
                self.desk.close()

    def rest(self):
        self.free.set()
        self.status = self.desk.wait(self.thread, timeout=30)

    @property
    def review(self):
        [review] = self.desk.pending(self.thread)
        return review

    def snapshot(self):
        """What a refusal must leave alone. A tool's result may come in late, even after a stop."""
        entries = self.desk.transcript(self.thread) if self.status != "running" else []
        transcript = [entry for entry in entries if entry.role != "tool"]
        return self.desk.pending(), len(self.desk.audit()), transcript

    def refused(self, error, act, match=None):
        before = self.snapshot()
        with pytest.raises(error, match=match):
            act()
        assert self.snapshot() == before

    def note(self, review, kinds, by):
        self.closed.append((review, by))
        for action, kind in zip(review.actions, kinds, strict=False):
            self.record.append((review.id, by, kind))
            if kind in ("approve", "edit"):
                self.due[action.args["order"]] = EDITED if kind == "edit" else AMOUNT

    def go_on(self, review, then):
        """Wait for the run's end, or until a tool is held, or break in wherever it is."""
        if then == "hold" and any(action.args["order"] in self.due for action in review.actions):
            orders = {action.args["order"] for action in review.actions} & self.due.keys()
            until(lambda: min(orders) in {order for order, _, _ in self.started})
            self.status = "running"
        elif then == "reopen":
            self.reopen()
        else:
            self.rest()

    @rule(text=st.sampled_from(["pay", "fail"]), reopen=st.booleans())
    def send(self, text, reopen):
        def act():
            self.desk.send(self.thread, text, by="ana")

        if self.status in ("running", "waiting"):
            return self.refused(ThreadBusy, act)
        act()
        self.messages.append(text)
        self.status = "running"
        self.reopen() if reopen else self.rest()
        assert self.status == "waiting"
        return None

    @precondition(lambda self: self.status == "waiting")
    @rule(kinds=KINDS, then=st.sampled_from(["hold", "rest", "reopen", "stop"]))
    def decide(self, kinds, then):
        review = self.review
        if then == "hold":
            self.free.clear()
        self.desk.decide(review.id, decisions_for(review, kinds), by="ben")
        self.note(review, kinds, "ben")
        self.status = "running"
        if then == "stop":
            self.stop()
        else:
            self.go_on(review, then)

    @precondition(lambda self: self.status == "waiting")
    @rule(first=KINDS, second=KINDS)
    def be_overtaken(self, first, second):
        """A colleague commits after this decision was checked, and before it is written."""
        review, validate = self.review, validation.validate
        with pytest.MonkeyPatch.context() as patch:

            def overtaken(*args):
                good = validate(*args)
                patch.undo()
                self.desk.decide(review.id, decisions_for(review, first), by="cy")
                return good

            patch.setattr(validation, "validate", overtaken)
            with pytest.raises(AlreadyDecided, match="cy"):
                self.desk.decide(review.id, decisions_for(review, second), by="ben")
        self.note(review, first, "cy")
        self.rest()

    @precondition(lambda self: self.status == "waiting")
    @rule(kinds=KINDS)
    def decide_invalidly(self, kinds):
        review = self.review
        for bad in spoiled(decisions_for(review, kinds), review.actions[-1].args):
            self.refused(InvalidDecision, partial(self.desk.decide, review.id, bad, by="ben"))

    @precondition(lambda self: self.closed)
    @rule(kinds=KINDS, back=st.integers(0, 3))
    def decide_late(self, kinds, back):
        review, first = self.closed[-1 - back % len(self.closed)]
        late = decisions_for(review, kinds)
        self.refused(AlreadyDecided, lambda: self.desk.decide(review.id, late, by="eve"), first)

    @precondition(lambda self: self.status in ("running", "waiting"))
    @rule()
    def stop(self):
        self.excused |= self.due.keys()
        self.desk.stop(self.thread, by="dee")
        # A run that was going may have reached its next review, which the stop then rejected.
        if rejected := self.desk.audit()[len(self.record) :]:
            with self.desk._database.read() as tx:
                review = reviews.get(tx, rejected[0].review_id)
            self.note(review, ["reject"] * len(review.actions), "dee")
        assert rejected or self.status == "running"
        self.desk.wait(self.thread, timeout=30)
        self.rest()
        assert self.status != "waiting"

    @precondition(lambda self: self.closed)
    @rule()
    def retry(self):
        if self.status != "failed":
            self.refused(ThreadBusy, lambda: self.desk.retry(self.thread, by="ana"))
        else:
            self.desk.retry(self.thread, by="ana")
            self.rest()
            assert self.status == "waiting"

    @precondition(lambda self: self.status == "idle")
    @rule(reopen=st.booleans())
    def fail_and_retry(self, reopen):
        """Single steps seldom line up to give a failed call its chance to run again."""
        self.send("fail", reopen=False)
        self.decide(["approve"], then="reopen" if reopen else "rest")
        assert self.status == "failed"
        self.retry()

    @precondition(lambda self: self.messages)
    @rule()
    def reopen(self):
        before = self.snapshot() if self.status != "running" else None
        self.free.set()
        self.desk.close()
        self.desk = Desk.open(self.agents, self.database)
        self.rest()
        assert before in (None, self.snapshot())

    @precondition(lambda self: self.status == "running")
    @rule()
    def let_the_tool_finish(self):
        self.rest()

    @invariant()
    def only_what_was_approved_runs_and_at_most_once(self):
        started = list(self.started)
        assert max(Counter(order for order, _, _ in started).values(), default=0) <= 1
        for order, amount, on_record in started:
            assert (amount, type(amount), on_record) == (self.due.get(order), float, True)

    @invariant()
    def approved_calls_have_run(self):
        if self.status != "running":
            assert self.due.keys() - self.excused <= {order for order, _, _ in self.started}

    @invariant()
    def everything_is_on_the_record(self):
        audit, ran = self.desk.audit(), {order for order, _, _ in self.started}
        assert [(r.review_id, r.by, r.decision) for r in audit] == self.record
        said = [entry.text for entry in self.desk.transcript(self.thread) if entry.role == "user"]
        assert said == self.messages
        if self.status == "running":
            return
        for record in audit:
            if record.args["order"] in self.excused:
                assert record.outcome not in ("queued", "started")
                assert record.outcome != "not_run" or record.args["order"] not in ran
            elif record.args["order"] in ran:
                assert record.outcome == ("failed" if record.args["fails"] else "succeeded")
            else:
                assert record.outcome == "not_run"

    @invariant()
    def a_thread_waits_exactly_when_it_has_one_review(self):
        assert len(self.desk.pending()) == (self.status == "waiting")


def test_any_order_of_steps_keeps_the_promises(database, request):
    numbers = count()

    def machine():
        if is_postgres(database):
            return Machine(request.getfixturevalue("postgres").emptied())
        return Machine(f"{database}.{next(numbers)}")

    quick = settings(
        max_examples=3 if is_postgres(database) else 9,
        stateful_step_count=25,
        deadline=None,
        database=None,
        phases=[Phase.generate],  # shrinking would replay real runs for minutes
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(seed(4)(machine), settings=quick)
