"""Results wherever a graph leaves them, and only the final text of each message."""

import asyncio
import base64
import json
import operator
from typing import Annotated, Any

import pytest
from deepagents import create_deep_agent
from langchain.agents import create_agent
from langchain.agents.middleware import (
    PIIMiddleware,
    SummarizationMiddleware,
    TodoListMiddleware,
    after_agent,
    after_model,
    before_model,
)
from langchain.agents.structured_output import ProviderStrategy, ToolStrategy
from langchain.tools import tool
from langchain_core.messages import AIMessage, HumanMessage, RemoveMessage
from langgraph.func import entrypoint
from langgraph.graph import START, MessagesState, StateGraph, add_messages
from langgraph.graph.message import REMOVE_ALL_MESSAGES
from langgraph.types import interrupt
from pydantic import BaseModel, SecretStr
from typing_extensions import TypedDict

from hitl import NotFound, gate
from hitl.lab.export import as_json
from tests.kit import (
    REFUND,
    Chat,
    Ledger,
    Script,
    Talker,
    agent,
    approve,
    calls,
    edit,
    one_node,
    reject,
    respond,
    until,
)

REPORT = "# Suppliers\n\nChoose the second."
KEYS = "final_report essay answer goto locale research_topic sql_result mood notes files sources"
KEYS += " report"
Job = TypedDict(
    "Job", {"messages": Annotated[list, add_messages], **dict.fromkeys(KEYS.split(), Any)}
)


def steps(*nodes, state=Job, **schemas):
    """A graph of these nodes in a row. A dict stands for a node that returns it."""
    named = [
        (f"step{i}", node if callable(node) else lambda state, update=node: update)
        for i, node in enumerate(nodes)
    ]
    return StateGraph(state, **schemas).add_sequence(named).add_edge(START, "step0")


def says(text, **update):
    return lambda state: {"messages": [AIMessage(text)], **update}


def asks(state):
    interrupt("Go on?")


def said(chat):
    return [entry.text for entry in chat.transcript if entry.role == "assistant"]


def topic(state):
    return {"research_topic": state["messages"][-1].text, "goto": "planner", "locale": "en-US"}


@pytest.mark.parametrize(
    ("nodes", "expected"),
    [
        ([topic, {"final_report": REPORT}], [REPORT]),
        ([topic, {"essay": "Bees matter."}, {"goto": "end"}], ["Bees matter."]),
        ([says("On it."), {"essay": "Bees matter a lot."}], ["On it.", "Bees matter a lot."]),
        ([{"final_report": REPORT}, says("Ready.")], ["Ready.", REPORT]),
        ([says(REPORT, final_report=REPORT)], [REPORT]),
        ([{"sql_result": "[(3,)]"}, says("Three."), {"mood": "calm"}], ["Three."]),
        ([says("Hello."), {"notes": "This customer may be lying."}], ["Hello."]),
        ([{"answer": '{"total": 3}'}], ["Answer:\n  Total: 3"]),
        ([{"answer": "Three.", "sources": ["a.pdf"]}], ["Answer: Three.\nSources:\n  • a.pdf"]),
        ([{"answer": AIMessage("Three.")}], ["Three."]),
        ([says('{"steps": []}'), {"final_report": REPORT}], [REPORT]),
        ([says('```json\n{"steps": []}\n```'), says("Planned.")], ["Planned."]),
        ([says('{"in_stock": true}')], ["In stock: Yes"]),
        ([topic, lambda s: {"messages": [HumanMessage("Which?", name="host")]}], ["Which?"]),
    ],
)
def test_each_turn_shows_its_results_once_and_no_bookkeeping(chat, nodes, expected):
    chat = chat(steps(*nodes))
    assert chat.send("Compare the suppliers") == "idle"
    assert said(chat) == expected


def test_a_later_turn_shows_a_result_only_if_it_made_one(chat):
    def work(state):
        if state["messages"][-1].text == "Thanks":
            return {**state, "messages": [AIMessage("You are welcome.")]}
        return {"final_report": REPORT}

    chat = chat(steps(work))
    for message in ("Report", "Thanks", "Report"):
        chat.send(message)
    assert said(chat) == [REPORT, "You are welcome.", REPORT]


@pytest.mark.parametrize("key", ["final_report", "essay"])
def test_a_result_from_before_a_pause_a_restart_and_a_failure_is_shown_once(open_desk, ledger, key):
    def flaky(state):
        assert Ledger().signalled("mended")

    graph = steps({key: REPORT}, asks, flaky)
    first = Chat(open_desk(graph))
    first.send()
    first.desk.close()
    chat = Chat(open_desk(graph), first.thread)
    assert chat.decide(respond("Yes")) == "failed"
    ledger.signal("mended")
    assert chat.retry() == "idle"
    assert said(chat) == [REPORT]


