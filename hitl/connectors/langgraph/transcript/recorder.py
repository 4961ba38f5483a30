"""Keeps a run's transcript up to date while its graph streams."""

import uuid
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import sqlalchemy as sa
from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage, ToolMessage
from langgraph.graph.message import REMOVE_ALL_MESSAGES

from hitl.connectors.langgraph.messages import answered_calls, as_mapping, messages_of, turn_start
from hitl.connectors.langgraph.transcript import content, outputs
from hitl.connectors.langgraph.transcript.facts import AgentFacts, ReadSnapshot
from hitl.connectors.langgraph.transcript.outputs import FinalReplies
from hitl.connectors.langgraph.transcript.progress import Change, Progress
from hitl.db import actions, calls, entries, threads, turns, workspace
from hitl.db.columns import now
from hitl.domain.records import Outcome
from hitl.domain.values import canonical, plain, same
from hitl.forms.masking import SecretMask
from hitl.runs.connector import RunContext
from hitl.runs.guard.matching import Proposal


def put_reply(tx: sa.Connection, thread_id: str, key: str, reply: AIMessage, **who: Any) -> None:
    """Add or replace a reply's entry. Remove it if the reply is hidden or has nothing to show."""
    key, shown = _entry_key(tx, thread_id, key), content.of_message(reply)
    from_model = turns.rewrite(tx, thread_id, key, shown.text)
    hidden = content.is_hidden(reply) or from_model.get("hidden")
    # JSON is meant for a node. `final_replies` shows it if it ends the turn.
    text = shown.text if content.data_in(shown.text) is None else ""
    if not hidden:
        _put_hosted_calls(tx, thread_id, key, reply, shown.details.get("citations"))
    if hidden or not (text.strip() or shown.details):
        entries.remove(tx, thread_id, key)
        return
    who = who or {k: v for k, v in entries.details(tx, thread_id, key).items() if k == "speaker"}
    entries.put(tx, thread_id, "assistant", text, key=key, **shown.details, **who)


def _put_hosted_calls(
    tx: sa.Connection, thread_id: str, key: str, reply: AIMessage, citations: Any
) -> None:
    """Write the provider's own calls, and what it cites, as results that a card can draw on."""
    for call_id, call in content.hosted_calls(reply).items():
        own = hosted_key(tx, thread_id, call_id)
        if "name" in call.details:
            entries.add(tx, thread_id, "tool", call.text, key=own, **call.details)
        else:
            entries.amend(tx, thread_id, own, call.text, **call.details)
    if citations:
        details = {"name": "cited_sources", "args": {}, "state": "succeeded", "in_reply": True}
        entries.put(tx, thread_id, "tool", canonical(citations), key=f"{key}:cited", **details)


def hosted_key(tx: sa.Connection, thread_id: str, call_id: str) -> str:
    """Return the key of the entry of a call that the provider made in this turn."""
    return _entry_key(tx, thread_id, f"#hosted:{call_id}")


def remove_reply(tx: sa.Connection, thread_id: str, key: str) -> None:
    """Take a reply out of the transcript, and its text out of its model turn."""
    key = _entry_key(tx, thread_id, key)
    entries.remove(tx, thread_id, key)
    turns.rewrite(tx, thread_id, key, "")


def correct_replies(tx: sa.Connection, thread_id: str, changed: Mapping[str, AIMessage]) -> None:
    """Give a subgraph's replies their new text, without showing those that are not shown yet."""
    for key, reply in changed.items():
        turns.rewrite(tx, thread_id, key, str(reply.text))
        if entries.find(tx, thread_id, key):
            put_reply(tx, thread_id, key, reply)
    threads.touch(tx, thread_id)


