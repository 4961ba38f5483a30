import pytest

from hitl import Desk, DeskError, NotAllowed
from hitl.team.rules.rule import Requirements, Rule
from tests.kit import REFUND, Chat, agent, approve, calls, edit, reject

SMALL = {"tool": "refund", "when": {"amount": {"below": 100}}, "decide": "approve"}
HUGE = {"tool": "refund", "when": {"amount": {"above": 9000}}, "decide": "reject"}
OURS = {
    "tool": "mail",
    "when": {"to": {"domain": "example.com"}, "cc": {"domain": "example.com", "optional": True}},
    "decide": "approve",
}


def ruling(rules, name, args):
    read = [Rule.read({"name": f"R{i}", **rule}) for i, rule in enumerate(rules)]
    needs = Requirements.of(read, "agent", name, args)
    return "reject" if needs.rejection else "approve" if needs.approving else "ask"


@pytest.mark.parametrize("amount", ["5", None, True, [], {}, [5, 500], 100, "__import__('os')"])
def test_a_missing_or_mistyped_argument_never_approves(amount):
    assert ruling([SMALL], "refund", {"amount": 99.99}) == "approve"
    assert ruling([SMALL], "refund", {"amount": amount}) == ruling([SMALL], "refund", {}) == "ask"


@pytest.mark.parametrize(
    ("args", "result"),
    [
        ({"to": "Kim@Example.com"}, "approve"),
        ({"to": ["a@example.com", "b@example.com"], "cc": []}, "approve"),
        ({"to": ["a@example.com", "b@other.example"]}, "ask"),
        ({"to": "a@example.com", "cc": ["b@other.example"]}, "ask"),
        ({"to": "a@other.example, b@example.com"}, "ask"),
        ({"to": "a@example.com.other.example"}, "ask"),
        ({"to": "a@notexample.com"}, "ask"),
        ({"to": "a@example.com\n"}, "ask"),
        ({"to": []}, "ask"),
    ],
)
def test_mail_is_ours_only_if_every_address_is(args, result):
    assert ruling([OURS], "mail", args) == result


def test_the_strictest_matching_rule_wins():
    always = {"tool": "refund", "decide": "approve"}
    finance = {"when": {"order.id": {"one_of": [7]}}, "role": "finance"}
    assert ruling([always, HUGE], "refund", {"amount": 9001}) == "reject"
    assert ruling([always, HUGE], "refund", {"amount": "9001"}) == "ask"
    assert ruling([always, finance], "refund", {"order": {"id": 7}}) == "ask"
    assert ruling([always, finance], "refund", {"order": {"id": "7"}}) == "ask"
    assert ruling([always, finance], "refund", {"order": {"id": 8}}) == "approve"
    assert ruling([{**always, "agent": "other"}], "refund", {}) == "ask"


@pytest.mark.parametrize(
    ("rule", "cause"),
    [
        ({}, "does nothing"),
        ({"decide": "approve"}, "must name its tool"),
        ({**SMALL, "role": "finance"}, "cannot also wait"),
        ({**SMALL, "when": {"amount": {"under": 5}}}, "when.amount.under: there is no such key"),
        ({**SMALL, "when": {"amount": {"below": "5"}}}, "when.amount.below"),
        ({"deadline": "soon"}, "deadline: write a time"),
        ({"deadline": "1h", "remind_after": "2h"}, "before the deadline"),
    ],
)
def test_a_wrong_rule_is_named(rule, cause):
    with pytest.raises(DeskError, match=cause):
        Rule.read({"name": "Mine", **rule})


def test_rules_in_the_file_decide_and_each_change_is_in_the_trail(tmp_path, database, ledger):
    toml = '[[rules]]\nname = "Small"\ntool = "refund"\ndecide = "approve"\nwhen.amount.below = {}'
    toml += '\ndespite = ["unsourced", "repeated"]'
    for limit, status in [(100, "idle"), (100, "idle"), (50, "waiting")]:
        (tmp_path / "hitl.toml").write_text(toml.format(limit))
        with Desk.open({"agent": agent(calls(REFUND))}, database) as desk:
            assert Chat(desk).send() == status
            audit, changes = desk.audit(), desk.view.trail.changes(9)
    assert [(r.by, r.identity, r.outcome) for r in audit] == [
        ("Rule “Small”", "rule", "succeeded")
    ] * 2
    assert [c["rule"]["when"]["amount"]["below"] for c in changes] == [50, 100]
    assert ledger.calls == [REFUND] * 2


