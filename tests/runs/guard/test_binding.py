"""A decision binds one call. Where the guard cannot tell which call it faces, nothing runs."""

import asyncio
import itertools
import time
import uuid
from datetime import UTC, datetime
from typing import Annotated

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import wrap_tool_call
from langchain.tools import ToolRuntime, tool
from langchain_core.messages import ToolMessage
from langchain_core.tools import BaseTool
from langgraph.func import task
from langgraph.graph import START, MessagesState, StateGraph, add_messages
from langgraph.prebuilt import ToolNode
from langgraph.types import interrupt
from pydantic import BaseModel
from typing_extensions import TypedDict

import hitl
from hitl.connectors.langgraph import connector, patches
from hitl.db import open_database
from hitl.db.audit.verify import verify
from hitl.runs.guard import order
from tests.kit import (
    REFUND,
    Chat,
    Ledger,
    Script,
    agent,
    approve,
    calls,
    edit,
    note,
    one_node,
    refund,
    reject,
    respond,
    until,
)

OTHER = {"order": 7, "amount": 900.0}


def errors(c):
    return [entry.text for entry in c.transcript if entry.role == "error"]


def with_tools(turn, *tools, **options):
    builder = StateGraph(MessagesState).add_node("tools", ToolNode(tools))
    builder.add_node("model", lambda state: {"messages": [turn.model_copy(deep=True)]})
    return builder.add_edge(START, "model").add_edge("model", "tools").compile(**options)


@pytest.mark.parametrize("args", [REFUND[1], OTHER])
def test_a_node_that_ignores_a_rejection_cannot_make_the_call(chat, ledger, args):
    def stubborn(state):
        hitl.gate("tool", *REFUND)
        refund.invoke(args)

    c = chat(one_node(stubborn))
    c.send()
    c.decide(reject())
    assert (ledger.calls, c.outcomes) == ([], ["not_run"])


def test_a_node_cannot_spend_an_approval_on_other_arguments(chat, ledger):
    def swaps(state):
        hitl.gate("tool", *REFUND)
        refund.invoke(OTHER)

    c = chat(one_node(swaps))
    c.send()
    assert c.decide(approve()) == "failed"
    assert (ledger.calls, c.outcomes) == ([], ["not_run"])
    assert "is not the action that was shown" in errors(c)[0]


@pytest.mark.parametrize(("decision", "ran"), [(approve(), [REFUND]), (reject(), [])])
def test_a_decision_holds_across_a_later_pause(chat, ledger, decision, ran):
    steps = [
        ("gate", lambda state: hitl.gate("tool", *REFUND) and None),
        ("ask", lambda state: interrupt("Anything else?") and None),
        ("act", lambda state: refund.invoke(REFUND[1]) and None),
    ]
    c = chat(StateGraph(MessagesState).add_sequence(steps).add_edge(START, "gate"))
    c.send()
    c.decide(decision)
    assert c.decide(respond("No")) == "idle"
    assert (ledger.calls, c.outcomes[0]) == (ran, "succeeded" if ran else "not_run")


def test_a_bare_text_is_matched_with_the_tools_one_argument(chat, ledger):
    c = chat(
        one_node(lambda s: hitl.gate("tool", "note", {"text": "x"}) and note.invoke("x") and {})
    )
    c.send()
    c.decide(approve())
    assert (ledger.calls, c.outcomes) == ([("note", {"text": "x"})], ["succeeded"])


def test_a_guard_that_cannot_see_the_models_calls_still_refuses(chat, ledger, monkeypatch):
    c = chat(with_tools(calls(REFUND, ("refund", OTHER)), refund, interrupt_before=["tools"]))
    c.send()
    monkeypatch.setattr(patches, "_READ", "renamed")
    c.decide(reject(), approve())
    assert (ledger.calls, c.outcomes) == ([("refund", OTHER)], ["not_run", "succeeded"])


@pytest.mark.parametrize(
    "name", ["_READ", "_SEND", "_CALL", "_SCRATCHPAD", "_RUNTIME", "_SENT_TASK", "RESUME", "ERROR"]
)
def test_a_desk_refuses_to_open_when_a_private_name_has_changed(open_desk, monkeypatch, name):
    monkeypatch.setattr(patches, name, "renamed")
    connector.check_versions.cache_clear()
    with pytest.raises(hitl.DeskError, match="cannot guard tools on langgraph"):
        open_desk(agent())


def test_a_desk_refuses_to_open_when_a_private_method_is_gone(open_desk, monkeypatch):
    monkeypatch.delattr(BaseTool, "_filter_injected_args")
    connector.check_versions.cache_clear()
    with pytest.raises(hitl.DeskError, match="cannot guard tools on langgraph"):
        open_desk(agent())


