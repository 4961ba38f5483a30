"""Finds the one decision that applies to a call. Where that is in doubt, the call does not start.

A call of the model's is known by its message and its position there. A call that code makes has
no such name, so it is known by its tool and its arguments.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from hitl.domain.values import Schema
from hitl.guard.decisions import CallDecision, carries, equal
from hitl.store.calls import Call


@dataclass(frozen=True)
class Proposal:
    """A tool call as the model wrote it. Providers reuse ids, so `key` names the message too."""

    key: str
    id: str
    name: str
    args: dict[str, Any]


@dataclass(eq=False)
class Request:
    """A call that asks to start."""

    task: str  # the step of the agent that makes it
    name: str
    args: dict[str, Any]
    call_id: str | None = None
    # The calls of the model's latest message, as far as the task can see them.
    proposals: Sequence[Proposal] = ()
    # The running calls that it is made from, innermost first.
    callers: Sequence[Call] = ()
    # The arguments that the framework fills in, whatever was proposed.
    injected: Collection[str] = ()
    schema: Schema | None = None
    read_only: bool = False
    task_attempt: int = 1
    needs_review: bool = False  # even if the agent itself asks for none

    @property
    def caller(self) -> Call | None:
        """The tool whose own body makes this call, with no subagent between them."""
        return self.callers[0] if self.callers and self.callers[0].task == self.task else None

    def carries(self, wanted: dict[str, Any]) -> bool:
        """Return whether the call has these values, as far as its tool takes them from callers."""
        takes = (self.schema or {}).get("properties")
        args = self.args
        if takes and args.keys() == {"input"} and "input" not in takes:
            args = {next(iter(takes)): args["input"]}  # code gave the tool one bare text
        return carries(
            args,
            {
                name: value
                for name, value in wanted.items()
                if name not in self.injected and (name in args or not takes or name in takes)
            },
        )

    def fits(self, decision: CallDecision) -> bool:
        """Return whether this is the decided call, as it was proposed or as it was edited."""
        approved = decision.approved
        return decision.action.name == self.name and (
            self.carries(decision.action.args) or (approved is not None and self.carries(approved))
        )

    def edited(self, decision: CallDecision) -> dict[str, Any] | None:
        """Return the arguments to run with if nothing has applied the edit yet, else None.

        At a breakpoint, for example, the graph itself never hears of an edit.
        """
        proposed, approved = decision.action.args, decision.approved or {}
        removed = proposed.keys() - approved.keys()
        if self.carries(approved) and not removed & self.args.keys():
            return None
        added = {k: v for k, v in self.args.items() if k not in proposed and k not in approved}
        return {**approved, **added}


# "unreviewed": nobody was asked about it. "approved": it may start, once. "declined": it was
# rejected or answered. "repeat": its approval is used up. "altered": it is a decided call, with
# other arguments. "unmatched": it may or may not be one that was decided.
Verdict = Literal["unreviewed", "approved", "declined", "repeat", "altered", "unmatched"]


@dataclass(frozen=True)
class Match:
    """What the decisions say about a call."""

    verdict: Verdict
    proposal: str | None = None
    decision: CallDecision | None = None
    # All the approvals that starting uses up. An agent may ask twice about one call.
    approvals: list[CallDecision] = field(default_factory=list)


def candidates(request: Request, decisions: Sequence[CallDecision]) -> list[Proposal]:
    """Return the model's calls that this one may be. Several means that they are all alike."""

    def alike(proposal: Proposal) -> bool:
        own = (d for d in decisions if d.action.proposal == proposal.key)
        same_call = proposal.name == request.name and equal(proposal.args, request.args)
        return same_call or any(map(request.fits, own))

    if request.caller:
        return []
    with_id = [p for p in request.proposals if p.id == request.call_id]
    if len(with_id) == 1:
        return with_id
    named = [p for p in with_id if p.name == request.name]
    return [p for p in with_id or request.proposals if alike(p)] or named or with_id


