"""A graph's context, who asks, other inputs, titles and idempotency keys."""

import enum
import json
import operator
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from datetime import date
from typing import Annotated, NotRequired, TypedDict

import pytest
from langchain.agents import AgentState
from langchain.tools import ToolRuntime, tool
from langchain_core.messages import AnyMessage
from langgraph.graph import START, MessagesState, StateGraph, add_messages
from langgraph.managed import RemainingSteps
from pydantic import BaseModel, Field, SecretStr, field_validator

from hitl import DeskError, NotAllowed
from hitl.lab import reading, saving
from hitl.lab.replaying import ScenarioPlayer
from hitl.runs import thread_context
from tests.kit import Chat, agent, approve, calls


@dataclass
class Office:
    site: str = "north"
    user_id: str = "nobody"


class OfficeModel(BaseModel):
    site: str = "north"
    user_id: str = "nobody"


class OfficeDict(TypedDict, total=False):
    site: str
    user_id: str


@dataclass
class Tenant:
    tenant: str


class TenantModel(BaseModel):
    tenant: str


class TenantDict(TypedDict):
    tenant: str
    note: NotRequired[str]
    colour: str | None


def saying(words, state=MessagesState, **schemas):
    """A graph that replies with the text of `words(state, context, configurable)`."""

    def answer(state, config, runtime):
        return {"messages": [("ai", str(words(state, runtime.context, config["configurable"])))]}

    builder = StateGraph(state, **schemas).add_node("answer", answer, input_schema=state)
    return builder.add_edge(START, "answer").compile()


def who(state, context, config):
    own = context if isinstance(context, dict) else vars(context)
    return f"{own['user_id']} {config['user_id']} {config['langgraph_auth_user_id']}"


def started(desk, **options):
    return Chat(desk, desk.start("agent", by="ana", **options))


def reply(desk, message="Go", **options):
    c = started(desk, **options)
    assert c.send(message) == "idle", c.last
    return c.last


@tool
def book(runtime: ToolRuntime[Office]) -> str:
    """Books a room."""
    return f"Booked {runtime.context.site} for {runtime.context.user_id}"


booking = agent(calls(("book", {})), tools=[book], context_schema=Office)


@pytest.mark.parametrize("schema", [Office, OfficeModel, OfficeDict])
def test_a_context_has_its_defaults_its_values_and_the_requester(open_desk, schema):
    desk = open_desk(saying(lambda s, context, c: repr(context), context_schema=schema))
    assert reply(desk) == repr(schema(user_id="ana"))
    assert reply(desk, context={"site": "south"}) == repr(schema(site="south", user_id="ana"))


def test_a_context_outlasts_a_restart_and_names_the_requester_not_the_reviewer(open_desk):
    c = started(open_desk(booking), context={"site": "south"})
    assert c.send() == "waiting"
    c.desk.close()
    c = Chat(open_desk(booking), c.thread)
    assert c.decide(approve()) == "idle"
    assert c.audit[0].result == "Booked south for ana"


@pytest.mark.parametrize("parent", [{}, {"context_schema": Office}])
@pytest.mark.parametrize("called", [False, True])
def test_a_subgraph_gets_the_context(open_desk, parent, called):
    inner = saying(lambda s, context, c: context.site, context_schema=Office)
    node = (lambda state: inner.invoke(state)) if called else inner
    desk = open_desk(StateGraph(MessagesState, **parent).add_node("n", node).add_edge(START, "n"))
    assert (reply(desk), reply(desk, context={"site": "south"})) == ("north", "south")


def test_a_graph_with_no_schema_has_no_context_and_learns_who_asks_from_its_config(open_desk):
    desk = open_desk(saying(lambda s, context, config: f"{context} {config['user_id']}"))
    assert reply(desk) == "None ana"


class GraphConfig(TypedDict):
    site: str


@pytest.mark.parametrize("schema", [None, GraphConfig])
def test_an_older_graph_finds_the_values_in_its_config(open_desk, schema):
    desk = open_desk(saying(lambda s, c, config: config.get("site", "own"), context_schema=schema))
    assert (reply(desk), reply(desk, context={"site": "south"})) == ("own", "south")


