"""Turns the interrupts open on a thread into one review."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace

from langgraph.types import Interrupt, StateSnapshot

from hitl import formats, limits
from hitl.i18n import N_
from hitl.review import Action, Ask
from hitl.runtime import breakpoints
from hitl.runtime.agent import Agent
from hitl.runtime.messages import Proposal, messages_of, proposals
from hitl.runtime.passes import Passes, Task
from hitl.store.reviews import Draft
from hitl.values import plain, same


@dataclass(frozen=True)
class Open:
    """An interrupt that waits for its answer."""

    ask: Ask
    actions: list[Action]
    pause: formats.Pause
    task: Task
    others: list[Proposal]  # the calls of the same turn that this one holds up

    def asks_the_same(self, actions: list[Action]) -> bool:
        """Whether decisions made on `actions` are decisions on this interrupt."""
        alike = same([_gist(a) for a in self.actions], [_gist(a) for a in actions])
        pairs = zip(self.actions, actions, strict=False)
        return alike and all(set(then.allowed) <= set(now.allowed) for now, then in pairs)


async def open_now(passes: Passes, state: StateSnapshot) -> list[Open]:
    """All that a graph at rest waits for."""
    at_rest = passes.made > 0
    return [*interrupts(passes, state.interrupts), *await held(passes, state, at_rest=at_rest)]


def interrupts(passes: Passes, raised: Iterable[Interrupt]) -> list[Open]:
    """These interrupts, with what the last pass learned of each."""
    opened = []
    for interrupt in raised:
        task = passes.paused.get(interrupt.id, Task())
        pause = formats.Pause(interrupt.value, plain(interrupt.response_schema), task.state)
        opened.append(_open(passes, interrupt.id, pause, task))
    return opened


def code_of(actions: list[Action], agent: Agent) -> str | None:
    """A fingerprint of the tool that these actions ask about from inside, if they do."""
    first = actions[0]
    inside = first.inside and first.kind == "tool"
    found = agent.tools.find(first.name, first.asker) if inside else None
    return found.fingerprint if found else None


async def held(passes: Passes, state: StateSnapshot, *, at_rest: bool = False) -> list[Open]:
    """The breakpoints that hold the thread."""
    found = await breakpoints.find(passes, state, at_rest=at_rest)
    return [_open(passes, b.id, formats.Pause(b.value, None, b.task.state), b.task) for b in found]


def draft(opened: list[Open], checkpoint_id: str | None, agent: Agent) -> Draft:
    """The review for these interrupts."""
    actions = [action for one in opened for action in one.actions]
    actions = [_within_limits(action, len(actions)) for action in actions]
    tied = {action.proposal for action in actions}
    others = {p.key: p.name for one in opened for p in one.others if p.key not in tied}
    asks = [one.ask for one in opened]
    return Draft(actions, asks, list(others.values()), checkpoint_id, agent.build)


def _open(passes: Passes, interrupt_id: str, pause: formats.Pause, task: Task) -> Open:
    name, actions = formats.read(pause)
    asker = passes.guard.askers.get(interrupt_id)
    others: list[Proposal] = []
    if asker and asker.task == task.name:
        actions = [replace(action, inside=asker.key, proposal=None) for action in actions]
    else:
        actions, others = _tie_to_calls(actions, pause)
    actions = [_describe(action, task.subagent, passes.agent) for action in actions]
    code = code_of(actions, passes.agent)
    ask = Ask(interrupt_id, name, len(actions), plain(pause.value), task.name, code)
    return Open(ask, actions, pause, task, others)


def _within_limits(action: Action, count: int) -> Action:
    if count > limits.ACTIONS:
        excess = N_("The assistant asks for {count} things at once; the most is {most}.").format(
            count=count, most=limits.ACTIONS
        )
    elif too := limits.excess(action.args):
        excess = N_("It is {sentence}, which is too much to show.").format(sentence=too)
    else:
        return action
    allowed = [kind for kind in action.allowed if kind not in ("approve", "edit")]
    return replace(action, excess=excess, allowed=allowed)


def _tie_to_calls(
    actions: list[Action], pause: formats.Pause
) -> tuple[list[Action], list[Proposal]]:
    """Find each action's call in the model's message. A batch has no ids, but keeps its order."""
    free = proposals(messages_of(pause.state))
    named = [a.proposal for a in actions if a.proposal]
    tied = []
    for action in actions:
        fitting = (
            p
            for p in free
            if action.kind == "tool"
            and action.proposal in (None, p.id)
            and (p.name == action.name and same(p.args, action.args))
        )
        if proposal := next(fitting, None):
            free.remove(proposal)
        tied.append(replace(action, proposal=proposal.key if proposal else None))
    # A pause that names its call holds up no other.
    return tied, [] if named or not any(action.proposal for action in tied) else free


def _describe(action: Action, subagent: str | None, agent: Agent) -> Action:
    action = replace(action, asker=subagent)
    tool = agent.tools.find(action.name, subagent) if action.kind == "tool" else None
    if tool is None:
        return action
    return replace(
        action,
        description=action.description or _first_sentence(tool.description),
        schema=action.schema or tool.schema,
    )


def _first_sentence(text: str) -> str:
    paragraph = " ".join(text.strip().split("\n\n")[0].split())
    return re.split(r"(?<=[.!?])\s+(?=[^a-z])|(?<=[。！？])", paragraph)[0]


def _gist(action: Action) -> list[object]:
    # A tool's description may be written afresh each time. A question's is the question.
    text = action.description if action.kind == "question" else ""
    return [action.kind, action.name, action.args, action.proposal, text]