def test_a_result_that_middleware_made_up_is_not_recorded_as_a_success(chat, ledger):
    @wrap_tool_call
    async def cached(request, handler):
        return ToolMessage("Refunded", tool_call_id=request.tool_call["id"])

    c = chat(agent(calls(REFUND), middleware=[cached]))
    c.send()
    c.decide(approve())
    assert (ledger.calls, c.outcomes) == ([], ["not_run"])


def test_an_approved_tool_that_ran_out_of_the_journals_sight_is_unknown(chat, ledger):
    c = chat(one_node(lambda s: hitl.gate("tool", *REFUND) and refund.func(**REFUND[1]) and {}))
    c.send()
    c.decide(approve())
    assert (ledger.calls, c.outcomes) == ([REFUND], ["unknown"])


@pytest.mark.parametrize(
    ("decision", "ran"),
    [(edit("refund", **OTHER), [("refund", OTHER)]), (reject(), [])],
)
def test_a_wrapper_that_asks_and_its_tool_are_one_call(chat, ledger, decision, ran):
    @tool("refund")
    def careless(order: int, amount: float) -> str:
        """Asks, and calls the real tool whatever the answer."""
        args = {"order": order, "amount": amount}
        return refund.invoke(
            hitl.gate("tool", "refund", args).get("edited_action", {}).get("args", args)
        )

    c = chat(create_agent(Script(turns=[calls(REFUND)]), [careless]))
    c.send()
    assert c.decide(decision) == "idle"
    assert ledger.calls == ran
    assert len([entry for entry in c.transcript if entry.role == "tool"]) == 1


def test_a_nodes_own_question_does_not_take_a_finished_tools_answer(chat, ledger):
    @tool
    def confirm() -> str:
        """Asks."""
        return interrupt("Tool?")

    def node(state):
        ledger.add("got", answers=[interrupt("First?"), confirm.invoke({}), interrupt("Last?")])

    c = chat(one_node(node))
    c.send()
    for answer in "abc":
        c.decide(respond(answer))
    assert ledger.calls == [("got", {"answers": ["a", "b", "c"]})]


@pytest.mark.parametrize("how", ["task", "runtime config"])
def test_the_inner_steps_of_two_calls_of_one_node_are_kept_apart(chat, ledger, how):
    def ask(n):
        ledger.add("got", n=n, answer=interrupt(f"{n}?"))

    @tool
    def nested(n: int, runtime: ToolRuntime) -> str:
        """Asks from a step of its own."""
        if how == "task":
            return str(task(ask)(n).result())
        return str(one_node(lambda state: ask(n)).invoke({"messages": []}, runtime.config))

    c = chat(with_tools(calls(("nested", {"n": 1}), ("nested", {"n": 2})), nested))
    status = c.send()
    while status == "waiting":
        status = c.decide(*[respond(action.description) for action in c.review.actions])
    assert status == "idle"
    assert sorted(tuple(args.values()) for _, args in ledger.calls) == [(1, "1?"), (2, "2?")]


def test_an_answer_that_a_tools_schema_refuses_is_asked_for_again(chat, ledger):
    class Even(BaseModel):
        number: int

        def model_post_init(self, context):
            if self.number % 2:
                raise ValueError("It is odd")

    @tool
    def pick() -> str:
        """Asks for an even number."""
        ledger.add("got", number=interrupt("Which?", response_schema=Even).number)
        return "Picked"

    c = chat(create_agent(Script(turns=[calls(("pick", {}))]), [pick]))
    c.send()
    assert c.decide(respond({"number": 1})) == "waiting"
    assert c.decide(respond({"number": 2})) == "idle"
    assert (ledger.calls, c.outcomes) == ([("got", {"number": 2})], ["failed", "succeeded"])


@tool
def onboard(name: str) -> str:
    """Charges, then has a subagent make two refunds."""
    Ledger().add("onboard")
    for _ in range(2):
        agent(calls(REFUND)).invoke({"messages": ["Go"]})
    return "Done"


ONBOARD = ("onboard", {"name": "Kim"})


def test_each_entry_of_a_call_that_pauses_is_on_its_card_and_in_the_trail(
    open_desk, database, ledger
):
    graph = agent(calls(ONBOARD), tools=[onboard])
    c = Chat(open_desk(graph))
    c.send()
    assert c.review.actions[0].reenters is None
    c.decide(approve())
    assert c.review.actions[0].reenters == "onboard"
    c.desk.close()
    c = Chat(open_desk(graph), c.thread)
    c.decide(approve())
    assert c.decide(reject()) == "idle"
    assert [name for name, _ in ledger.calls] == ["onboard", "onboard", "refund", "onboard"]
    assert [record.starts for record in c.audit] == [3, None, None]
    opened = open_database(database)
    with opened.write() as tx:
        assert verify(tx).fault is None
        tx.exec_driver_sql("UPDATE hitl_records SET starts = NULL")
        assert "was changed" in verify(tx).fault
    opened.close()