def add_unguarded_result(
    tx: sa.Connection,
    thread_id: str,
    call: Proposal,
    message: BaseMessage,
    without_start: Outcome | None,
) -> None:
    """Add the result of a call that did not pass the guard, which writes all the others.

    `without_start` is the outcome of an approved call of this tool that the journal does not have.
    """
    decided = actions.of_proposal(tx, thread_id, call.key)
    if (decided and not decided[-1].goes_on) or calls.of_proposal(tx, thread_id, call.key):
        return
    # A branch has the entries of the calls before it, but their journal stays with its original.
    for original in threads.lineage(tx, thread_id)[1:]:
        made = calls.of_proposal(tx, original.id, call.key)
        if made and entries.find(tx, thread_id, made.key):
            return
    # A node may have asked about the call, and then made it with arguments of its own.
    if any(one.call_key for one in decided):
        return
    result = content.of_message(message)
    if not decided and _is_shown_by_guard(tx, thread_id, call, result.text):
        return
    outcome: Outcome = "failed" if result.failed else "succeeded"
    outcome = (without_start or outcome) if decided else outcome
    args = call.args
    if decided:
        args = SecretMask(decided[-1].action.schema, decided[-1].approved).shown
    details = {"name": call.name, "args": args, "state": outcome, **result.details}
    text = result.event or result.text
    entries.add(tx, thread_id, "tool", text, key=call.key, **details)
    for one in decided:
        if one.state == "unused":
            actions.note_outcome(tx, one, outcome, text, call_key=call.key)


def _is_shown_by_guard(tx: sa.Connection, thread_id: str, call: Proposal, result: str) -> bool:
    """Return whether a node made this call itself, and only then wrote messages about it."""
    made = [one for one in calls.with_results(tx, thread_id, call.name) if not one.proposal]
    alike = {one.key for one in made if same(one.args, call.args) or one.result == result}
    for entry in entries.turn(tx, thread_id) if alike else ():
        if entry.key in alike and entry.details.get("proposal", call.key) == call.key:
            entries.amend(tx, thread_id, entry.key, proposal=call.key)
            return True
    return False


def _put_hand_over_last(tx: sa.Connection, thread_id: str, call: Proposal) -> None:
    """Move a hand-over below its agent's replies, which reach the graph only through it."""
    made = calls.of_proposal(tx, thread_id, call.key)
    if (entry := made and entries.find(tx, thread_id, made.key)) and "handed_to" in entry.details:
        entries.remove(tx, thread_id, entry.key)
        entries.add(tx, thread_id, "tool", entry.text, key=entry.key, **entry.details)


def _entry_key(tx: sa.Connection, thread_id: str, key: str) -> str:
    """Return the key of a reply's entry. A bare position is unique only within its turn."""
    return entries.turn(tx, thread_id)[0].key + key if key.startswith("#") else key


