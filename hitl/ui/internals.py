"""Every use of a private Streamlit API.

Each is looked up when it is first needed. If a version of Streamlit lacks one, the log says so
once, the feature that needs it is switched off, and the pages go on working.
"""

import functools
import logging
import pkgutil
import sys
from collections.abc import Awaitable, Callable, Mapping
from contextlib import AbstractContextManager
from typing import Any, Literal

import streamlit as st

log = logging.getLogger(__name__)

Feature = Literal["translation", "single sign-on", "extra host names", "UserInfo", "scrolling"]

NAMES: dict[Feature, tuple[str, ...]] = {
    "translation": ("streamlit.runtime.scriptrunner:get_script_run_ctx",),
    "single sign-on": (
        "streamlit.auth_util:get_cookie_with_chunks",
        "streamlit.web.server.server_util:get_cookie_secret",
        "streamlit.web.server.starlette.starlette_app_utils:decode_signed_value",
        "streamlit.web.server.starlette.starlette_server_config:USER_COOKIE_NAME",
    ),
    "extra host names": ("streamlit.config:set_option",),
    "UserInfo": ("streamlit.web.server.starlette.starlette_auth_routes:_create_oauth_client",),
    "scrolling": ("streamlit:_main",),
}


def available(feature: Feature) -> bool:
    """Return whether this version of Streamlit has all that the feature needs."""
    return bool(_find(feature))


def in_page() -> bool:
    """Return whether this thread is known to be drawing a page."""
    if not (found := _find("translation")):
        return False
    [get_context] = found
    return get_context(suppress_warning=True) is not None


def chat_foot() -> AbstractContextManager[object]:
    """Return the place for a fragment's `st.chat_input`.

    The page keeps scrolling to its end only if that is called in the main body itself.
    """
    places: list[AbstractContextManager[object]] = [*_find("scrolling"), st.bottom]
    return places[0]


def login_cookie(cookies: Mapping[str, str]) -> bytes | None:
    """Return the content of the cookie that `st.login` set, if its signature is valid."""
    if not (found := _find("single sign-on")):
        return None
    join_chunks, get_secret, decode, cookie_name = found
    content: bytes | None = join_chunks(
        lambda name: decode(get_secret(), name, cookies.get(name, "")), cookie_name
    )
    return content


def set_allowed_hosts(hosts: list[str]) -> None:
    """Set the host names that Streamlit's WebSocket accepts, which `st.set_option` refuses."""
    if found := _find("extra host names"):
        [set_option] = found
        set_option("server.allowedHosts", hosts)


def after_token_exchange(complete: Callable[[Any, dict[str, Any]], Awaitable[None]]) -> None:
    """Let `complete` add to the token of each login, before Streamlit keeps its claims."""
    if not (found := _find("UserInfo")):
        return
    [create] = found

    def create_client(provider: str) -> tuple[Any, str]:
        client, redirect_uri = create(provider)
        exchange = client.authorize_access_token

        async def exchange_and_complete(request: Any) -> Any:
            await complete(client, token := await exchange(request))
            return token

        client.authorize_access_token = exchange_and_complete
        return client, redirect_uri

    setattr(sys.modules[create.__module__], create.__name__, create_client)


def _find(feature: Feature) -> list[Any]:
    return _resolve(feature, NAMES[feature])


@functools.cache
def _resolve(feature: Feature, names: tuple[str, ...]) -> list[Any]:
    try:
        return [pkgutil.resolve_name(name) for name in names]
    except (ImportError, AttributeError) as error:
        log.warning("This version of Streamlit switches off %s: %s", feature, error)
        return []
