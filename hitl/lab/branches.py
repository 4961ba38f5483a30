"""Starts a rehearsal from a past review or an earlier message."""

from dataclasses import replace
from datetime import datetime

import sqlalchemy as sa
from langgraph.channels import DeltaChannel

from hitl.connectors.langgraph.loading.agent import Agent
from hitl.domain.review import Action, Review
from hitl.errors import DeskError
from hitl.i18n import _
from hitl.store import calls, reviews, runs, threads
from hitl.store.entries import Entry
from hitl.store.maintenance import branching


def at_review(tx: sa.Connection, agent: Agent, review: Review, by: str) -> Review:
    """A new thread that waits on this review again. Returns the copy of the review."""
    origin = reviews.origin(tx, review.id)
    if not (origin.checkpoint_id and origin.pause):
        raise DeskError(_("The desk asked this, and not the agent, so there is nothing to replay."))
    made = calls.of_thread(tx, review.thread_id)
    for ask in review.asks:
        if any(ask.task.startswith(f"{call.task}|") and call.name != "task" for call in made):
            raise DeskError(_("This was asked inside a tool, and a rehearsal runs no tool."))
    actions = [_before_its_call(action, made) for action in review.actions]
    thread = _copy(
        tx, agent, review.thread_id, by, review.opened_at, origin.checkpoint_id, origin.pause
    )
    run = runs.enqueue(tx, thread)
    runs.change(tx, run.id, state="done")
    draft = reviews.NewReview(
        actions, review.asks, review.unreviewed, origin.checkpoint_id, origin.build
    )
    threads.touch(tx, thread.id, status="waiting")
    return reviews.add(tx, run, draft)


def before_message(tx: sa.Connection, agent: Agent, entry: Entry, by: str) -> threads.Thread:
    """A new thread that stands where the original did just before this message."""
    run = runs.get(tx, entry.key)
    return _copy(tx, agent, run.thread_id, by, entry.at, run.checkpoint_id, None)


def _copy(
    tx: sa.Connection,
    agent: Agent,
    source_id: str,
    by: str,
    moment: datetime,
    checkpoint_id: str | None,
    pause: str | None,
) -> threads.Thread:
    source = threads.get(tx, source_id)
    thread_id = threads.add(tx, source.agent, by, rehearsal="reusing", parent_id=source.id)
    threads.touch(tx, thread_id, title=source.title)
    branching.copy_pages(tx, source.id, thread_id, moment)
    if checkpoint_id:
        history = any(isinstance(c, DeltaChannel) for c in agent.graph.channels.values())
        branching.copy_graph(tx, source.id, thread_id, checkpoint_id, pause, history)
    return threads.get(tx, thread_id)


def _before_its_call(action: Action, made: list[calls.Call]) -> Action:
    """A tool that asked from inside will not run to hear the answer, so the guard applies it."""
    proposed = action.args if action.proposed is None else action.proposed
    action = replace(action, args=proposed, proposed=None, settled=None)
    if action.inside is None:
        return action
    call = next((call for call in made if call.key == action.inside), None)
    if action.kind != "tool" or call is None or call.proposal is None:
        raise DeskError(_("This was asked inside a tool, and a rehearsal runs no tool."))
    return replace(action, inside=None, proposal=call.proposal)
