"""A graph on an Agent Server, as the server describes it."""

import logging
import re
from collections.abc import Mapping
from typing import Any

from langgraph.pregel.remote import RemoteGraph

from hitl import forms
from hitl.agent import Inputs
from hitl.connectors.agent_server.api import Api, Assistant
from hitl.connectors.agent_server.connector import ServerConnector
from hitl.connectors.agent_server.pauses import ServerThread
from hitl.connectors.langgraph.loading.context import DeclaredContext
from hitl.connectors.langgraph.transcript.facts import AgentFacts
from hitl.connectors.remote.server import LOOP, Server, ServerError, url_of, within_short_limit
from hitl.domain.events import Event
from hitl.domain.values import Schema
from hitl.errors import SetupError
from hitl.runs.connector import Connector, RunContext, SharedAgent, Standing
from hitl.settings import Settings

log = logging.getLogger(__name__)

PREFIX = "langgraph+"
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


class ServerContext(DeclaredContext):
    """The context that a graph on a server declares."""

    def __init__(self, declared: Schema, preset: Mapping[str, Any]) -> None:
        super().__init__(declared, preset)
        self.keys = list(self.schema["properties"])

    def missing(self, values: Mapping[str, Any], requester: str) -> list[str]:
        needed, given = (
            self._needed(str(self._declared.get("title"))),
            self.build(values, requester),
        )
        return [key for key in needed if key in self.keys and key not in given]

    def build(self, values: Mapping[str, Any], requester: str, thread_id: str = "") -> Any:
        who = {self.user_key: requester}
        # A name cannot stand in a field that takes, say, only numbers.
        fits = self.user_key not in self.keys or not forms.problems(self.schema, who)
        return {**(who if fits else {}), **self.preset, **values}


class ServerAgent(SharedAgent):
    """One graph or assistant of a server. It is served even while that server is down."""

    def __init__(
        self, name: str, api: Api, graph: str, preset: Mapping[str, Any] | None = None
    ) -> None:
        super().__init__(name, {})
        self.api = api
        self.address = f"{PREFIX}{str(api.server.http.base_url).rstrip('/')}#{graph}"
        self.facts = AgentFacts()
        self.loop_name = LOOP
        self.no_rehearsal = Event("no_remote_rehearsal")
        self._graph = graph
        self._preset = preset or {}
        self._assistant_id: str | None = None
        self._problem = ""

    def connector(self, context: RunContext) -> Connector:
        return ServerConnector(self, context)

    async def try_to_describe(self) -> None:
        """Read what the server says of the agent. If it cannot be reached, that is done later."""
        try:
            await within_short_limit(self.assistant_id())
        except ServerError as error:
            self._problem = str(error)
            log.warning("The agent “%s” cannot be used yet. %s", self.name, error)

    async def assistant_id(self) -> str:
        """Return the name to run it by. The first call that reaches it also reads its schemas."""
        if self._assistant_id is None:
            if found := await self._find():
                described = await self.api.schemas(found.assistant_id)
                with self.api.server.plain_errors():
                    self._describe(found, described)
                self._graph = self._graph or found.graph_id
            else:
                self.context = ServerContext(_with_properties({}), self._preset)
            self._assistant_id = found.assistant_id if found else self._graph
        return self._assistant_id

    async def paused_threads(self) -> dict[str, str]:
        await self.assistant_id()
        key = "assistant_id" if _UUID.fullmatch(self._graph) else "graph_id"
        return await self.api.paused_threads({key: self._graph})

    async def standing(self, thread_id: str) -> Standing | None:
        if not (runs := await self.api.runs(thread_id)):
            return None
        thread = ServerThread(runs, await self.api.state(thread_id))
        return Standing(thread.pause, runs[0].mark, runs[0].created_at)

    def notes(self) -> list[str]:
        return ["It runs on an Agent Server, which does not list its tools."]

    def obstacles(self) -> list[str]:
        return [self._problem] if self._problem else []

    async def _find(self) -> Assistant | None:
        """Return the assistant, or None if access rules hide it. It then still runs by name."""
        if _UUID.fullmatch(self._graph):
            return await self.api.assistant(self._graph)
        served = await (self.api.visible_assistants() if self._graph else self.api.assistants())
        if self._graph and not served:
            return None
        if len(fitting := [one for one in served if self._graph in ("", one.graph_id)]) == 1:
            return fitting[0]
        names = ", ".join(one.graph_id for one in served) or "none"
        raise SetupError(
            f"Cannot load the agent “{self.name}”: end its address with # and one of its "
            f"server's graphs, which are: {names}."
        )

    def _describe(self, assistant: Assistant, described: Mapping[str, Any]) -> None:
        self.description = assistant.description or ""
        own = {**(assistant.config or {}).get("configurable", {}), **(assistant.context or {})}
        declared = described.get("context_schema") or described.get("config_schema") or {}
        self.context = ServerContext(_with_properties(declared), {**own, **self._preset})
        taken, state = (
            _with_properties(described.get(k) or {}) for k in ("input_schema", "state_schema")
        )
        keys, required = taken["properties"], taken.pop("required", [])
        is_state = keys.keys() >= state["properties"].keys()  # the state lists results too
        required = [] if is_state else [key for key in required if key != "messages"]
        if taken["type"] != "object":  # an `@entrypoint` may take one text, say
            self.start_form = dict(described["input_schema"])
        elif keys and "messages" not in keys:
            self.start_form = {**taken, "required": required}
        elif others := {k: v for k, v in keys.items() if k != "messages" and k[:1] != "_"}:
            schema = {"type": "object", "properties": others, "$defs": taken.get("$defs", {})}
            self.inputs = Inputs(schema, required, is_state=is_state)
        self.facts = AgentFacts(has_start_form=self.start_form is not None)


