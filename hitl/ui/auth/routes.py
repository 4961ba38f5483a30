"""The route that the sign-in form posts to, and the return to the link that was opened."""

import re
from urllib.parse import parse_qsl, quote, unquote

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import URL, MutableHeaders
from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from hitl.errors import DeskError, NotAllowed
from hitl.team.credentials import SIGN_IN_LASTS
from hitl.ui.auth import identity
from hitl.ui.server import desk

PATH = "/sign-in"
REFUSED = "refused"
TRIED_COOKIE = "hitl_tried"  # the name of a refused sign-in, which no address or log may hold
_MAX_BYTES = 32_000
_LINK_COOKIE = "hitl_link"


async def post(request: Request) -> Response:
    """Check a name and a password, set the cookie, and go back to the link."""
    if _is_cross_site(request):
        return PlainTextResponse("Sign in on Approval Desk's own page.", 403)
    body = b""
    async for chunk in request.stream():
        if len(body := body + chunk) > _MAX_BYTES:
            return PlainTextResponse("That is too long for a sign-in.", 413)
    form = dict(parse_qsl(body.decode(errors="replace")))
    link = _own_page(form.get("next", ""))
    try:
        return await run_in_threadpool(_sign_in, request, form, link)
    except NotAllowed:
        refusal = RedirectResponse(URL(link).include_query_params(**{REFUSED: 1}), 303)
        name = quote(form.get("username", "")[:120], safe="")
        refusal.set_cookie(TRIED_COOKIE, name, 60, httponly=True, samesite="strict")
        return refusal
    except DeskError as error:
        return PlainTextResponse(str(error), 503)


class ReturnToLink:
    """Middleware that ends Streamlit's login on the page where it began, not on the home page."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["path"] not in ("/auth/login", "/oauth2callback"):
            return await self._app(scope, receive, send)
        request = Request(scope)

        async def send_with_link(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                if scope["path"] == "/auth/login":
                    link = re.sub(r"^https?://[^/]*", "", request.headers.get("referer", ""))
                    cookie = f"{_LINK_COOKIE}={quote(link, safe='')}; Path=/oauth2callback"
                    headers.append("Set-Cookie", f"{cookie}; Max-Age=900; HttpOnly; SameSite=lax")
                elif "location" in headers:
                    headers["location"] = _own_page(unquote(request.cookies.get(_LINK_COOKIE, "")))
            await send(message)

        return await self._app(scope, receive, send_with_link)


def _sign_in(request: Request, form: dict[str, str], link: str) -> Response:
    secret = desk().accounts.sign_in(form.get("username", ""), form.get("password", ""))
    identity.sign_out(request.cookies)  # else this browser's other tabs go on as the person before
    # Behind a proxy that ends TLS, only the browser's Origin header shows the scheme.
    https = request.url.scheme == "https" or request.headers.get("origin", "").startswith("https:")
    response = RedirectResponse(link, 303)
    if TRIED_COOKIE in request.cookies:
        response.delete_cookie(TRIED_COOKIE)
    seconds = int(SIGN_IN_LASTS.total_seconds())
    response.set_cookie(
        identity.COOKIE, secret, seconds, secure=https, httponly=True, samesite="lax"
    )
    return response


def _is_cross_site(request: Request) -> bool:
    """Return whether another site made the request. Browsers name the source of every post."""
    if site := request.headers.get("sec-fetch-site"):
        return site != "same-origin"
    origin = request.headers.get("origin")
    return origin is not None and origin.partition("://")[2] != request.headers.get("host")


def _own_page(link: str) -> str:
    """Return the link if it leads to one of our pages, or else the home page."""
    return link if re.fullmatch(r"/\w*(\?[!-~]*)?", link, re.ASCII) else "/"
