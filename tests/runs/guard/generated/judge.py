"""Compares what a case did on the desk with what it does on plain LangGraph.

Plain LangGraph gets the same graph without its pauses. Its model proposes the calls as they were
decided: edits are applied, and refused calls are left out.
"""

import asyncio
from collections import Counter
from dataclasses import dataclass

from .cases import amount_of
from .shapes import Build, entrypoints, graph, subagents, subagents_by_hand
from .world import DATA, WORLDS, World


@dataclass
class Verdict:
    """`faults` says in words what went wrong, by kind. It is empty if nothing did."""

    case: object
    faults: dict
    failed_closed: bool  # an approved call that could not be recognised did not run

    def __str__(self):
        lines = [f"  {kind.upper()}: {words}" for kind, words in self.faults.items()]
        return "\n".join([str(self.case), *lines])


def judge(case, ours, status, last_words, records):
    """The verdict on a case that has ended with this status, in the world `ours`."""
    # An error that nothing catches ends the run: that of a refused call, or of the last retry.
    uncaught = not case.catches and (case.unrecognisable or (case.fails and case.retry == "policy"))
    cut_short = status == "failed" and uncaught
    stopped = _not_started(case, ours) if case.unrecognisable or cut_short else []
    stopped = [card for card in stopped if cut_short or card.name == "pay"]
    plain = _on_plain_langgraph(case, stopped)
    faults = {
        "ending": status != "idle" and not cut_short and f"{status}: {last_words}",
        "cards": _cards(case, cut_short),
        "effects": _effects(case, ours, plain, cut_short),
        "results": status == "idle" and _results(case, ours, plain),
        "trail": _trail(case, ours, records, stopped),
    }
    faults["order"] = not any(faults.values()) and _order(case, ours, stopped)
    found = {kind: words for kind, words in faults.items() if words}
    return Verdict(case, found, case.unrecognisable and bool(stopped))


def _ended(case, ours):
    """The calls that ended, apart from the payments that a tip made with no review of their own."""
    ended = list(ours.ended)
    for name, amount, _, text in ours.ended:
        inner = ("pay", amount, "succeeded", text.removeprefix("Tip: "))
        if name == "tip" and case.shown_as({"name": "tip"}) != "pay" and inner in ended:
            ended.remove(inner)
    return ended


def _not_started(case, ours):
    ended, left = Counter((name, amount) for name, amount, *_ in _ended(case, ours)), []
    for card in (card for card in case.cards if card.allows):
        ended[card.name, card.amount] -= 1
        if ended[card.name, card.amount] < 0:
            left.append(card)
    return left


def _on_plain_langgraph(case, stopped):
    def as_decided(call):
        if not (card := case.card_of(call)):
            return [call]
        if not card.allows or any(card is other for other in stopped):
            return []
        edit = {"amount": card.amount} if card.decision == "edit" else {}
        return [{**call, "args": {**call["args"], **edit}}]

    turns = [[made for call in turn for made in as_decided(call)] for turn in case.turns]
    WORLDS[case.seed] = plain = World(case, turns, plain=True)
    given = (
        {"case": case.seed} if case.shape.build is entrypoints else {"messages": [str(case.seed)]}
    )
    asyncio.run(graph(Build.of(case, plain=True)).ainvoke(given))
    return plain


def _cards(case, cut_short):
    # Under an added review, the retry of a failed call may be put to a person as a new call.
    may_ask_again = case.repeats and case.shape.review == "added"
    extra = [str(card) for card in case.cards if not card.call and not may_ask_again]
    missing = [] if cut_short else [(c["name"], amount_of(c["args"])) for c in case.unasked()]
    return _difference(extra, missing, "asked needlessly", "never asked")


def _node_skipped(case):
    """A node need not run at all once every call at its breakpoint was refused."""
    cards = [case.card_of(call) for call in case.turns[case.paying_turn - 1]]
    return case.shape.review == "breakpoint" and not any(card and card.allows for card in cards)