class Recorder:
    """Writes each message once, and follows the graph when it rewrites or removes a reply.

    A state may hold LangChain's messages or their JSON form.
    """

    def __init__(self, context: RunContext, facts: AgentFacts, read_snapshot: ReadSnapshot) -> None:
        self._context = context
        self._thread_id = context.thread.id
        self._facts = facts
        self._final_replies = FinalReplies(context, facts, read_snapshot)
        self._progress = Progress(context)
        self._subagents: dict[str | None, str | None] = {}  # who wrote each reply, by its id
        self._pending: list[Change] = []  # for the next transaction
        # Messages are known by the keys of `replies.by_key`.
        self._written: dict[str, object] = {}  # the fingerprint of each written message
        self._history: dict[str, BaseMessage] = {}  # the messages of the last state
        self._earlier_turns: set[str] = set()
        self._subgraphs: dict[tuple[str, ...], dict[str, BaseMessage]] = {}  # their messages
        self._streamed: dict[str | None, str] = {}  # the text so far of each reply, by id
        self._hidden: set[str | None] = set()  # the ids of replies from hidden model calls
        self._workspace: tuple[object, object] = (None, None)
        self._live_task_ended = False  # the task that streamed the live reply has ended
        self._history_replaced = False
        self._follows_attempt = False  # an earlier attempt may have written what the graph lost

    def begin(self, state: Any, has_begun: bool) -> None:
        """Start from this state. `has_begun` says that an earlier attempt at the run changed it."""
        history = messages_of(state)
        self._history, self._follows_attempt = content.by_key(history), has_begun
        self._progress.on_state(state, is_shown=not has_begun)
        before_turn = history[: turn_start(history)]
        is_mid_turn = has_begun or self._context.run.review_id
        self._earlier_turns = set(content.by_key(before_turn if is_mid_turn else history))
        self.mark_written(before_turn if has_begun else history)

    def mark_written(self, messages: list[BaseMessage]) -> None:
        """Treat these messages as already written."""
        self._written |= {key: _fingerprint(one) for key, one in content.by_key(messages).items()}

    def on_chunk(self, chunk: Any, metadata: Mapping[str, Any]) -> None:
        """Handle an item of the `messages` stream, which is most often a piece of a reply."""
        if not isinstance(chunk, BaseMessage):
            return
        if chunk.id == REMOVE_ALL_MESSAGES:
            self._history_replaced = True
        elif content.is_hidden_call(metadata) or content.is_hidden(chunk):
            self._hidden.add(chunk.id)
        elif isinstance(chunk, AIMessageChunk) and content.is_streamed_call(metadata):
            self._live_task_ended = False
            text = self._streamed[chunk.id] = self._streamed.get(chunk.id, "") + str(chunk.text)
            if not content.may_become_data(text):
                self._context.live_reply.show(text)

    async def on_task_end(
        self, new_replies: list[AIMessage], node: str, subagent: str | None, seconds: float
    ) -> None:
        """Keep a task's replies as model turns. They are saved with the next write or `flush`."""
        if self._live_task_ended:
            self._context.live_reply.show("")  # inside a subgraph, this task may be a guardrail
        self._live_task_ended = True
        for reply in new_replies:
            self._subagents.setdefault(reply.id, subagent if self._facts.is_team else None)
            message = {"text": str(reply.text), **plain(reply)}
            message |= {"hidden": True} if reply.id in self._hidden else {}
            turn = turns.ModelTurn(
                self._thread_id, str(reply.id), now(), seconds, node, subagent, message
            )
            self._pending.append(partial(turns.add, turn=turn))
        if any(reply.id in self._hidden for reply in new_replies):
            await self.flush()  # only its model turn tells a later attempt that a reply is hidden

    def on_hidden_call(
        self, reply: AIMessage, node: str, subagent: str | None, seconds: float
    ) -> None:
        """Keep for the Lab a model's reply that a node used, but did not add to the messages."""
        message = {"text": str(reply.text), **plain(reply), "hidden": True}
        key = f"hidden-{uuid.uuid4()}"
        turn = turns.ModelTurn(self._thread_id, key, now(), seconds, node, subagent, message)
        self._pending.append(partial(turns.add, turn=turn))

    async def on_custom(self, event: Any) -> None:
        """Handle an item of the `custom` stream."""
        await self._progress.on_event(event)

    async def on_state(self, state: Any) -> None:
        """Write what is new or changed in the state of the graph itself."""
        values, messages = as_mapping(state), messages_of(state)
        before, self._history = self._history, content.by_key(messages)
        removed = content.retracted(
            before, self._history, earlier=self._earlier_turns, replaced=self._history_replaced
        )
        if self._follows_attempt:
            removed += await self._context.read(self._lost_replies)
            self._follows_attempt = False
        if values.get(outputs.STRUCTURED) is not None:
            self.mark_written([one for one in messages[-1:] if one.id and self._is_of_no_tool(one)])
        self._progress.on_state(values)
        files = outputs.files_of(self._facts, values)
        found = files if files or "files" in values else None, content.todos_of(values)
        if found != self._workspace:
            self._workspace = found
            self._pending.append(lambda tx: self._write_workspace(tx, *found))
        await self.write_messages(messages, removed=removed)

    async def on_subgraph_state(self, namespace: tuple[str, ...], state: Any) -> None:
        """Follow a subgraph that rewrites or removes a reply, which a pause may have shown."""
        before, after = self._subgraphs.get(namespace, {}), content.by_key(messages_of(state))
        self._subgraphs[namespace] = after
        # A change to its copy of the graph's own messages counts only once it hands them back.
        own = {key for key, message in before.items() if message.id and key not in self._history}
        changed = {key: AIMessage("") for key in content.retracted(before, after) if key in own}
        for key in own & after.keys():
            reply = after[key]
            if isinstance(reply, AIMessage) and _fingerprint(reply) != _fingerprint(before[key]):
                changed[key] = reply
        if changed:
            self._context.live_reply.show("")
            await self.flush(lambda tx: correct_replies(tx, self._thread_id, changed))

    async def write_messages(
        self,
        messages: list[BaseMessage],
        start: int = 0,
        speaker: str | None = None,
        removed: Sequence[str] = (),
    ) -> None:
        """Write the messages from `start` on that are new or changed, and remove other replies."""
        positions = {id(message): position for position, message in enumerate(messages)}
        changed = {
            key: message
            for key, message in content.by_key(messages).items()
            if isinstance(message, AIMessage | ToolMessage)
            and positions[id(message)] >= start
            and self._written.get(key) != _fingerprint(message)
        }
        places = {key: positions[id(message)] for key, message in changed.items()}
        answered = answered_calls(messages, min(places.values())) if places else {}
        calls = {key: answered.get(place) for key, place in places.items()}
        guard = self._context.guard
        declined = {one.action.proposal: not one.goes_on for one in guard.decisions}
        # The guard has shown the calls that it started, and a decision those that it declined.
        unshown = {
            key: message
            for key, message in changed.items()
            if not (call := calls[key])
            or not (call.key in guard.journaled or declined.get(call.key))
        }

        def write(tx: sa.Connection) -> None:
            for key in removed:
                remove_reply(tx, self._thread_id, key)
            follows_reply = False
            for key, message in changed.items():
                if isinstance(message, AIMessage):
                    put_reply(tx, self._thread_id, key, message, **self._who(message, speaker))
                    follows_reply = True
                elif key not in unshown:
                    if follows_reply and (call := calls[key]):
                        _put_hand_over_last(tx, self._thread_id, call)
                elif (call := calls[key]) and content.is_shown_result(message):
                    tool = self._facts.find_tool(call.name)
                    # A `ToolNode` has no way but the guard to run its tool. A node has.
                    no_way = call.name in guard.refused or (tool and tool.in_tool_node)
                    without_start: Outcome | None = "unknown" if tool else None
                    without_start = "not_run" if no_way else without_start
                    add_unguarded_result(tx, self._thread_id, call, message, without_start)
            threads.touch(tx, self._thread_id, draft="")

        self._context.live_reply.show("")
        if removed or unshown:
            self._pending.append(write)
        await self.flush()
        self._written |= {key: _fingerprint(message) for key, message in changed.items()}
        for key in removed:
            self._written.pop(key, None)

    async def write_final_replies(self, state: Any, *, finished: bool) -> None:
        """Write the results that the graph left in its state when it paused or finished."""
        await self._final_replies.write(state, finished=finished)

    async def flush(self, *more: Change) -> None:
        """Commit the pending changes, and these, in one transaction. Call it as a stream ends."""
        changes, self._pending = [*self._pending, *more], []
        await self._progress.save(*changes)

    def _who(self, reply: AIMessage, subagent: str | None) -> dict[str, Any]:
        """Return the details that name a reply's speaker. `subagent` is set for one of its own."""
        if subagent:
            return {"speaker": subagent}
        name = reply.name or self._subagents.get(reply.id)
        return {"speaker": name, "in_state": True} if name and name != self._facts.own_name else {}

    def _is_of_no_tool(self, message: BaseMessage) -> bool:
        """Return whether this is the result of a made-up tool, as for a structured response."""
        if not isinstance(message, ToolMessage) or message.status == "error":
            return False
        return self._facts.find_tool(message.name or "") is None

    def _lost_replies(self, tx: sa.Connection) -> list[str]:
        """Return the keys of this turn's replies that the graph no longer has."""
        request, *since = entries.turn(tx, self._thread_id)
        if request.key not in self._history:
            return []  # the turn itself was trimmed
        shown = [entry for entry in since if entry.role == "assistant"]
        shown = [e for e in shown if "speaker" not in e.details or "in_state" in e.details]
        own = [e.key for e in shown if not e.details.keys() & {"result", "output"}]
        return [key for key in own if key not in self._history]

    def _write_workspace(
        self,
        tx: sa.Connection,
        files: dict[str, str | bytes] | None,
        todos: list[dict[str, str]] | None,
    ) -> None:
        workspace.set_files(tx, self._thread_id, files or {})
        workspace.set_todos(tx, self._thread_id, todos or [])
        threads.touch(tx, self._thread_id)


def _fingerprint(message: BaseMessage) -> object:
    """Return what must differ for a message to be written again. A tool's result never is."""
    if not isinstance(message, AIMessage):
        return True
    text = message.content if isinstance(message.content, str) else repr(message.content)
    return text, content.is_hidden(message)
