"""Actions and decisions keep the JSON that the release stored."""

import pytest

from hitl.domain import decisions, public
from hitl.domain.decisions import Approve, Edit, Reject, Respond
from hitl.domain.review import FinalDecision, StoredAction

STORED = {
    "kind": "tool",
    "name": "refund",
    "description": "",
    "args": {"amount": 5},
    "schema": None,
    "allowed": ["reject"],
    "asker": "billing",
    "proposal": "m1#0",
    "inside": "call-1",
    "rejected_by": "ben",
    "previous": {"amount": 7},
    "proposed": {"amount": 6},
    "settled": {"by": "dee", "decision": {"type": "reject", "message": "No"}},
    "excess": "It is larger than 1 MB, which is too much to show.",
}


def test_a_stored_action_loads_and_is_stored_again_under_the_same_keys():
    action = StoredAction.from_json(STORED)
    assert (action.subagent, action.running_call) == ("billing", "call-1")
    assert (action.previous_args, action.original_args) == ({"amount": 7}, {"amount": 6})
    assert action.final == FinalDecision("dee", Reject("No"))
    assert {key: action.to_json()[key] for key in STORED} == STORED


def test_the_public_action_has_no_internal_field():
    action = StoredAction.from_json(STORED).to_public()
    assert action == public.Action("tool", "refund", args={"amount": 5}, allowed=["reject"])


@pytest.mark.parametrize(
    ("decision", "as_dict"),
    [
        (Approve(), {"type": "approve"}),
        (Edit("f", {}), {"type": "edit", "edited_action": {"name": "f", "args": {}}}),
        (Reject(), {"type": "reject"}),
        (Reject("No"), {"type": "reject", "message": "No"}),
        (Respond(None), {"type": "respond", "message": None}),
    ],
)
def test_a_decision_converts_to_and_from_langchains_dict(decision, as_dict):
    assert decision.to_dict() == as_dict
    assert decisions.from_dict(as_dict) == decision
