"""Corrections become scenarios, which are kept, run and changed in the Lab."""

import json

import pytest
from langchain.tools import tool
from pydantic import SecretStr

import hitl
from hitl import DeskError, NotFound
from hitl.desk import corrections
from hitl.desk.timeline import turning_point
from hitl.lab.collection import Collection
from hitl.lab.history import History
from hitl.lab.results import Comparison, Departure, Prose, Result, Trial, Version
from hitl.lab.saving import Choices
from tests.kit import REFUND, Chat, agent, approve, calls, edit, one_node, reject, respond
from tests.lab.versions import tiered

NOTE = ("note", {"text": "x"})
LOWER = ("refund", {"order": 1042, "amount": 5})


@pytest.fixture
def plan():
    """The agent's second turn and its reply, which a test may change."""
    return [calls(REFUND), "I did as you decided."]


@pytest.fixture
def desk(open_desk, plan):
    return open_desk(agent=agent(calls(NOTE), lambda _: plan[0], lambda _: plan[1]))


def decided(desk, decision):
    (c := Chat(desk)).send("Pay Kim")
    c.decide(decision)
    return c


def run(kept, name, repeat=1):
    History(kept).start([name], repeat).join()
    return History(kept).batches()[0].trials[name][0]


def test_corrections_are_counted_and_fail_until_the_agent_is_mended(desk, plan):
    for decision in (edit("refund", **LOWER[1]), approve(), reject("Too much")):
        decided(desk, decision)
    [refund] = corrections.by_tool(found := desk.lab("ana").corrections())
    assert (len(found), refund.fields, refund.reasons) == (2, [("amount", 1)], [("Too much", 1)])
    kept = Collection(desk, "ana")
    names = [kept.keep_correction(one.record) for one in found]
    assert [run(kept, name).results[0].departure.cause for name in names] == [
        "call “refund” must not be proposed, but was.",
        "call “refund” has other arguments.",
    ]
    plan[0] = calls(LOWER)
    assert [run(kept, name, 2).count("passed") for name in names] == [2, 2]
    assert len(desk.view.threads()) == 3
    plan[0] = calls(REFUND)
    trial = run(kept, names[0])
    kept.accept(trial, trial.results[0].departure)
    assert run(kept, names[0]).verdict == "unjudged"  # its only check has gone


def test_corrections_are_rated_for_each_model(desk, plan):
    for model, decision in (("a", approve()), ("a", reject()), ("b", edit("refund", **LOWER[1]))):
        plan[0] = calls(REFUND).model_copy(update={"response_metadata": {"model_name": model}})
        decided(desk, decision)
    rates = [(r.model, r.decided, r.edited, r.rejected) for r in desk.lab("a").correction_rates()]
    assert rates == [("a", 2, 0, 1), ("b", 1, 1, 0)]


def test_a_tester_supplies_an_answer_marks_a_reply_and_renames(desk, plan):
    kept, thread = Collection(desk, "ana"), decided(desk, approve()).thread
    name, other = kept.keep(thread), kept.keep(thread, Choices("free"))
    assert [kept.scenario(one).title for one in (name, other)] == ["Pay Kim", "Pay Kim (2)"]
    kept.rename(name, "no: 7")
    assert (kept.keep(thread), kept.scenario(name).title) == (name, "no: 7")
    plan[:] = calls(("note", {"text": "y"}), REFUND), "Something else."
    trial = run(kept, name)
    assert trial.verdict == "unjudged"
    kept.accept(trial, trial.results[0].departure, "Noted")
    trial = run(kept, name)
    assert trial.rate == "1 of 1 passed on actions alone, with text that is not checked"
    for same, rate in ((False, "0 of 1 passed (0%)"), (True, "1 of 1 passed (100%)")):
        History(kept).mark(trial.results[0].prose[0], same)
        assert History(kept).batches()[0].trials[name][0].rate == rate
        assert run(kept, name).rate == rate
    History(kept).forget(name)
    assert History(kept).batches() == []


@pytest.mark.parametrize(
    ("old", "new", "verdict", "few"),
    [
        ("ppppp", "pffff", "worse", False),
        ("ppppp", "pppff", "unclear", True),
        ("fff", "ppp", "better", False),
        ("p", "f", "worse", True),
        ("pf", "fp", "same", False),
        ("ppp", "puu", "unjudged", False),
        ("ppp", "ttt", "unchecked", False),
        ("ttt", "fff", "worse", False),
    ],
)
def test_a_comparison_says_when_the_runs_are_too_few(old, new, verdict, few):
    kinds = {"p": Result(True), "f": Result(True, Departure(1, "")), "u": Result(False)}
    kinds["t"] = Result(True, prose=[Prose(1, "", "No", "Yes")])
    found = Comparison(*(Trial("", Version(), "", [kinds[k] for k in runs]) for runs in (old, new)))
    assert (found.verdict, "runs to tell" in found.conclusion) == (verdict, few)
    assert ("not checked" in found.conclusion) == ("t" in old + new)


