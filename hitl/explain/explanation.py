"""What the desk can tell a reviewer about one action."""

from dataclasses import dataclass, field

from hitl.explain.findings import ActionWarning, Note, Source
from hitl.explain.previews import Effect, Preview


@dataclass(frozen=True)
class Explanation:
    """An action's effect, warnings and sources, in the reader's language with secrets masked."""

    title: str
    effect: Effect
    summary: str
    warnings: list[ActionWarning] = field(default_factory=list)
    sources: list[Source] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)
    previews: list[Preview] = field(default_factory=list)
