"""The requests that the desk makes of an Agent Server, and the checked shapes of its answers."""

from collections.abc import Awaitable, Iterator, Mapping
from typing import Annotated, Any, TypeVar
from uuid import UUID

from langgraph_sdk.client import LangGraphClient
from pydantic import AfterValidator, AwareDatetime, BaseModel, TypeAdapter

from hitl.connectors.langgraph.messages import as_mapping
from hitl.connectors.langgraph.running.streaming import RUN_MARK
from hitl.connectors.remote.connector import shortened
from hitl.connectors.remote.server import Server, ServerError

T = TypeVar("T")

_PAGE = 100
# These ids become parts of paths, and keys in the database.
_Id = Annotated[str, AfterValidator(lambda text: str(UUID(text)))]


def with_short_results(values: Any) -> Any:
    """Shorten each tool's result in a state that is past the limit, and return that state."""
    for messages in as_mapping(values).values():
        for message in messages if isinstance(messages, list) else ():
            if as_mapping(message).get("type") == "tool" and "content" in message:
                message["content"] = shortened(message["content"])
    return values


class Assistant(BaseModel):
    """A graph with a configuration. Each graph has one that the server made itself."""

    assistant_id: _Id
    graph_id: str
    description: str | None = None
    metadata: dict[str, Any] | None = None
    config: dict[str, Any] | None = None
    context: dict[str, Any] | None = None


class Run(BaseModel):
    """One of the server's runs."""

    run_id: _Id
    assistant_id: _Id
    status: str
    created_at: AwareDatetime
    metadata: dict[str, Any] | None = None
    kwargs: dict[str, Any] | None = None

    @property
    def mark(self) -> str:
        """The id of the desk's run that made this one, or an empty text."""
        return str((self.metadata or {}).get(RUN_MARK, ""))

    @property
    def is_active(self) -> bool:
        return self.status in ("pending", "running")


class OpenInterrupt(BaseModel):
    """An interrupt. Without its id, an answer could reach another one."""

    id: str
    value: Any = None
    response_schema: dict[str, Any] | None = None


class Task(BaseModel):
    """A node of the step at which a thread stands."""

    name: str
    error: Any = None
    result: Any = None
    interrupts: list[OpenInterrupt] | None = None
    state: "State | None" = None


class State(BaseModel):
    """The state of a thread, or of one of its subgraphs."""

    values: Annotated[Any, AfterValidator(with_short_results)]
    next: list[str]
    tasks: list[Task] = []
    checkpoint: dict[str, Any] | None = None
    metadata: dict[str, Any] | None = None

    @property
    def checkpoint_id(self) -> str | None:
        return (self.checkpoint or {}).get("checkpoint_id")

    def nested(self) -> Iterator["State"]:
        """Yield this state, and then those of the subgraphs that it waits for."""
        yield self
        for task in self.tasks:
            yield from task.state.nested() if task.state else ()


class _Thread(BaseModel):
    thread_id: _Id
    updated_at: str


class Api:
    """One Agent Server. Each method raises `ServerError` if its request fails."""

    def __init__(self, server: Server) -> None:
        self.server = server
        # The SDK's `get_client` would add a LangSmith key from the environment.
        self.client = LangGraphClient(server.http)

    async def assistants(self) -> list[Assistant]:
        """Return the assistant that the server made for each of its graphs."""
        search = self.client.assistants.search(metadata={"created_by": "system"}, limit=1000)
        return sorted(await self._as(list[Assistant], search), key=lambda one: one.graph_id)

    async def visible_assistants(self) -> list[Assistant]:
        """Return `assistants`, or none if the server's access rules forbid listing them."""
        try:
            return await self.assistants()
        except ServerError as error:
            if error.status != 403:
                raise
            return []

    async def assistant(self, assistant_id: str) -> Assistant:
        return await self._as(Assistant, self.client.assistants.get(assistant_id))

    async def schemas(self, assistant_id: str) -> dict[str, Any]:
        return await self._as(dict[str, Any], self.client.assistants.get_schemas(assistant_id))

    async def paused_threads(self, metadata: Mapping[str, str]) -> dict[str, str]:
        """Return when each interrupted thread with this metadata last changed."""
        found: dict[str, str] = {}
        while True:
            search = self.client.threads.search(
                metadata=dict(metadata),
                status="interrupted",
                select=["thread_id", "updated_at"],
                sort_by="created_at",
                sort_order="asc",
                limit=_PAGE,
                offset=len(found),
            )
            page = await self._as(list[_Thread], search)
            known = len(found)
            found |= {thread.thread_id: thread.updated_at for thread in page}
            if len(found) < known + _PAGE:
                return found

    async def runs(self, thread_id: str) -> list[Run]:
        """Return the thread's latest runs, newest first. An unknown thread has none."""
        try:
            found = await self._as(list[Run], self.client.runs.list(thread_id, limit=_PAGE))
        except ServerError as error:
            if error.status != 404:
                raise
            await self.visible_assistants()  # a proxy before a dead server may say 404 too
            return []
        return sorted(found, key=lambda run: run.created_at, reverse=True)

    async def run(self, thread_id: str, run_id: str) -> Run:
        return await self._as(Run, self.client.runs.get(thread_id, run_id))

    async def state(self, thread_id: str, checkpoint_id: str | None = None) -> State:
        read = self.client.threads.get_state(thread_id, checkpoint_id=checkpoint_id, subgraphs=True)
        return await self._as(State, read)

    async def create_thread(self, thread_id: str) -> None:
        """Make the thread, unless it exists.

        A run that makes its own thread leaves its metadata there. The runs of other programs would
        then inherit its mark, and pass for the desk's own.
        """
        with self.server.plain_errors():
            await self.client.threads.create(thread_id=thread_id, if_exists="do_nothing")

    async def create_run(self, thread_id: str, mark: str, **options: Any) -> Run:
        """Start a run that can be found again by its mark. A busy thread refuses it."""
        create = self.client.runs.create(
            thread_id,
            metadata={RUN_MARK: mark},
            multitask_strategy="reject",
            durability="sync",
            stream_mode=["values", "messages-tuple", "custom"],
            stream_subgraphs=True,
            stream_resumable=True,
            **options,
        )
        return await self._as(Run, create)

    async def cancel(self, thread_id: str, run_id: str) -> None:
        with self.server.plain_errors():
            await self.client.runs.cancel(thread_id, run_id, wait=True)

    async def _as(self, shape: type[T], request: Awaitable[Any]) -> T:
        """Make the request, and check that its answer has this shape."""
        with self.server.plain_errors():
            return TypeAdapter(shape).validate_python(await request)
