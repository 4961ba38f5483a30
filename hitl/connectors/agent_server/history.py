"""Adds to the transcript what was said in the runs of other programs."""

from typing import Any

import sqlalchemy as sa
from langchain_core.messages import BaseMessage

from hitl.connectors.langgraph.transcript import replies
from hitl.connectors.langgraph.transcript.recorder import Recorder
from hitl.db import entries, threads
from hitl.domain.events import Event
from hitl.runs.context import RunContext

_TITLE_LENGTH = 80


async def write(context: RunContext, recorder: Recorder, messages: list[BaseMessage]) -> None:
    """Write the messages that follow the last request which the transcript already has."""
    earlier = await context.read(lambda tx: entries.latest(tx, context.thread.id))
    known = {e.details.get("message_id", e.key) for e in earlier if e.role == "user"}
    place = {id(message): position for position, message in enumerate(messages)}
    requests = {k: place[id(m)] for k, m in replies.by_key(messages).items() if m.type == "human"}
    start = max((at for key, at in requests.items() if key in known), default=0)
    new = {key: at for key, at in requests.items() if key not in known and at >= start}
    for key, at in new.items():
        await recorder.write_messages(messages[:at], start)
        # The request that began the current turn is stored under its run's id.
        entry_key = context.run.id if at == max(new.values()) else key
        await _add_request(context, messages[at].text, entry_key, message_id=key)
        start = at
    if not (known or new):
        await _add_request(context, Event("started_elsewhere"), context.run.id)
    await recorder.write_messages(messages, start)


async def _add_request(context: RunContext, text: str | Event, key: str, **details: Any) -> None:
    """Add a message that another program sent, and title the thread after it if it has no title."""
    thread_id, by = context.thread.id, str(Event("another_program"))

    def add(tx: sa.Connection) -> None:
        threads.begin_turn(tx, thread_id, key, by)
        entries.add(tx, thread_id, "user", text, key=key, by=by, **details)
        title = threads.get(tx, thread_id).title or " ".join(str(text).split())
        threads.touch(tx, thread_id, title=title[:_TITLE_LENGTH] or by)

    await context.write(add)