def test_a_rule_rejects_and_nobody_can_approve_or_edit_past_it(team, ledger):
    huge = ("refund", {"order": 1, "amount": 9999.0})
    c = team(agent(calls(huge), calls(huge, REFUND)), {**HUGE, "reason": "Ask the board"})
    assert c.send() == "waiting"
    assert [(r.decision, r.message) for r in c.audit] == [("reject", "Ask the board")]
    for decisions in ([approve(), approve()], [reject(), edit("refund", order=1, amount=9500.0)]):
        with pytest.raises(NotAllowed, match="does not allow"):
            c.decide(*decisions)
    assert c.decide(reject(), approve()) == "idle"
    assert ledger.calls == [REFUND]


def test_a_tool_allowed_for_a_conversation_runs_unasked_until_that_is_taken_back(team, ledger):
    big = ("refund", {"order": 1, "amount": 5000.0})
    other = ("refund", {"order": 2077, "amount": 20.0})
    turn = lambda said: calls({"Big": big, "2077": other}.get(said[-1].text, REFUND))  # noqa: E731
    c = team(agent(turn), {"when": {"amount": {"above": 1000}}, "role": "finance"})
    c.send()
    with pytest.raises(NotAllowed):
        c.desk.auto_accept(c.thread, True, by="ana", tool="refund")
    c.desk.auto_accept(c.thread, True, by="ben", tool="refund")
    assert c.decide(approve()) == "idle"
    assert c.send("2077") == "idle"
    assert c.audit[-1].by == "Allowed for this conversation (switched on by ben)"
    assert c.send("Big") == "waiting"
    c.desk.stop(c.thread, by="ana")
    c.desk.auto_accept(c.thread, False, by="ben", tool="refund")
    assert c.send() == "waiting"
    assert c.review.actions[0].held is None
    assert ledger.calls == [REFUND, other]


def test_an_admin_sees_what_a_rule_would_have_done_and_what_is_always_approved(team):
    small = ("refund", {"order": 1, "amount": 5.0})
    c = team(agent(calls(small, REFUND, *[("upload", {"name": "a"})] * 10)))
    c.send("Orders 1 and 1042")
    c.desk.decide(c.review.id, [reject(), *[approve()] * 11], by="ben")
    effects, tried = c.desk.admin("root").preview(Rule.read({"name": "New", **SMALL}))
    assert ([(e.record.args["amount"], e.differs) for e in effects], tried) == (
        [(80.0, False), (5.0, True)],
        12,
    )
    assert c.desk.admin("root").always_approved() == {("agent", "upload"): 10}


def test_a_tool_allowed_with_a_decision_needs_no_further_review(team, ledger):
    other = ("refund", {"order": 2077, "amount": 20.0})
    c = team(agent(calls(REFUND), calls(other)))
    c.send("Orders 1042 and 2077")
    c.desk.reviewer("ben").decide(c.review.id, [approve()], allow_tool="refund")
    assert c.wait() == "idle"
    assert ledger.calls == [REFUND, other]


def test_a_refused_decision_allows_no_tool_and_leaves_no_trace(team):
    c = team(agent(calls(REFUND)), {"tool": "refund", "role": "finance"})
    c.send()
    before = c.desk.view.trail.changes(100)
    with pytest.raises(NotAllowed, match="finance"):
        c.desk.reviewer("ben").decide(c.review.id, [approve()], allow_tool="refund")
    assert c.desk.view.conversation(c.thread, 1).grants == []
    assert c.desk.view.trail.changes(100) == before


