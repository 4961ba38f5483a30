"""What the server answers beside the pages, and the headers on all that it sends."""

import streamlit as st
from starlette.datastructures import MutableHeaders
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import Request
from starlette.responses import FileResponse, PlainTextResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from hitl.errors import DeskError
from hitl.ui.server import desk

# The browser itself refuses other hosts, should any text ever slip past `text.py`.
_POLICY = (
    "default-src 'self' 'unsafe-inline' 'unsafe-eval' data: blob:; "
    "form-action 'self'; frame-ancestors 'self'"
)


def file_url(thread_id: str, entry_id: int, number: int) -> str:
    """The address of a file that a tool made, relative to a page."""
    return f"files/{thread_id}/{entry_id}/{number}"


def _file(request: Request) -> Response:
    try:
        path = desk().view.file(**request.path_params)
    except DeskError as error:
        return PlainTextResponse(str(error), 404)
    shown = "inline" if path.suffix == ".txt" else "attachment"
    headers = {"Content-Security-Policy": "sandbox; default-src 'none'"}
    return FileResponse(path, headers=headers, filename=path.name, content_disposition_type=shown)


class _Shield:
    """Answers only under the allowed host names, and adds the protective headers."""

    def __init__(self, app: ASGIApp) -> None:
        # Streamlit applies this list to its WebSocket alone.
        hosts = st.get_option("server.allowedHosts") or ["*"]
        self._app = TrustedHostMiddleware(app, hosts, www_redirect=False)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.setdefault("Content-Security-Policy", _POLICY)
                headers.setdefault("X-Content-Type-Options", "nosniff")
                headers.setdefault("Referrer-Policy", "same-origin")
            await send(message)

        await self._app(scope, receive, send_with_headers)


ROUTES = [Route("/files/{thread_id}/{entry_id:int}/{number:int}", _file)]
MIDDLEWARE = [Middleware(_Shield)]
