"""Admits or refuses a request, and turns every error into a response of one shape."""

import logging
from collections.abc import Callable, Coroutine, Mapping
from dataclasses import dataclass, field
from http import HTTPStatus
from typing import Annotated, Any

from fastapi import Depends, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from fastapi.security import HTTPBearer
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.types import Message

from hitl import errors
from hitl.api.replies import reply
from hitl.desk import Desk
from hitl.desk.rows import Asker, View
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

    @property
    def asker(self) -> Asker:
        return self.desk.asker(self.name)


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


log = logging.getLogger(__name__)

_DESK_ERRORS: dict[type[Exception], tuple[int, str]] = {
    errors.NotAllowed: (403, "not_allowed"),
    errors.NotFound: (404, "not_found"),
    errors.AlreadyDecided: (409, "already_decided"),
    errors.ThreadBusy: (409, "thread_busy"),
    errors.Conflict: (409, "conflict"),
    errors.StoreUnavailable: (503, "unavailable"),
    errors.DeskError: (422, "invalid"),
}
_HTTP_CODES = {401: "no_valid_token", 404: "not_found", 405: "wrong_method", 413: "too_large"}
_NOT_JSON = "The body must be a JSON object, sent with “Content-Type: application/json”."


@dataclass(frozen=True)
class FieldProblem:
    """One faulty value. `path` leads to it from the top of the body, or names a parameter."""

    path: list[str | int]
    message: str


@dataclass(frozen=True)
class Error:
    """Why the request was refused."""

    code: str
    message: str
    fields: list[FieldProblem] = field(default_factory=list)
    decided_by: str | None = None


@dataclass(frozen=True)
class Refusal:
    """The body of every error response."""

    error: Error


def documented(*statuses: int) -> dict[int | str, dict[str, Any]]:
    """Return the OpenAPI descriptions of these error statuses."""
    return {s: {"model": Refusal, "description": HTTPStatus(s).phrase} for s in statuses}


def _refuse(status: int, error: Error, headers: Mapping[str, str] | None = None) -> Response:
    return reply(Refusal(error), status, headers)


async def _desk_error(request: Request, error: errors.DeskError) -> Response:
    status, code = next(found for kind, found in _DESK_ERRORS.items() if isinstance(error, kind))
    wrong = error.fields if isinstance(error, errors.InvalidDecision) else {}
    fields = [FieldProblem(["decisions", *path], message) for path, message in wrong.items()]
    first = error.by if isinstance(error, errors.AlreadyDecided) else None
    return _refuse(status, Error(code, str(error), fields, first))


async def _setup_error(request: Request, error: errors.SetupError) -> Response:
    # No token can be checked without a desk, and the cause may name the server's files.
    log.error("%s", error)
    return _refuse(503, Error("unavailable", "The desk cannot open. The server's log says why."))


async def _http_error(request: Request, error: HTTPException) -> Response:
    if error.status_code == 400:  # FastAPI's answer to JSON that Python cannot read
        return _refuse(422, Error("invalid", _NOT_JSON))
    code = _HTTP_CODES.get(error.status_code, "refused")
    return _refuse(error.status_code, Error(code, error.detail), error.headers)


async def _validation_error(request: Request, error: RequestValidationError) -> Response:
    found = error.errors()[:20]
    if any(e["type"] == "json_invalid" or tuple(e["loc"]) == ("body",) for e in found):
        return _refuse(422, Error("invalid", _NOT_JSON))
    fields = [FieldProblem(list(e["loc"][1:]), f"{e['msg']}.") for e in found]
    message = " ".join(f"{'.'.join(map(str, f.path))}: {f.message}" for f in fields)
    return _refuse(422, Error("invalid", message, fields))


async def _unexpected_error(request: Request, error: Exception) -> Response:
    return _refuse(500, Error("internal", "Something went wrong. The server's log says what."))


HANDLERS: dict[type[Exception], Any] = {
    errors.SetupError: _setup_error,
    errors.DeskError: _desk_error,
    HTTPException: _http_error,
    RequestValidationError: _validation_error,
    Exception: _unexpected_error,
}