class Quote(TypedDict):
    item: str
    price: int
    retries: int
    context: str


class Declared(TypedDict):
    context: str


def test_a_final_result_stands_alone_also_after_a_form(chat):
    class Study(TypedDict):
        topic: str
        sections: list
        final_report: str

    chat = chat(steps({"sections": ["One"]}, {"final_report": REPORT}, state=Study))
    chat.send({"topic": "Bees"})
    assert said(chat) == [REPORT]


def test_a_form_is_not_echoed_and_an_output_schema_is_obeyed(chat):
    update = {"price": 12, "retries": 1, "context": "Spring sale"}
    for schemas, text in [({}, "Price: 12"), ({"output_schema": Declared}, "Context: Spring sale")]:
        one = chat(steps(update, state=Quote, **schemas))
        one.send({"item": "Pens"})
        one.send({"item": "Ink"})
        assert said(one) == [text, text]
        one.desk.close()


@pytest.mark.parametrize(
    ("value", "text"),
    [
        ("Two", "Two"),
        ({"n": 2}, "N: 2"),
        (0, "0"),
        (AIMessage("Two"), "Two"),
        ([HumanMessage("How many?"), AIMessage("Two")], "Two"),
    ],
)
def test_what_an_entrypoint_returns_is_its_reply(chat, value, text):
    @entrypoint()
    def count(order: dict):
        return value

    chat = chat(count)
    chat.send({"item": "Pens"})
    chat.send({"item": "Pens"})
    assert said(chat) == [text, text]


class Contact(BaseModel):
    name: str
    is_customer: bool


KIM = {"name": "Kim", "is_customer": True}


@pytest.mark.parametrize(
    ("strategy", "turns"),
    [
        (ToolStrategy(Contact), [calls(("Contact", KIM))]),
        (ToolStrategy(Contact), [calls(("Contact", {})), calls(("Contact", KIM))]),
        (ToolStrategy(Contact, tool_message_content="Noted"), [calls(("Contact", KIM))]),
        (ProviderStrategy(Contact), [json.dumps(KIM)]),
    ],
)
def test_a_structured_response_is_one_readable_reply(chat, strategy, turns):
    chat = chat(create_agent(Script(turns=turns), response_format=strategy))
    chat.send("Who?")
    chat.send("Who?")
    assert [e.text for e in chat.transcript] == ["Who?", "Name: Kim\nIs customer: Yes"] * 2


@tool(return_direct=True)
def clarify(topic: str) -> str:
    """Asks the person."""
    return f"Which {topic}?"


@pytest.mark.parametrize(
    ("decision", "expected"),
    [(approve(), ["Which shelf?"]), (edit("clarify", topic="box"), ["Which box?"]), (reject(), [])],
)
def test_a_direct_return_is_the_reply_if_the_tool_ran(chat, mode, decision, expected):
    chat = chat(agent(calls(("clarify", {"topic": "shelf"})), "", tools=[clarify], mode=mode))
    chat.send()
    chat.decide(decision)
    assert said(chat) == expected


def todos(*states):
    listed = [{"content": f"Task {n}", "status": state} for n, state in enumerate(states, 1)]
    return calls(("write_todos", {"todos": listed}))


def downloads(chat):
    offered = [entry for entry in chat.transcript if "download" in entry.details]
    found = [chat.desk.view.download(chat.thread, entry.id) for entry in offered]
    return [(file.name, file.data) for file in found]


def test_a_deep_agent_has_one_checklist_and_files_that_outlast_a_restart(open_desk):
    turns = [
        todos("in_progress", "pending"),
        calls(("write_file", {"file_path": "/minutes.md", "content": "On Monday."})),
        calls(
            ("edit_file", {"file_path": "/minutes.md", "old_string": "Mon", "new_string": "Fri"})
        ),
        todos("completed", "in_progress"),
        "Written.",
    ]
    graph = create_deep_agent(Script(turns=turns), middleware=[TodoListMiddleware()])
    first = Chat(open_desk(graph))
    first.send()
    first.desk.close()
    chat = Chat(open_desk(graph), first.thread)
    assert downloads(chat) == [("minutes.md", b"On Friday.")]
    chat.send("Again")
    texts = [entry.text for entry in chat.transcript]
    assert [text for text in texts if "Task 1" in text] == ["☑ Task 1\n◐ Task 2"]
    assert texts.index("☑ Task 1\n◐ Task 2") > texts.index("Again")
    assert said(chat) == ["Written."] * 2


