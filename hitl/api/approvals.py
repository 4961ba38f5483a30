"""The routes by which a program asks for an approval, claims it and reports the outcome."""

import asyncio
import time
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Header, Query, Request, Response
from pydantic import BaseModel, ConfigDict, Field, StringConstraints
from starlette.concurrency import run_in_threadpool

from hitl.api.refusals import Caller, TokenRoute, documented
from hitl.api.replies import reply
from hitl.desk import rows
from hitl.domain.decisions import DECISION_TYPES
from hitl.domain.thread import PROGRAM
from hitl.runs.requester import KEY_LENGTH

router = APIRouter(
    prefix="/approvals",
    route_class=TokenRoute,
    responses=documented(401, 403, 404, 409, 413, 422, 503),
)

_Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200)]


class Ask(BaseModel):
    """What the program wants to do. `agent` is a label for rules and the Inbox."""

    model_config = ConfigDict(extra="forbid")

    name: _Name = Field(examples=["refund_order"])
    args: dict[str, Any] = Field(examples=[{"order": 1042, "amount": 80.0}])
    description: str | None = None
    args_schema: dict[str, Any] | None = Field(None, alias="schema", examples=[None])
    allowed: list[Literal["approve", "edit", "reject", "respond"]] | None = Field(
        None, min_length=1
    )
    agent: _Name | None = None
    conversation: list[dict[str, Any]] | None = Field(None, max_length=1000, examples=[[]])


class Report(BaseModel):
    """What came of the call."""

    model_config = ConfigDict(extra="forbid")

    outcome: Literal["succeeded", "failed"]
    result: Any = None


@dataclass(frozen=True)
class Asked:
    """The approval's id, and the address of the page on which a person decides it."""

    id: str
    url: str


@dataclass(frozen=True)
class Claimed:
    """The arguments that may run, once."""

    args: dict[str, Any]


@router.post("", status_code=201, response_model=Asked)
def ask(
    body: Ask,
    caller: Caller,
    request: Request,
    idempotency_key: Annotated[str | None, Header(min_length=1, max_length=KEY_LENGTH)] = None,
) -> Response:
    """Ask for an approval. The same key from the same person gives the same approval."""
    allowed = [kind for kind in DECISION_TYPES if kind in (body.allowed or DECISION_TYPES)]
    shown = body.name, body.args, body.description or "", body.args_schema, allowed
    wanted = rows.Request(*shown, label=body.agent or PROGRAM)
    approval_id = caller.asker.ask(wanted, body.conversation or [], idempotency_key)
    with suppress(TimeoutError):  # so that its card is there when the program hears back
        caller.desk.wait(approval_id, 3)
    site = caller.view.settings.url or str(request.url).partition("/api/v1/")[0]
    return reply(Asked(approval_id, f"{site.rstrip('/')}/?thread={approval_id}"), 201)


@router.get("/{approval_id}", response_model=rows.Approval)
async def read_approval(
    approval_id: str,
    caller: Caller,
    wait: Annotated[float, Query(ge=0, le=60, description="Seconds to wait for a decision")] = 0,
) -> Response:
    """Get the state of an approval, and its decision."""
    end = time.monotonic() + wait
    while True:
        approval = await run_in_threadpool(caller.asker.read, approval_id)
        if approval.state != "waiting" or time.monotonic() >= end:
            return reply(approval)
        await asyncio.sleep(0.2)


@router.delete("/{approval_id}", response_model=rows.Approval)
def withdraw(approval_id: str, caller: Caller) -> Response:
    """Withdraw an approval that waits."""
    caller.asker.withdraw(approval_id)
    return reply(caller.asker.read(approval_id))


@router.post("/{approval_id}/start", response_model=Claimed)
def claim(approval_id: str, caller: Caller) -> Response:
    """Get the approved arguments. This works once."""
    return reply(Claimed(caller.asker.claim(approval_id)))


@router.post("/{approval_id}/outcome", response_model=rows.Approval)
def report(approval_id: str, body: Report, caller: Caller) -> Response:
    """Report what came of a claimed approval."""
    caller.asker.report(approval_id, body.outcome, body.result)
    return reply(caller.asker.read(approval_id))
