"""Reads what a thread on an Agent Server waits for, and turns decisions into its resume."""

import hashlib
from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from typing import Any

from hitl.connectors.agent_server.api import OpenInterrupt, Run, State
from hitl.connectors.langgraph.messages import as_mapping, proposals_in
from hitl.connectors.langgraph.running.pauses import tie_to_calls
from hitl.connectors.remote.connector import new_review
from hitl.db.reviews import NewReview
from hitl.domain.events import Event
from hitl.domain.review import Interrupt, StoredAction, StoredReview
from hitl.domain.values import canonical
from hitl.reviews import formats
from hitl.reviews.formats.requests import Breakpoint
from hitl.runs.guard.matching import Proposal


@dataclass(frozen=True)
class ServerThread:
    """A thread on the server: its runs, newest first, and the state that was read after them."""

    runs: list[Run]
    state: State

    @property
    def interrupts(self) -> list[OpenInterrupt]:
        """The open interrupts. A task that has ended since may still list its own."""
        waiting = [task for task in self.state.tasks if not (task.result or task.error)]
        return list({one.id: one for task in waiting for one in task.interrupts or ()}.values())

    @property
    def pause(self) -> str | None:
        """A name for the pause, which changes with every run. None if the thread is not paused.

        The interrupts' ids would not do, since all the questions of one node share an id.
        """
        if not self.runs or self.runs[0].is_active:
            return None
        if not (self.interrupts or (self.state.next and self.runs[0].status == "success")):
            return None
        asked = canonical([self.state.checkpoint_id, sorted(one.id for one in self.interrupts)])
        return f"{self.runs[0].run_id}:{hashlib.sha256(asked.encode()).hexdigest()[:16]}"


def run_of(pause: str | None) -> str:
    """Return the id of the server's run that ended in this pause."""
    return (pause or "").partition(":")[0]


def review_of(thread: ServerThread, streamed: Iterable[Any]) -> NewReview | None:
    """Return the review of a pause. `streamed` has the last states of the run's subgraphs."""
    if thread.pause is None:
        return None
    states = [as_mapping(one.values) for one in thread.state.nested()]
    states = [*map(as_mapping, streamed), *reversed(states)]
    raised = thread.interrupts or [OpenInterrupt(id="breakpoint", value=_breakpoint(thread.state))]
    asked = []
    proposals: dict[str, Proposal] = {}
    tied: set[str | None] = set()
    for one in raised:
        # The server does not say which state the asking node saw, so each is tried.
        readings = []
        for state in states:
            pause = formats.RaisedInterrupt(one.value, one.response_schema, state)
            name, actions = formats.read(pause)
            readings.append((name, *tie_to_calls(actions, pause, tied)))
        name, actions, others = max(
            readings,
            key=lambda r: (r[0] != "question", len({a.proposal for a in r[1]} - tied - {None})),
        )
        actions = [replace(a, proposal=None) if a.proposal in tied else a for a in actions]
        tied.update(action.proposal for action in actions)
        proposals |= {proposal.key: proposal for proposal in others}
        payload = one.value
        if name == "breakpoint":
            payload, actions = None, _all_or_none(actions)
        asked.append((Interrupt(one.id, name, len(actions), payload), actions))
    return new_review(asked, list(proposals.values()), thread.pause)


def answers_to(review: StoredReview) -> dict[str, Any] | None:
    """Return each interrupt's answer by its id, or None if the decisions end the turn."""
    answers = {}
    for interrupt, _, decisions in review.parts():
        if interrupt.format == "breakpoint":
            return {} if all(one.type == "approve" for one in decisions) else None
        pause = formats.RaisedInterrupt(interrupt.payload)
        answers[interrupt.id] = formats.FORMATS[interrupt.format].answer(pause, decisions)
    return None if any(one is formats.UNANSWERABLE for one in answers.values()) else answers


def _breakpoint(state: State) -> Breakpoint:
    """Return the step that waits, with the calls that are open in each graph that it stops."""
    stopped = [one for one in state.nested() if one.next and not any(t.state for t in one.tasks)]
    nodes = ", ".join(dict.fromkeys(node for one in stopped for node in one.next))
    calls = {call.key: asdict(call) for one in stopped for call in proposals_in(one.values)}
    details = {
        k: v for one in stopped for k, v in as_mapping(one.values).items() if k != "messages"
    }
    return Breakpoint(nodes, list(calls.values()), details)


def _all_or_none(actions: list[StoredAction]) -> list[StoredAction]:
    """Return a breakpoint's actions without Edit. No guard could change or hold back one call."""
    said = Event("breakpoint_of_several" if actions[1:] else "breakpoint")
    return [
        replace(one, allowed=["approve", "reject"], description=str(said), description_event=said)
        for one in actions
    ]
