"""The routes. Each passes the token's owner to the desk, which enforces the rights."""

import asyncio
import time
from collections.abc import Callable
from typing import Annotated, Any, TypeVar

from fastapi import APIRouter, Header, Query, Request, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from pydantic import AwareDatetime, BaseModel, ConfigDict, Field
from starlette.concurrency import run_in_threadpool
from starlette.responses import PlainTextResponse

from hitl.api.metrics import text
from hitl.api.refusals import Caller, TokenRoute, documented
from hitl.api.replies import (
    Accepted,
    Decided,
    ExplainedReview,
    Health,
    Page,
    Record,
    Review,
    Thread,
    ThreadSummary,
    reply,
)
from hitl.desk import Desk
from hitl.desk.rows import Filter, Status
from hitl.domain import limits
from hitl.domain.decisions import DecisionDict
from hitl.domain.review import StoredAction
from hitl.errors import DeskError, NotAllowed, StoreUnavailable
from hitl.forms.masking import SecretMask

public = APIRouter(responses=documented(503))
private = APIRouter(route_class=TokenRoute, responses=documented(401, 403, 404, 413, 422, 503))

T = TypeVar("T")
Limit = Annotated[int, Query(ge=1, le=200)]
Offset = Annotated[int, Query(ge=0, le=10**9)]


class _Body(BaseModel):
    # An unknown key is refused, so that nobody believes that a `by` in the body counts.
    model_config = ConfigDict(extra="forbid")


class Start(_Body):
    """The agent to talk to, values for its context, a title, and an idempotency key."""

    agent: str = Field(examples=["office"])
    context: dict[str, Any] | None = Field(None, examples=[None])
    title: str | None = Field(None, examples=[None])
    key: str | None = Field(None, examples=[None])


class Send(_Body):
    """Text, or the graph's inputs by name, with the text, if any, under `messages`."""

    message: Any = Field(examples=["Refund order 1042"])


class Decide(_Body):
    """One decision for each action, in order."""

    decisions: list[DecisionDict] = Field(examples=[[{"type": "approve"}]])
    shown: list[list[str]] | None = Field(
        None,
        description="For each action, the codes of the warnings that the person saw. "
        "An approval is then refused if a new warning has come up since.",
    )


@public.get("/health", response_model=Health)
def health(request: Request) -> Response:
    """Check that the database answers and that runs are served. This needs no token."""
    desk: Desk = request.app.state.get_desk()
    desk.accounts.exist()
    if not desk.is_serving():
        raise StoreUnavailable("Runs are not being served. The server's log has the cause.")
    return reply(Health())


@private.post("/threads", status_code=201, response_model=Accepted)
def start(
    body: Start, caller: Caller, idempotency_key: Annotated[str | None, Header()] = None
) -> Response:
    """Start a thread with an agent. The same key from the same person gives the same thread."""
    keys = {body.key, idempotency_key} - {None}
    if len(keys) > 1:
        raise DeskError("The body's key and the Idempotency-Key header differ. Send one key.")
    key = next(iter(keys), None)
    return reply(Accepted(caller.requester.start(body.agent, body.context, body.title, key)), 201)


@private.get("/threads", response_model=Page[ThreadSummary])
def list_threads(
    caller: Caller,
    agent: str | None = None,
    status: Status | None = None,
    limit: Limit = 50,
    offset: Offset = 0,
) -> Response:
    """List the threads that the caller may read, the most recently changed first."""
    found = caller.view.readable_threads(agent, status, limit + 1, offset)
    return _page(found, ThreadSummary.of, limit, offset)


@private.post(
    "/threads/{thread_id}/messages",
    status_code=202,
    response_model=Accepted,
    responses=documented(409),
)
def send(thread_id: str, body: Send, caller: Caller) -> Response:
    """Queue a run on a message, and return at once."""
    caller.requester.send(thread_id, body.message)
    return reply(Accepted(thread_id), 202)


