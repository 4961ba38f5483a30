"""Chooses the demo model's next message: tool calls, a report on them, or what it can do.

Each pair of texts holds the English, then the Chinese. Replies are Markdown.
"""

from collections.abc import Sequence
from datetime import datetime

from langchain_core.messages import AIMessage, BaseMessage
from pydantic import ValidationError

from hitl.agents import demo_model
from hitl.agents.demo_model import Outcome, call
from hitl.agents.markdown import escape, quote
from hitl.agents.office import demo_requests, forms
from hitl.agents.office.tools import REVIEW_ABOVE, Order, is_small_refund
from hitl.i18n import _

_FORMS = (
    "I have done nothing. I am a demo model, and follow only these forms, one in each message:\n\n"
    "- “Draft a notice: The office closes at 3 pm.”\n"
    "- “Email kim@example.com about lunch saying See you at noon.”\n"
    "- “Schedule a meeting tomorrow at 10 am about the budget”\n"
    "- “Look up order 1042”\n"
    "- “Refund 80 on order 1042”\n"
    "- “Delete customer Sam Rivera”",
    "我什么都没有做。我是演示模型，只能照下面的句式办事，每条消息一件：\n\n"
    "- “起草通知：周五下午三点下班。”\n"
    "- “给 kim@example.com 发邮件，主题：午餐，内容：中午见。”\n"
    "- “安排明天上午十点的会议，讨论预算”\n"
    "- “查询订单 1042”\n"
    "- “给订单 1042 退款 80 元”\n"
    "- “删除客户王芳”",
)
_ACTIONS = {
    "draft_notice": ("record the notice", "记录通知"),
    "send_email": ("send the email", "发送邮件"),
    "schedule_meeting": ("schedule the meeting", "安排会议"),
    "look_up_order": ("look up the order", "查询订单"),
    "refund_order": ("refund the order", "退款"),
    "delete_customer": ("delete the customer", "删除客户"),
}
_REPORTS = {
    "ran": ("{result}", "{result}"),
    "failed": ("I could not {action}. {result}", "未能{action}。{result}"),
    "rejected": (
        "The reviewer rejected this, so I did not {action}.",
        "审核人拒绝了，所以我没有{action}。",
    ),
    "answered": (
        "I did not {action}. The reviewer answered instead:",
        "我没有{action}。审核人的答复是：",
    ),
}
_SMALL_REFUND = (
    f" I ask for approval only when a refund is above {REVIEW_ABOVE}.",
    f"退款超过 {REVIEW_ABOVE} 时，我才会请求批准。",
)


def reply(messages: Sequence[BaseMessage], tools: Sequence[str]) -> AIMessage:
    """Return the next message in the conversation."""
    typed = next((m.text for m in reversed(messages) if m.type == "human"), "")
    chinese, outcomes = forms.asked_in_chinese(messages), demo_model.outcomes(messages)
    requests = demo_requests.read(typed, tools, datetime.now().astimezone().date())
    refunds_the_rest = not demo_requests.exact_call(typed, tools) and any(
        name == "refund_order" and "amount" not in args for name, args in requests
    )
    if not outcomes:
        if refunds_the_rest:
            requests = [("look_up_order", requests[0][1])]
        calls = [call(name, args) for name, args in requests]
        return AIMessage("" if calls else _FORMS[chinese], tool_calls=calls)
    order = _order(outcomes[0])
    if refunds_the_rest and order and order.amount_left and outcomes[0].edited is None:
        args = {**requests[0][1], "amount": order.amount_left}
        return AIMessage("", tool_calls=[call("refund_order", args)])
    with forms.in_language_of(messages):
        return AIMessage("\n\n".join(report(outcome, chinese) for outcome in outcomes))


def report(outcome: Outcome, chinese: bool) -> str:
    """Describe the outcome of one call."""
    name, order = escape(outcome.name), _order(outcome)
    action = _ACTIONS.get(outcome.name, (f"run {name}", f"运行 {name}"))[chinese]
    result = escape(_describe(order) if order else outcome.text)
    text, quoted = _REPORTS[outcome.kind][chinese].format(action=action, result=result), ""
    if outcome.kind in ("rejected", "answered"):
        quoted = outcome.text
        text += (
            (" Their reason:", "理由是：")[chinese] if outcome.kind == "rejected" and quoted else ""
        )
    elif outcome.kind == "ran" and outcome.name not in _ACTIONS:
        text, quoted = (
            (f"I ran {name}. Its result:", f"已运行 {name}，结果是：")[chinese],
            outcome.text,
        )
    elif outcome.kind == "ran" and outcome.name == "draft_notice":
        quoted = str(outcome.args.get("text", ""))
    elif outcome.kind == "ran" and outcome.name == "refund_order":
        text += _SMALL_REFUND[chinese] if is_small_refund(outcome.proposed) else ""
    if outcome.edited is not None:
        text = ("The reviewer edited this first. ", "审核人先做了修改。")[chinese] + text
    return f"{text}\n\n{quote(quoted)}" if quoted else text


def _order(outcome: Outcome) -> Order | None:
    """Return the order that a look-up found. In the Lab, a person may have typed any result."""
    try:
        found = (outcome.name, outcome.kind) == ("look_up_order", "ran")
        return Order.model_validate_json(outcome.text) if found else None
    except ValidationError:
        return None


def _describe(order: Order) -> str:
    return _(
        "Sample order {order} ({item}) for {customer}: {paid} paid, {refunded} refunded, "
        "{left} can still be refunded.",
        order=order.order,
        item=_(order.item),
        customer=order.customer or _("a deleted customer"),
        paid=f"{order.amount_paid:.2f}",
        refunded=f"{order.amount_refunded:.2f}",
        left=f"{order.amount_left:.2f}",
    )
