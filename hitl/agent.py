"""What the desk knows about an agent, whichever framework it is written in.

Reviews, rules, the audit trail and the pages see an agent only through these classes. The defaults
describe an agent that takes plain messages and says nothing about its tools.
"""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from hitl.domain.events import Event
from hitl.domain.values import Schema, title_of
from hitl.errors import DeskError, SetupError
from hitl.forms import Problem
from hitl.forms.shape import Shape

Reviewed = Literal["no", "when", "breakpoint", "always"]


@dataclass(frozen=True)
class ToolInfo:
    """A tool, and whether its calls wait for a review."""

    name: str
    subagent: str | None = None
    schema: Schema | None = field(default=None, compare=False)
    reviewed: Reviewed = "no"
    decisions: tuple[str, ...] = ()


@dataclass(frozen=True)
class Inputs:
    """The inputs that an agent takes beside its messages."""

    schema: Schema = field(default_factory=lambda: {"type": "object", "properties": {}})
    # The inputs that the first message must bring. The agent's state keeps them after that.
    required: list[str] = field(default_factory=list)
    # Keys of the state that have no default. Each may be an input or a result.
    unsure: list[str] = field(default_factory=list)
    # Whether the agent declares no input of its own, and so takes any key of its state.
    is_state: bool = False

    @property
    def switches(self) -> list[str]:
        """The yes-or-no keys of the state. An agent may skip its own pause for one of them."""
        shape = Shape.of(self.schema, {})
        keys = shape.properties if self.is_state else ()
        return [key for key in keys if "boolean" in shape.child(key, True).types]


class ContextSpec:
    """The values that a thread can be given for the agent's context. This one takes any."""

    def __init__(self) -> None:
        self.keys: list[str] = []
        self.preset: Mapping[str, Any] = {}  # what the agent's own configuration sets
        self.user_key = "user_id"  # the key that receives the requester's name

    @property
    def schema(self) -> Schema:
        """The JSON Schema of the values. None of them is required in it."""
        return {"type": "object"}

    def is_reserved(self, key: str) -> bool:
        """Return whether the framework steers a run by this key, so that nobody may set it."""
        return False

    def missing(self, values: Mapping[str, Any], requester: str) -> list[str]:
        """Return the required keys that neither these values nor the desk supply."""
        return []

    def build(self, values: Mapping[str, Any], requester: str, thread_id: str = "") -> Any:
        """Return the context for a run, or raise `DeskError` if the agent refuses the values."""
        return dict(values) or None


@dataclass(frozen=True)
class Diagram:
    """An agent's steps. An edge is its source, its target and whether it is conditional."""

    nodes: list[str]
    edges: list[tuple[str, str, bool]]


class Agent:
    """An agent that a desk serves. `about` is what its author wrote for the pages."""

    def __init__(self, name: str, about: Mapping[str, Any]) -> None:
        self.name = name
        self.title = str(about.get("title") or title_of(name))
        self.description = str(about.get("description") or "")
        self.examples = [str(prompt) for prompt in about.get("examples") or []]
        self.warnings = [str(sentence) for sentence in about.get("warnings") or []]
        self.makes_plans = bool(about["plans"]) if "plans" in about else None  # None: not said
        self.takes_documents = bool(about.get("documents"))
        self.demo_model = bool(about.get("demo_model"))
        # Reviewed calls of one model turn start one after the other, unless this is set.
        self.parallel_calls = bool(about.get("parallel_calls"))

        self.start_form: Schema | None = None  # set if it starts from a form, and not a message
        self.inputs = Inputs()
        self.context = ContextSpec()
        self.has_own_nodes = True  # whether it has code that runs out of the guard's sight
        self.needs_history = False  # whether a branch must copy all of its earlier checkpoints
        self.no_rehearsal: Event | None = None  # why it cannot be rehearsed

    def must_allow_rehearsal(self) -> None:
        """Raise `DeskError` with the reason if the agent cannot be rehearsed."""
        if self.no_rehearsal:
            raise DeskError(self.no_rehearsal.translated())

    def add_reviews(self, tools: Collection[str]) -> None:
        """Make the calls of these tools, or of all for "*", pause even if the agent does not."""
        raise SetupError(
            f"The desk cannot add a review to the agent “{self.name}”, whose tools run elsewhere."
        )

    def has_tool(self, name: str) -> bool:
        """Return whether the agent is known to have a tool of this name."""
        return any(tool.name == name for tool in self.list_tools())

    def list_tools(self) -> list[ToolInfo]:
        """Return the tools that are known without running the agent, its own ones first."""
        return []

    def argument_problems(
        self,
        tool: str,
        subagent: str | None,
        thread_id: str,
        edited: dict[str, Any],
        original: dict[str, Any],
    ) -> list[Problem]:
        """Return what the tool itself would refuse in an edit, beyond what its schema says."""
        return []

    def state_problems(
        self, thread_id: str, edited: dict[str, Any], original: dict[str, Any]
    ) -> list[Problem]:
        """Return what the agent would refuse in an edit of its state at a breakpoint."""
        return []

    def tool_metadata(self, tool: str, subagent: str | None, thread_id: str) -> Mapping[str, Any]:
        """Return what the tool's author wrote for the desk: its preview, guidance and check."""
        return {}

    def preview_function(
        self, tool: str, subagent: str | None, thread_id: str
    ) -> Callable[[dict[str, Any]], Any] | None:
        """Return the function that looks up a preview for the tool's arguments, if it has one."""
        function = self.tool_metadata(tool, subagent, thread_id).get("preview")
        return function if callable(function) else None

    def output_as_json(self, output: tuple[str, bytes], text: str) -> dict[str, Any]:
        """Return what a call's stored output holds beside its text, for a scenario."""
        return {}

    def output_from_json(
        self, saved: Mapping[str, Any], tool: str, call_id: str, text: str, failed: bool
    ) -> tuple[str, bytes] | None:
        """Undo `output_as_json`, for the call with this id."""
        return None

    def diagram(self) -> Diagram | None:
        """Return the agent's steps for the Lab, or None if they cannot be drawn."""
        return None

    def notes(self) -> list[str]:
        """Return what `hitl check` should point out about this kind of agent."""
        return []

    def obstacles(self) -> list[str]:
        """Return what would stop the agent on its first message, whatever it is given."""
        return []
