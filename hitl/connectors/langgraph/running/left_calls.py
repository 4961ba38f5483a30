"""Reviews the calls on which a graph has ended, and starts it again with the answers.

Such a call is left for a front end to carry out, or it is one that the model's provider makes
itself once it is approved. The guard sees neither.
"""

from typing import Any

import sqlalchemy as sa
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage
from langgraph.types import StateSnapshot

from hitl.connectors.langgraph.messages import latest_replies, messages_of, proposals
from hitl.connectors.langgraph.running import pauses, state_edits
from hitl.connectors.langgraph.running.streaming import GraphStream
from hitl.connectors.langgraph.tools.tool_hook import as_message
from hitl.connectors.langgraph.transcript import content, recorder
from hitl.db import actions, entries
from hitl.db.actions import DecidedAction
from hitl.db.reviews import NewReview
from hitl.domain.decisions import Reject
from hitl.domain.events import Event
from hitl.domain.records import Outcome
from hitl.domain.review import Interrupt, StoredAction, StoredReview
from hitl.domain.values import structured, title_of
from hitl.forms.masking import SecretMask
from hitl.runs.connector import NotResumed
from hitl.runs.guard import substitutes

# The formats of their interrupts, which the desk makes up. Stored reviews hold these names.
LEFT, HOSTED = "left_call", "hosted_call"
_ANSWERS = "hitl-answers-"  # begins the id of a message that answers the provider


async def review_of(stream: GraphStream, state: StateSnapshot) -> NewReview | None:
    """Return the review of a finished graph's open calls. One that takes no answer gets a line."""
    history = messages_of(state.values)
    if not history or not isinstance(last := history[-1], AIMessage) or content.is_hidden(last):
        return None
    decided = {one.action.proposal for one in stream.guard.decisions}
    calls = [call for call in proposals(history) if call.key not in decided]
    writers = await state_edits.last_nodes(stream, state) if calls else []
    tools = [stream.agent.tools.find(call.name, None) for call in calls]
    # Where another node holds the tool, the graph could have run it, and chose to end.
    is_own = any(place.node not in writers for tool in tools if tool for place in tool.places)
    if is_own or stream.agent.start_form is not None:
        for call, tool in zip(calls, tools, strict=True):
            text = Event("call_not_made", action=title_of(call.name))
            args = SecretMask(tool.schema if tool else None, call.args).shown
            await _say(stream, "tool", text, call.key, name=call.name, args=args, state="not_run")
        return None
    asked = [(HOSTED, one, _hosted_action(stream, one)) for one in _requests(last)]
    for call, tool in zip(calls, tools, strict=True):
        event, schema = Event("left_call"), tool.schema if tool else None
        shown = call.name, str(event), call.args, schema, ["reject", "respond"]
        action = StoredAction("tool", *shown, proposal=call.key, description_event=event)
        asked.append((LEFT, {"id": call.id, "name": call.name, "args": call.args}, action))
    if not asked:
        return None
    return NewReview(
        [pauses.within_limits(action, len(asked)) for _, _, action in asked],
        [
            Interrupt(f"{name}:{at}", name, 1, payload)
            for at, (name, payload, _) in enumerate(asked)
        ],
        [],
        state.config["configurable"].get("checkpoint_id"),
        stream.agent.build,
        latest_replies(state.values),
    )