def test_one_agent_is_compared_with_two_contexts(open_desk):
    desk = open_desk(tiered())
    c = Chat(desk, desk.start("agent", by="ana", context={"model": "a", "site": "south"}))
    c.send()
    c.decide(approve())
    name = (kept := Collection(desk, "ana")).keep(c.thread)
    History(kept).start([name], 2, [Version(), Version(context={"model": "b"})]).join()
    [batch] = History(Collection(desk, "ana")).batches()
    found = Comparison(*batch.trials[name])
    assert (batch.progress, found.verdict) == ((4, 4), "worse")
    assert (found.old.models, found.new.models) == ("a in the south", "b in the south")
    # The old version has two model turns, and the new one departs after its first.
    assert [one.tokens for one in (*found.old.results, *found.new.results)] == [220, 220, 110, 110]
    assert found.old.cost.endswith(" s and 220 tokens a run.")
    assert found.differing_calls == [
        [f'2 × refund {{"amount": {amount}, "order": 1}}'] for amount in (80, 800)
    ]


def test_a_rejected_plan_forbids_that_plan_and_no_other(open_desk):
    steps = ["Ask every customer about it"]
    desk = open_desk(one_node(lambda state: hitl.gate("plan", "plan", {"steps": steps}) and None))
    kept = Collection(desk, "ana")
    name = kept.keep_correction(decided(desk, reject()).audit[0])
    assert "must not be proposed" in run(kept, name).results[0].departure.cause
    steps[0] = "Read the survey first"
    assert run(kept, name).verdict == "passed"


def test_a_change_is_accepted_once(desk, plan, ledger):
    kept, thread = Collection(desk, "ana"), decided(desk, approve()).thread
    name, ran = kept.keep(thread), ledger.calls
    assert (kept.keep(thread), kept.names(), run(kept, name).verdict) == (name, [name], "passed")
    for plan[0] in (calls(LOWER), "I did as you decided."):
        trial = run(kept, name)
        kept.accept(trial, trial.results[0].departure)
        with pytest.raises(DeskError, match="has changed"):
            kept.accept(trial, trial.results[0].departure)
        assert run(kept, name).verdict == "passed"
    assert ledger.calls == ran
    kept.remove(name)
    with pytest.raises(NotFound):
        kept.text(name)


def test_a_call_whose_review_is_let_go_must_still_come(open_desk):
    desk = open_desk(
        agent=agent(calls(REFUND), "Done"), free=agent(calls(REFUND), "Done", review={})
    )
    name = (kept := Collection(desk, "ana")).keep(decided(desk, approve()).thread)
    History(kept).start([name], 1, [Version("free")]).join()
    [trial] = History(kept).batches()[0].trials[name]
    kept.accept(trial, trial.results[0].departure)
    assert [(step.name, step.decision) for step in kept.scenario(name).steps] == [("refund", None)]


def test_exports_mask_secrets_and_reach_only_those_who_may_read(open_desk):
    @tool
    def sign_in(user: str, password: SecretStr) -> str:
        """Signs in."""
        return "Welcome"

    proposed = {"user": "kim", "password": "hunter22"}
    c = Chat(desk := open_desk(agent=agent(calls(("sign_in", proposed)), tools=[sign_in])))
    c.send("Use hunter22")
    c.decide(edit("sign_in", user="sam", password="hunter22"))
    for name in ("ana", "eve"):
        desk.admin(None).add(name, "a long enough password", ["requester"])
    line = corrections.as_json_lines(desk.lab("ana").corrections())
    row = json.loads(line)
    assert (row["proposal"]["user"], row["correction"]["user"]) == ("kim", "sam")
    assert (row["request"][:4], "hunter22" in line) == ("Use ", False)
    Collection(desk, "ana").keep(c.thread)
    assert (desk.lab("eve").corrections(), Collection(desk, "eve").names()) == ([], [])


def test_branches_are_one_tree_and_show_only_what_happened(desk):
    c, lab = decided(desk, reject()), desk.lab("ana")
    child = Chat(desk, lab.branch(c.audit[0].review_id).thread_id)
    child.decide(edit("refund", **LOWER[1]))
    child.decide(respond({"result": "Refunded five"}))
    grandchild = lab.branch(child.audit[0].review_id).thread_id
    tree = [(depth, thread.id) for depth, thread in lab.tree(grandchild)]
    assert tree == [(0, c.thread), (1, child.thread), (2, grandchild)]
    assert [thread.id for thread in desk.view.threads()] == [c.thread]
    real, edited, waiting = (lab.timeline(thread) for _, thread in tree)
    assert [event.name for event in edited.events if event.kind == "call"] == ["note", "refund"]
    assert turning_point(real, edited).record.decision == "edit"
    assert turning_point(edited, waiting) is None
    with pytest.raises(DeskError, match="Only a branch"):
        lab.delete_branch(c.thread)
    lab.delete_branch(child.thread)
    assert [thread.id for _, thread in lab.tree(c.thread)] == [c.thread]
