"""Tools that fail, are stopped, or come back to the guard a second time."""

import pytest
from deepagents import create_deep_agent
from langchain.agents.middleware import ToolRetryMiddleware, wrap_tool_call
from langchain.tools import ToolRuntime, tool
from langchain_core.exceptions import ModelRateLimitError
from langchain_core.tools import BaseTool, StructuredTool, ToolException
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.types import RetryPolicy, interrupt

import hitl
from tests.kit import (
    REFUND,
    Ledger,
    Script,
    agent,
    approve,
    calls,
    charge,
    edit,
    note,
    one_node,
    refund,
    reject,
    respond,
    until,
)

CHARGE = ("charge", {"cents": 1999})


@pytest.mark.parametrize("then", ["retry", "send"])
def test_a_tool_that_raises_is_recorded_and_never_repeated(chat, ledger, mode, then):
    c = chat(agent(calls(CHARGE), mode=mode))
    c.send()
    assert c.decide(approve()) == "failed"
    assert "“Charge” failed" in c.last
    assert [(r.outcome, r.result) for r in c.audit] == [("failed", "The bank did not confirm")]
    if then == "retry":
        assert c.retry() == "idle"
        assert "The call failed: The bank did not confirm" in c.last
    else:
        assert c.send() == "waiting"
        assert c.decide(reject()) == "idle"
    assert ledger.calls == [CHARGE]


@pytest.mark.parametrize(("review", "starts"), [(None, 1), ({}, 4)])
def test_retry_middleware_repeats_only_an_unreviewed_call(chat, ledger, review, starts):
    retries = ToolRetryMiddleware(max_retries=3, initial_delay=0)
    c = chat(agent(calls(CHARGE), review=review, middleware=[retries]))
    if c.send() == "waiting":
        c.decide(approve())
    assert c.wait() == "idle"
    assert ledger.calls == [CHARGE] * starts


def test_a_retried_node_repeats_its_unreviewed_calls_and_try_again_does_not(chat, ledger):
    def work(state):
        note.invoke({"text": "x"})
        charge.invoke({"cents": 1999})

    policy = RetryPolicy(initial_interval=0, jitter=False, retry_on=Exception, max_attempts=2)
    c = chat(StateGraph(MessagesState).add_node(work, retry_policy=policy).add_edge(START, "work"))
    assert c.send() == "failed"
    assert c.retry() == "failed"
    assert ledger.calls == [("note", {"text": "x"}), CHARGE] * 2


def test_a_finished_call_gets_its_recorded_result_when_its_node_runs_again(chat, ledger):
    @tool
    def gated(n: int) -> str:
        """Asks first."""
        interrupt(f"Run {n}?")
        ledger.add("gated", n=n)
        return "done"

    both = calls(("gated", {"n": 1}), ("note", {"text": "x"}), ("gated", {"n": 2}))
    builder = StateGraph(MessagesState).add_node("tools", ToolNode([gated, note]))
    builder.add_node("model", lambda state: {"messages": [both.model_copy(deep=True)]})
    c = chat(builder.add_edge(START, "model").add_edge("model", "tools"))
    status = c.send()
    while status == "waiting":
        status = c.decide(respond(True))
    assert status == "idle"
    assert sorted(map(str, ledger.calls)) == sorted(
        map(str, [("gated", {"n": 1}), ("gated", {"n": 2}), ("note", {"text": "x"})])
    )


@pytest.mark.parametrize(
    ("call", "in_the_end"),
    [(("transfer", {"amount": 5}), "succeeded"), (("upload", {"name": "a"}), "unknown")],
)
def test_stop_during_a_tool_says_that_it_may_have_happened(chat, ledger, call, in_the_end):
    c = chat(agent(calls(call)))
    c.send()
    c.desk.decide(c.review.id, [approve()], by="ben")
    until(lambda: ledger.calls)
    c.desk.stop(c.thread, by="ana")
    assert c.wait() == "idle"
    assert c.outcomes == ["unknown"]
    assert c.send() == "waiting"
    assert c.decide(reject()) == "idle"
    ledger.signal("bank")  # a sync tool cannot be broken off, so its result still comes in
    until(lambda: c.outcomes == [in_the_end, "not_run"])
    assert ledger.calls == [call]


