"""Turns the interrupts open on a thread into one review."""

import hashlib
import inspect
import re
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from typing import Any

from langgraph import types
from langgraph.types import StateSnapshot

from hitl.connectors.langgraph.loading.agent import LoadedGraph
from hitl.connectors.langgraph.messages import CALL_KEYS, histories_in, latest_replies, proposals_in
from hitl.connectors.langgraph.running import breakpoints
from hitl.connectors.langgraph.running.streaming import GraphStream, Task
from hitl.connectors.langgraph.tools import answers, rehearsal
from hitl.connectors.langgraph.tools.tool_hook import POSTPONED
from hitl.db.reviews import NewReview
from hitl.domain import limits
from hitl.domain.events import Event
from hitl.domain.review import Interrupt, StoredAction
from hitl.domain.values import plain, same
from hitl.forms.masking import with_secrets_marked
from hitl.reviews import formats
from hitl.runs.guard.matching import Proposal

# A date with its time, or else a run of characters without a space.
_WORD = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d[\d:.]*(?:Z|[+-]\d\d:\d\d)?|[\w.-]+|\S", re.ASCII)
_CLOCK_SECONDS = 120


def _is_alike(then: Any, now: Any, again: Any, reworded: Callable[[str, str], bool]) -> bool:
    """Return whether `then` and `now` differ only where the agent writes a new value each time.

    Such a place is one where `now` and `again` differ too, or where `now` is the present time. Any
    text may differ of which `reworded(now, again)` holds.
    """
    if same(then, now):
        return True
    three, is_alike = (then, now, again), partial(_is_alike, reworded=reworded)
    if all(isinstance(one, dict) for one in three):
        has_keys = then.keys() == now.keys() == again.keys()
        return has_keys and all(is_alike(then[key], now[key], again[key]) for key in then)
    if all(isinstance(one, list) for one in three):
        return len(then) == len(now) == len(again) and all(map(is_alike, *three))
    if all(isinstance(one, str) for one in three):
        words = [_WORD.findall(text) for text in three]
        is_fresh = len({len(one) for one in words}) == 1 and all(map(_is_fresh, *words))
        return is_fresh or reworded(now, again)
    return all(type(one) in (int, float) for one in three) and _is_fresh(*map(str, three))


def _is_fresh(then: str, now: str, again: str) -> bool:
    return then == now or now != again or _is_present_time(now)


def _is_present_time(word: str) -> bool:
    moments = []
    with suppress(ValueError):
        moments += [float(word), float(word) / 1000]
    with suppress(ValueError, OverflowError, OSError):
        moments.append(datetime.fromisoformat(word).timestamp())
    return any(abs(moment - time.time()) < _CLOCK_SECONDS for moment in moments)


@dataclass(frozen=True)
class OpenInterrupt:
    """An interrupt that waits for its answer."""

    interrupt: Interrupt
    actions: list[StoredAction]
    pause: formats.RaisedInterrupt
    task: Task
    others: list[Proposal]  # the calls of the same turn that this one holds up

    @property
    def key(self) -> str:
        """The name under which it is found again after a restart."""
        return self.interrupt.scope or self.interrupt.id

    @property
    def is_told(self) -> bool:
        """Whether the model's message that it is about has been rewritten with decisions."""
        latest = (one for history in histories_in(self.task.state).values() for one in history[-1:])
        return any(CALL_KEYS in message.response_metadata for message in latest)

    def asks_the_same(
        self,
        interrupt: Interrupt,
        actions: list[StoredAction],
        again: "OpenInterrupt | None" = None,
        asked_a_model: bool = False,
    ) -> bool:
        """Return whether decisions made on `actions` are decisions on this interrupt.

        `again` is the same interrupt raised once more, which shows what is new each time. Unchanged
        code may also word a question anew, if it does so each time or has `asked_a_model`.
        """
        if interrupt.format != self.interrupt.format and same(
            interrupt.payload, self.interrupt.payload
        ):
            return True  # a later release reads this payload better
        then, now = [_gist(a) for a in actions], [_gist(a) for a in self.actions]
        alike = same(then, now)
        if again and not alike:
            third = [_gist(a) for a in again.actions]
            is_unchanged = interrupt.code is not None and interrupt.code == self.interrupt.code
            asks = is_unchanged and all(a.kind == "question" for a in [*actions, *self.actions])
            alike = _is_alike(then, now, third, lambda a, b: asks and (asked_a_model or a != b))
        pairs = zip(self.actions, actions, strict=False)
        return alike and all(set(then.allowed) <= set(now.allowed) for now, then in pairs)


