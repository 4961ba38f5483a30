"""Lets the author of a graph pause one of its nodes for a person's decision."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

from langgraph.types import interrupt
from pydantic import BaseModel

from hitl.domain.decisions import DECISION_TYPES, DecisionDict
from hitl.domain.values import Schema


def gate(
    kind: Literal["plan", "delivery", "tool"],
    name: str,
    args: Mapping[str, Any],
    *,
    description: str = "",
    schema: Schema | type[BaseModel] | None = None,
    allowed: Sequence[str] | None = None,
) -> DecisionDict:
    """Pause this node until a person decides, and return the decision.

    The payload is `HumanInTheLoopMiddleware`'s, so the graph also runs without the desk.
    """
    if kind not in ("plan", "delivery", "tool"):
        raise ValueError(f"A gate's kind is plan, delivery or tool, not {kind!r}.")
    allowed = list(DECISION_TYPES if allowed is None else allowed)
    if not allowed or not set(allowed) <= set(DECISION_TYPES):
        raise ValueError(f"A gate allows some of {', '.join(DECISION_TYPES)}; not {allowed}.")
    config: dict[str, Any] = {"action_name": name, "allowed_decisions": allowed}
    if schema:
        config["args_schema"] = schema if isinstance(schema, dict) else schema.model_json_schema()
    request = {"name": name, "args": dict(args), "description": description, "kind": kind}
    answer = interrupt({"action_requests": [request], "review_configs": [config]})
    decision: DecisionDict = answer["decisions"][0]
    if decision["type"] not in allowed:
        raise ValueError(f"This gate allows {', '.join(allowed)}; not {decision['type']}.")
    return decision
