"""What an OpenID Connect provider said, as Streamlit's own login keeps it."""

import json
from collections.abc import Mapping
from dataclasses import dataclass

from streamlit.auth_util import get_cookie_with_chunks, get_secrets_auth_section
from streamlit.web.server.server_util import get_cookie_secret
from streamlit.web.server.starlette.starlette_app_utils import decode_signed_value
from streamlit.web.server.starlette.starlette_server_config import USER_COOKIE_NAME

UNNAMED = "default"


@dataclass(frozen=True)
class Login:
    """One sign-in at a provider. `id` tells it from the same person's next one."""

    email: str
    verified: bool
    id: str


def providers() -> list[str]:
    """The providers in `.streamlit/secrets.toml`, as `st.login` names them."""
    auth = get_secrets_auth_section()
    named = [key for key, part in auth.items() if isinstance(part, Mapping) and "client_id" in part]
    return list(dict.fromkeys([UNNAMED, *named])) if "client_id" in auth else named


def login(cookies: Mapping[str, str]) -> Login | None:
    """The login in Streamlit's signed cookie. Routes have no `st.user`, so it is read here."""

    def signed(name: str) -> bytes | None:
        return decode_signed_value(get_cookie_secret(), name, cookies.get(name, ""))

    kept = get_cookie_with_chunks(signed, USER_COOKIE_NAME)
    claims = json.loads(kept) if kept else {}
    if not claims.get("is_logged_in") or claims.get("provider") not in providers():
        return None
    email = str(claims.get("email") or "")
    # Some providers send no such claim, and some send it as text.
    verified = bool(email) and claims.get("email_verified", True) in (True, "true")
    return Login(email, verified, json.dumps([claims.get(c) for c in ("sub", "iat", "nonce")]))