@tool
def sign_in(password: SecretStr) -> str:
    """Signs in."""
    return "Signed in."


def test_a_download_has_a_harmless_name_no_secret_and_only_its_own_thread(chat):
    binary = base64.b64encode(b"\xff\x00hunter-one").decode()
    files = {
        "/../../a\r\nb\u202e.txt": "Key: hunter-one\x00",
        "C:\\up\\logo.png": {"content": binary, "encoding": "base64"},
        "/..": {"content": ["one", "two"]},
        "/conversation_history/1.md": "Hidden notes",
    }
    chat = chat(
        steps({"files": files}, lambda s: sign_in.invoke({"password": "hunter-one"}) and {})
    )
    chat.send()
    mask = "••••••••".encode()
    assert downloads(chat) == [
        ("a__b_.txt", b"Key: " + mask + b"\x00"),
        ("logo.png", b"\xff\x00" + mask),
        ("file", b"one\ntwo"),
    ]
    offered = chat.transcript[1].id
    for thread, entry in [(Chat(chat.desk).thread, offered), (chat.thread, offered + 1)]:
        with pytest.raises(NotFound):
            chat.desk.view.download(thread, entry)


SALARY, SORRY = "The salary is 91,000.", "I cannot share that."
CENSORS = {
    "rewrite": lambda m, rest: [m.model_copy(update={"content": SORRY})],
    "replace": lambda m, rest: [RemoveMessage(m.id), AIMessage(SORRY)],
    "rebuild": lambda m, rest: [RemoveMessage(REMOVE_ALL_MESSAGES), *rest, AIMessage(SORRY)],
    "wipe": lambda m, rest: [RemoveMessage(REMOVE_ALL_MESSAGES), AIMessage(SORRY)],
}


def censor(how):
    def guardrail(state, runtime=None):
        for message in state["messages"]:
            if message.text == SALARY:
                rest = [other for other in state["messages"] if other is not message]
                return {"messages": CENSORS[how](message, rest)}
        return None

    return guardrail


@pytest.mark.parametrize("hook", [after_model, after_agent])
@pytest.mark.parametrize("how", CENSORS)
def test_a_censored_reply_is_nowhere_to_be_read(chat, hook, how):
    chat = chat(agent(calls(REFUND), SALARY, middleware=[hook(censor(how))]))
    chat.send()
    chat.decide(approve())
    assert said(chat) == [SORRY]
    assert chat.desk.view.threads("91,000") == []
    assert "91,000" not in as_json(chat.desk.lab("ana").timeline(chat.thread))


@pytest.mark.parametrize("how", ["rewrite", "replace"])
def test_a_reply_is_censored_after_a_pause_or_in_a_later_turn(chat, how):
    paused = chat(steps(says(SALARY), asks, censor(how)))
    paused.send()
    paused.decide(respond("Yes"))
    assert said(paused) == [SORRY]
    paused.desk.close()
    later = chat(steps(censor(how), lambda s: says(SALARY if len(s["messages"]) == 1 else "Hi")(s)))
    later.send()
    later.send()
    assert said(later) == [SORRY, "Hi"]


@before_model
def keep_first_and_last(state, runtime):
    if len(messages := state["messages"]) > 4:
        return {"messages": [RemoveMessage(REMOVE_ALL_MESSAGES), messages[0], *messages[-3:]]}
    return None


@after_model
def drop_oldest(state, runtime):
    return {"messages": [RemoveMessage(message.id) for message in state["messages"][:-1]]}


@after_agent
def forget(state, runtime):
    return {"messages": [RemoveMessage(REMOVE_ALL_MESSAGES)]}


SUMMARISE = SummarizationMiddleware(
    Script(turns=["A summary."]), trigger=("messages", 3), keep=("messages", 1)
)


@pytest.mark.parametrize("trim", [SUMMARISE, keep_first_and_last, drop_oldest, forget])
def test_trimming_the_history_leaves_the_chat_whole(chat, trim):
    chat = chat(agent(lambda messages: f"Re: {messages[-1].text}", middleware=[trim]))
    for number in "1234":
        chat.send(number)
    assert said(chat) == [f"Re: {number}" for number in "1234"]


@pytest.mark.parametrize("kind", [list, Annotated[list, operator.add]])
def test_replies_without_ids_do_not_replace_each_other(chat, kind):
    def answer(state):
        reply = [("ai", f"Re: {state['messages'][-1].text}")]
        return {"messages": state["messages"] + reply if kind is list else reply}

    chat = chat(steps(answer, state=TypedDict("Plain", {"messages": kind})))
    chat.send("1")
    chat.send("2")
    assert said(chat) == ["Re: 1", "Re: 2"]


