"""Takes back an answer that made its own node raise.

LangGraph saves the answer and replays it for ever. Its own remedy, replaying the checkpoint, also
forgets the branches that had finished, so only that one answer is removed.
"""

from langchain_core.runnables import RunnableConfig
from langgraph.errors import is_invalid_resume

from hitl.connectors.langgraph.internals import ERROR, RESUME
from hitl.connectors.langgraph.running.streaming import GraphStream
from hitl.domain.review import Ask


async def take_back(passes: GraphStream, ask: Ask, error: Exception) -> bool:
    """If this error came from the task that asked, remove its last answer and return true."""
    saver, thread_id = passes.saver, passes.guard.run.thread_id
    graph, _, task = ask.task.rpartition("|")
    task_id = task.rpartition(":")[2]
    where: RunnableConfig = {"configurable": {"thread_id": thread_id, "checkpoint_ns": graph}}
    if (saved := await saver.aget_tuple(where)) is None:
        return False
    writes = {name: value for who, name, value in saved.pending_writes or [] if who == task_id}
    if ERROR not in writes or str(writes[ERROR]) not in (repr(error), str(error)):
        return False
    if is_invalid_resume(error):  # refused by its schema, and so never saved
        return True
    if not writes.get(RESUME):
        return False
    await saver.aput_writes(saved.config, [(RESUME, writes[RESUME][:-1])], task_id)
    return True
