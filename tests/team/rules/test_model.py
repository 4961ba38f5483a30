"""Random rules, people and decisions on a real desk, against a plain model of the rules."""

import random
from collections import Counter
from datetime import timedelta

from langchain.tools import tool

from hitl import NotAllowed, NotFound
from hitl.db import columns, timers
from hitl.domain.review import WARNINGS
from hitl.reviews import deadlines
from hitl.team.rules.rule import Rule
from tests.kit import Chat, Ledger, agent, approve, calls, edit, reject

PEOPLE = {
    "ana": {"requester", "reviewer", "finance"},
    "ben": {"reviewer"},
    "cy": {"finance"},
    "dee": {"finance", "reviewer"},
    "max": {"manager"},
    "mo": {"manager", "cfo"},
    "zed": {"reviewer", "finance", "cfo"},
}
# The model knows only what a value means. The desk gets one of its spellings.
SPELLINGS = {
    "KP": ["KP", "kp", " KP ", "\uff2b\uff30", "K\u200bP", "KP\ufe0f", "\u3164KP\x7f"],
    "DE": ["DE", "de "],
    "out": ["x@other.test", "X@Other.Test ", "X <x@other.test>", "a@ours.test, x@other.test"],
    "in": ["a@ours.test", "Ann <a@ours.test>"],
    None: [None],
}
MEANINGS = {spelled: meaning for meaning, listed in SPELLINGS.items() for spelled in listed}
CONDITIONS = [
    ({}, lambda args: True),
    ({"amount": {"below": 1000}}, lambda args: args["amount"] < 1000),
    ({"amount": {"at_least": 1000}}, lambda args: args["amount"] >= 1000),
    ({"amount": {"above": 9000}}, lambda args: args["amount"] > 9000),
    ({"country": {"one_of": ["KP"]}}, lambda args: MEANINGS[args["country"]] == "KP"),
    (
        {"cc": {"outside_domain": "ours.test", "optional": True}},
        lambda args: MEANINGS[args["cc"]] == "out",
    ),
]


@tool
def pay_out(amount: int, country: str, cc: str | None) -> str:
    """Pays."""
    Ledger().add("pay_out", amount=amount, country=country, cc=cc)
    return "Done"


@tool
def write_off(amount: int, country: str, cc: str | None) -> str:
    """Writes a debt off."""
    Ledger().add("write_off", amount=amount, country=country, cc=cc)
    return "Done"


def some_args(chance):
    return {
        "amount": chance.choice([50, 500, 1000, 50_000]),
        "country": chance.choice(SPELLINGS[chance.choice(["KP", "DE", "DE"])]),
        "cc": chance.choice(SPELLINGS[chance.choice(["out", "in", None])]),
    }


def some_rule(chance, name):
    """Return a rule as it is written, and a function that says whether it applies to a call."""
    kind, action = chance.randrange(8), chance.choice(["pay_out", "write_off", None])
    when, holds = chance.choice(CONDITIONS[3:] if kind < 2 else CONDITIONS)
    if kind == 2:
        rule = {"decide": "approve", "tool": "pay_out", "when": CONDITIONS[1][0]}
        rule["despite"] = list(WARNINGS)
        return {"name": name, **rule}, lambda n, args: n == "pay_out" and args["amount"] < 1000
    rule = {"decide": "reject"}
    if kind > 2:
        holds = (lambda args: args["cc"] != "a@ours.test") if "cc" in when else holds
        rule = {
            "role": chance.choice(["finance", "finance", "cfo", None]),
            "approvals": chance.choice([1, 1, 2]),
            "not_requester": chance.random() < 0.3,
            "escalate_after": chance.choice(["1d", "1d", "9d"]),
            "escalate_to": "manager",
        }
    as_shown = chance.random() < 0.3
    rule["tool"] = action.replace("_", " ").capitalize() if action and as_shown else action
    rule["when"] = {key.capitalize() if as_shown else key: tests for key, tests in when.items()}
    return {"name": name, **rule}, lambda n, args: action in (None, n) and holds(args)