@pytest.mark.parametrize("reply", [AIMessage, lambda text: ("ai", text)])
def test_a_graph_that_starts_each_turn_afresh_keeps_its_earlier_replies(chat, reply):
    class Order(TypedDict):
        item: str

    class Ordering(Order):
        messages: list

    def answer(state):
        return {"messages": [reply(f"Ordered {state['item']}")]}

    chat = chat(steps(answer, state=Ordering, input_schema=Order))
    chat.send({"item": "pens"})
    chat.send({"item": "ink"})
    assert said(chat) == ["Ordered pens", "Ordered ink"]


def test_hidden_messages_stay_hidden_after_try_again(chat, ledger):
    def grade(state):
        tagged = Script(turns=["Risky."]).with_config(tags=["langsmith:hidden"])
        marked = AIMessage("Risky.", additional_kwargs={"hide_from_ui": True})
        named = AIMessage("Risky.", id="do-not-render-1")
        return {"messages": [tagged.invoke(state["messages"]), marked, named]}

    def answer(state):
        assert Ledger().signalled("mended")
        return {"messages": [AIMessage("Refunded.")]}

    chat = chat(steps(grade, answer))
    assert chat.send() == "failed"
    ledger.signal("mended")
    chat.retry()
    assert said(chat) == ["Refunded."]


def test_a_reply_that_is_only_kept_from_streaming_is_shown_once_checked(chat):
    check = PIIMiddleware("email", apply_to_output=True)
    chat = chat(agent("Ask kim@example.com", middleware=[check]))
    chat.send()
    assert said(chat) == ["Ask [REDACTED_EMAIL]"]


@pytest.mark.parametrize(
    "config",
    [
        {"tags": ["nostream"]},
        {"tags": ["langsmith:nostream"]},
        {"tags": ["langsmith:hidden"]},
        {"metadata": {"copilotkit:emit-messages": False}},
        {"metadata": {"lc_source": "summarization"}},
    ],
)
def test_a_private_model_call_never_becomes_the_reply_so_far(chat, ledger, config):
    async def think(state):
        await Talker().with_config(config).ainvoke("Think")
        Ledger().signal("thought")
        await asyncio.Event().wait()

    ledger.signal("go-on")
    chat = chat(one_node(think))
    chat.desk.send(chat.thread, "Go", by="ana")
    until(lambda: ledger.signalled("thought"))
    chat.desk.stop(chat.thread, by="ana")  # which keeps the reply so far
    chat.wait()
    assert said(chat) == []


def test_a_guardrail_inside_a_subgraph_takes_back_the_reply_so_far(chat, ledger):
    async def talk(state):
        return {"messages": [await Talker().ainvoke("Talk")]}

    def rewrite(state):
        return {"messages": CENSORS["rewrite"](state["messages"][-1], [])}

    def linger(state):
        until(lambda: Ledger().signalled("bank"))

    chat = chat(one_node(steps(talk, rewrite, linger, state=MessagesState).compile()))
    chat.desk.send(chat.thread, "Go", by="ana")
    until(lambda: chat.desk.view.thread(chat.thread).partial_reply)
    ledger.signal("go-on")
    until(lambda: not chat.desk.view.thread(chat.thread).partial_reply)
    assert chat.desk.view.thread(chat.thread).status == "running"
    ledger.signal("bank")
    chat.wait()
    assert said(chat) == [SORRY]


@pytest.mark.parametrize("how", ["rewrite", "replace"])
def test_a_subgraph_censors_a_reply_that_its_pause_has_shown(chat, how):
    inner = steps(says(SALARY), asks, censor(how), state=MessagesState).compile()
    chat = chat(one_node(inner))
    chat.send()
    chat.decide(respond("Yes"))
    assert said(chat) == [SORRY]
    assert "91,000" not in as_json(chat.desk.lab("ana").timeline(chat.thread))


@pytest.mark.parametrize(
    ("decisions", "shown"),
    [
        ([edit("post", report="Mine")], []),
        ([reject()], []),
        ([approve()], [REPORT]),
        ([respond("Sure?"), approve()], [REPORT]),
    ],
)
def test_a_report_that_was_not_delivered_as_it_stands_is_not_shown(chat, decisions, shown):
    def deliver(state):
        while gate("delivery", "post", {"report": state["report"]})["type"] == "respond":
            pass
        return {"messages": [AIMessage("That is dealt with.")]}

    c = chat(steps({"report": REPORT}, deliver))
    c.send()
    for decision in decisions:
        c.decide(decision)
    assert said(c) == ["That is dealt with.", *shown]
