"""Checks that an agent whose code may have changed still asks what its review showed.

LangGraph hands an answer to whatever `interrupt()` the node reaches, without comparing payloads.
"""

from dataclasses import dataclass, field

from langgraph.types import StateSnapshot

from hitl.connectors.langgraph.running import pauses
from hitl.connectors.langgraph.running.streaming import GraphStream
from hitl.db.reviews import Origin
from hitl.domain.events import Event
from hitl.domain.review import StoredReview

GONE = Event("no_longer_asked")
DIFFERENT = Event("asks_differently")
REWRITTEN = Event("tool_changed")


@dataclass(frozen=True)
class Recheck:
    """What the agent asks now. With a `reason`, the review's decisions cannot be given to it."""

    opened: list[pauses.OpenInterrupt] = field(default_factory=list)
    reason: Event | None = None
    unasked: set[str] = field(default_factory=set)  # the ids of those that it no longer raises


def needed(stream: GraphStream, review: StoredReview, origin: Origin) -> bool:
    """Return whether the code was loaded anew, or a `when` could have turned to another call."""
    return origin.build != stream.agent.build or bool(review.unreviewed)


async def compare(
    stream: GraphStream, review: StoredReview, origin: Origin, state: StateSnapshot
) -> Recheck:
    """Run the paused nodes up to their interrupts again, with no answer and no new tool call."""
    approved = {d.call_key for d in stream.guard.decisions if not d.action.running_call}
    parts, entered = [], set[str]()
    for interrupt, actions, decisions in review.parts():
        if interrupt.is_added_review:
            continue  # its decision is bound to one call with exactly those arguments
        first, within = actions[0], interrupt.within
        code = pauses.code_of(first.reenters or first.name, first.subagent, stream.agent)
        unchanged = interrupt.code is not None and interrupt.code == code
        # Where the tool itself asks, only its own code stands between a refusal and the effect.
        heeded = all(decision.type == "approve" for decision in decisions)
        if (
            first.running_call
            and first.kind == "tool"
            and interrupt.code
            and not (heeded or unchanged)
        ):
            return Recheck(reason=REWRITTEN)
        # A call that a person approved is not entered merely to hear its question again.
        if not (unchanged and approved.intersection(within)):
            parts.append((interrupt, actions))
            entered.update(within)
    if not state.tasks:
        return Recheck(reason=GONE)
    if not parts or any(interrupt.format == "breakpoint" for interrupt in review.interrupts):
        return Recheck()  # any pass would go through it; the guard holds its calls to the decisions

    in_place = state.config["configurable"].get("checkpoint_id") == origin.checkpoint_id
    now = await _asked_now(stream, entered) if in_place else {}
    again: dict[str, pauses.OpenInterrupt] = {}
    found = Recheck()
    for interrupt, actions in parts:
        key = interrupt.scope or interrupt.id
        if key in now and not now[key].asks_the_same(interrupt, actions):
            again = again or await _asked_now(stream, entered)
            asked_a_model = interrupt.task in stream.asked_a_model
            if not now[key].asks_the_same(interrupt, actions, again.get(key), asked_a_model):
                return Recheck(await _left_open(stream), DIFFERENT)
        elif key not in now:
            # A model's call that is no longer paused for still comes to the guard.
            if not all(action.proposal for action in actions):
                opened = await _left_open(stream) if now else []
                return Recheck(opened, DIFFERENT if opened else GONE)
            found.unasked.add(interrupt.id)
    return found


async def _asked_now(stream: GraphStream, entered: set[str]) -> dict[str, pauses.OpenInterrupt]:
    await stream.ask_again(entered)
    raised = [one for one in (await stream.state()).interrupts if one.id in stream.paused]
    raised += [asked.raised for asked in stream.current_pass.asked.values()]
    return {one.key: one for one in pauses.interrupts(stream, raised, anew=False)}


async def _left_open(stream: GraphStream) -> list[pauses.OpenInterrupt]:
    raised = [one for one in (await stream.state()).interrupts if one.id in stream.paused]
    return pauses.interrupts(stream, raised, anew=False)
