"""Checks a request's token before reading its body, and limits the body's size."""

from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import Depends, HTTPException, Request, Response
from fastapi.routing import APIRoute
from fastapi.security import HTTPBearer
from starlette.concurrency import run_in_threadpool
from starlette.types import Message

from hitl.desk import Desk
from hitl.desk.rows import View
from hitl.runs.requester import Requester

# The longest message fits, even with every character spelled as a JSON escape.
BODY_BYTES = 8_000_000

_bearer = HTTPBearer(auto_error=False)


@dataclass(frozen=True)
class Authenticated:
    """The owner of the request's token, and the desk that it is valid for."""

    desk: Desk
    name: str

    @property
    def view(self) -> View:
        return self.desk.view.of(self.name)

    @property
    def requester(self) -> Requester:
        return self.desk.requester(self.name)


class TokenRoute(APIRoute):
    """A route that checks the token first. A dependency would run after the body was read."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def admit(request: Request) -> Response:
            request.state.caller = await _authenticate(request)
            return await handle(_with_size_limit(request))

        return admit


async def _authenticate(request: Request) -> Authenticated:
    if given := await _bearer(request):
        desk: Desk = await run_in_threadpool(request.app.state.get_desk)
        if name := await run_in_threadpool(desk.accounts.holder, given.credentials, "token"):
            return Authenticated(desk, name)
    message = "Send a valid token, as “Authorization: Bearer TOKEN”."
    raise HTTPException(401, message, {"WWW-Authenticate": "Bearer"})


def _with_size_limit(request: Request) -> Request:
    too_large = HTTPException(413, f"The body is larger than {BODY_BYTES // 1_000_000} MB.")
    if int(request.headers.get("content-length", 0)) > BODY_BYTES:
        raise too_large
    size = 0

    async def receive() -> Message:
        nonlocal size
        message = await request.receive()
        size += len(message.get("body", b""))
        if size > BODY_BYTES:
            raise too_large
        return message

    return Request(request.scope, receive)


async def _caller(
    request: Request, _documented: Annotated[object, Depends(_bearer)]
) -> Authenticated:
    caller: Authenticated = request.state.caller
    return caller


Caller = Annotated[Authenticated, Depends(_caller)]
