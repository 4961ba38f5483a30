"""Ordinary code neither gets round the guard, nor behaves differently for it."""

import asyncio
import itertools
import operator
import threading
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware, ToolCallLimitMiddleware
from langchain.tools import tool
from langchain_anthropic import ChatAnthropic
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import tools_condition
from langgraph.types import Command, interrupt
from typing_extensions import TypedDict

import hitl
from hitl import Desk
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


@tool
def mail(to: str, cc: str | None = None) -> str:
    """Sends a mail."""
    Ledger().add("mail", to=to)
    return "Sent"


def mails(*addresses):
    return calls(*[("mail", {"to": to, "cc": None}) for to in addresses])


def sent(ledger):
    return [args["to"] for _, args in ledger.calls]


def unguarded(state):
    made = state["messages"][-1].tool_calls
    results = [ToolMessage(mail.func(c["args"]["to"].lower()), tool_call_id=c["id"]) for c in made]
    return {"messages": results}


class Added(TypedDict):
    messages: Annotated[list, operator.add]


def held(turn, state=MessagesState, by_command=False, seen=None):
    script = Script(turns=[turn])

    def model(state):
        if seen is not None:
            seen[:] = state["messages"]
        update = {"messages": [script.invoke(state["messages"])]}
        return Command(update=update, goto=tools_condition(update)) if by_command else update

    builder = StateGraph(state).add_node("model", model).add_node("tools", unguarded)
    if not by_command:
        builder.add_conditional_edges("model", tools_condition)
    builder.add_edge(START, "model").add_edge("tools", "model")
    return builder.compile(interrupt_before=["tools"])


@pytest.mark.parametrize(
    "graph",
    [
        held,
        lambda turn: held(turn, Added),
        lambda turn: held(turn, by_command=True),
        lambda turn: one_node(held(turn)),
    ],
)
@pytest.mark.parametrize(
    ("decisions", "ran"),
    [
        ([reject("No"), reject()], []),
        ([reject("No"), approve()], ["b"]),
        ([edit("mail", to="C"), reject("No")], ["c"]),
    ],
)
def test_a_graph_at_a_breakpoint_is_told_the_decisions(chat, ledger, graph, decisions, ran):
    c = chat(graph(mails("A", "B")))
    c.send()
    assert c.decide(*decisions) == "idle"
    assert (sent(ledger), "with reason: No" in c.last) == (ran, True)
    assert c.outcomes == ["not_run" if d["type"] == "reject" else "unknown" for d in decisions]


def test_a_told_history_keeps_signed_thinking_first_and_gives_each_call_one_result(chat):
    turn, seen = mails("a", "b"), []
    thinking = {"type": "thinking", "thinking": "Two mails.", "signature": "signed"}
    uses = [
        {"type": "tool_use", "id": c["id"], "name": "mail", "input": c["args"]}
        for c in turn.tool_calls
    ]
    turn.content = [thinking, *uses]
    c = chat(held(turn, seen=seen))
    c.send()
    c.decide(edit("mail", to="c"), reject())

    sent = ChatAnthropic(model="claude", api_key="none")._get_request_payload(seen)["messages"]
    blocks = [block for message in sent[1:] for block in message["content"]]
    assert blocks[0] == thinking
    assert [(b["type"], b.get("id") or b["tool_use_id"], b.get("input")) for b in blocks[1:]] == [
        ("tool_use", "call_1", {"to": "b", "cc": None}),
        ("tool_result", "call_1", None),
        ("tool_use", "call_0", {"to": "c"}),
        ("tool_result", "call_0", None),
    ]
    sent = ChatOpenAI(api_key="none")._get_request_payload(seen)["messages"]
    ids = [m.get("tool_call_id") or [c["id"] for c in m["tool_calls"]] for m in sent[1:]]
    assert ids == [["call_1"], "call_1", ["call_0"], "call_0"]


def in_pool(work):
    with ThreadPoolExecutor() as pool:
        pool.submit(work)


def in_thread(work):
    def quietly():
        try:
            work()
        except BaseException:
            return

    thread = threading.Thread(target=quietly)
    thread.start()
    thread.join()


def in_foreign_graph(work):
    in_pool(lambda: one_node(lambda state: work() and None).invoke({"messages": []}))


def gathered(work):
    async def gather():
        await asyncio.gather(asyncio.to_thread(work), return_exceptions=True)

    asyncio.run(gather())


@pytest.mark.parametrize("way", [in_pool, in_thread, in_foreign_graph, gathered])
def test_a_pause_holds_in_any_thread_even_if_nobody_looks_at_it(database, ledger, way):
    def node(state):
        way(lambda: refund.invoke(REFUND[1]))
        note.invoke({"text": "after"})

    with Desk.open({"agent": one_node(node)}, database, review=["refund"]) as desk:
        for decision, ran in ((reject(), []), (approve(), [REFUND])):
            c, before = Chat(desk), len(ledger.calls)
            assert (c.send(), ledger.calls[before:]) == ("waiting", [])
            assert c.decide(decision) == "idle"
            assert ledger.calls[before:] == [*ran, ("note", {"text": "after"})]
        before = ledger.calls
        rehearsal = Chat(desk, desk.start("agent", by="ana", rehearsal=True))
        rehearsal.send()
        assert (rehearsal.decide(approve()), ledger.calls) == ("waiting", before)


def test_work_left_in_a_pool_still_runs_after_its_turn(chat, ledger):
    pool = ThreadPoolExecutor(1)

    def later():
        until(lambda: ledger.signalled("ended"))
        note.invoke({"text": "late"})

    c = chat(one_node(lambda state: pool.submit(later) and None))
    assert c.send() == "idle"
    ledger.signal("ended")
    pool.shutdown()
    assert ledger.calls == [("note", {"text": "late"})]


