"""Checks that an agent whose code may have changed still asks what its review showed.

LangGraph hands an answer to whatever `interrupt()` the node reaches, without comparing payloads.
"""

from dataclasses import dataclass, field

from langgraph.types import StateSnapshot

from hitl.i18n import N_
from hitl.review import Review
from hitl.runtime import pauses
from hitl.runtime.passes import Passes
from hitl.store.reviews import Origin

GONE = N_("The assistant was changed while this waited, and no longer asks for it.")
DIFFERENT = N_("The assistant was changed while this waited, and now asks for something different.")
REWRITTEN = N_("The tool was changed while this waited, and may no longer heed the decision.")


@dataclass(frozen=True)
class Look:
    """What the agent asks now. With a `reason`, the review's decisions cannot be given to it."""

    opened: list[pauses.Open] = field(default_factory=list)
    reason: str | None = None


def needed(passes: Passes, review: Review, origin: Origin) -> bool:
    """Code changes only with a new loading. But `when` may turn to another call at any time."""
    return origin.build != passes.agent.build or bool(review.unreviewed)


async def take(passes: Passes, review: Review, origin: Origin, state: StateSnapshot) -> Look:
    """Run the paused nodes up to their interrupts again, with no answer and no new tool call."""
    for ask, actions, decisions in review.parts():
        # Where the tool itself asks, only its own code stands between a refusal and the effect.
        heeded = all(decision["type"] == "approve" for decision in decisions)
        if not heeded and ask.code != pauses.code_of(actions, passes.agent):
            return Look(reason=REWRITTEN)
    if not state.tasks:
        return Look(reason=GONE)

    opened: list[pauses.Open] = []
    if any(ask.format == "breakpoint" for ask in review.asks):
        return Look()  # any pass would go through it; the guard holds its calls to the decisions
    if state.config["configurable"].get("checkpoint_id") == origin.checkpoint_id:
        passes.guard.holding = True
        try:
            await passes.go(None, interrupt_after="*")
        finally:
            passes.guard.holding = False
        raised = [i for i in (await passes.state()).interrupts if i.id in passes.paused]
        opened = pauses.interrupts(passes, raised)

    now = {one.ask.id: one for one in opened}
    for ask, actions, _ in review.parts():
        if ask.id in now and not now[ask.id].asks_the_same(actions):
            return Look(opened, DIFFERENT)
        # A model's call that is no longer paused for still comes to the guard, with its decision.
        if ask.id not in now and not all(action.proposal for action in actions):
            return Look(opened, DIFFERENT if opened else GONE)
    return Look(opened)