async def open_now(stream: GraphStream, state: StateSnapshot) -> list[OpenInterrupt]:
    """Return all that a graph at rest waits for."""
    # A task reports only the first of its calls that pause, but added reviews are shown together.
    added = [one.raised for one in stream.current_pass.asked.values() if one.is_added_review]
    opened = interrupts(stream, [*state.interrupts, *added])
    if added:
        keys = [p.key for one in opened for p in proposals_in(one.task.state)]
        opened.sort(key=lambda one: [*keys, one.actions[0].proposal].index(one.actions[0].proposal))
    return [*opened, *await at_breakpoints(stream, state, at_rest=stream.passes > 0)]


def interrupts(
    stream: GraphStream, raised: Iterable[types.Interrupt], *, anew: bool = True
) -> list[OpenInterrupt]:
    """Return these interrupts, each once, with what the last pass learned of them.

    Unless they are asked `anew`, they are those of the run's own review, raised again.
    """
    decided = (
        d for d in stream.guard.decisions if anew or d.review_id != stream.guard.run.review_id
    )
    tied = {decision.action.proposal for decision in decided}
    opened = []
    # Nested entrypoints list one interrupt once for each level.
    answerable = (i for i in raised if i.value != POSTPONED and not breakpoints.takes_no_answer(i))
    for one in {i.id: i for i in answerable}.values():
        task = stream.paused.get(one.id) or _task_of_call(stream, one.id)
        pause = formats.RaisedInterrupt(one.value, plain(one.response_schema), task.state)
        opened.append(_open(stream, one.id, pause, task, tied))
    return opened


def code_of(name: str, subagent: str | None, agent: LoadedGraph) -> str | None:
    """Return a fingerprint of this tool's code."""
    found = agent.tools.find(name, subagent)
    return found.fingerprint if found else None


def _node_code(stream: GraphStream, actions: list[StoredAction], task: Task) -> str | None:
    """Return a fingerprint of the function of a node that asks a question."""
    if actions and actions[0].kind == "question":
        name = task.name.rpartition("|")[2].partition(":")[0]
        graphs: list[Any] = [stream.graph, *dict(stream.graph.get_subgraphs(recurse=True)).values()]
        nodes = [graph.nodes[name].bound for graph in graphs if name in graph.nodes]
        with suppress(AttributeError, OSError, TypeError):
            bodies = [node.afunc if node.func is None else node.func for node in nodes]
            sources = "".join(map(inspect.getsource, bodies))
            return hashlib.sha256(sources.encode()).hexdigest() if sources else None
    return None


def _task_of_call(stream: GraphStream, interrupt_id: str) -> Task:
    """Return the task of a call's interrupt. The task itself reports only its first one."""
    asked = stream.current_pass.asked.get(interrupt_id)
    return next((t for t in stream.paused.values() if asked and t.name == asked.task), Task())


async def at_breakpoints(
    stream: GraphStream, state: StateSnapshot, *, at_rest: bool = False
) -> list[OpenInterrupt]:
    """Return the breakpoints at which the thread stands."""
    found = await breakpoints.find(stream, state, at_rest=at_rest)
    return [
        _open(stream, b.id, formats.RaisedInterrupt(b.value, None, b.task.state), b.task, set())
        for b in found
    ]


def new_review(opened: list[OpenInterrupt], state: StateSnapshot, agent: LoadedGraph) -> NewReview:
    """Return the review for these interrupts."""
    actions = [action for one in opened for action in one.actions]
    actions = [within_limits(action, len(actions)) for action in actions]
    tied = {action.proposal for action in actions}
    others = {p.key: p.name for one in opened for p in one.others if p.key not in tied}
    interrupts = [one.interrupt for one in opened]
    checkpoint_id = state.config["configurable"].get("checkpoint_id")
    states = [state.values, *(one.task.state for one in opened)]
    replies = sorted({key for values in states for key in latest_replies(values)})
    return NewReview(actions, interrupts, [*others.values()], checkpoint_id, agent.build, replies)


