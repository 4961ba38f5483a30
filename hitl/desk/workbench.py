"""What a tester does in the Lab: read a timeline, mark a model turn, and start rehearsals."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from itertools import takewhile
from typing import Any

import sqlalchemy as sa

from hitl.agent import Agent
from hitl.db import branching, calls, entries, maintenance, reviews, runs, threads, turns
from hitl.db.actions import latest_replies
from hitl.db.columns import now
from hitl.desk import corrections, timeline
from hitl.desk.corrections import Correction, Rate
from hitl.desk.timeline import Timeline, anonymous, complete
from hitl.domain.review import StoredAction, StoredReview
from hitl.domain.thread import REQUESTER_KEYS, Thread
from hitl.errors import DeskError, InvalidDecision, NotFound
from hitl.i18n import N_, _
from hitl.reviews.reviewer import Reviewer
from hitl.runs import messaging, thread_context
from hitl.runs.requester import Requester
from hitl.team import rights
from hitl.team.rights import Access, Person

INSIDE_A_TOOL = N_("This was asked inside a tool, and a rehearsal runs no tool.")


@dataclass(frozen=True)
class Workbench:
    """Anyone who may read a thread may study it. A requester may also branch from it."""

    access: Access
    agents: Mapping[str, Agent]
    requester: Requester
    reviewer: Reviewer

    def timeline(self, thread_id: str) -> Timeline:
        """Return every step of the thread. The secrets in its context are masked."""
        with self.access.read() as (tx, person):
            thread = rights.readable(tx, person, thread_id)
            context = thread_context.masked(tx, self.agents.get(thread.agent), thread)
            found = timeline.read(tx, replace(thread, context=context or None))
        agent = self.agents.get(thread.agent)
        tools = agent.list_tools() if agent else []
        gated = frozenset(tool.name for tool in tools if tool.reviewed != "no")
        return replace(
            found, schemas={t.name: t.schema for t in tools} | found.schemas, gated=gated
        )

    def recording(self, thread_id: str) -> Timeline:
        """Return the timeline with all that a scenario needs, such as attachments."""
        found = self.timeline(thread_id)
        with self.access.read() as (tx, person):
            found = complete(tx, found, self.agents.get(found.thread.agent))
        # Someone else's replay must not reach what the graph keeps for this requester.
        return found if person.is_named(found.thread.started_by) else anonymous(found)

    def tree(self, thread_id: str) -> list[tuple[int, Thread]]:
        """Return the thread's first ancestor and this person's branches below it, with depths."""
        with self.access.read() as (tx, person):
            rights.readable(tx, person, thread_id)
            readable = partial(rights.may_read, tx, person)
            *_later, root = takewhile(readable, threads.lineage(tx, thread_id))
            found, waiting = [], [(0, root)]
            while waiting:
                found.append(waiting.pop())
                depth, thread = found[-1]
                own = filter(person.owns, reversed(threads.branches(tx, thread.id)))
                waiting += [(depth + 1, branch) for branch in own]
        return found

    def corrections(self) -> list[Correction]:
        """Return the latest edits and rejections that this person may read, newest first."""
        with self.access.read() as (tx, person):
            return corrections.latest(tx, person)

    def correction_rates(self) -> list[Rate]:
        """Return how often reviewers corrected each tool's calls, for each model."""
        with self.access.read() as (tx, person):
            return corrections.rates(tx, person)

    def mark(self, thread_id: str, turn: str, good: bool, note: str) -> None:
        """Mark a model turn as good or bad."""
        with self.access.write() as (tx, person):
            rights.readable(tx, person, thread_id)
            turns.mark(tx, thread_id, turn, good, note, person.name)
            threads.touch(tx, thread_id)

    def branch(self, review_id: str) -> StoredReview:
        """Start a rehearsal that waits on a copy of this review, and return the copy."""
        with self.access.write() as (tx, person):
            person.must_have("requester")
            review = rights.readable_review(tx, person, review_id)
            self.requester.find_agent(review.agent).must_allow_rehearsal()
            origin = reviews.origin(tx, review.id)
            if not (origin.checkpoint_id and origin.pause):
                raise DeskError(
                    _("The desk asked this, and not the agent, so there is nothing to replay.")
                )
            started = calls.of_thread(tx, review.thread_id)
            inside_tools = tuple(f"{call.task}|" for call in started if call.name != "task")
            if any(interrupt.task.startswith(inside_tools) for interrupt in review.interrupts):
                raise DeskError(_(INSIDE_A_TOOL))
            actions = [_as_first_proposed(action, started) for action in review.actions]
            thread = self._copy_thread(
                tx, person, review.thread_id, review.opened_at, origin.checkpoint_id, origin.pause
            )
            run = runs.enqueue(tx, thread)
            threads.begin_turn(tx, thread.id, run.id, person.name)
            runs.change(tx, run.id, state="done")
            threads.touch(tx, thread.id, status="waiting")
            copy = reviews.NewReview(
                actions, review.interrupts, review.unreviewed, origin.checkpoint_id, origin.build
            )
            replies = latest_replies(tx, review.id)
            return reviews.add(tx, run, replace(copy, latest_replies=replies))

    def delete_branch(self, thread_id: str) -> None:
        """Delete one of this person's branches, and those that were made from it."""
        with self.access.write(thread_id) as (tx, person):
            found = [rights.own(tx, person, thread_id)]
            if not (found[0].rehearsal and found[0].parent_id):
                raise DeskError(_("Only a branch can be deleted."))
            for thread in found:
                found += threads.branches(tx, thread.id)
            for thread in reversed(found):
                if not maintenance.delete_thread(tx, thread.id, now()):
                    raise DeskError(_("This branch is still running. Delete it when it has ended."))

    def try_each(self, review_id: str, position: int, given: Mapping[str, Any]) -> list[str]:
        """Start a branch for each decision that one action allows, and return their ids.

        The other actions are decided as they were. A branch whose edit or answer is not in `given`
        waits for it.
        """
        with self.access.read() as (tx, person):
            review = rights.readable_review(tx, person, review_id)
        ready = {"approve": {"type": "approve"}, "reject": {"type": "reject"}, **given}
        before, after = review.decisions[:position], review.decisions[position + 1 :]
        thread_ids = []
        for kind in review.actions[position].allowed:
            copy = self.branch(review_id)
            thread_ids.append(copy.thread_id)
            if kind in ready and (review.decisions or len(review.actions) == 1):
                self.reviewer.decide(copy.id, [*before, ready[kind], *after])
        return thread_ids

    def reword(self, thread_id: str, entry_id: int, message: str) -> str:
        """Start a rehearsal in which an earlier message has other words, and return its id.

        The files and inputs that were sent beside the message stay the same.
        """
        if not message.strip():
            raise DeskError(_("Write a message first."))
        with self.access.write() as (tx, person):
            person.must_have("requester")
            thread = rights.readable(tx, person, thread_id)
            self.requester.find_agent(thread.agent).must_allow_rehearsal()
            entry = entries.get(tx, thread.id, entry_id)
            if entry is None or entry.role != "user":
                raise NotFound(_("There is no such message."))
            run = runs.get(tx, entry.key)
            branch = self._copy_thread(tx, person, run.thread_id, entry.at, run.checkpoint_id)
        sent = run.message if "sent" in entry.details else {}
        dropped = () if person.is_named(thread.started_by) else REQUESTER_KEYS
        inputs = {key: value for key, value in sent.items() if key not in dropped}
        files = messaging.attached_files(run.message, entry.details.get("attached", []))
        self.requester.send(branch.id, {**inputs, "messages": message} if sent else message, files)
        return branch.id

    def start_strict(self, agent: str, context: Mapping[str, Any] | None = None) -> str:
        """Start a rehearsal that asks for every call's result, even a repeated call's."""
        return self.requester.start(agent, context, rehearsal="strict")

    def stage_output(
        self, thread_id: str, key: str, saved: Mapping[str, Any], text: str, failed: bool
    ) -> None:
        """Prepare the whole output of a call that waits for its result in a rehearsal."""
        with self.access.write() as (tx, person):
            thread, call = rights.own(tx, person, thread_id), calls.get(tx, key)
            if not (thread.rehearsal and call and call.thread_id == thread.id):
                raise NotFound(_(threads.MISSING))
            # A proposal is named by its model turn and its call's id, and either may have colons.
            proposal = call.proposal or ""
            keys = (t.key for t in turns.of_thread(tx, thread.id) if proposal.startswith(t.key))
            call_id = proposal.removeprefix(next(keys, "")).partition(":")[2]
            agent = self.requester.find_agent(thread.agent)
            try:
                output = agent.output_from_json(saved, call.name, call_id, text, failed)
            except (TypeError, ValueError, NotImplementedError) as error:
                raise InvalidDecision(_("“output” cannot be read: {error}", error=error)) from None
            if output:
                calls.stage_output(tx, call, output)

    def _copy_thread(
        self,
        tx: sa.Connection,
        person: Person,
        source_id: str,
        before: datetime,
        checkpoint_id: str | None,
        pause: str | None = None,
    ) -> Thread:
        source = threads.get(tx, source_id)
        history = self.requester.find_agent(source.agent).needs_history
        copy_id = threads.add(
            tx, source.agent, person.name, "reusing", source.id, title=source.title
        )
        branching.copy_transcript(tx, source.id, copy_id, before)
        if checkpoint_id:
            branching.copy_graph(tx, source.id, copy_id, checkpoint_id, pause, history)
        return threads.get(tx, copy_id)


def _as_first_proposed(action: StoredAction, started: list[calls.Call]) -> StoredAction:
    """Return the action without earlier reviewers' edits, and as a review before its call.

    A tool that paused from inside does not run in a rehearsal, so the guard applies the decision.
    """
    proposed = action.args if action.original_args is None else action.original_args
    action = replace(action, args=proposed, original_args=None, final=None)
    if action.running_call is None:
        return action
    call = next((call for call in started if call.key == action.running_call), None)
    if action.kind != "tool" or call is None or call.proposal is None:
        raise DeskError(_(INSIDE_A_TOOL))
    return replace(action, running_call=None, proposal=call.proposal)
