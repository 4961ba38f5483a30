"""What a seed stands for: a graph, its habits, the model's calls and the reviewer's decisions."""

import random
from dataclasses import dataclass

from .nodes import ASYNC, SYNC, THREADED, TIDY
from .shapes import ROTATION, SHAPES, one_node, own_node


@dataclass
class Card:
    """An action that was shown. `call` is the model's call behind it, if one was left."""

    name: str
    args: dict
    decision: str
    amount: int | None  # as it was decided
    call: dict | None

    @property
    def allows(self):
        return self.decision in ("approve", "edit")

    def __str__(self):
        edited = f" to {self.amount}" if self.decision == "edit" else ""
        return f"{self.decision} {written(self.name, self.args)}{edited}"


def written(name, args):
    return f"{name}({', '.join(repr(value) for key, value in args.items() if key != 'case')})"


def amount_of(args):
    return int(args["amount"]) if "amount" in args else None


class Case:
    """One conversation."""

    calling = tidy = flaky = None
    passes_id = True
    catches = heedless = reads = fails = False

    def __init__(self, seed):
        self.seed, self.dice = seed, random.Random(seed)
        self.name = ROTATION[seed % len(ROTATION)]
        self.shape = SHAPES[self.name]
        self.cards, self.restarts = [], 0
        self._choose_habits()
        self._choose_calls()

    def _chance(self, share):
        return self.dice.random() < share

    def _choose_habits(self):
        shape, choice = self.shape, self.dice.choice
        self.is_async, self.ids = self._chance(0.5), choice(["distinct", "equal", "empty"])
        self.stamps, self.retry = choice([0, 0, 2]), shape.retry
        if shape.tidies:
            self.tidy = choice([*TIDY, "lower-cases"])
        if shape.build in (own_node, one_node):
            self.passes_id, self.catches = self._chance(0.4), self._chance(0.5)
        if shape.build is own_node:
            self.calling, self.retry = choice(SYNC + ASYNC), choice([None, None, "loop", "policy"])
            self.is_async &= self.calling not in SYNC + THREADED
            self.heedless = shape.review == "node" and self._chance(0.2)
            self.catches |= self.heedless or self.retry == "loop"
            self.reads = self.retry == "policy" or self._chance(0.5)
            self.flaky = "read" if self.reads and self._chance(0.6) else None
            self.fails = self.catches and self._chance(0.25)
        elif self.retry in ("middleware", "policy"):
            # At a breakpoint every call is reviewed, so there is no unreviewed one to retry.
            self.fails = shape.review == "breakpoint" or self._chance(0.5)
            self.flaky = None if self.fails else "look"

    def _choose_calls(self):
        self.to = self.dice.choice(["bob", "Bob"])
        written_as = str if self.tidy == "makes numbers" else int
        note = {"note": None} if self.tidy == "drops None" else {}
        amounts = [self.dice.randint(1, 4) for _ in range(self.dice.randint(1, 3))]  # some twins
        paying = [("pay", {"amount": written_as(n), "to": self.to, **note}) for n in amounts]
        before, after, look = [], [], ("look", {})
        if not (self.shape.only_pays or self.fails):
            before = [[look]] if self.flaky == "look" or self._chance(0.15) else []
            paying += [look] if self._chance(0.2) else []
            tip = ("tip", {"amount": self.dice.randint(3, 5), "to": self.to})
            after = self.dice.choice([[], [], [], [[tip]], [[tip, look]]])
        self.paying_turn = len(before) + 1
        ids = {"distinct": "call_{}_{}", "equal": "call_0", "empty": ""}[self.ids]
        self.turns = [
            [
                {"name": name, "args": {"case": self.seed, **args}, "id": ids.format(turn, n)}
                for n, (name, args) in enumerate(calls)
            ]
            for turn, calls in enumerate([*before, paying, *after])
        ]

    @property
    def calls(self):
        return [call for turn in self.turns for call in turn]

    @property
    def repeats(self):
        """Whether the code makes an approved call again, which may start only once."""
        if self.shape.build is own_node:
            return self.fails and self.retry == "loop"
        return self.fails or self.retry == "time-out"

    @property
    def unrecognisable(self):
        """Whether the code changes the values of a call after it was approved."""
        return self.shape.review != "added" and (self.tidy, self.to) == ("lower-cases", "Bob")

    def shown_as(self, call):
        """The name on the card that a call must get, or None if it needs no review."""
        if self.shape.review == "breakpoint":
            return call["name"]
        asks_inside = call["name"] == "tip" and self.shape.review in ("tool", "added")
        return "pay" if call["name"] == "pay" or asks_inside else None

    def card_of(self, call):
        return next((card for card in self.cards if card.call is call), None)

    def unasked(self):
        return [call for call in self.calls if self.shown_as(call) and not self.card_of(call)]

    def decide(self, action):
        """Draw a decision. A card that no call accounts for is rejected."""
        amount = amount_of(action.args)
        shown = (action.name, amount)
        calls = [c for c in self.unasked() if (self.shown_as(c), amount_of(c["args"])) == shown]
        kinds = [kind for kind in action.allowed if amount or kind != "edit"]
        # A dice of the call's own, so that the order of the cards changes no decision.
        place = next((n for n, call in enumerate(self.calls) if calls and call is calls[0]), 0)
        kind = random.Random(f"{self.seed} {place}").choice(["approve", *kinds])
        if not calls:
            kind = "reject" if "reject" in action.allowed else "respond"
        elif random.Random(f"{self.seed} all").random() < 0.25:
            kind = "approve"
        amount = 10 + place if kind == "edit" else amount
        self.cards.append(Card(action.name, action.args, kind, amount, calls[0] if calls else None))
        edited = {"name": action.name, "args": {**action.args, "amount": amount}}
        return {
            "edit": {"type": kind, "edited_action": edited},
            "respond": {"type": kind, "message": "Done by hand"},
        }.get(kind, {"type": kind})

    def traits(self):
        """What is special about the case, in words."""
        chosen = {
            self.calling: True,
            self.tidy: True,
            f"retries by {self.retry}": self.retry,
            "passes no id": not self.passes_id,
            "catches exceptions": self.catches,
            "makes refused calls": self.heedless,
            "repeats reads": self.reads,
            "a read fails once": self.flaky,
            "payments fail": self.fails,
            "tools call tools": self.stamps or any(c["name"] == "tip" for c in self.calls),
        }
        return [words for words, holds in chosen.items() if words and holds]

    def __str__(self):
        kind = "async tools" if self.is_async else "sync tools"
        traits = [kind, f"{self.ids} ids", *self.traits(), f"{self.restarts} restarts"]
        turns = [", ".join(written(c["name"], c["args"]) for c in turn) for turn in self.turns]
        return (
            f"seed {self.seed}: {self.name} ({', '.join(traits)})\n"
            f"  proposed: {'; then '.join(turns)}\n"
            f"  decided: {', '.join(map(str, self.cards))}"
        )
