"""The server and its one desk, which is open from before the first browser until shutdown."""

import asyncio
import gc
import importlib.util
import ipaddress
import logging
import sys
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import streamlit as st

import hitl
from hitl import logs
from hitl.desk import Desk
from hitl.errors import SetupError
from hitl.settings import Settings
from hitl.ui import internals

log = logging.getLogger(__name__)


async def add_email(client: Any, token: dict[str, Any]) -> None:
    """Complete the claims in an Authlib client's token. A failure leaves them without an email."""
    if not (claims := token.get("userinfo")) or claims.get("email"):
        return
    try:
        found = await client.userinfo(token=token)
    except Exception as error:  # the provider may lack the endpoint, or answer with anything
        log.warning("The identity provider's UserInfo gave no email address: %r", error)
        return
    if found.get("sub") == claims.get("sub"):  # OpenID Connect forbids using it otherwise
        claims.update({key: found[key] for key in ("email", "email_verified") if key in found})


_PROXY_HEADERS = ("forwarded", "x-forwarded-", "x-real-ip", "via")

_opening = threading.Lock()
_desk: Desk | None = None


def desk() -> Desk:
    """Return the desk that was given to `use`, or else open one from the settings."""
    global _desk
    with _opening:
        _desk = _desk or Desk.open()
        return _desk


def use(given: Desk | None) -> None:
    """Make the pages show this desk, and make the server follow its settings."""
    global _desk
    _desk = given


def serve(given: Desk, options: dict[str, Any]) -> None:
    """Serve `app.py` on this desk, with these Streamlit options, until interrupted."""
    use(given)
    package = Path(hitl.__file__).parent
    script = next(p for p in (package / "_site/app.py", package.parent / "app.py") if p.is_file())
    sys.argv = [str(script)]  # Streamlit looks beside this path for `.streamlit/config.toml`
    spec = importlib.util.spec_from_file_location("hitl_app", script)
    assert spec is not None and spec.loader is not None
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    module.app.run(config=options)


@asynccontextmanager
async def lifespan(app: object) -> AsyncIterator[None]:
    """Open the desk at start-up, so that runs go on with no browser, and close it at the end."""
    internals.after_token_exchange(add_email)
    try:
        logs.set_up(_settings())
        await asyncio.to_thread(desk)
    except SetupError as error:
        log.error("%s", error)  # each page tries again, and shows the error
    gc.freeze()  # or each full collection stops every page while it walks the imported libraries
    try:
        check_address(address := st.get_option("server.address"), _desk)
        if _desk:
            _desk.notices.own_url = own_url(address, st.get_option("server.port"))
        yield
    finally:
        if _desk:
            await asyncio.to_thread(_desk.close)


def own_url(address: str | None, port: int) -> str:
    """Return the address of a server that listens there, for links where `HITL_URL` is not set."""
    host = "127.0.0.1" if address in (None, "", "0.0.0.0", "::") else address
    return f"http://[{host}]:{port}" if ":" in str(host) else f"http://{host}:{port}"


def check_address(address: str | None, opened: Desk | None) -> None:
    """Refuse to serve other machines with no sign-in. No address means every interface."""
    if _is_loopback(address or ""):
        return
    if opened and (opened.accounts.exist() or opened.view.settings.allow_anonymous):
        return
    raise SetupError(
        f"With no accounts, anyone who reaches {address or 'this machine'} could approve anything."
        " Add one with `hitl user add NAME`. To serve with no sign-in, set"
        " HITL_ALLOW_ANONYMOUS=on, or pass --allow-anonymous to `hitl serve`."
    )


def visitor_is_local() -> bool:
    """Return whether this page's browser is on the server's machine, with no sign of a proxy.

    A proxy on this machine connects from loopback too, but the browser's `Origin` gives it away.
    """
    headers = {name.lower(): value for name, value in st.context.headers.items()}
    urls = [f"//{headers.get('host', '')}", headers.get("origin", ""), _settings().url or "//[::1]"]
    hosts = [st.get_option("server.address"), *(urlsplit(url).hostname for url in urls)]
    proxied = any(name.startswith(_PROXY_HEADERS) for name in headers)
    return not proxied and all(_is_loopback(host or "") for host in hosts)


def allow_own_hosts() -> list[str]:
    """Add the server's own address and that of `HITL_URL` to the allowed hosts, and return all."""
    if not (hosts := st.get_option("server.allowedHosts")):
        return ["*"]
    own = [st.get_option("server.address")]
    with suppress(SetupError):  # the pages say what is wrong with the settings
        own.append(urlsplit(_settings().url or "").hostname)
    # Starlette wants an IPv6 address in brackets, and Streamlit's WebSocket wants it bare.
    bare = [host.strip("[]") for host in (*hosts, *own) if host]
    allowed = sorted({*bare, *(f"[{host}]" for host in bare if ":" in host)})
    internals.set_allowed_hosts(allowed)
    return allowed


def _settings() -> Settings:
    return _desk.view.settings if _desk else Settings.load()


def _is_loopback(address: str) -> bool:
    try:
        return ipaddress.ip_address(address).is_loopback
    except ValueError:
        return address.lower() == "localhost"