@private.get("/threads/{thread_id}", response_model=Thread)
async def read_thread(
    thread_id: str,
    caller: Caller,
    wait: Annotated[float, Query(ge=0, le=60, description="Seconds to wait while it runs")] = 0,
    last: Annotated[int, Query(ge=1, le=10_000, description="Transcript entries")] = 200,
) -> Response:
    """Get a thread's status, transcript and open review."""
    view, end = caller.view, time.monotonic() + wait
    # Not `desk.wait`: each waiting caller would hold one of the server's few threads.
    while time.monotonic() < end:
        if (await run_in_threadpool(view.thread, thread_id)).status != "running":
            break
        await asyncio.sleep(0.1)
    return await run_in_threadpool(lambda: reply(Thread.of(view, thread_id, last)))


@private.get("/reviews", response_model=Page[Review])
def list_reviews(
    caller: Caller,
    agent: str | None = None,
    name: Annotated[str | None, Query(description="Of an action")] = None,
    for_me: bool = False,
    limit: Limit = 50,
    offset: Offset = 0,
) -> Response:
    """List the open reviews, oldest first."""
    view = caller.view
    found = view.inbox.waiting(agent, name, limit + 1, offset, for_me=for_me)
    return _page(found, lambda review: Review.of(view, review), limit, offset)


@private.get("/reviews/{review_id}", response_model=ExplainedReview)
def read_review(review_id: str, caller: Caller) -> Response:
    """Get a review, with an explanation of each action."""
    return reply(ExplainedReview.of(caller.view, caller.view.review(review_id)))


@private.post("/reviews/{review_id}/decisions", response_model=Decided, responses=documented(409))
def decide(review_id: str, body: Decide, caller: Caller) -> Response:
    """Decide a review. A mask that is left in an edit keeps its secret."""
    view = caller.view
    review = view.review(review_id)
    thread = view.thread(review.thread_id)
    if thread.is_outside and view.person().is_named(thread.started_by):
        raise NotAllowed("A token cannot decide what its own account asked for.")
    known = view.secrets(review.thread_id)
    pairs = zip(review.actions, body.decisions, strict=False)
    decisions = [_unmasked(action, decision, known) for action, decision in pairs]
    decisions += body.decisions[len(decisions) :]  # for the desk to refuse
    caller.desk.decide(review_id, decisions, by=caller.name, shown=body.shown)
    # The agent may have paused again by now. Only a review of the same pause has the same time.
    same = [r for r in view.open_reviews(review.thread_id) if r.opened_at == review.opened_at]
    return reply(Decided(review.thread_id, not same, Review.of(view, same[0]) if same else None))


@private.get("/audit", response_model=Page[Record])
def read_trail(
    caller: Caller,
    thread_id: str | None = None,
    by: str | None = None,
    name: str | None = None,
    decision: str | None = None,
    outcome: str | None = None,
    since: Annotated[AwareDatetime | None, Query()] = None,
    until: Annotated[AwareDatetime | None, Query()] = None,
    search: Annotated[str | None, Query(description="Text in the arguments")] = None,
    limit: Limit = 50,
    offset: Offset = 0,
) -> Response:
    """List the audit records, newest first."""
    wanted = Filter(thread_id, by, name, decision, outcome, since, until, search)
    found = caller.view.trail.page(wanted, limit + 1, offset)
    return _page([record for record, _action in found], Record.of, limit, offset)


@private.post("/mcp", include_in_schema=False)
async def gateway(request: Request, caller: Caller) -> Response:
    """Answer an MCP client."""
    client = await run_in_threadpool(caller.desk.gateway, caller.name)
    from hitl.api.gateway import Exchange  # its libraries are optional

    return Exchange(client, await request.body())


@private.get("/metrics", response_class=PlainTextResponse)
def read_metrics(caller: Caller) -> Response:
    """Get the Prometheus metrics of the whole desk."""
    view = caller.view
    return Response(text(view.metrics(), view.agents), media_type=CONTENT_TYPE_PLAIN_0_0_4)


def _page(found: list[T], convert: Callable[[T], object], limit: int, offset: int) -> Response:
    """Return a page of `limit` items. If one more was found, there is a next page."""
    items = [convert(item) for item in found[:limit]]
    return reply(Page(items, offset + limit if found[limit:] else None))


def _unmasked(action: StoredAction, decision: DecisionDict, known: list[str]) -> DecisionDict:
    edited = decision.get("edited_action")
    if not isinstance(edited, dict) or "args" not in edited or limits.excess(edited):
        return decision
    args = SecretMask(action.schema, action.args, known).restore(edited["args"])
    return {**decision, "edited_action": {**edited, "args": args}}