def _open(
    stream: GraphStream,
    interrupt_id: str,
    pause: formats.RaisedInterrupt,
    task: Task,
    tied: set[str | None],
) -> OpenInterrupt:
    name, actions = formats.read(pause)
    asked = stream.current_pass.asked.get(interrupt_id)
    within, scope = (asked.within, asked.scope) if asked else ([], None)
    others: list[Proposal] = []
    if name == "question" and stream.current_pass.drops_answer.get(interrupt_id):
        # Its card asks for no answer. A program may still send one, and the agent then goes on.
        actions = [replace(one, allowed=["approve", "reject", "respond"]) for one in actions]
    if asked and asked.is_added_review:
        actions = [replace(action, proposal=asked.proposal) for action in actions]
    elif within and within[0][0].task == task.name:
        actions = [
            replace(action, running_call=within[0][0].key, proposal=None) for action in actions
        ]
    else:
        if asked and asked.call_id:
            actions = [replace(action, proposal=asked.call_id) for action in actions]
        actions, others = tie_to_calls(actions, pause, tied)
        tied.update(action.proposal for action in actions)
    entered = [call for call, tool in within if not rehearsal.only_hands_on(tool)]
    reenters = entered[-1].name if entered and name != "headless" else None
    if name == "breakpoint":
        actions = [_noting_return(action, stream) for action in actions]
    actions = [_describe(replace(a, reenters=reenters), task.subagent, stream) for a in actions]
    interrupt = Interrupt(
        interrupt_id,
        name,
        len(actions),
        plain(pause.value),
        task.name,
        code_of(reenters, task.subagent, stream.agent)
        if reenters
        else _node_code(stream, actions, task),
        [call.key for call, _ in within],
        scope,
        answers.serialized(pause.value, stream.saver.serde) if scope else None,
    )
    return OpenInterrupt(interrupt, actions, pause, task, others)


def _noting_return(action: StoredAction, stream: GraphStream) -> StoredAction:
    """Return the action, which says so if this run set out from the very same step and values."""
    for one in stream.guard.decisions if stream.passes and action.description_event else ():
        is_same = one.action.name == action.name and same(one.approved, action.args)
        if is_same and one.review_id == stream.guard.run.review_id:
            event = Event("paused_again", sentence=action.description_event)
            return replace(action, description=str(event), description_event=event)
    return action


def within_limits(action: StoredAction, count: int) -> StoredAction:
    """Return the action, which cannot be approved if it or its review is too large to show."""
    if count > limits.ACTIONS:
        excess = Event("too_many_actions", count=count, most=limits.ACTIONS)
    elif too := limits.excess(action.args):
        excess = Event("action_over_limit", sentence=too)
    else:
        return action
    allowed = [kind for kind in action.allowed if kind not in ("approve", "edit")]
    return replace(action, over_limit=excess, allowed=allowed)


def tie_to_calls(
    actions: list[StoredAction], pause: formats.RaisedInterrupt, taken: set[str | None]
) -> tuple[list[StoredAction], list[Proposal]]:
    """Find each action's call in the model's message. A batch has no ids, but keeps its order."""
    # Of identical calls, one that nobody was asked about comes first.
    free = sorted(proposals_in(pause.state), key=lambda proposal: proposal.key in taken)
    # Other middleware, such as a call limit, may have answered a call that is asked about.
    waiting = {proposal.key for proposal in free}
    made = proposals_in(pause.state, answered=True)
    free += [p for p in made if p.key not in waiting and p.key not in taken]
    named = [a.proposal for a in actions if a.proposal]
    tied = []
    for action in actions:
        fitting = (
            p
            for p in free
            if action.kind == "tool"
            and action.proposal in (None, "", p.id)
            and (p.name == action.name and same(p.args, action.args))
        )
        if proposal := next(fitting, None):
            free.remove(proposal)
        tied.append(replace(action, proposal=proposal.key if proposal else None))
    # A pause that names its call holds up no other.
    holds_others = not named and any(action.proposal for action in tied)
    return tied, [p for p in free if p.key in waiting - taken] if holds_others else []


def _describe(action: StoredAction, subagent: str | None, stream: GraphStream) -> StoredAction:
    action = replace(action, subagent=subagent)
    tool = (
        stream.agent.tools.find(action.name, subagent, stream.thread.id)
        if action.kind == "tool"
        else None
    )
    if tool is None:
        return action
    return replace(
        action,
        description=action.description or _first_sentence(tool.description),
        schema=with_secrets_marked(action.schema) if action.schema else tool.schema,
    )


def _first_sentence(text: str) -> str:
    paragraph = " ".join(text.strip().split("\n\n")[0].split())
    return re.split(r"(?<=[.!?])\s+(?=[^a-z])|(?<=[。！？])", paragraph)[0]


def _gist(action: StoredAction) -> list[object]:
    # A tool's description may be written afresh each time. A question's is the question.
    text = action.description if action.kind == "question" else ""
    return [action.kind, action.name, action.args, text]
