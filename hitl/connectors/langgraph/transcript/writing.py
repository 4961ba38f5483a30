"""Writes a graph's replies and tool results as transcript entries."""

from collections.abc import Mapping

import sqlalchemy as sa
from langchain_core.messages import AIMessage, BaseMessage

from hitl.connectors.langgraph.transcript import content, replies
from hitl.db import actions, calls, entries, threads, turns
from hitl.domain.records import Outcome
from hitl.forms.masking import SecretMask
from hitl.runs.guard.matching import Proposal


def put_reply(
    tx: sa.Connection, thread_id: str, key: str, reply: AIMessage, speaker: str | None = None
) -> None:
    """Add or replace a reply's entry. Remove it if the reply is hidden or has nothing to show."""
    key, shown = _entry_key(tx, thread_id, key), content.of_message(reply)
    from_model = turns.rewrite(tx, thread_id, key, shown.text)
    hidden = replies.is_hidden(reply) or from_model.get("hidden")
    # JSON is meant for a node. `final_replies` shows it if it ends the turn.
    text = shown.text if replies.data_in(shown.text) is None else ""
    if hidden or not (text.strip() or shown.details):
        entries.remove(tx, thread_id, key)
        return
    speaker = speaker or entries.details(tx, thread_id, key).get("speaker")
    details = {**shown.details, **({"speaker": speaker} if speaker else {})}
    entries.put(tx, thread_id, "assistant", text, key=key, **details)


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


def _entry_key(tx: sa.Connection, thread_id: str, key: str) -> str:
    """Return the key of a reply's entry. A bare position is unique only within its turn."""
    return entries.turn(tx, thread_id)[0].key + key if key.startswith("#") else key