class Model:
    """One review under some rules."""

    def __init__(self, rules, proposed):
        self.rules, self.proposed = rules, proposed
        self.current = [args for _, args in proposed]  # None once rejected
        self.escalated, self.approvers = set(), set()

    def applying(self, position, *versions):
        name = self.proposed[position][0]
        return [rule for rule, holds in self.rules if any(holds(name, v) for v in versions)]

    def automatic(self, position):
        rules = self.applying(position, self.proposed[position][1])
        if any(rule.get("decide") == "reject" for rule in rules):
            return "reject"
        people = any(r.get("role") or r.get("not_requester") or needed([r]) > 1 for r in rules)
        return "approve" if any(r.get("decide") for r in rules) and not people else None

    def escalate(self):
        for position, (_, args) in enumerate(self.proposed):
            rules = self.applying(position, args)
            self.escalated |= {r["name"] for r in rules if r.get("escalate_after") == "1d"}

    def has_right(self, roles, position, *versions):
        def stands_in(rule):
            return "manager" in roles and rule["name"] in self.escalated

        named = [rule for rule in self.applying(position, *versions) if rule.get("role")]
        last = self.applying(position, versions[-1])
        return all(rule["role"] in roles or stands_in(rule) for rule in named) and (
            "reviewer" in roles
            or any(r["role"] in roles for r in named)
            or any(map(stands_in, last))
        )

    def decide(self, by, wanted):
        """Take the arguments that each action is to run with, or None. Return what follows."""
        binding = []
        for position, (now, new) in enumerate(zip(self.current, wanted, strict=True)):
            first = self.proposed[position][1]
            if now and not self.has_right(PEOPLE[by], position, first, now):
                return "refused"
            if new:
                binding += self.applying(position, first, now, new)
                rejected = any(r.get("decide") == "reject" for r in self.applying(position, new))
                if rejected or not self.has_right(PEOPLE[by], position, first, now, new):
                    return "refused"
        edited = any(new and new != now for now, new in zip(self.current, wanted, strict=True))
        earlier = set() if edited else self.approvers
        if by == "ana" and any(rule.get("not_requester") for rule in binding):
            return "refused"
        if by in earlier and len(earlier) < needed(binding):
            return "refused"
        self.current, self.approvers = wanted, earlier | {by}
        return "waiting" if len(self.approvers) < needed(binding) else "idle"


def needed(rules):
    return max((rule.get("approvals", 1) for rule in rules), default=1)


def test_a_call_runs_exactly_when_the_model_allows_it(open_desk, ledger, monkeypatch):
    chance, proposed, seen = random.Random(14), [], Counter()
    desk = open_desk(agent(lambda said: calls(*proposed), tools=[pay_out, write_off]))
    admin = desk.admin(None)
    for name, roles in PEOPLE.items():
        admin.add(name, None, roles)

    for _ in range(100):
        rules = [some_rule(chance, f"R{number}") for number in range(chance.randint(1, 3))]
        for rule, _source in admin.rules():
            admin.remove_rule(rule.name)
        for rule, _holds in rules:
            admin.save_rule(Rule.read(rule))
        names = chance.choices(["pay_out", "write_off"], k=chance.randint(1, 2))
        proposed[:] = [(name, some_args(chance)) for name in names]
        model, chat, before = Model(rules, proposed), Chat(desk), len(ledger.calls)
        automatic = [model.automatic(position) for position in range(len(names))]
        status = chat.send()
        assert status == ("idle" if all(automatic) else "waiting"), (rules, proposed)
        if status == "idle":
            seen["automatic"] += 1
            model.current = [
                a == "approve" and p[1] for a, p in zip(automatic, proposed, strict=True)
            ]
        elif chance.random() < 0.6:
            model.escalate()
            with monkeypatch.context() as patch:
                patch.setattr(timers, "now", lambda: columns.now() + timedelta(2))
                deadlines.fire_due(desk._database)

        for by in chance.choices([*PEOPLE, "max"], k=8):
            if status == "idle":
                break
            wanted = [
                now and chance.choice([now, now, now, some_args(chance), some_args(chance), None])
                for now in model.current
            ]
            decisions = [
                reject() if not new else approve() if new == now else edit(name, **new)
                for name, now, new in zip(names, model.current, wanted, strict=True)
            ]
            expected = model.decide(by, wanted)
            try:
                desk.decide(chat.review.id, decisions, by=by)
                status = got = chat.wait()
            except (NotAllowed, NotFound):
                got = "refused"
            assert got == expected, (rules, proposed, model.escalated, by, decisions)
            seen[got] += 1
            seen["escalated"] += by == "max" and got != "refused"

        allowed = [call for call in zip(names, model.current, strict=True) if call[1]]
        assert ledger.calls[before:] == (allowed if status == "idle" else [])
        desk.stop(chat.thread, by="ana")
    assert len(seen) == 5 and min(seen.values()) >= 3, seen