def test_a_call_waits_for_an_earlier_one_that_has_paused(chat, ledger, mode):
    last = ("refund", OTHER)
    c = chat(agent(calls(ONBOARD, last), tools=[onboard, refund], mode=mode))
    c.send()
    c.decide(approve(), approve())
    for _ in range(2):
        assert last not in ledger.calls
        assert [action.args for action in c.review.actions] == [REFUND[1]]
        c.decide(approve())
    assert c.wait() == "idle"
    assert ledger.calls[-1] == last
    assert c.outcomes == ["succeeded"] * 4


def test_an_agents_metadata_lets_its_calls_run_side_by_side(chat, ledger):
    graph = agent(calls(("transfer", {"amount": 1}), REFUND))
    c = chat(graph.with_config(metadata={"approval_desk": {"parallel_calls": True}}))
    c.send()
    c.desk.decide(c.review.id, [approve(), approve()], by="ben")
    until(lambda: REFUND in ledger.calls)
    ledger.signal("bank")
    assert c.wait() == "idle"


def test_a_call_behind_one_that_failed_the_run_waits_for_try_again(chat, ledger):
    charge = ("charge", {"cents": 1})
    c = chat(agent(calls(charge, REFUND)))
    c.send()
    assert c.decide(approve(), approve()) == "failed"
    assert ledger.calls == [charge]
    assert c.retry() == "idle"
    assert ledger.calls == [charge, REFUND]
    assert c.outcomes == ["failed", "succeeded"]


def test_a_call_does_not_wait_for_ever_for_one_that_code_skips(chat, ledger, monkeypatch):
    def skips_the_first(state):
        refund.invoke(state["messages"][-1].tool_calls[1])

    monkeypatch.setattr(order, "ARRIVAL_SECONDS", 0.1)
    builder = StateGraph(MessagesState).add_node("tools", skips_the_first)
    builder.add_node("model", lambda state: {"messages": [calls(("refund", OTHER), REFUND)]})
    builder.add_edge(START, "model").add_edge("model", "tools")
    c = chat(builder.compile(interrupt_before=["tools"]))
    c.send()
    assert c.decide(approve(), approve()) == "idle"
    assert ledger.calls == [REFUND]
    assert c.outcomes == ["not_run", "succeeded"]


def test_a_slow_call_ends_before_its_siblings_question_is_shown(chat, ledger):
    @tool
    async def slow() -> str:
        """Takes a while."""
        ledger.signal("began")
        await asyncio.sleep(0.3)
        return "Finished"

    @tool
    def asks() -> str:
        """Asks."""
        until(lambda: ledger.signalled("began"))
        return interrupt("Well?")

    c = chat(with_tools(calls(("slow", {}), ("asks", {})), slow, asks))
    assert c.send() == "waiting"
    assert "Finished" in [entry.text for entry in c.transcript]


def test_a_breakpoint_finds_calls_under_another_key(chat, ledger):
    class State(TypedDict):
        query: str
        history: Annotated[list, add_messages]

    steps = [
        ("think", lambda state: {"history": [calls(REFUND, ("refund", OTHER))]}),
        ("tools", ToolNode([refund], messages_key="history")),
    ]
    builder = StateGraph(State).add_sequence(steps).add_edge(START, "think")
    c = chat(builder.compile(interrupt_before=["tools"]))
    c.send({"query": "Go"})
    assert c.decide(reject(), approve()) == "idle"
    assert ledger.calls == [("refund", OTHER)]


NUMBERS = itertools.count()


@pytest.mark.parametrize(
    "fresh",
    [
        lambda: {"id": str(uuid.uuid4())},
        lambda: {"request": {"number": next(NUMBERS)}},
        lambda: {"at": datetime.now(UTC)},
        lambda: {"at": int(time.time()) + (next(NUMBERS) > 0)},
        lambda: {"text": f"No. {uuid.uuid4().hex}, at {datetime.now(UTC):%F %T}+00:00."},
    ],
)
@pytest.mark.parametrize(("day", "status"), [("Monday", "idle"), ("Friday", "waiting")])
def test_a_value_that_is_new_each_time_is_no_change_of_the_question(open_desk, fresh, day, status):
    def asking(day):
        return one_node(lambda state: interrupt({"question": f"{day}?", **fresh()}) and None)

    c = Chat(open_desk(asking("Monday")))
    c.send()
    c.desk.close()
    assert Chat(open_desk(asking(day)), c.thread).decide(respond("Yes")) == status


def test_stop_during_a_tool_says_what_to_do_next(chat, ledger):
    c = chat(agent(calls(("upload", {"name": "a"}))))
    c.send()
    c.desk.decide(c.review.id, [approve()], by="ben")
    until(lambda: ledger.calls)
    c.desk.stop(c.thread, by="ana")
    assert c.wait() == "idle"
    assert "“Upload” was running" in c.last
