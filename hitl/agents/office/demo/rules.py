"""Decides the demo model's next step: ask, look an order up, call the tools, or report."""

from collections.abc import Sequence
from datetime import datetime

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolCall

from hitl.agents.demo import outcomes
from hitl.agents.demo.model import call
from hitl.agents.demo.outcomes import Outcome
from hitl.agents.office import results
from hitl.agents.office.demo import dialogue, replies, writing
from hitl.agents.office.demo.dialogue import Turn
from hitl.agents.office.demo.requests import Request


def reply(messages: Sequence[BaseMessage], tools: Sequence[str]) -> AIMessage:
    """The next message in the conversation."""
    typed = {i: str(m.text) for i, m in enumerate(messages) if isinstance(m, HumanMessage)}
    turn = dialogue.follow(list(typed.values()), tools, datetime.now().astimezone().date())
    if turn.withdrawn:
        return AIMessage(replies.withdrawn(turn.chinese))
    if not any(request.tool for request in turn.requests):
        said = " ".join(request.typed for request in turn.requests)
        return AIMessage(replies.introduction(said, turn.chinese))
    if turn.incomplete:
        return AIMessage(replies.question(turn.incomplete, turn.chinese))
    return _work(turn, outcomes.rounds(messages[max(typed) :]))


def _work(turn: Turn, rounds: list[list[Outcome]]) -> AIMessage:
    orders = list(dict.fromkeys(r.args["order"] for r in turn.requests if _refunds_the_rest(r)))
    if orders and not rounds:
        return AIMessage("", tool_calls=[call("look_up_order", {"order": n}) for n in orders])
    looked_up = {found.args["order"]: found for found in rounds.pop(0)} if orders else {}
    steps = [_step(request, looked_up, turn.chinese) for request in turn.requests]
    if not rounds and (calls := [step for step in steps if not isinstance(step, str)]):
        return AIMessage("", tool_calls=calls)
    reports = (replies.report(outcome, turn.chinese) for outcome in (rounds or [[]])[0])
    paragraphs = [step if isinstance(step, str) else next(reports, "") for step in steps]
    return AIMessage("\n\n".join(paragraphs))


def _step(request: Request, looked_up: dict[object, Outcome], chinese: bool) -> ToolCall | str:
    """The call that serves the request, or what to say when none is needed or possible."""
    if request.tool is None:
        return replies.skipped(request, chinese)
    args = request.args
    if request.literal:
        return call(request.tool, args)
    if request.tool == "send_email" and "subject" not in args:
        args = {"to": args["to"], "subject": writing.subject_from(str(args["body"]))} | args
    found = looked_up.get(args.get("order"))
    if found and request.tool == "look_up_order":
        return replies.report(found, chinese)
    if found and _refunds_the_rest(request):
        if not (facts := results.ORDER_FOUND.read(found.text)):
            return replies.report(found, chinese)
        if not float(facts["left"]):
            return replies.nothing_left(args["order"], chinese)
        args = {"order": args["order"], "amount": float(facts["left"])} | args
    return call(request.tool, args)


def _refunds_the_rest(request: Request) -> bool:
    return request.tool == "refund_order" and not request.literal and "amount" not in request.args