async def resume(
    stream: GraphStream, review: StoredReview, state: StateSnapshot, has_begun: bool
) -> NotResumed | None:
    """Start the graph with the answers. An approval goes to the provider at most once."""
    decided = [one for one in stream.guard.decisions if one.review_id == review.id]
    pairs = list(zip(review.interrupts, decided, strict=True))
    if all(asked.format == LEFT and isinstance(one.decision, Reject) for asked, one in pairs):
        return NotResumed()
    hosted = {asked.payload["id"]: one for asked, one in pairs if asked.format == HOSTED}
    approved = {request: one for request, one in hosted.items() if one.goes_on}
    step: Any = None
    if not has_begun:
        answers: list[BaseMessage] = []
        for call, one in ((asked.payload, one) for asked, one in pairs if asked.format == LEFT):
            result = substitutes.declined(one, call["id"])
            answers.append(
                as_message(result, call["name"], call["id"], f"{one.action.proposal}:closed")
            )
        if hosted:
            said = {request: one.goes_on for request, one in hosted.items()}
            answers.append(_answers(said, _ANSWERS + review.id))
        step = {"messages": answers}
    elif approved and (refusals := closing(messages_of(state.values))):
        step = {"messages": refusals}
        for request, one in approved.items():
            doubt = Event("hosted_call_in_doubt", action=one.action.title)
            await _say(stream, "error", doubt, request)
    elif await pauses.at_breakpoints(stream, state):
        return None
    await stream.context.note_resumed()
    await stream.stream_until_pause(step)
    if approved:
        history = messages_of((await stream.state()).values)
        await stream.context.write(
            lambda tx: _note_outcomes(tx, stream.thread.id, approved, history)
        )
    return None


def closing(history: list[BaseMessage]) -> list[BaseMessage]:
    """Return the message that refuses the provider's open requests, which it insists on.

    An approval that has had no reply may have been acted on, so a refusal takes its place.
    """
    if not history:
        return []
    last = history[-1]
    if (last.id or "").startswith(_ANSWERS):
        requests = [block["approval_request_id"] for block in _own_blocks(last)]
        return [_answers(dict.fromkeys(requests, False), last.id)]
    refused = {request["id"]: False for request in _requests(last)}
    return [_answers(refused, f"{_ANSWERS}{last.id}")] if refused else []


def _own_blocks(message: BaseMessage) -> list[dict[str, Any]]:
    """Return the content blocks for which LangChain has no standard type."""
    return [block["value"] for block in message.content_blocks if block["type"] == "non_standard"]


def _requests(message: BaseMessage) -> list[dict[str, Any]]:
    return [one for one in _own_blocks(message) if one.get("type") == "mcp_approval_request"]


def _hosted_action(stream: GraphStream, request: dict[str, Any]) -> StoredAction:
    text = str(request.get("arguments") or "{}")
    args = found if isinstance(found := structured(text), dict) else {"arguments": text}
    event = Event("hosted_call", server=str(request.get("server_label")))
    allowed = ["reject"] if stream.thread.rehearsal else ["approve", "reject"]
    name = str(request.get("name"))
    return StoredAction("tool", name, str(event), args, None, allowed, description_event=event)


def _answers(approvals: dict[str, bool], message_id: str | None) -> HumanMessage:
    blocks: list[str | dict[Any, Any]] = [
        {"type": "mcp_approval_response", "approval_request_id": request, "approve": approve}
        for request, approve in approvals.items()
    ]
    return HumanMessage(blocks, id=message_id)


def _note_outcomes(
    tx: sa.Connection,
    thread_id: str,
    approved: dict[str, DecidedAction],
    history: list[BaseMessage],
) -> None:
    """Record what the provider has reported of each call that was approved."""
    blocks: list[Any] = [
        block for one in history if one.type == "ai" for block in one.content_blocks
    ]
    made = {b.get("extras", {}).get("approval_request_id"): b.get("id") for b in blocks}
    results = {b["tool_call_id"]: b for b in blocks if b["type"] == "server_tool_result"}
    for request, one in approved.items():
        result = results.get(made.get(request), {})
        key = recorder.hosted_key(tx, thread_id, str(made.get(request)))
        if entries.find(tx, thread_id, key):
            entries.amend(tx, thread_id, key, in_decision=True)
        outcomes: dict[str, Outcome] = {"success": "succeeded", "error": "failed"}
        text = result.get("output") or result.get("extras", {}).get("error")
        outcome = outcomes.get(result.get("status", ""), "unknown")
        actions.note_outcome(tx, one, outcome, str(text) if text else None)


async def _say(stream: GraphStream, role: Any, text: Event, about: str, **details: Any) -> None:
    thread_id, key = stream.thread.id, f"left:{about}"
    await stream.context.write(
        lambda tx: entries.add(tx, thread_id, role, text, key=key, **details)
    )