@pytest.mark.parametrize(
    ("to", "result"),
    [
        ("x@other.test ", "reject"),
        ("X <x@OTHER.test>", "reject"),
        ("a@example.com; x@other.test", "reject"),
        ("x@other.test.", "reject"),
        ("x\uff20other.test", "reject"),
        ('"a@example.com" <x@other.test>', "reject"),
        ('"x@other.test" <a@example.com>', "ask"),
        ("x%other.test@example.com", "ask"),
        ("x@b\u00fccher.test", "ask"),
        ("x at other.test", "ask"),
        ("Ann <a@example.com>, b@example.com", "approve"),
    ],
)
def test_an_address_that_may_be_forbidden_is_never_approved_by_a_rule(to, result):
    outside = {"when": {"to": {"outside_domain": "example.com"}}, "decide": "reject"}
    assert ruling([outside, {"tool": "mail", "decide": "approve"}], "mail", {"to": to}) == result


def test_only_a_rule_that_restricts_sees_through_spellings():
    shown = {"tool": "Refund order", "when": {"Country": {"equals": "DE"}}}
    exact = {"tool": "refund_order", "when": {"country": {"equals": "DE"}}}
    assert ruling([{**shown, "decide": "reject"}], "refund_order", {"country": "de "}) == "reject"
    assert ruling([{**shown, "decide": "approve"}], "refund_order", {"country": "DE"}) == "ask"
    assert ruling([{**exact, "decide": "approve"}], "refund_order", {"country": "de"}) == "ask"


def test_an_edit_cannot_bring_in_a_value_that_a_rejecting_rule_cannot_read(team, ledger):
    outside = {"when": {"name": {"outside_domain": "example.com"}}, "decide": "reject"}
    c = team(agent(calls(("upload", {"name": "a@example.com"})), calls(REFUND)), outside)
    c.send()
    with pytest.raises(NotAllowed, match="cannot tell whether “Name” is allowed"):
        c.decide(edit("upload", name="x%other.test@example.com"))
    c.decide(reject())
    assert c.decide(edit("refund", order=1, amount=5.0)) == "idle"  # it never had a name
    assert ledger.calls == [("refund", {"order": 1, "amount": 5.0})]


def test_nobody_approves_a_forbidden_number_that_came_as_text(team):
    c = team(agent(calls(("refund", {"order": 1, "amount": "9001"}))), HUGE)
    assert c.send() == "waiting"
    with pytest.raises(NotAllowed, match="does not allow"):
        c.decide(approve())


@pytest.mark.parametrize("effect", [{"role": "finance"}, {"approvals": 2}, {"deadline": "1d"}])
@pytest.mark.parametrize("args", [{}, {"cc": None}, {"cc": []}, {"cc": "Ann <a@example.com>"}])
def test_a_rule_that_asks_for_people_applies_unless_a_plain_value_rules_it_out(effect, args):
    when = {"cc": {"outside_domain": "example.com", "optional": True}}
    asking = Rule.read({"name": "Asks", "when": when, **effect})
    rejecting = Rule.read({"name": "Rejects", "when": when, "decide": "reject"})
    assert Requirements.of([asking, rejecting], "agent", "mail", args).rules == [asking]
    assert Requirements.of([asking], "agent", "mail", {"cc": "a@example.com"}).rules == []


def test_a_review_that_too_few_people_could_approve_is_marked_until_that_changes(team):
    rules = {"tool": "refund", "role": "finance"}, {"tool": "upload", "role": "legal"}
    c = team(agent(calls(REFUND, ("upload", {"name": "a"}))), *rules)
    c.send()
    admin = c.desk.admin(None)

    def shortage():
        found = c.desk.view.of("ana").eligibility(c.review).shortage
        assert admin.shortages() == ({found: 1} if found else {})
        return found

    admin.set_roles("ben", ["legal"])
    assert shortage() == "Nobody can decide: no one has all of the roles finance and legal."
    with pytest.raises(NotAllowed, match=r"roles: finance and legal\. You lack the legal role"):
        c.desk.decide(c.review.id, [approve(), approve()], by="cy")
    admin.set_roles("ana", ["requester", "finance", "legal"])
    assert shortage() is None
    admin.save_rule(Rule.read({"name": "Not their own", "not_requester": True}))
    assert shortage() == "Too few people have the right to approve."
    admin.set_roles("cy", ["finance", "legal"])
    assert shortage() is None
    admin.set_disabled("cy", True)
    assert shortage() == "Too few people have the right to approve."