@pytest.mark.parametrize("decision", [approve(), reject()])
def test_a_node_that_cannot_make_the_same_call_again_is_stopped_once(database, ledger, decision):
    numbers = itertools.count()
    graph = one_node(lambda state: note.invoke({"text": f"No. {next(numbers)}"}) and None)
    with Desk.open({"agent": graph}, database, review=["note"]) as desk:
        c = Chat(desk)
        c.send()
        assert (c.decide(decision), ledger.calls, c.outcomes) == ("idle", [], ["not_run"])
        assert "changes the details each time" in c.last


def test_a_tool_gets_its_own_result_from_a_tool_that_was_decided(chat, ledger):
    @tool
    def correct() -> str:
        """Refunds a cent."""
        return refund.invoke({"order": 1042, "amount": 0.01})

    c = chat(agent(calls(REFUND, ("correct", {})), tools=[refund, correct]))
    c.send()
    assert c.decide(approve(), approve()) == "idle"
    assert [record.result for record in c.audit] == [
        "Refunded 80.0 on 1042",
        "Refunded 0.01 on 1042",
    ]


def test_a_decided_tool_opens_again_when_its_model_speaks(chat, ledger):
    other = {"order": 7, "amount": 1.0}
    steps = [
        ("gate", lambda state: hitl.gate("tool", *REFUND) and None),
        ("model", lambda state: {"messages": [Script(turns=["Next"]).invoke(state["messages"])]}),
        ("act", lambda state: [refund.invoke(args) for args in (REFUND[1], other)] and None),
    ]
    c = chat(StateGraph(MessagesState).add_sequence(steps).add_edge(START, "gate"))
    c.send()
    assert (c.decide(reject()), ledger.calls) == ("idle", [("refund", other)])


@tool
def read_file(path: str) -> str:
    """Reads a file."""
    Ledger().add("read")
    with open(path) as file:  # noqa: PTH123
        return file.read()


read_file.metadata = {"readOnlyHint": True}


def test_a_replay_raises_the_error_that_the_node_caught_before(chat, ledger, tmp_path):
    def ensure(state):
        try:
            read_file.invoke({"path": "settings"})
        except FileNotFoundError as error:
            (tmp_path / "settings").write_text(error.filename)
        return {"messages": [AIMessage(read_file.invoke({"path": "settings"}) + interrupt("And?"))]}

    c = chat(one_node(ensure))
    c.send()
    assert (c.decide(respond("!")), c.last, len(ledger.calls)) == ("idle", "settings!", 2)


def test_try_again_repeats_an_unreviewed_read(chat, tmp_path):
    c = chat(create_agent(Script(turns=[calls(("read_file", {"path": "a"}))]), [read_file]))
    assert (c.send(), c.last) == ("failed", "“Read file” failed. Try again repeats it.")
    (tmp_path / "a").write_text("There")
    assert (c.retry(), c.last) == ("idle", "Results | There")


@pytest.mark.parametrize("order", [1, -1])
def test_an_approved_call_that_a_limit_blocks_did_not_run(chat, ledger, order):
    both = [ToolCallLimitMiddleware(thread_limit=1), HumanInTheLoopMiddleware({"mail": True})]
    c = chat(create_agent(Script(turns=[mails("a", "b")]), [mail], middleware=both[::order]))
    c.send()
    count = len(c.review.actions)
    c.decide(*[approve()] * count)
    assert (sent(ledger), c.outcomes) == (["a"], ["succeeded", "not_run"][:count])


@pytest.mark.parametrize("wordings", [["Where?", "To which town?"], ["Where?", "Town?", "Town?"]])
def test_an_answer_applies_although_a_model_words_the_question_anew(open_desk, ledger, wordings):
    said = itertools.cycle(wordings)
    model = Script(turns=[lambda messages: next(said)])

    def locate(state):
        ledger.add("got", answer=interrupt(model.invoke([HumanMessage("Ask")]).text))

    c = Chat(open_desk(one_node(locate)))
    c.send()
    c.desk.close()
    assert Chat(open_desk(one_node(locate)), c.thread).decide(respond("Leeds")) == "idle"
    assert ledger.calls == [("got", {"answer": "Leeds"})]


def test_nothing_is_decided_from_the_chat_or_the_trail(chat, ledger):
    c = chat(
        one_node(
            lambda s: (
                hitl.gate("tool", *REFUND)
                and interrupt("Sure?")
                and refund.invoke(REFUND[1])
                and None
            )
        )
    )
    c.send()
    c.decide(reject())
    with c.desk._database.write() as tx:
        tx.exec_driver_sql("DELETE FROM hitl_entries WHERE role = 'decision'")
        tx.exec_driver_sql("UPDATE hitl_records SET decision = 'approve', outcome = 'queued'")
    assert (c.decide(respond("Yes")), ledger.calls) == ("idle", [])


@pytest.mark.parametrize(("sibling", "status"), [(interrupt, "waiting"), (int, "failed")])
def test_a_running_tool_still_calls_tools_after_its_sibling_has_ended_the_task(
    chat, ledger, sibling, status
):
    @tool
    async def slow() -> str:
        """Takes a while, and then adds a note."""
        ledger.signal("began")
        await asyncio.sleep(0.3)
        return await note.ainvoke({"text": "x"})

    async def node(state):
        running = asyncio.ensure_future(slow.ainvoke({}))
        await asyncio.to_thread(until, lambda: ledger.signalled("began"))
        sibling("Well?")
        await running

    assert (chat(one_node(node)).send(), ledger.calls) == (status, [("note", {"text": "x"})])