def _effects(case, ours, plain, cut_short):
    more = Counter(ours.effects) - Counter(plain.effects)
    fewer = Counter(plain.effects) - Counter(ours.effects)
    if _node_skipped(case) and ("read",) not in ours.effects:
        del fewer["read",]
    fewer = [] if cut_short else fewer.elements()
    return _difference(more.elements(), fewer, "only on the desk", "only on plain LangGraph")


def _results(case, ours, plain):
    if ours.readings != plain.readings and (ours.readings or not _node_skipped(case)):
        return f"the node read {ours.readings}, and on plain LangGraph {plain.readings}"
    if len(ours.told) != len(case.calls):
        return f"{len(case.calls)} calls got these results: {ours.told}"
    if case.repeats:  # a refused retry gets an error in the desk's own words, and no data
        got, wanted = (DATA.findall(" ".join(text for *_, text in w.told)) for w in (ours, plain))
        wanted = [] if case.fails else wanted
        return sorted(got) != sorted(wanted) and f"the attempts got {got}, and not {wanted}"
    left, missing = list(ours.told), []
    for wanted in plain.told:
        if got := next((got for got in left if _same_result(case, got, wanted)), None):
            left.remove(got)
        else:
            missing.append(wanted)
    if missing or any(DATA.search(text) for *_, text in left):
        return _difference(left, missing, "only on the desk", "only on plain LangGraph")
    return None


def _same_result(case, got, wanted):
    (got_id, got_status, got_text), (wanted_id, status, text) = got, wanted
    if case.ids == "distinct":
        # Twins may change places, since no card tells them apart.
        proposed = {call["id"]: (call["name"], call["args"]) for call in case.calls}
        if proposed.get(got_id) != proposed.get(wanted_id):
            return False
    # LangChain's middleware puts a note for the model before the result of an edited call.
    noted = any(card.decision == "edit" and f" {card.amount} " in text for card in case.cards)
    return got_status == status and (got_text.endswith(text) if noted else got_text == text)


def _trail(case, ours, records, stopped):
    if [(r.name, r.decision) for r in records] != [(c.name, c.decision) for c in case.cards]:
        return f"it has other decisions: {[(r.name, r.decision) for r in records]}"
    ended, wrong = _ended(case, ours), []
    excused = [(card.name, card.amount) for card in stopped]
    for card, record in zip(case.cards, records, strict=True):
        said = (card.name, card.amount, record.outcome, record.result)
        if card.allows and said in ended:
            ended.remove(said)
        elif card.allows and said[:2] in excused and record.outcome != "succeeded":
            excused.remove(said[:2])
        elif card.allows or record.outcome != "not_run" or DATA.search(record.result or ""):
            wrong.append(f"{card} is recorded as {said[2:]}")
    if paid := [end[1:] for end in ended if end[0] == "pay"]:
        wrong.append(f"no record has these payments: {paid}")
    return "; ".join(wrong)


def _order(case, ours, stopped):
    """The reviewed calls of one turn run one at a time, in the order of their cards."""
    in_turn = case.calling in ("in turn", "awaited in turn")
    if stopped or case.shape.build in (subagents, subagents_by_hand):  # each has its own turn
        return None
    if case.shape.review == "added" and not in_turn:
        return None
    paid = [c.amount for c in case.cards if c.allows and c.call["name"] == "pay"]
    wanted = [(edge, amount) for amount in paid for edge in ("start", "end")]
    ran = [effect[:2] for effect in ours.effects if effect[0] in ("start", "end")]
    return ran[: len(wanted)] != wanted and f"ran {ran}"


def _difference(extra, missing, extra_words, missing_words):
    sides = {extra_words: list(extra), missing_words: list(missing)}
    return "; ".join(f"{words}: {items}" for words, items in sides.items() if items)
