"""Names a tool call, so that it has the same name whenever the graph comes back to it."""

import hashlib
from collections import Counter
from collections.abc import Mapping
from typing import Any

from langchain_core.runnables import ensure_config
from langchain_core.tools import BaseTool

from hitl.runtime.messages import Proposal, messages_of, proposals
from hitl.store.calls import Attempt
from hitl.values import canonical, plain, same


class Names:
    """Names the calls of one pass over a graph."""

    def __init__(self, thread_id: str) -> None:
        self._thread_id = thread_id
        self._seen: Counter[tuple[Any, ...]] = Counter()

    def attempt(
        self, tool: BaseTool, tool_input: Any, call_id: str | None, parent: Attempt | None
    ) -> tuple[Attempt, str | None]:
        """The call, and the key of the first identical call of its task, if it may be a retry."""
        settings = ensure_config().get("configurable", {})
        task = settings.get("checkpoint_ns", "")
        args = shown_args(tool, tool_input)
        reads = (tool.metadata or {}).get("readOnlyHint") is True
        # What a tool's own body calls is no call of the model's.
        outer = parent.key if parent and parent.task == task else None
        known = [] if outer else _proposals(settings)
        base = (self._thread_id, task, outer, tool.name, call_id, canonical(args))

        proposal = next((p for p in known if call_id is not None and p.id == call_id), None)
        if proposal:
            return Attempt(_key(*base, 0), task, proposal.key, tool.name, args, reads), None

        # Code may make the same call twice on purpose. A node that is retried counts from 0 again.
        info = getattr(settings.get("__pregel_runtime"), "execution_info", None)
        counter = (*base, getattr(info, "node_attempt", 1))
        turn = self._seen[counter]
        self._seen[counter] += 1
        twins = [p.key for p in known if p.name == tool.name and same(p.args, args)]
        matched = twins[min(turn, len(twins) - 1)] if twins else None
        attempt = Attempt(_key(*base, turn), task, matched, tool.name, args, reads)
        return attempt, _key(*base, 0) if turn and turn >= len(twins) else None


def shown_args(tool: BaseTool, tool_input: Any) -> dict[str, Any]:
    """The arguments without those that the framework injects, such as the graph's state."""
    if not isinstance(tool_input, dict):
        return {"input": plain(tool_input)}
    args: dict[str, Any] = plain(tool._filter_injected_args(tool_input))
    return args


def _proposals(settings: Mapping[str, Any]) -> list[Proposal]:
    read = settings.get("__pregel_read")
    try:
        return proposals(messages_of(read(["messages"])), answered=True) if read else []
    except KeyError:  # a graph without messages
        return []


def _key(*parts: Any) -> str:
    return hashlib.sha256(canonical(parts).encode()).hexdigest()[:32]