def is_source(source: Any) -> bool:
    """Return whether this names an agent on an Agent Server."""
    return isinstance(source, RemoteGraph) or (
        isinstance(source, str) and source.startswith(PREFIX)
    )


async def graphs(spec: str, settings: Settings) -> dict[str, str]:
    """Return the address of each graph that `spec` names. Without `#GRAPH`, ask the server."""
    api, graph = _api(spec, settings)
    if graph:
        return {graph: spec}
    if not (found := await within_short_limit(api.assistants())):
        raise SetupError(f"{spec} lists no graphs. End the address with # and a graph's name.")
    return {one.graph_id: address_prefix(spec) + one.graph_id for one in found}


def address_prefix(spec: str) -> str:
    """Return how the address of each graph on this server starts."""
    return f"{PREFIX}{str(url_of(spec).copy_with(fragment=None)).rstrip('/')}#"


async def load(name: str, source: str | RemoteGraph, settings: Settings) -> ServerAgent:
    """Return the agent, or raise `SetupError` if its server has no such graph."""
    if isinstance(source, str):
        agent = ServerAgent(name, *_api(source, settings))
    elif source.client is None:
        raise SetupError(f"Cannot load the agent “{name}”: give its RemoteGraph a url or a client.")
    else:
        api = Api(Server(source.client.http.client))
        preset = (source.config or {}).get("configurable")
        agent = ServerAgent(name, api, source.assistant_id, preset)
    await agent.try_to_describe()
    return agent


def _api(spec: str, settings: Settings) -> tuple[Api, str]:
    url = url_of(spec)
    return Api(Server.at(url.copy_with(fragment=None), settings)), url.fragment


def _with_properties(schema: Schema) -> Schema:
    """Return a schema with its properties at the top, where the server may have a reference."""
    named = schema.get("$defs", {}).get(schema.get("$ref", "").rpartition("/")[2], {})
    rest = {key: part for key, part in schema.items() if key != "$ref"}
    return {"type": "object", "properties": {}, **rest, **named}
