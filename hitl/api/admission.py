"""Admits a request: first its token, and only then its body, up to a size."""

from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import Depends, HTTPException, Request, Response
from fastapi.routing import APIRoute
from fastapi.security import HTTPBearer
from starlette.concurrency import run_in_threadpool
from starlette.types import Message

from hitl.desk import Desk
from hitl.queries.view import View
from hitl.requester import Requester

# The longest message fits, even with every character spelled as a JSON escape.
BODY_BYTES = 8_000_000

_bearer = HTTPBearer(auto_error=False)


@dataclass(frozen=True)
class Holder:
    """Whose token came with the request, and the desk that said so."""

    desk: Desk
    name: str

    @property
    def view(self) -> View:
        """The desk as they may see it."""
        return self.desk.view.of(self.name)

    @property
    def requester(self) -> Requester:
        """What they may ask of the desk in their own name."""
        return self.desk.requester(self.name)


class TokenRoute(APIRoute):
    """FastAPI reads a whole body before it runs any dependency, which is too late to refuse."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def admit(request: Request) -> Response:
            request.state.holder = await _holder(request)
            return await handle(_limited(request))

        return admit


async def _holder(request: Request) -> Holder:
    if given := await _bearer(request):
        desk: Desk = await run_in_threadpool(request.app.state.get_desk)
        if name := await run_in_threadpool(desk.accounts.holder, given.credentials, "token"):
            return Holder(desk, name)
    words = "Send a valid token, as “Authorization: Bearer TOKEN”."
    raise HTTPException(401, words, {"WWW-Authenticate": "Bearer"})


def _limited(request: Request) -> Request:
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


async def _admitted(request: Request, _documented: Annotated[object, Depends(_bearer)]) -> Holder:
    holder: Holder = request.state.holder
    return holder


Caller = Annotated[Holder, Depends(_admitted)]