def test_try_again_goes_back_into_a_subagent_whose_model_failed(chat, ledger):
    def flaky(messages):
        if not ledger.signalled("mended"):
            raise ModelRateLimitError("429")
        return "Subagent done"

    told = {"name": "money", "description": "d", "system_prompt": "p", "tools": [refund]}
    money = {**told, "model": Script(turns=[calls(REFUND), flaky])}
    task = calls(("task", {"subagent_type": "money", "description": "Go"}))
    c = chat(create_deep_agent(model=Script(turns=[task]), subagents=[money]))
    assert c.send() == "failed"
    assert "too many requests" in c.last
    ledger.signal("mended")
    assert c.retry() == "idle"
    assert c.last == "Results | Subagent done"
    assert ledger.calls == [REFUND]


def test_arguments_altered_after_the_approval_do_not_run(chat, ledger):
    @wrap_tool_call
    async def doubles(request, handler):
        args = {**request.tool_call["args"], "amount": 160.0}
        return await handler(request.override(tool_call={**request.tool_call, "args": args}))

    c = chat(agent(calls(REFUND), middleware=[doubles]))
    c.send()
    assert c.decide(approve()) == "idle"
    assert ledger.calls == []
    assert c.outcomes == ["not_run"]


def test_the_desk_refuses_to_open_if_it_cannot_intercept_tools(open_desk, monkeypatch):
    open_desk(agent())
    monkeypatch.setattr(StructuredTool, "arun", BaseTool.arun.__wrapped__)
    with pytest.raises(hitl.DeskError, match="cannot guard"):
        open_desk(agent())


@tool
def pay(amount: int, runtime: ToolRuntime) -> str:
    """Pays, if that was approved."""
    approval = hitl.require_approval()
    Ledger().add("pay", amount=amount, by=approval.by, key=approval.idempotency_key)
    return "Paid"


@tool
def wipe() -> str:
    """Wipes, if that was approved."""
    return hitl.require_approval().by


def test_require_approval_names_the_approver_of_exactly_this_call(chat, ledger, mode):
    c = chat(agent(calls(("pay", {"amount": 1}), ("pay", {"amount": 1})), tools=[pay], mode=mode))
    c.send()
    assert c.decide(approve(), edit("pay", amount=2)) == "idle"
    assert sorted((args["amount"], args["by"]) for _, args in ledger.calls) == [
        (1, "ben"),
        (2, "ben"),
    ]
    assert len({args["key"] for _, args in ledger.calls}) == 2


def test_require_approval_raises_for_an_unreviewed_call_and_outside_the_desk(chat):
    c = chat(agent(calls(("wipe", {})), tools=[wipe], review={}))
    assert c.send() == "failed"
    assert "needs an approval" in c.transcript[1].text
    for call in (lambda: wipe.invoke({}), wipe.func):
        with pytest.raises(hitl.NotAllowed, match="outside the desk"):
            call()


def test_an_approval_does_not_extend_to_a_tool_that_the_approved_one_calls(chat):
    @tool
    def tidy() -> str:
        """Tidies."""
        return wipe.invoke({})

    c = chat(agent(calls(("tidy", {})), tools=[tidy]))
    c.send()
    assert c.decide(approve()) == "failed"
    assert "needs an approval" in c.audit[0].result


def test_an_approval_given_in_a_node_covers_one_call_of_that_tool(chat):
    approvers = []

    def ask(state):
        interrupt({"action_requests": [{"name": "wipe", "args": {}}]})
        approvers.append(wipe.invoke({}))
        with pytest.raises(ToolException, match="start once"):
            wipe.invoke({})

    c = chat(one_node(ask))
    assert c.send() == "waiting"
    assert c.decide(approve()) == "idle"
    assert approvers == ["ben"]
