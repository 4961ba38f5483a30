"""What the transcript needs to know about an agent, whether its graph is local or remote."""

from collections.abc import Awaitable, Callable, Container, Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class ToolFacts:
    """What is known about one tool."""

    returns_directly: bool = False  # its result ends the turn, as the reply
    in_tool_node: bool = False  # a `ToolNode` holds it, so it cannot run without the guard


@dataclass(frozen=True)
class AgentFacts:
    """What is known about an agent. The defaults suit one that says nothing about itself."""

    output_keys: Container[str] | None = None  # None if any key of the state may be an output
    declares_outputs: bool = False  # its author chose those keys
    has_start_form: bool = False
    own_name: str | None = None  # replies that bear it need no speaker
    is_team: bool = False  # it has several subagents
    # A function, because middleware may add tools while the agent runs.
    find_tool: Callable[[str], ToolFacts | None] = lambda name: None


@dataclass(frozen=True)
class Snapshot:
    """A thread's state, and the version of each key if known. A later write has a higher one."""

    values: Mapping[str, Any] = field(default_factory=dict)
    versions: Mapping[str, Any] = field(default_factory=dict)
    paused: bool = False


# Returns the thread's state at the checkpoint with this id, or at its latest for None.
ReadSnapshot = Callable[[str | None], Awaitable[Snapshot]]
