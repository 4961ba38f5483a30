"""Gives an answer only to the call that asked for it.

A call that pauses has a scope of its own. Its interrupts get ids of that scope, and its answers
come from the decided reviews whenever it is entered. They never join the list of answers that
LangGraph keeps for the whole task and hands out by position.
"""

import base64
import dis
import hashlib
from collections.abc import Iterable
from itertools import groupby
from typing import Any

from langgraph import types
from langgraph.checkpoint.serde.base import SerializerProtocol
from langgraph.errors import GraphInterrupt

from hitl.db.actions import DecidedAction
from hitl.domain.review import Interrupt
from hitl.domain.values import is_json
from hitl.reviews import formats


class Answers:
    """The answers that each scope has been given in this turn, in the order of its questions."""

    def __init__(self, decisions: Iterable[DecidedAction], serde: SerializerProtocol) -> None:
        self._serde = serde
        self._asked: dict[str, list[list[DecidedAction]]] = {}
        for _, group in groupby(decisions, lambda d: (d.review_id, d.interrupt and d.interrupt.id)):
            first, *rest = group
            scope = first.interrupt and first.interrupt.scope
            if scope and all(one.state != "taken_back" for one in (first, *rest)):
                self._asked.setdefault(scope, []).append([first, *rest])

    def of(self, scope: str, without_review: str | None = None) -> list[Any]:
        """Return the scope's answers, leaving out those of one review if it is named."""
        asked = self._asked.get(scope, [])
        return [self._answer(one) for one in asked if one[0].review_id != without_review]

    def take_back(self, scope: str) -> None:
        """Forget the scope's last answer, so that it asks again."""
        del self._asked.get(scope, [])[-1:]

    def _answer(self, decided: list[DecidedAction]) -> Any:
        interrupt = decided[0].interrupt
        assert interrupt is not None
        pause = formats.RaisedInterrupt(payload_of(interrupt, self._serde))
        return formats.FORMATS[interrupt.format].answer(pause, [one.decision for one in decided])


def in_scope(raised: GraphInterrupt, plain_id: str | None, scope: str, number: int) -> list[str]:
    """Give the scope's own id to the interrupt with `plain_id`, and return the changed ids."""
    own = hashlib.sha256(f"{scope}|{number}".encode()).hexdigest()[:32]
    found = interrupts_of(raised)
    renamed = [
        types.Interrupt(one.value, id=own, response_schema=one.response_schema)
        if one.id == plain_id
        else one
        for one in found
    ]
    raised.args = (tuple(renamed),)
    return [own] if any(one.id == plain_id for one in found) else []


def interrupts_of(raised: GraphInterrupt) -> tuple[types.Interrupt, ...]:
    """Return the interrupts that this exception carries."""
    return tuple(raised.args[0]) if raised.args else ()


def drops_answer(raised: GraphInterrupt) -> dict[str, bool]:
    """Return, by id, whether the `interrupt()` that raised this is a statement by itself.

    Nothing can read the answer to such a call. Of any other, that is not known.
    """
    stack, entry = [], raised.__traceback__
    while entry:
        stack.append((entry.tb_frame.f_code, entry.tb_lasti))
        entry = entry.tb_next
    if len(stack) < 2 or stack[-1][0] is not types.interrupt.__code__:
        return {}
    code, offset = stack[-2]
    following = next(one for one in dis.get_instructions(code) if one.offset > offset)
    return {one.id: following.opname == "POP_TOP" for one in interrupts_of(raised)}


def serialized(value: Any, serde: SerializerProtocol) -> list[str] | None:
    """Return a payload with its dates and decimals as text, or None if JSON holds it exactly."""
    if is_json(value):
        return None
    kind, data = serde.dumps_typed(value)
    return [kind, base64.b64encode(data).decode()]


def payload_of(interrupt: Interrupt, serde: SerializerProtocol) -> Any:
    """Return what was given to `interrupt()`."""
    if interrupt.serialized is None:
        return interrupt.payload
    return serde.loads_typed((interrupt.serialized[0], base64.b64decode(interrupt.serialized[1])))
