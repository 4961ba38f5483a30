"""Reaches another server over HTTP, and puts whatever goes wrong there into a plain sentence."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Iterator
from contextlib import contextmanager
from typing import TypeVar

import httpx
from pydantic import ValidationError

from hitl.domain.events import Event
from hitl.errors import DeskError, SetupError
from hitl.forms.masking import scrub
from hitl.settings import Settings

T = TypeVar("T")

# The event loop of all remote agents, since several may share a client.
LOOP = "remote agents"
# How long a server may hold up a desk that opens, or a person who pressed Stop.
_SHORT_LIMIT_SECONDS = 10.0
_CONNECT_SECONDS = 5
# The limit on an answer, or on one event of a stream. A state may hold several attachments.
MOST_BYTES = 100_000_000
TOO_MUCH = "server_too_much"
_ERROR_BYTES = 100_000
_DETAIL_LENGTH = 1000
_STATUS_EVENTS = {
    401: "server_denied",
    403: "server_denied",
    408: "server_slow",
    409: "server_busy",
    429: "server_busy",
}
# These are raised before any byte of a request has left.
_UNSENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout, httpx.ProxyError)


class ServerError(DeskError):
    """A server failed, or could not be understood. If `refused`, it certainly did nothing."""

    def __init__(
        self, code: str, detail: str = "", *, refused: bool = False, status: int | None = None
    ) -> None:
        self.sentence = Event(code)
        self.detail = detail
        self.refused = refused
        self.status = status
        super().__init__(f"{self.sentence} ({detail})" if detail else str(self.sentence))


class Server:
    """One server, and the HTTP client that carries its keys."""

    def __init__(self, http: httpx.AsyncClient) -> None:
        self.http = http
        if _limit_size not in (hooks := http.event_hooks["response"]):
            hooks.insert(0, _limit_size)
        plain = ("accept", "accept-encoding", "connection", "user-agent")
        values = [value for name, value in http.headers.items() if name not in plain]
        # A server may repeat a key without the scheme before it, such as "Bearer".
        self._secrets = [*values, *(word for value in values for word in value.split()[1:])]

    @classmethod
    def at(cls, url: httpx.URL, settings: Settings) -> "Server":
        """Return the server at this address, with the headers that the settings have for it."""
        headers = httpx.Headers()
        for address, given in sorted(settings.remote_headers.items(), key=lambda i: len(i[0])):
            if _is_under(url, httpx.URL(address)):
                headers.update(given)
        http = httpx.AsyncClient(
            base_url=url,
            headers=headers,
            follow_redirects=False,  # a redirect would take the headers to another server
            event_hooks={"response": [_raise_for_status]},
            timeout=httpx.Timeout(settings.remote_timeout, connect=_CONNECT_SECONDS),
            # A kept connection may have died, and a decision sent over it would be in doubt.
            limits=httpx.Limits(max_connections=None, max_keepalive_connections=0),
        )
        return cls(http)

    def without_keys(self, text: str) -> str:
        """Return the text with the values of the server's headers masked."""
        return str(scrub(text, [secret for secret in self._secrets if len(secret) > 3]))

    def error(self, code: str, detail: object) -> ServerError:
        """Return an error with a detail that came from the server."""
        return ServerError(code, self._detail(detail))

    @contextmanager
    def plain_errors(self) -> Iterator[None]:
        """Turn a failed request, or an answer of the wrong shape, into a `ServerError`."""
        try:
            yield
        except httpx.HTTPStatusError as error:
            status = error.response.status_code
            usual = {3: "server_moved", 4: "server_refused"}.get(status // 100, "server_broken")
            detail = self._detail(f"HTTP {status} {error.response.text}")
            # A server may answer 302 or 303 after it has done the work, and a gateway 408 or 499.
            refused = status in (301, 307, 308) or (status // 100 == 4 and status not in (408, 499))
            code = _STATUS_EVENTS.get(status, usual)
            raise ServerError(code, detail, refused=refused, status=status) from None
        except _UNSENT as error:
            raise ServerError("server_unreachable", self._detail(error), refused=True) from None
        except httpx.TimeoutException as error:
            raise self.error("server_slow", error) from None
        except (httpx.NetworkError, httpx.RemoteProtocolError) as error:
            raise self.error("server_cut_off", error) from None
        except (httpx.HTTPError, ValueError, TypeError, LookupError, RecursionError) as error:
            raise self.error("server_nonsense", error) from None

    def _detail(self, cause: object) -> str:
        if isinstance(cause, ValidationError):  # its text may quote part of a key
            cause = [(error["loc"], error["msg"]) for error in cause.errors()]
        text = f"{type(cause).__name__}: {cause}" if isinstance(cause, Exception) else str(cause)
        return " ".join(self.without_keys(text).split())[:_DETAIL_LENGTH].rstrip(":")


async def within_short_limit(request: Awaitable[T]) -> T:
    """Return the request's result, or raise `ServerError` if it takes more than ten seconds."""
    try:
        return await asyncio.wait_for(request, _SHORT_LIMIT_SECONDS)
    except TimeoutError:
        raise ServerError("server_slow") from None


def url_of(spec: str) -> httpx.URL:
    """Return the address in a name such as `ag-ui+https://host/path`, or raise `SetupError`."""
    kind, _, address = spec.partition("+")
    try:
        url = httpx.URL(address)
    except httpx.InvalidURL:
        url = httpx.URL()
    if url.scheme not in ("http", "https") or not url.host or (url.port or 0) > 65535:
        raise SetupError(f"Write a remote agent's address like {kind}+https://HOST.")
    if url.userinfo or url.query:
        raise SetupError(
            f"The address of the agent at {url.host} may not hold a password or a query. "
            "Put keys in HITL_REMOTE_HEADERS."
        )
    return url


class _LimitedBody(httpx.AsyncByteStream):
    """A decompressed body. Past its limit, an error's body is cut short and any other raises."""

    def __init__(self, response: httpx.Response) -> None:
        self._whole = httpx.Response(
            response.status_code, headers=response.headers, stream=response.stream
        )

    async def __aiter__(self) -> AsyncIterator[bytes]:
        has_events = "text/event-stream" in self._whole.headers.get("content-type", "")
        size, end = 0, b""
        async for piece in self._whole.aiter_bytes():
            size += len(piece)
            if size > MOST_BYTES:
                raise ServerError(TOO_MUCH)
            yield piece
            if not self._whole.is_success:
                if size > _ERROR_BYTES:
                    return
            elif has_events and any(gap in end + piece for gap in (b"\n\n", b"\n\r\n", b"\r\r")):
                size = 0
            end = (end + piece[-2:])[-2:]

    async def aclose(self) -> None:
        await self._whole.aclose()


async def _limit_size(response: httpx.Response) -> None:
    response.stream = _LimitedBody(response)
    response.headers.pop("content-encoding", None)


async def _raise_for_status(response: httpx.Response) -> None:
    if not response.is_success:
        await response.aread()
        response.raise_for_status()


def _is_under(url: httpx.URL, base: httpx.URL) -> bool:
    same_server = (url.scheme, url.host, url.port) == (base.scheme, base.host, base.port)
    return same_server and f"{url.path}/".startswith(f"{base.path.rstrip('/')}/")
