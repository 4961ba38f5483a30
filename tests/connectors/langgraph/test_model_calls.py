"""How replies end and requests are refused, with the real clients against local servers."""

import json
import os
import ssl

import pytest
from deepagents import create_deep_agent
from langchain.agents import create_agent
from langchain.agents.middleware import (
    HumanInTheLoopMiddleware,
    ModelFallbackMiddleware,
    ModelRetryMiddleware,
    PIIMiddleware,
    after_model,
    wrap_model_call,
)
from langchain.agents.structured_output import ProviderStrategy, ToolStrategy
from langchain.tools import tool
from langchain_core.messages import AIMessage
from langgraph.func import entrypoint, task
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.types import interrupt
from pydantic import BaseModel

from hitl.agents import tool_protocol
from hitl.connectors.langgraph import failures
from tests.kit import Script, approve, note, one_node, reject, respond
from tests.model_servers import HANG, KEY, PROTOCOLS, Refusal, Reply, model_server

pytestmark = pytest.mark.slow  # the models are served over HTTP

every_protocol = pytest.mark.parametrize("protocol", PROTOCOLS)
FINE = Reply("All is well.")
CUT = Reply("The first half", end="length")
CUT_CALL = [("note", '{"text": "Please transfer 10')]
WHOLE_CALL = [("note", '{"text": "Please transfer 1000"}')]


