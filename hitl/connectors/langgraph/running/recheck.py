"""Checks that an agent whose code may have changed still asks what its review showed.

LangGraph hands an answer to whatever `interrupt()` the node reaches, without comparing payloads.
"""

import asyncio
from dataclasses import dataclass, field

from langgraph.types import StateSnapshot

from hitl.connectors.langgraph.running import pauses
from hitl.connectors.langgraph.running.streaming import GraphStream
from hitl.domain.review import Review
from hitl.i18n import N_
from hitl.store import calls
from hitl.store.reviews import Origin

GONE = N_("The assistant was changed while this waited, and no longer asks for it.")
DIFFERENT = N_("The assistant was changed while this waited, and now asks for something different.")
REWRITTEN = N_("The tool was changed while this waited, and may no longer heed the decision.")


@dataclass(frozen=True)
class Look:
    """What the agent asks now. With a `reason`, the review's decisions cannot be given to it."""

    opened: list[pauses.Open] = field(default_factory=list)
    reason: str | None = None
    unasked: set[str] = field(default_factory=set)  # the ids of those that it no longer raises


def needed(passes: GraphStream, review: Review, origin: Origin) -> bool:
    """Code changes only with a new loading. But `when` may turn to another call at any time."""
    return origin.build != passes.agent.build or bool(review.unreviewed)


async def take(passes: GraphStream, review: Review, origin: Origin, state: StateSnapshot) -> Look:
    """Run the paused nodes up to their interrupts again, with no answer and no new tool call."""
    approved = {d.record.call_key for d in passes.guard.decisions if not d.action.inside}
    paused = await asyncio.to_thread(_paused_calls, passes)
    parts, entered = [], set[str]()
    for ask, actions, decisions in review.parts():
        first, within = actions[0], ask.within_of(actions[0])
        code = pauses.code_of(first.reenters or first.name, first.asker, passes.agent)
        unchanged = ask.code is not None and ask.code == code
        # Where the tool itself asks, only its own code stands between a refusal and the effect.
        heeded = all(decision["type"] == "approve" for decision in decisions)
        if first.inside and first.kind == "tool" and ask.code and not (heeded or unchanged):
            return Look(reason=REWRITTEN)
        # A call that a person approved is not entered merely to hear its question again.
        if not (unchanged and approved.intersection(within)):
            parts.append((ask, actions))
            # Format 1 did not note the calls around a subagent's interrupt.
            around = (call for call in paused if ask.within is None and call.task in ask.task)
            entered |= {*within, *(call.key for call in around)}
    if not state.tasks:
        return Look(reason=GONE)
    if not parts or any(ask.format == "breakpoint" for ask in review.asks):
        return Look()  # any pass would go through it; the guard holds its calls to the decisions

    in_place = state.config["configurable"].get("checkpoint_id") == origin.checkpoint_id
    now = await _asked_now(passes, entered) if in_place else {}
    again: dict[str, pauses.Open] = {}
    look = Look()
    for ask, actions in parts:
        key = ask.scope_of(actions) or ask.id
        if key in now and not now[key].asks_the_same(ask, actions):
            again = again or await _asked_now(passes, entered)
            if not now[key].asks_the_same(ask, actions, again.get(key)):
                return Look(await _left_open(passes), DIFFERENT)
        elif key not in now:
            # A model's call that is no longer paused for still comes to the guard.
            if not all(action.proposal for action in actions):
                opened = await _left_open(passes) if now else []
                return Look(opened, DIFFERENT if opened else GONE)
            look.unasked.add(ask.id)
    return look


def _paused_calls(passes: GraphStream) -> list[calls.Call]:
    with passes.guard.database.read() as tx:
        return [c for c in calls.of_thread(tx, passes.thread.id) if c.state == "released"]


async def _asked_now(passes: GraphStream, entered: set[str]) -> dict[str, pauses.Open]:
    await passes.look(entered)
    raised = [one for one in (await passes.state()).interrupts if one.id in passes.paused]
    raised += [asked.interrupt for asked in passes.hook.asked.values()]
    return {one.key: one for one in pauses.interrupts(passes, raised, anew=False)}


async def _left_open(passes: GraphStream) -> list[pauses.Open]:
    raised = [one for one in (await passes.state()).interrupts if one.id in passes.paused]
    return pauses.interrupts(passes, raised, anew=False)
