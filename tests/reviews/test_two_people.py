import pytest
from langchain.tools import tool

import hitl
from hitl import AlreadyDecided, InvalidDecision, NotAllowed
from tests.kit import REFUND, agent, approve, calls, edit, reject, transfer, until

BIG = ("refund", {"order": 1, "amount": 5000.0})
TWO = {
    "when": {"amount": {"at_least": 1000}},
    "role": "finance",
    "approvals": 2,
    "not_requester": True,
}


def decide(c, by, *decisions):
    c.desk.decide(c.review.id, list(decisions), by=by)
    return c.wait()


def test_it_runs_only_after_two_finance_people_neither_its_requester(team, ledger):
    c = team(agent(calls(BIG)), TWO)
    c.send()
    for by, why in [("ana", "asked for this yourself"), ("ben", "finance role")]:
        with pytest.raises(NotAllowed, match=why):
            decide(c, by, approve())
    assert (decide(c, "cy", approve()), ledger.calls, c.audit) == ("waiting", [], [])
    with pytest.raises(NotAllowed, match="waits for someone else"):
        decide(c, "CY", approve())
    for_me = {n: c.desk.view.of(n).inbox.waiting(for_me=True) for n in ("ana", "ben", "cy", "dee")}
    assert [name for name, found in for_me.items() if found] == ["dee"]
    assert (decide(c, "dee", approve()), ledger.calls) == ("idle", [BIG])
    assert [(r.approvers, r.identity) for r in c.audit] == [(["cy", "dee"], "verified")]


def test_an_edit_voids_approvals_and_nobody_approves_what_they_did_not_see(team, ledger):
    c = team(agent(calls(BIG)), TWO)
    c.send()
    decide(c, "cy", approve())
    first = c.review
    assert decide(c, "dee", edit("refund", order=1, amount=500.0)) == "waiting"
    assert (c.review.approved_by, c.review.actions[0].args["amount"]) == (["dee"], 500.0)
    with pytest.raises(AlreadyDecided, match="dee"):
        c.desk.decide(first.id, [approve()], by="cy")
    assert decide(c, "cy", approve()) == "idle"
    assert ledger.calls == [("refund", {"order": 1, "amount": 500.0})]
    [record] = c.audit
    assert (record.decision, record.args, record.approvers) == ("edit", BIG[1], ["dee", "cy"])


def test_an_edit_must_meet_the_rules_of_its_new_arguments(team, ledger):
    c = team(agent(calls(REFUND)), TWO)
    c.send()
    with pytest.raises(NotAllowed, match="finance role"):
        c.decide(edit("refund", **BIG[1]))
    assert ledger.calls == []


def test_one_rejection_rejects(team, ledger):
    c = team(agent(calls(BIG, BIG, BIG)), TWO)
    c.send()
    decide(c, "cy", reject("Twice"), approve(), approve())
    with pytest.raises(InvalidDecision, match="cy has rejected"):
        decide(c, "dee", approve(), approve(), approve())
    assert (decide(c, "dee", reject(), approve(), reject()), ledger.calls) == ("idle", [BIG])
    assert [(r.people, r.message) for r in c.audit] == [
        ("cy", "Twice"),
        ("cy and dee", None),
        ("dee", None),
    ]


def test_an_approval_counts_only_while_its_giver_has_the_role(team, ledger):
    c = team(agent(calls(BIG)), TWO)
    c.send()
    decide(c, "cy", approve())
    c.desk.admin("root").set_disabled("cy", True)
    assert (decide(c, "dee", approve()), ledger.calls) == ("waiting", [])


def test_without_accounts_two_names_do_and_are_marked_as_self_declared(team):
    c = team(agent(calls(BIG)), {"approvals": 2}, accounts=False)
    c.send()
    assert (decide(c, "Kim", approve()), decide(c, "Lee", approve())) == ("waiting", "idle")
    assert c.audit[0].identity == "self-declared"


@pytest.mark.parametrize("removed", [False, True])
def test_a_role_removed_between_approval_and_run_stops_the_tool(team, ledger, removed):
    @tool
    def pay() -> str:
        """Pays, once the bank is ready."""
        transfer.func(0)
        ledger.add("pay", by=hitl.require_approval(role="finance").by)
        return "Paid"

    c = team(agent(calls(("pay", {})), tools=[pay]), {"role": "finance"})
    c.send()
    c.desk.decide(c.review.id, [approve()], by="cy")
    until(lambda: ledger.calls)
    if removed:
        c.desk.admin("root").set_roles("cy", [])
    ledger.signal("bank")
    assert c.wait() == ("failed" if removed else "idle")
    assert ledger.calls[1:] == ([] if removed else [("pay", {"by": "cy"})])
    assert ("needs the finance role" in c.audit[0].result) == removed