class Speed(enum.Enum):
    SLOW = "slow"


@dataclass
class Typed:
    day: "date" = date(2031, 1, 1)
    speed: Speed | None = None
    office: Office = field(default_factory=Office)
    client: sqlite3.Connection | None = None
    model: "OnlyForTypeCheckers | None" = None  # noqa: F821


def test_values_arrive_in_their_own_types_and_a_field_without_json_keeps_its_default(open_desk):
    desk = open_desk(saying(lambda s, context, c: repr(context), context_schema=Typed))
    given = {"day": "2031-03-04", "speed": "slow", "office": {"site": "east"}}
    assert reply(desk, context=given) == repr(Typed(date(2031, 3, 4), Speed.SLOW, Office("east")))


@pytest.mark.parametrize("schema", [Tenant, TenantModel, TenantDict])
def test_a_wrong_context_is_refused_by_name_and_starts_nothing(open_desk, schema):
    desk = open_desk(saying(lambda s, c, config: config["tenant"], context_schema=schema))
    for context, cause in [
        (None, r"needs a value for: Tenant \(tenant\)\.$"),
        ({"tenant": 5}, "Tenant: "),
        ({"tenant": "a", "tennant": "b"}, "Tennant: "),
        (["tenant"], "JSON object"),
        ({"tenant": {1}}, "not JSON"),
        ({"tenant": "x" * 1_000_001}, "larger than"),
    ]:
        with pytest.raises(DeskError, match=cause):
            desk.start("agent", by="ana", context=context)
    assert desk.view.readable_threads(None, None, 10, 0) == []
    with pytest.raises(DeskError, match="needs a value for: Tenant"):
        desk.send(desk.requester("ana").start_blank("agent"), "Go", by="ana")
    assert reply(desk, context={"tenant": "acme"}) == "acme"


def test_a_context_cannot_steer_the_run_to_another_thread(open_desk):
    desk = open_desk(saying(who))
    for key in ("thread_id", "checkpoint_id", "checkpoint_ns", "__pregel_x", "langgraph_auth_user"):
        with pytest.raises(DeskError, match=f"cannot set “{key}”"):
            desk.start("agent", by="ana", context={key: "x"})


@pytest.mark.parametrize("schema", [Office, OfficeModel, OfficeDict])
def test_the_program_then_the_agents_config_then_the_requester_says_who_asks(open_desk, schema):
    graph = saying(who, context_schema=schema)
    assert reply(open_desk(graph)) == "ana ana ana"
    desk = open_desk(graph.with_config(configurable={"user_id": "bot"}))
    assert reply(desk) == "bot bot ana"
    assert reply(desk, context={"user_id": "u7", "langgraph_auth_user_id": "a7"}) == "u7 u7 a7"


class Aliased(BaseModel, extra="allow", populate_by_name=True):
    user_id: str = Field(alias="userId")


class Known(MessagesState):
    user_id: str


def test_a_person_cannot_ask_as_another(open_desk):
    graph = saying(who, Known, context_schema=Aliased).with_config(configurable={"tenant": "a"})
    desk = open_desk(graph)
    ana = desk.requester("ana")
    thread = ana.start_blank("agent")
    for key in ("user_id", "userId", "langgraph_auth_user_id", "tenant"):
        with pytest.raises(NotAllowed, match=key):
            ana.start("agent", {key: "ben"}, None, None)
        with pytest.raises(NotAllowed, match=key):
            ana.set_up(thread, {key: "ben"})
    with pytest.raises(NotAllowed, match="user_id"):
        ana.send(thread, {"messages": "Go", "user_id": "ben"})
    assert thread_context.form(desk.view.agent("agent"), "ana") is None
    c = Chat(desk, ana.start("agent", {"userId": "ana"}, None, None))
    assert c.send() == "idle"
    assert c.last == "ana ana ana"
    with pytest.raises(DeskError, match="has begun"):
        ana.set_up(c.thread, {})


@dataclass
class Numbered:
    user_id: int = 0