def match(
    request: Request,
    decisions: Sequence[CallDecision],
    taken: Collection[object],
    review_id: str | None,
    earlier_starts: int,
) -> Match:
    """Match a call that has never started.

    `taken` holds the approvals and proposals that other calls have claimed. `review_id` is the
    review that this run carries out. `earlier_starts` counts the identical calls that the same
    task has made before this one.
    """
    callers = {call.key for call in request.callers}
    named = [d for d in decisions if d.action.name == request.name and d.action.kind != "question"]
    if inside := [d for d in named if d.action.running_call in callers and d.action.kind == "tool"]:
        return _match_inside(request, inside, earlier_starts)

    found = [
        _match_proposal(request, proposal, decisions) for proposal in candidates(request, decisions)
    ]
    # Among identical calls it does not matter which is which, as long as each counts once. If
    # one of them was reviewed, another without a decision has not been asked about yet.
    found = [one for one in found if one.decision] or found
    rank = ["approved", "declined", "altered", "unreviewed", "repeat"]
    found.sort(key=lambda m: (m.proposal in taken, rank.index(m.verdict)))
    if found and found[0].verdict != "unreviewed":
        best = found[0]
        used = best.verdict == "approved" and best.proposal in taken
        return Match("repeat", best.proposal, best.decision) if used else best

    visible = {proposal.key for proposal in request.proposals}
    # A decision on one of the model's calls counts here only if that call is out of sight.
    loose = [
        d
        for d in named
        if not d.action.running_call
        and not d.is_whole_step
        and (
            not d.action.proposal
            or not found
            or (d.record.review_id == review_id and _is_misnamed(d, visible))
        )
        and (d.action.proposal not in visible or request.caller)
    ]
    return _match_arguments(request, found[0].proposal if found else None, loose, taken, review_id)


def _is_misnamed(decision: CallDecision, visible: Collection[str]) -> bool:
    """Return whether the first release stored it, under one name for all calls with its id."""
    return any(key.startswith(f"{decision.action.proposal}#") for key in visible)


def _match_proposal(
    request: Request, proposal: Proposal, decisions: Sequence[CallDecision]
) -> Match:
    own = [d for d in decisions if d.action.proposal == proposal.key]
    if not own:
        return Match("unreviewed", proposal.key)
    last = own[-1]
    if last.approved is None:
        return Match("declined", proposal.key, last)
    if last.record.call_key:
        return Match("repeat", proposal.key, last)
    if not request.fits(last):
        return Match("altered", proposal.key, last)
    return Match("approved", proposal.key, last, [d for d in own if d is last or d.is_unused])


def _match_arguments(
    request: Request,
    proposal: str | None,
    decisions: list[CallDecision],
    taken: Collection[object],
    review_id: str | None,
) -> Match:
    """Match a call against decisions that name no call of the model's."""
    fitting = [d for d in decisions if request.fits(d)]
    fitting = [d for d in fitting if d.interrupt and d.interrupt.task == request.task] or fitting
    refusals = [d for d in fitting if d.approved is None]
    unused = [d for d in fitting if d.is_unused and d not in taken]
    # An approval that says more of the call goes before one that leaves arguments open.
    for approval in sorted(unused, key=lambda d: -len(d.approved or {})):
        overruled = (
            later.record.id > approval.record.id
            and later.record.review_id != approval.record.review_id
            for later in refusals
        )
        if not any(overruled):
            return Match("approved", proposal, approval, [approval])
    if refusals:
        return Match("declined", proposal, refusals[-1])
    used = [d for d in fitting if d.record.call_key or d in taken]
    # A later call of the model's is no repeat, even with the same arguments.
    if used and (proposal is None or used[-1].record.review_id == review_id):
        return Match("repeat", proposal, used[-1])
    for decision in decisions:
        blind = not (decision.action.proposal and request.proposals)
        refused_just_now = decision.approved is None and decision.record.review_id == review_id
        if blind and decision.action.kind == "tool" and (decision.is_unused or refused_just_now):
            return Match("unmatched", proposal, decision)
    return Match("unreviewed", proposal)


def _match_inside(request: Request, decisions: list[CallDecision], earlier_starts: int) -> Match:
    """Match the call that a tool makes after it has asked about that call itself."""
    approvals = [d for d in decisions if d.approved is not None and request.carries(d.approved)]
    fitting = [d for d in decisions if request.fits(d)]
    if earlier_starts < len(approvals):
        # The approval is on record under the tool that asked.
        return Match("unreviewed", None, approvals[earlier_starts])
    if fitting and fitting[-1].approved is None:
        return Match("declined", None, fitting[-1])
    return Match("unmatched", None, decisions[-1])
