"""Which decision, if any, a call answers to. Nothing is matched for being similar."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from typing import Any

from hitl.db.actions import DecidedAction
from hitl.db.calls import Call
from hitl.domain.values import Schema, same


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
    # Whether it has these arguments, once the tool's schema has read both.
    has: Callable[[dict[str, Any] | None], bool]
    call_id: str | None = None
    # The models' latest messages, by key, and their calls, as far as the task can see them.
    latest_replies: Collection[str] = ()
    proposals: Sequence[Proposal] = ()
    # The running calls that it is made from, innermost first.
    callers: Sequence[Call] = ()
    schema: Schema | None = None
    read_only: bool = False
    counts_with_task: bool = False  # see `Call`
    task_attempt: int = 1
    needs_review: bool = False  # even if the agent itself asks for none
    follows_pause: bool = False  # the desk has paused its caller, which went on all the same

    @property
    def caller(self) -> Call | None:
        """The tool whose own body makes this call, with no subagent between them."""
        return self.callers[0] if self.callers and self.callers[0].task == self.task else None


@dataclass(frozen=True)
class Match:
    """Whether a call may start, and the decision that says so. With none, it is unreviewed."""

    may_start: bool
    proposal: str | None = None
    decided: DecidedAction | None = None
    # The approvals that starting uses up. An agent may ask twice about one call.
    approvals: list[DecidedAction] = field(default_factory=list)


def match(
    request: Request,
    decisions: Sequence[DecidedAction],
    scope: str,
    occurrence: int,
    is_taken: Callable[[object], bool],
) -> Match:
    """Match a call that has never started against the turn's decisions on its tool.

    `scope` is that of a review which the desk would add for this very call. `occurrence` counts the
    identical calls that came before it. `is_taken` says whether another call has claimed a
    proposal's key or an approval.
    """
    latest = {one.action.proposal: one for one in decisions}
    proposal = _proposal_of(request, latest, is_taken)
    added = [one for one in decisions if one.interrupt and one.interrupt.is_added_review]
    for one in reversed(added):
        if one.interrupt and one.interrupt.scope == scope:
            return Match(one.approved is not None, one.action.proposal or proposal, one, [one])

    callers = {call.key for call in request.callers}
    if asked := [one for one in decisions if one.action.running_call in callers]:
        # A tool has asked about this call itself. The approval is on record under that tool.
        approvals = [one for one in asked if request.has(one.approved)]
        if occurrence < len(approvals):
            return Match(True, None, approvals[occurrence])
        return Match(False, None, asked[-1])

    if proposal and (last := latest.get(proposal)):
        is_free = not (last.call_key or is_taken(proposal)) and last.approved is not None
        is_shown = request.has(last.approved) or request.has(last.action.args)
        own = [one for one in decisions if one.action.proposal == proposal and one.is_usable]
        return Match(is_free and is_shown, proposal, last, list({*own, last}))

    skipped = set(added)
    others = [one for one in decisions if one not in skipped and not one.action.running_call]
    return _match_arguments(request, proposal, others, is_taken)


def _proposal_of(
    request: Request, latest: dict[str | None, DecidedAction], is_taken: Callable[[object], bool]
) -> str | None:
    """Return the model's call that this one is: by its id, or else by equal arguments."""
    named = [] if request.caller else [p for p in request.proposals if p.name == request.name]
    with_id = [p for p in named if p.id == request.call_id]
    if len(with_id) == 1:
        return with_id[0].key
    approved = {key: one.approved for key, one in latest.items()}
    equal = [
        p.key for p in with_id or named if request.has(p.args) or request.has(approved.get(p.key))
    ]
    # Identical calls may change places, as long as each counts once. Where the agent has asked
    # about one of them, it has yet to ask about the others.
    if not request.needs_review:
        equal = [key for key in equal if key in latest] or equal

    def rank(key: str) -> tuple[bool, bool, bool]:
        is_used = is_taken(key) or (key in latest and bool(latest[key].call_key))
        return is_used, not request.has(approved.get(key)), approved.get(key) is None

    return min(equal, key=rank, default=None)


def _match_arguments(
    request: Request,
    proposal: str | None,
    decisions: list[DecidedAction],
    is_taken: Callable[[object], bool],
) -> Match:
    """Match a call on which, as a call of the model's, nothing was decided."""
    unbound = [one for one in decisions if not one.action.proposal]
    candidates = unbound if proposal or request.caller else decisions
    alike = [one for one in candidates if request.has(one.approved) or request.has(one.action.args)]
    # A task that asked about this call itself does not get the approval of another's twin.
    own = [one for one in alike if one.interrupt and one.interrupt.task == request.task]
    for one in own or alike:
        if one.is_usable and not is_taken(one) and request.has(one.approved):
            return Match(True, proposal, one, [one])

    # A decided tool is closed until its model next speaks.
    closed = [
        one
        for one in decisions
        if one.action.kind == "tool" and {*request.latest_replies} <= {*one.latest_replies}
    ]
    if proposal:  # it needed no review, unless a refusal that names no call was meant for it
        stops = [one for one in closed if not one.action.proposal and _is_overruled(one)]
    else:
        stops = [
            one
            for one in (closed if request.caller else [*closed, *unbound])
            if _is_overruled(one) and request.has(one.action.args)
        ]
    if not (stops or proposal or request.caller or request.needs_review):
        stops = [one for one in closed if request.has(one.approved)] or closed
    equal = [one for one in stops if request.has(one.action.args)]
    return Match(False, proposal, (equal or stops)[-1]) if stops else Match(True, proposal)


def _is_overruled(decided: DecidedAction) -> bool:
    """Return whether the action may not run as it was proposed."""
    return not same(decided.approved, decided.action.args)