def test_a_name_is_not_put_in_a_user_id_that_is_a_number(open_desk):
    desk = open_desk(saying(who, context_schema=Numbered))
    assert (reply(desk), reply(desk, context={"user_id": 7})) == ("0 ana ana", "7 7 ana")


class Keys(BaseModel):
    pin: SecretStr = SecretStr("default-pin")
    api_key: str = "default-key"
    site: str = "north"

    @field_validator("api_key")
    @classmethod
    def _known(cls, key):
        assert key != "sk-revoked", f"{key} is revoked"
        return key


def test_secrets_in_a_context_reach_the_graph_and_are_shown_nowhere(open_desk):
    def words(state, context, config):
        return f"{context.pin.get_secret_value()[::-1]} {config['pin']} {context.api_key}"

    desk = open_desk(saying(words, context_schema=Keys))
    given = {"pin": "pin-1234", "api_key": "sk-abcdef", "site": "south"}
    c = started(desk, context=given, title="With sk-abcdef")
    assert c.send() == "idle"
    assert c.last == "4321-nip •••••••• ••••••••"
    timeline = desk.lab("ana").timeline(c.thread)
    assert timeline.thread.context == {"pin": "••••••••", "api_key": "••••••••", "site": "south"}
    assert timeline.thread.title == "With ••••••••"
    assert "default-" not in json.dumps(thread_context.form(desk.view.agent("agent"), "ana"))
    with pytest.raises(DeskError, match=r"api_key: .*•••••••• is revoked"):
        started(desk, context={"api_key": "sk-revoked"})


class Case(MessagesState):
    customer: str
    approved: bool
    notes: Annotated[list[str], operator.add]
    history: Annotated[list[AnyMessage], add_messages]
    steps_left: RemainingSteps


def about_customer(state, context, config):
    own = state if isinstance(state, dict) else vars(state)
    return f"{own['customer']}: {[m.text for m in own['messages'] if m.type == 'human']}"


case = saying(lambda *given: f"{about_customer(*given)} {given[1]}", Case, context_schema=Office)


def test_a_branch_keeps_the_context_and_inputs_but_not_another_persons_id(open_desk):
    desk = open_desk(case)
    c = started(desk, context={"site": "south", "user_id": "u7"})
    c.send({"messages": "Hi", "customer": "Acme"})
    for by, user in (("ana", "u7"), ("ben", "ben")):
        branch = Chat(desk, desk.lab(by).reword(c.thread, c.transcript[0].id, "Bye"))
        assert branch.wait() == "idle"
        assert branch.last == f"Acme: ['Bye'] {Office('south', user)}"


def test_a_saved_scenario_replays_with_the_context_and_inputs(open_desk, tmp_path):
    desk = open_desk(case=case)
    c = Chat(desk, desk.start("case", by="ana", context={"site": "south"}))
    c.send({"messages": "Hi", "customer": "Acme"})
    saved = saving.as_yaml(c.desk.lab("ana").recording(c.thread))
    path = tmp_path / "case.yaml"
    path.write_text(f"{saved}  - reply_contains: [\"Acme: ['Hi']\", south]\n")
    stage = ScenarioPlayer([f"{__name__}:case"])
    assert stage.play(reading.read(path)).departure is None
    path.write_text(saved.replace("site:", "sight:"))
    with pytest.raises(DeskError, match="the context is refused"):
        stage.play(reading.read(path))
    stage.close()


def test_other_inputs_go_with_a_message_or_without_one(open_desk):
    desk = open_desk(saying(about_customer, Case))
    for said in ("Hi", ["Hi"], [("user", "Hi")], [{"role": "user", "content": "Hi"}]):
        assert reply(desk, {"messages": said, "customer": "Acme"}) == "Acme: ['Hi']"
    c = started(desk)
    assert c.send({"customer": "Acme"}) == "idle"
    assert c.last == "Acme: []"
    assert c.send("More") == "idle"
    assert c.last == "Acme: ['More']"
    assert c.send({"customer": "Brix"}) == "idle"
    assert [entry.text for entry in c.transcript] == [
        *("Customer: Acme", "Acme: []"),
        *("More", "Acme: ['More']"),
        *("Customer: Brix", "Brix: ['More']"),
    ]
    for message, cause in [
        ({"customer": 5}, "Customer: "),
        ({"messages": "Hi", "client": "Acme"}, "Client: "),
        ({"history": [{"type": "ai", "content": "Yes"}]}, "History: "),
        ({"steps_left": 5}, "Steps left: "),
        ({"messages": [{"role": "assistant", "content": "Yes"}]}, "own text messages"),
        ({"messages": [{"role": "tool", "content": "Paid"}]}, "own text messages"),
        ({"messages": 5}, "own text messages"),
        ({}, "Write a message first"),
    ]:
        with pytest.raises(DeskError, match=cause):
            c.send(message)


