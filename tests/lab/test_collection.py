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
from tests.kit import REFUND, Chat, agent, approve, calls, edit, one_node, reject, respond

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


def test_corrections_are_counted_and_fail_until_the_agent_is_mended(desk, plan):
    for decision in (edit("refund", **LOWER[1]), approve(), reject("Too much")):
        decided(desk, decision)
    [refund] = corrections.by_tool(found := desk.lab("ana").corrections())
    assert (len(found), refund.fields, refund.reasons) == (2, [("amount", 1)], [("Too much", 1)])
    kept = Collection(desk, "ana")
    names = [kept.keep_correction(one.record) for one in found]
    assert [kept.run(name, 1).departures[0].cause for name in names] == [
        "call “refund” must not be proposed, but was.",
        "call “refund” has other arguments.",
    ]
    plan[0] = calls(LOWER)
    assert [kept.run(name, 2).passed for name in names] == [2, 2]
    assert len(desk.view.threads()) == 3


def test_a_rejected_plan_forbids_that_plan_and_no_other(open_desk):
    steps = ["Ask every customer about it"]
    desk = open_desk(one_node(lambda state: hitl.gate("plan", "plan", {"steps": steps}) and None))
    kept = Collection(desk, "ana")
    name = kept.keep_correction(decided(desk, reject()).audit[0])
    assert "must not be proposed" in kept.run(name, 1).departures[0].cause
    steps[0] = "Read the survey first"
    assert kept.run(name, 1).passed == 1


def test_a_change_is_accepted_once(desk, plan, ledger):
    kept, thread = Collection(desk, "ana"), decided(desk, approve()).thread
    name, ran = kept.keep(thread), ledger.calls
    assert (kept.keep(thread), kept.names(), kept.run(name, 1).passed) == (name, [name], 1)
    for plan[:] in ([calls(LOWER), "Paid."], [calls(LOWER), "I could not."], ["Not needed.", ""]):
        trial = kept.run(name, 1)
        kept.accept(name, trial, trial.departures[0])
        with pytest.raises(DeskError, match="has changed"):
            kept.accept(name, trial, trial.departures[0])
        assert kept.run(name, 1).passed == 1
    assert ledger.calls == ran
    kept.remove(name)
    with pytest.raises(NotFound):
        kept.text(name)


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
