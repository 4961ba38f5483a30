"""Chooses the demo model's next message: a question, tool calls, or a report on their results.

Each pair of texts holds the English, then the Chinese. Replies are Markdown.
"""

from collections.abc import Sequence
from datetime import datetime

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolCall

from hitl.agents import demo_model, results
from hitl.agents.demo_model import Outcome, call
from hitl.agents.markdown import escape, quote
from hitl.agents.office.demo import messages, requests
from hitl.agents.office.demo.patterns import pattern
from hitl.agents.office.demo.requests import Intent, Request

_ABILITIES = (
    "I can:\n\n"
    "- record a notice: “Draft a notice: The office closes at 3 pm.”\n"
    "- send an email: “Email kim@example.com about lunch saying See you at noon.”\n"
    "- schedule a meeting: “Schedule a meeting tomorrow at 10 am about the budget”\n"
    "- look up a sample order: “Look up order 1042”\n"
    "- refund one: “Refund 80 on order 1042”\n"
    "- delete a sample customer: “Delete customer Sam Rivera”",
    "我可以：\n\n"
    "- 记录通知：“起草通知：周五下午三点下班。”\n"
    "- 发邮件：“给 kim@example.com 发邮件，主题：午餐，内容：中午见。”\n"
    "- 安排会议：“安排明天上午十点的会议，讨论预算”\n"
    "- 查询示例订单：“查询订单 1042”\n"
    "- 退款：“给订单 1042 退款 80 元”\n"
    "- 删除示例客户：“删除客户王芳”",
)
_GREETING = pattern(
    r"(?:|there|good (?:morning|afternoon|evening)|help(?: me)?|who are you|what can you do"
    r"|您好|帮助|你是谁|你?[能会](?:做|干)什么)[ .!?。！？]*"
)
_THANKS = pattern(r"(?:thanks|thank you|great|谢谢|多谢|好的)[^a-z一-鿿]*")
_QUESTIONS = {
    "text": ("What should the notice say?", "通知的内容是什么？"),
    "to": ("Which email address should it go to?", "邮件要发到哪个邮箱地址？"),
    "body": ("What should the email say?", "邮件的正文是什么？"),
    "day": (
        "On which day is the meeting? For example: tomorrow, Friday or 14 March.",
        "会议在哪一天？例如：明天、周五或 3 月 14 日。",
    ),
    "start": ("At what time does the meeting start?", "会议几点开始？"),
    "title": ("What is the meeting about?", "会议的主题是什么？"),
    "order": ("Which order? Give me its number, such as 1042.", "请告诉我订单号，例如 1042。"),
    "amount": (
        "How much should I refund? Give me one number, or say “all”.",
        "要退多少钱？请给我一个数字，或回答“全部”。",
    ),
    "customer": ("Which customer should I delete?", "要删除哪位客户？"),
}
_VERB_PHRASES = {
    "draft_notice": ("record the notice", "记录通知"),
    "send_email": ("send the email", "发送邮件"),
    "schedule_meeting": ("schedule the meeting", "安排会议"),
    "look_up_order": ("look up the order", "查询订单"),
    "refund_order": ("refund the order", "退款"),
    "delete_customer": ("delete the customer", "删除客户"),
}
_REPORTS = {
    "ran": ("{result}", "{result}"),
    "edited": ("The reviewer edited this first. {result}", "审核人先做了修改。{result}"),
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
# The arguments that a result does not repeat, and a reader of the reply would want to see.
_EDIT_LABELS = {
    "body": ("The body is now:", "正文改为："),
    "attendees": ("The attendees are now:", "参会人改为："),
    "reminder": ("The reminder is now:", "提醒改为："),
    "reason": ("The reason is now:", "原因改为："),
}


def introduction(typed: str, chinese: bool) -> str:
    """Return the reply to a message that asks for nothing that the rules know."""
    if _THANKS.fullmatch(typed):
        return ("You are welcome.", "不客气。")[chinese]
    if _GREETING.fullmatch(typed):
        lead = ("Hello. I am a demo model that follows simple rules. ", "你好，我是演示模型。")
    else:
        lead = (
            "I did not understand that: I am a demo model that follows simple rules. ",
            "我没有听懂：我是只按简单规则回答的演示模型。",
        )
    return lead[chinese] + _ABILITIES[chinese]


def withdrawn(chinese: bool) -> str:
    """Return the reply to "never mind"."""
    return ("All right, I have done nothing.", "好的，我什么都没有做。")[chinese]


def question(request: Request, chinese: bool) -> str:
    """Return the question for the argument that the request lacks."""
    return _QUESTIONS[str(request.missing)][chinese]


def skipped(request: Request, chinese: bool) -> str:
    """Say that a part of the message was not understood."""
    lead = ("I did not understand this part, so I left it:", "这一部分我没有听懂，所以没有处理：")
    return f"{lead[chinese]}\n\n{quote(request.typed)}"


def nothing_left(order: object, chinese: bool) -> str:
    """Return the reply to a refund of an order that was refunded in full."""
    return (
        f"Sample order {order} has been refunded in full, so there is nothing left to refund.",
        f"示例订单 {order} 已全额退款，没有可退的金额了。",
    )[chinese]


def report(outcome: Outcome, chinese: bool) -> str:
    """Describe the outcome of one call."""
    name = escape(outcome.name)
    action = _VERB_PHRASES.get(outcome.name, (f"run {name}", f"运行 {name}"))[chinese]
    result = escape(results.in_chinese(outcome.text) if chinese else outcome.text)
    text = _REPORTS[outcome.kind][chinese].format(action=action, result=result)
    if outcome.kind == "ran" and outcome.name not in _VERB_PHRASES:
        text = (f"I ran {name}. Its result:", f"已运行 {name}，结果是：")[chinese]
        text += f"\n\n{quote(outcome.text)}"
    if outcome.edited is not None:
        text = _REPORTS["edited"][chinese].format(result=text)
    if outcome.kind == "rejected" and outcome.text:
        text += (" Their reason:", "理由是：")[chinese]
    return "\n\n".join([text, *_quotations(outcome, chinese)])


def _quotations(outcome: Outcome, chinese: bool) -> list[str]:
    if outcome.kind in ("rejected", "answered"):
        return [quote(outcome.text)] if outcome.text else []
    if outcome.kind == "failed" or outcome.name not in _VERB_PHRASES:
        return []
    if outcome.name == "draft_notice":
        return [quote(outcome.args["text"])]
    return [
        f"{_EDIT_LABELS[name][chinese]}\n\n{quote(_shown(value, chinese))}"
        for name, value in outcome.args.items()
        if name in _EDIT_LABELS and (value or None) != (outcome.proposed.get(name) or None)
    ]


def _shown(value: object, chinese: bool) -> str:
    if isinstance(value, bool):
        return (("on", "开") if value else ("off", "关"))[chinese]
    if isinstance(value, list):
        return ", ".join(value) or ("none", "无")[chinese]
    return str(value)


def reply(messages: Sequence[BaseMessage], tools: Sequence[str]) -> AIMessage:
    """Return the next message in the conversation."""
    typed = {i: str(m.text) for i, m in enumerate(messages) if isinstance(m, HumanMessage)}
    intent = requests.follow(list(typed.values()), tools, datetime.now().astimezone().date())
    if intent.withdrawn:
        return AIMessage(withdrawn(intent.chinese))
    if not any(request.tool for request in intent.requests):
        said = " ".join(request.typed for request in intent.requests)
        return AIMessage(introduction(said, intent.chinese))
    if intent.incomplete:
        return AIMessage(question(intent.incomplete, intent.chinese))
    return _call_or_report(intent, demo_model.rounds(messages[max(typed) :]))


def _call_or_report(intent: Intent, rounds: list[list[Outcome]]) -> AIMessage:
    orders = list(dict.fromkeys(r.args["order"] for r in intent.requests if _refunds_the_rest(r)))
    if orders and not rounds:
        return AIMessage("", tool_calls=[call("look_up_order", {"order": n}) for n in orders])
    looked_up = {found.args["order"]: found for found in rounds.pop(0)} if orders else {}
    steps = [_step(request, looked_up, intent.chinese) for request in intent.requests]
    if not rounds and (calls := [step for step in steps if not isinstance(step, str)]):
        return AIMessage("", tool_calls=calls)
    reports = (report(outcome, intent.chinese) for outcome in (rounds or [[]])[0])
    paragraphs = [step if isinstance(step, str) else next(reports, "") for step in steps]
    return AIMessage("\n\n".join(paragraphs))


def _step(request: Request, looked_up: dict[object, Outcome], chinese: bool) -> ToolCall | str:
    """Return the call that serves the request, or what to say when none is needed or possible."""
    if request.tool is None:
        return skipped(request, chinese)
    args = request.args
    if request.literal:
        return call(request.tool, args)
    if request.tool == "send_email" and "subject" not in args:
        args = {"to": args["to"], "subject": messages.subject_from(str(args["body"]))} | args
    found = looked_up.get(args.get("order"))
    if found and request.tool == "look_up_order":
        return report(found, chinese)
    if found and _refunds_the_rest(request):
        if not (facts := results.parse(results.ORDER_FOUND, found.text)):
            return report(found, chinese)
        if not float(facts["left"]):
            return nothing_left(args["order"], chinese)
        args = {"order": args["order"], "amount": float(facts["left"])} | args
    return call(request.tool, args)


def _refunds_the_rest(request: Request) -> bool:
    return request.tool == "refund_order" and not request.literal and "amount" not in request.args