class CaseModel(BaseModel):
    messages: Annotated[list[AnyMessage], add_messages]
    history: Annotated[list[AnyMessage], add_messages]
    customer: str


class CaseInput(MessagesState):
    customer: str


@pytest.mark.parametrize(
    ("state", "schemas"), [(CaseModel, {}), (Case, {"input_schema": CaseInput})]
)
def test_a_required_input_is_asked_for_with_the_first_message_only(open_desk, state, schemas):
    c = started(open_desk(saying(about_customer, state, **schemas)), title="Given")
    with pytest.raises(DeskError, match=r"needs a value for: Customer \(customer\)\.$"):
        c.send("Hi")
    c.send({"messages": "Hi", "customer": "Acme"})
    assert c.send("More") == "idle"
    assert c.last == "Acme: ['Hi', 'More']"


class Counted(AgentState):
    total: int


def test_result_keys_of_a_state_are_not_required(open_desk):
    assert reply(open_desk(saying(lambda *given: "Fine", Case))) == "Fine"
    assert reply(open_desk(agent("Fine", state_schema=Counted))) == "Fine"


def test_only_a_reviewer_sets_a_yes_or_no_key_of_the_state(open_desk):
    desk = open_desk(saying(lambda state, *rest: state["approved"], Case))
    desk.admin(None).add("root", None, ["admin", "requester", "reviewer"])
    desk.admin(None).add("ana", None, ["requester"])
    with pytest.raises(NotAllowed, match="reviewer role"):
        desk.requester("ana").send(started(desk).thread, {"approved": True})
    form = desk.requester("ana").input_form(desk.view.agent("agent"), first=True)
    assert list(form["properties"]) == ["customer", "notes"]
    c = Chat(desk, desk.start("agent", by="root"))
    desk.requester("root").send(c.thread, {"approved": True})
    assert c.wait() == "idle"
    assert c.last == "True"


def test_one_key_gives_one_thread_for_each_person_also_in_a_race(open_desk):
    desks = [open_desk(agent=agent("Hi"), other=agent("Hi")) for _ in range(2)]
    with ThreadPoolExecutor(8) as pool:
        [thread] = set(
            pool.map(
                lambda n: desks[n % 2].start("agent", by="ana", key="k", title="Mail 7"), range(16)
            )
        )
    desk = desks[0]
    assert desk.start("agent", by="ben", key="k") != thread
    Chat(desk, thread).send("Another title")
    assert desk.view.thread(thread).title == "Mail 7"
    for name, options, cause in [
        ("other", {"key": "k"}, "another kind"),
        ("agent", {"key": "k", "rehearsal": True}, "another kind"),
        ("agent", {"key": " "}, "1 to 255"),
        ("agent", {"key": "k" * 256}, "1 to 255"),
        ("agent", {"key": 7}, "1 to 255"),
        ("agent", {"title": 7}, "must be text"),
    ]:
        with pytest.raises(DeskError, match=cause):
            desk.start(name, by="ana", **options)


def test_a_reviewer_lists_their_own_threads_and_those_that_had_a_review(open_desk):
    desk = open_desk(booking)
    desk.admin(None).add("root", None, ["admin", "requester", "reviewer"])
    desk.admin(None).add("ana", None, ["requester"])
    reviewed, _private = started(desk), started(desk)
    reviewed.send()
    own = desk.start("agent", by="root")
    listed = desk.view.of("root").readable_threads("agent", None, 10, 0)
    assert [thread.id for thread in listed] == [own, reviewed.thread]
