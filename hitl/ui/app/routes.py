"""The HTTP routes beside the pages, and the security headers on every response."""

from collections.abc import Callable, Iterator
from itertools import islice
from urllib.parse import quote, urlencode

from pydantic import TypeAdapter, ValidationError
from starlette.datastructures import MutableHeaders
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import Request
from starlette.responses import FileResponse, PlainTextResponse, Response, StreamingResponse
from starlette.routing import Mount, Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from hitl import api
from hitl.desk import corrections
from hitl.desk.rows import EXPORT_FORMATS, Filter, View
from hitl.domain import filenames
from hitl.domain.values import plain
from hitl.errors import DeskError, NotAllowed, NotFound
from hitl.lab import export as lab_export
from hitl.lab import saving
from hitl.lab.collection import Collection
from hitl.ui.auth import identity
from hitl.ui.auth import routes as auth_routes
from hitl.ui.server import allow_own_hosts, desk

# The browser itself refuses other hosts, should any text ever slip past `text.py`.
_POLICY = (
    "default-src 'self' 'unsafe-inline' 'unsafe-eval' data: blob:; "
    "form-action 'self'; frame-ancestors 'self'"
)
_FILE_POLICY = {"Content-Security-Policy": "sandbox; default-src 'none'"}
_PROBED = ("/api/v1/health", "/api/v1/metrics")
_STATUS = {identity.SignedOut: 401, NotAllowed: 403, NotFound: 404}


def file_url(thread_id: str, entry_id: int, number: int) -> str:
    """Return the address of a file that a tool made, relative to a page."""
    return f"files/{thread_id}/{entry_id}/{number}"


def download_url(thread_id: str, entry_id: int) -> str:
    """Return the address of a file in an agent's state, relative to a page."""
    return f"files/{thread_id}/{entry_id}"


def export_url(kind: str, wanted: Filter) -> str:
    """Return the address of an export of these records, relative to a page."""
    given = {name: plain(value) for name, value in vars(wanted).items() if value is not None}
    return f"export/audit.{kind}?{urlencode(given)}"


def _as_visitor(answer: Callable[[Request, View], Response]) -> Callable[[Request], Response]:
    """Return a route that reads as the signed-in person, and turns refusals into statuses."""

    def route(request: Request) -> Response:
        try:
            response = answer(request, desk().view.of(identity.account(request.cookies)))
        except DeskError as error:
            status = next((s for kind, s in _STATUS.items() if isinstance(error, kind)), 503)
            response = PlainTextResponse(str(error), status)
        response.headers["Cache-Control"] = "no-store"  # a cached copy would outlast the sign-in
        return response

    return route


def _export_audit(request: Request, view: View) -> Response:
    kind = request.path_params["kind"]
    try:
        write = EXPORT_FORMATS[kind]
        wanted = TypeAdapter(Filter).validate_python(dict(request.query_params))
    except (KeyError, ValidationError):
        return PlainTextResponse("There is no such export.", 404)
    except DeskError as error:
        return PlainTextResponse(str(error), 422)
    media = "text/csv; charset=utf-8" if kind == "csv" else "application/jsonl"
    headers = {"Content-Disposition": f'attachment; filename="audit.{kind}"'}
    return StreamingResponse(_chunks(write(view.trail.with_proof(wanted))), 200, headers, media)


def _export_conversation(request: Request, view: View) -> Response:
    kind, thread_id = request.path_params["kind"], request.path_params["thread_id"]
    lab = desk().lab(view.person().name)
    try:
        given = request.query_params.get("choices")
        choices = saving.Choices.from_json(given) if given else None
    except ValueError:
        return PlainTextResponse("There is no such export.", 404)
    if kind == "yaml":
        body = saving.as_yaml(lab.recording(thread_id), choices)
    elif kind in lab_export.FORMATS:
        body = lab_export.FORMATS[kind](lab.timeline(thread_id))
    else:
        return PlainTextResponse("There is no such export.", 404)
    return _text_file(f"conversation.{kind}", body)


def _export_corrections(request: Request, view: View) -> Response:
    found = desk().lab(view.person().name).corrections()
    return _text_file("corrections.jsonl", corrections.as_json_lines(found))


def _export_scenario(request: Request, view: View) -> Response:
    kept = Collection(desk(), view.person().name)
    return _text_file("scenario.yaml", kept.text(request.path_params["name"]))


def _text_file(name: str, body: str) -> Response:
    headers = {"Content-Disposition": f'attachment; filename="{name}"'}
    return PlainTextResponse(body.encode("utf-8", "backslashreplace"), headers=headers)


def _chunks(lines: Iterator[bytes]) -> Iterator[bytes]:
    # Each chunk costs a hop to a worker thread.
    while chunk := b"".join(islice(lines, 500)):
        yield chunk


def _file(request: Request, view: View) -> Response:
    path = view.file(**request.path_params)
    shown = "inline" if path.suffix == ".txt" else "attachment"
    name = filenames.for_download(path.name)
    return FileResponse(path, 200, _FILE_POLICY, filename=name, content_disposition_type=shown)


def _download(request: Request, view: View) -> Response:
    file = view.download(**request.path_params)
    saved_as = {"Content-Disposition": f"attachment; filename*=utf-8''{quote(file.name, safe='')}"}
    return Response(file.data, 200, _FILE_POLICY | saved_as, "application/octet-stream")


class _Security:
    """Middleware that answers only under the allowed host names, and adds security headers."""

    def __init__(self, app: ASGIApp) -> None:
        # Streamlit applies this list to its WebSocket alone.
        self._app = TrustedHostMiddleware(app, allow_own_hosts(), www_redirect=False)
        self._any_host = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.setdefault("Content-Security-Policy", _POLICY)
                headers.setdefault("X-Content-Type-Options", "nosniff")
                headers.setdefault("Referrer-Policy", "same-origin")
            await send(message)

        # A probe names a machine by its address. Health tells nothing, and metrics need a token.
        is_probe = scope.get("path", "").removeprefix(scope.get("root_path", "")) in _PROBED
        await (self._any_host if is_probe else self._app)(scope, receive, send_with_headers)


ROUTES = [
    Route("/files/{thread_id}/{entry_id:int}/{number:int}", _as_visitor(_file)),
    Route("/files/{thread_id}/{entry_id:int}", _as_visitor(_download)),
    Route("/export/audit.{kind}", _as_visitor(_export_audit)),
    Route("/export/conversation/{thread_id}.{kind}", _as_visitor(_export_conversation)),
    Route("/export/corrections.jsonl", _as_visitor(_export_corrections)),
    Route("/export/scenarios/{name}.yaml", _as_visitor(_export_scenario)),
    Route(auth_routes.PATH, auth_routes.post, methods=["POST"]),
    Mount("/api/v1", api.build(desk)),
]
MIDDLEWARE = [Middleware(_Security), Middleware(auth_routes.ReturnToLink)]