@pytest.fixture
def server(monkeypatch):
    for name in list(os.environ):
        if name.startswith(("ANTHROPIC_", "GOOGLE_", "GEMINI_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    # Each client would load every certificate again, which takes longer than the test itself.
    monkeypatch.setattr(ssl.SSLContext, "load_verify_locations", lambda *args, **kwargs: None)
    with model_server() as server:
        yield server


@pytest.fixture
def raised(monkeypatch):
    """The errors that ended runs."""
    errors, sentence = [], failures.sentence
    monkeypatch.setattr(failures, "sentence", lambda error: errors.append(error) or sentence(error))
    return errors


def in_turns(cases):
    """Each protocol's cases, streamed and whole in turn."""
    by_protocol = sorted(cases, key=lambda case: case[0])
    return [(*case, i % 2 == 0) for i, case in enumerate(by_protocol)]


def reviewed(model, mode="batched", *middleware):
    gate = HumanInTheLoopMiddleware({"note": True}, interrupt_mode=mode)
    return create_agent(model, [note], middleware=[gate, *middleware])


def asking(model, way):
    """A hand-built graph that asks the model through one of its four methods."""

    def blocking(state):
        if way == "invoke":
            return {"messages": [model.invoke(state["messages"])]}
        first, *rest = model.stream(state["messages"])
        return {"messages": [sum(rest, first)]}

    async def awaiting(state):
        if way == "ainvoke":
            return {"messages": [await model.ainvoke(state["messages"])]}
        text = "".join([chunk.text async for chunk in model.astream(state["messages"])])
        return {"messages": [("ai", text)]}

    return one_node(awaiting if way.startswith("a") else blocking)


def fails_then_recovers(c, words):
    assert c.send() == "failed"
    assert (c.transcript[-1].role, words in c.last) == ("error", True), c.last
    assert c.retry() == "idle"
    assert c.last == FINE.text


def said(c):
    return [entry.text for entry in c.transcript if entry.role == "assistant"]


ENDINGS = [
    *((protocol, CUT, "length limit") for protocol in PROTOCOLS),
    *((protocol, Reply(), "empty reply") for protocol in PROTOCOLS),
    *((p, Reply("Here is", end="filter"), "content filter") for p in ("chat", "responses")),
    *((p, Reply("I will not.", end="refusal"), "declined") for p in PROTOCOLS[:3]),
    ("chat", Reply(" \n"), "empty reply"),
    ("chat", Reply(end="length"), "length limit"),
    ("chat", Reply("The first", end="error"), "broke off"),
    ("chat", Reply(calls=[("note", "text=hello")]), "could not be read"),
    ("anthropic", Reply(end="refusal"), "declined"),
    ("anthropic", Reply("The", end="model_context_window_exceeded"), "too long for the model"),
    ("gemini", Reply(end="filter"), "content filter"),
    ("gemini", Reply(end="RECITATION"), "content filter"),
    ("gemini", Reply(end="blocked"), "content filter"),
    ("gemini", Reply(end="MALFORMED_FUNCTION_CALL"), "could not be read"),
]


@pytest.mark.parametrize(("protocol", "reply", "words", "streamed"), in_turns(ENDINGS))
def test_a_faulty_reply_is_named_and_try_again_asks_again(
    chat, server, protocol, reply, words, streamed
):
    fails_then_recovers(
        chat(reviewed(server.model(protocol, reply, FINE, streamed=streamed))), words
    )
    first, second = server.requests
    assert first == second


@every_protocol
@pytest.mark.parametrize("end", ["closed", "dropped"])
def test_a_stream_that_just_ends_fails_and_keeps_its_text(chat, server, protocol, end):
    reply = Reply("The first half", end=end)
    model = server.model(protocol, reply, FINE, require_finish_signal=True)
    c = chat(reviewed(model))
    assert c.send() == "failed"
    assert said(c) == ["The first half"]
    assert "broke off" in c.last or (end == "dropped" and "could not be reached" in c.last)
    assert c.retry() == "idle"
    assert c.last == FINE.text


@every_protocol
def test_a_stream_that_ends_before_any_text_fails(chat, server, protocol):
    model = server.model(protocol, Reply(end="closed"), FINE)
    fails_then_recovers(chat(reviewed(model)), "Try again")


@pytest.mark.parametrize(
    ("protocol", "end", "streamed"),
    [
        *((p, "length", streamed) for p in PROTOCOLS for streamed in (True, False)),
        *((p, "closed", True) for p in PROTOCOLS[:3]),  # Gemini sends each call in one piece
    ],
)
def test_a_cut_off_call_is_never_proposed(chat, server, ledger, protocol, end, streamed):
    replies = Reply(calls=CUT_CALL, end=end), Reply(calls=WHOLE_CALL)
    c = chat(reviewed(server.model(protocol, *replies, streamed=streamed)))
    assert c.send() == "failed"
    assert c.desk.pending() == []
    assert "nothing in it was carried out" in c.last
    assert c.retry() == "waiting"
    assert (c.review.actions[0].args, ledger.calls) == ({"text": "Please transfer 1000"}, [])


@pytest.mark.parametrize("end", ["length", "filter", "closed", "no_reason", "stop"])
def test_a_cut_off_call_does_not_run_unreviewed_nor_does_its_sibling(chat, server, ledger, end):
    model = server.model("chat", Reply(calls=WHOLE_CALL + CUT_CALL, end=end), FINE)
    c = chat(create_agent(model, [note]))
    assert c.send() == "failed"
    assert c.send("Never mind") == "idle"
    assert ledger.calls == []


@pytest.mark.parametrize("way", ["invoke", "ainvoke", "stream", "astream"])
def test_a_hand_built_graph_is_watched_however_it_asks(chat, server, way):
    c = chat(asking(server.model("chat", CUT, FINE), way))
    assert c.send() == "failed"
    assert said(c) == [CUT.text]
    assert "length limit" in c.last
    assert c.retry() == "idle"
    assert said(c) == [FINE.text]


def test_a_call_that_ends_after_its_name_is_never_proposed(chat, server):
    model = server.model("chat", Reply(calls=[("note", "")], end="closed"), FINE)
    fails_then_recovers(chat(reviewed(model)), "broke off")


def test_a_model_that_is_given_its_own_callbacks_is_watched_too(chat, server):
    model = server.model("chat", Reply(calls=CUT_CALL, end="length"), FINE)
    graph = one_node(lambda s: {"messages": [model.invoke(s["messages"], {"callbacks": []})]})
    fails_then_recovers(chat(graph), "length limit")


def test_a_task_of_an_entrypoint_is_asked_again(chat, server):
    model = server.model("chat", CUT, FINE)

    @task
    def ask(messages):
        return model.invoke(messages)

    @entrypoint()
    def graph(state: MessagesState):
        return {"messages": [*state["messages"], ask(state["messages"]).result()]}

    fails_then_recovers(chat(one_node(graph)), "length limit")


def test_try_again_after_a_cut_off_reply_repeats_no_call(chat, server, ledger):
    c = chat(reviewed(server.model("chat", Reply(calls=WHOLE_CALL), CUT, FINE)))
    c.send()
    assert c.decide(approve()) == "failed"
    assert c.retry() == "idle"
    assert c.last == FINE.text
    assert (len(ledger.calls), c.outcomes) == (1, ["succeeded"])


class Answer(BaseModel):
    text: str


@pytest.mark.parametrize(
    ("protocol", "strategy", "reply"),
    [
        ("chat", ToolStrategy, Reply(calls=[("Answer", '{"text": "Hal')], end="length")),
        *((p, ProviderStrategy, Reply('{"text": "Hal', end="length")) for p in ("chat", "gemini")),
    ],
)
def test_a_cut_off_structured_response_is_named(chat, server, protocol, strategy, reply):
    c = chat(create_agent(server.model(protocol, reply), response_format=strategy(Answer)))
    assert c.send() == "failed"
    assert "length limit" in c.last, c.transcript[-1]


class Notes(MessagesState):
    result: str


def with_result(node):
    return StateGraph(Notes).add_node("only", node).add_edge(START, "only").compile()


@pytest.mark.parametrize(("end", "status"), [("length", "idle"), ("filter", "failed")])
def test_text_under_another_key_may_be_cut_off_but_not_filtered(chat, server, end, status):
    model = server.model("chat", Reply("A title", end=end))
    graph = with_result(lambda state: {"result": model.invoke("Write it").text})
    assert chat(graph).send() == status


def test_an_inner_reply_that_is_not_handed_on_may_be_cut_off(chat, server):
    model = server.model("chat", CUT, FINE)

    def node(state):
        model.invoke("Is this polite?")
        return {"messages": [model.invoke(state["messages"])]}

    assert chat(one_node(node)).send() == "idle"


def test_a_model_inside_a_tool_may_be_cut_off(chat, server):
    model = server.model("chat", Reply(calls=[("ask", "{}")]), CUT, FINE)

    @tool
    def ask() -> str:
        """Asks a subagent."""
        return create_agent(model).invoke({"messages": "Go"})["messages"][-1].text

    c = chat(create_agent(model, [ask]))
    assert c.send() == "idle"
    assert c.last == FINE.text


@every_protocol
def test_an_empty_reply_after_a_tools_result_ends_the_turn(chat, server, protocol):
    model = server.model(protocol, Reply(calls=WHOLE_CALL), Reply())
    assert chat(create_agent(model, [note])).send() == "idle"


@pytest.mark.parametrize("call_id", ["same", ""])
def test_calls_that_share_an_id_are_decided_apart(chat, ledger, call_id):
    calls = [{"name": "note", "args": {"text": text}, "id": call_id} for text in ("one", "two")]
    c = chat(reviewed(Script(turns=[AIMessage("", tool_calls=calls), AIMessage("Done")])))
    c.send()
    assert c.decide(reject(), approve()) == "idle"
    assert ledger.calls == [("note", {"text": "two"})]


def test_a_scripted_model_may_say_nothing(chat):
    assert chat(create_agent(Script(turns=[AIMessage("")]))).send() == "idle"


@pytest.mark.parametrize(
    ("protocol", "streamed"), [("chat", True), ("chat", False), ("anthropic", True)]
)
def test_a_server_may_give_no_finish_reason(chat, server, protocol, streamed):
    replies = Reply(calls=WHOLE_CALL, end="no_reason"), Reply("Done", end="no_reason")
    c = chat(reviewed(server.model(protocol, *replies, streamed=streamed)))
    assert c.send() == "waiting"
    assert c.decide(approve()) == "idle"
    assert c.last == "Done"


@wrap_model_call
async def again_if_unfinished(request, handler):
    response = await handler(request)
    finished = response.result[0].response_metadata["finish_reason"] == "stop"
    return response if finished and response.result[0].text else await handler(request)


@pytest.mark.parametrize(
    ("first", "kind"),
    [
        (CUT, "own"),
        (Reply(), "own"),
        (Reply(calls=CUT_CALL, end="length"), "retry"),
        (Reply(calls=CUT_CALL, end="length"), "fallback"),
        (Refusal(429, {"error": {"code": "insufficient_quota"}}), "fallback"),
    ],
)
def test_the_agents_own_retry_or_fallback_comes_first(chat, server, first, kind):
    middleware = {
        "own": again_if_unfinished,
        "retry": ModelRetryMiddleware(initial_delay=0),
        "fallback": ModelFallbackMiddleware(server.model("anthropic")),
    }[kind]
    c = chat(reviewed(server.model("chat", first, FINE), "batched", middleware))
    assert c.send() == "idle"
    assert c.last == FINE.text


def is_unfinished(state):
    last = state["messages"][-1]
    return not last.text or last.response_metadata["finish_reason"] == "length"


@after_model(can_jump_to=["model"])
def go_on_once(state, runtime):
    if is_unfinished(state) and len(state["messages"]) == 2:
        return {"messages": [("user", "Go on")], "jump_to": "model"}
    return None


def looping(node):
    graph = StateGraph(MessagesState).add_node("ask", node).add_edge(START, "ask")
    return graph.add_conditional_edges(
        "ask", lambda s: "ask" if is_unfinished(s) else END
    ).compile()


@pytest.mark.parametrize("first", [CUT, Reply()], ids=["cut", "empty"])
@pytest.mark.parametrize("way", ["after_model", "edge", "edge_of_parent"])
def test_an_agent_may_ask_again_from_a_later_step(chat, server, first, way):
    model = server.model("chat", first, FINE)
    if way == "after_model":
        graph = create_agent(model, middleware=[go_on_once])
    elif way == "edge":
        graph = looping(lambda state: {"messages": [model.invoke(state["messages"])]})
    else:
        graph = looping(create_agent(model))
    c = chat(graph)
    assert c.send() == "idle"
    assert c.last == FINE.text
    assert len(server.requests) == 2


@pytest.mark.parametrize(("reply", "words"), [(CUT, "length limit"), (Reply(), "empty reply")])
def test_an_agent_that_gives_up_asking_again_fails(chat, server, reply, words):
    model = server.model("chat", Reply("At first", end="length"), reply, FINE)
    fails_then_recovers(chat(create_agent(model, middleware=[go_on_once])), words)


@after_model
def redact(state, runtime):
    last = state["messages"][-1]
    text = last.text.replace("ann@example.com", "[REDACTED_EMAIL]")
    return {"messages": [AIMessage(text, id=last.id)]}


@pytest.mark.parametrize("end", ["length", "dropped"])
@pytest.mark.parametrize("guardrail", [redact, PIIMiddleware("email", apply_to_output=True)])
def test_cut_off_text_does_not_bypass_a_guardrail(chat, server, guardrail, end):
    model = server.model("chat", Reply("Write to ann@example.com and", end=end), FINE)
    c = chat(create_agent(model, middleware=[guardrail]))
    assert c.send() == "failed"
    assert said(c) == (["Write to [REDACTED_EMAIL] and"] if end == "length" else [])
    assert c.retry() == "idle"
    assert said(c) == [FINE.text]


def test_a_deep_agent_is_asked_the_same_again(chat, server):
    c = chat(create_deep_agent(server.model("chat", CUT, FINE, FINE)))
    fails_then_recovers(c, "length limit")
    assert c.send("Thanks") == "idle"
    assert server.requests[0] == server.requests[1]
    assert CUT.text not in json.dumps(server.requests[2])


def test_filtered_text_does_not_stay_in_the_chat(chat, server):
    c = chat(reviewed(server.model("chat", Reply("Here is", end="filter"))))
    assert c.send() == "failed"
    assert said(c) == []


@pytest.mark.parametrize("database", ["sqlite", "postgresql"], indirect=True)
def test_try_again_repeats_neither_a_subgraphs_call_nor_a_node_beside_it(chat, server, ledger):
    inner, beside = reviewed(server.model("chat", Reply(calls=WHOLE_CALL), CUT, FINE)), []
    graph = StateGraph(MessagesState).add_node("inner", inner).add_edge(START, "inner")
    c = chat(graph.add_node("beside", beside.append).add_edge(START, "beside").compile())
    c.send()
    assert c.decide(approve()) == "failed"
    assert "length limit" in c.last
    assert c.retry() == "idle"
    assert c.last == FINE.text
    assert len(ledger.calls) == 1
    assert len(beside) == 1


def test_try_again_keeps_the_answer_that_the_models_node_was_given(chat, server):
    model = server.model("chat", CUT, FINE)
    c = chat(one_node(lambda state: {"messages": [model.invoke(str(interrupt("Which city?")))]}))
    c.send()
    assert c.decide(respond("Oslo")) == "failed"
    assert c.retry() == "idle"
    assert c.last == FINE.text
    assert server.requests[0] == server.requests[1]


def test_the_chat_says_when_a_later_node_has_used_a_cut_off_reply(chat, server):
    model = server.model("chat", CUT, FINE)
    steps = [("write", lambda s: {"messages": [model.invoke("Write")]}), ("file", lambda s: None)]
    c = chat(StateGraph(Notes).add_sequence(steps).add_edge(START, "write").compile())
    fails_then_recovers(c, "went on with it")


def openai_error(status, message, code=None):
    return Refusal(status, {"error": {"message": message, "type": code, "code": code}})


def anthropic_error(status, message, kind="invalid_request_error"):
    return Refusal(status, {"type": "error", "error": {"type": kind, "message": message}})


def gemini_error(status, message, name="INVALID_ARGUMENT", **detail):
    error = {"code": status, "message": message, "status": name, "details": [detail]}
    return Refusal(status, {"error": error})


QUOTA = "You exceeded your current quota, please check your plan and billing details."
ODD = f"Unknown field {{x}} for the key {KEY}."
REFUSALS = [
    ("chat", openai_error(429, QUOTA, "insufficient_quota"), "no credit"),
    ("responses", openai_error(429, QUOTA, "insufficient_quota"), "no credit"),
    ("chat", openai_error(402, "Pay first"), "no credit"),
    ("chat", openai_error(429, "Slow down", "rate_limit_exceeded"), "too many requests"),
    ("chat", openai_error(401, f"Incorrect API key provided: {KEY}"), "its key"),
    ("chat", openai_error(403, "Region not supported"), "“Region not supported”"),
    ("chat", openai_error(404, "No such model"), "does not know this model"),
    ("chat", openai_error(400, "Too much", "context_length_exceeded"), "too long for the model"),
    ("chat", openai_error(400, "Filtered", "content_filter"), "content filter"),
    ("chat", Refusal(422, {"detail": "Tools are not supported"}), "“Tools are not supported”"),
    ("chat", openai_error(500, "Oops"), "has a problem"),
    ("chat", openai_error(400, ODD), "“Unknown field {x} for the key ….”"),
    ("responses", openai_error(400, ODD), "“Unknown field {x} for the key ….”"),
    ("anthropic", anthropic_error(400, ODD), "“Unknown field {x} for the key ….”"),
    ("anthropic", anthropic_error(400, "Your credit balance is too low."), "balance is too low"),
    ("anthropic", anthropic_error(401, "invalid x-api-key", "authentication_error"), "its key"),
    ("anthropic", anthropic_error(413, "Too big", "request_too_large"), "too long for the model"),
    ("anthropic", anthropic_error(529, "Overloaded", "overloaded_error"), "has a problem"),
    ("gemini", gemini_error(400, ODD), "“Unknown field {x} for the key ….”"),
    ("gemini", gemini_error(400, "API key not valid.", reason="API_KEY_INVALID"), "key not valid"),
    ("gemini", gemini_error(429, QUOTA, quotaId="RequestsPerMinute"), "too many requests"),
    ("gemini", gemini_error(503, "The model is overloaded.", "UNAVAILABLE"), "has a problem"),
]


@pytest.mark.parametrize(("protocol", "refusal", "words", "streamed"), in_turns(REFUSALS))
def test_a_refused_request_gets_its_true_cause(
    chat, server, raised, caplog, protocol, refusal, words, streamed
):
    c = chat(reviewed(server.model(protocol, refusal, streamed=streamed)))
    assert c.send() == "failed"
    assert words in c.last
    assert KEY not in repr(c.transcript) + failures.detail(raised[0]) + caplog.text


@pytest.mark.parametrize(
    ("protocol", "event", "words"),
    [
        ("anthropic", anthropic_error(0, "Overloaded", "overloaded_error").body, "Try again"),
        ("chat", openai_error(0, "Oops", "server_error").body, "has a problem"),
        ("responses", {"type": "error", "code": "insufficient_quota", "message": "."}, "ry again"),
        ("gemini", gemini_error(500, "Oops", "INTERNAL").body, "has a problem"),
    ],
)
def test_an_error_in_the_middle_of_a_stream(chat, server, raised, protocol, event, words):
    model = server.model(protocol, Reply("The first half", error=event), FINE)
    fails_then_recovers(chat(reviewed(model)), words)
    assert raised[0].partial_reply == "The first half"


@pytest.mark.parametrize(
    ("protocol", "way", "reply"),
    [
        ("gemini", "ainvoke", HANG),
        ("anthropic", "stream", Reply("The first half", end="silent")),
        ("responses", "astream", Reply("The first half", end="silent")),
    ],
)
def test_a_silent_model_times_out(chat, server, monkeypatch, protocol, way, reply):
    monkeypatch.setenv("HITL_MODEL_TIMEOUT", "1")
    c = chat(asking(server.model(protocol, reply), way))
    assert c.send() == "failed"
    assert "took too long to answer" in c.last


def test_a_subagents_silent_model_times_out_and_is_asked_again(chat, server, monkeypatch):
    monkeypatch.setenv("HITL_MODEL_TIMEOUT", "2")
    model = server.model("chat", Reply(calls=[("ask", "{}")]), HANG, Reply("Found"), FINE)

    @tool
    async def ask() -> str:
        """Asks a subagent."""
        return (await create_agent(model).ainvoke({"messages": "Go"}))["messages"][-1].text

    fails_then_recovers(chat(create_agent(model, [ask])), "took too long to answer")


def test_the_time_limit_can_stand_in_the_settings_file(chat, server, tmp_path):
    (tmp_path / "hitl.toml").write_text("model_timeout = 1")
    c = chat(asking(server.model("chat", HANG), "invoke"))
    assert c.send() == "failed"
    assert "took too long to answer" in c.last


@pytest.mark.parametrize("way", ["invoke", "ainvoke"])
def test_a_slow_stream_may_outlast_the_time_limit(chat, server, monkeypatch, way):
    monkeypatch.setenv("HITL_MODEL_TIMEOUT", "2")
    c = chat(asking(server.model("chat", Reply("Slowly. " * 22, pause=0.1)), way))
    assert c.send() == "idle"


@every_protocol
def test_the_built_in_middleware_sends_dotted_tools_and_ordered_results(chat, server, protocol):
    two = [("my_note", '{"text": "one"}'), ("my_note", '{"text": "two"}')]
    model, dotted = server.model(protocol, Reply(calls=two), FINE), {"name": "my.note"}
    middleware = [tool_protocol.adapt, HumanInTheLoopMiddleware({"my.note": True})]
    c = chat(create_agent(model, [note.model_copy(update=dotted)], middleware=middleware))
    c.send()
    assert c.decide(approve(), reject("Not the second")) == "idle"
    sent = json.dumps(server.requests[1])
    assert sent.index("Noted: one") < sent.index("Not the second")
    assert '"my.note"' not in sent
    assert {record.name for record in c.audit} == {"my.note"}
