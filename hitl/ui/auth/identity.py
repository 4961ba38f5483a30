"""Who a browser's cookies stand for. The pages and the routes both ask here."""

from collections.abc import Mapping

from hitl.errors import NotAllowed
from hitl.i18n import _
from hitl.ui.app.server import desk
from hitl.ui.auth import sign_in_oidc

COOKIE = "hitl_sign_in"


class SignedOut(NotAllowed):
    """Sign-in is required, and this browser has none that lasts."""

    def __init__(self) -> None:
        super().__init__(_("Sign in first."))


def required() -> bool:
    """Whether people must sign in."""
    return desk().accounts.exist() or bool(sign_in_oidc.providers())


def account(cookies: Mapping[str, str]) -> str | None:
    """The account's name as of now, or `SignedOut`. None where nobody signs in."""
    if not required():
        return None
    accounts = desk().accounts
    if (secret := cookies.get(COOKIE)) and (name := accounts.holder(secret, "session")):
        return name
    login = sign_in_oidc.login(cookies)
    if login and login.verified and (name := accounts.vouched(login.email, login.id)):
        return name
    raise SignedOut


def end(cookies: Mapping[str, str]) -> None:
    """End every sign-in that these cookies hold, for all tabs that have them."""
    if secret := cookies.get(COOKIE):
        desk().accounts.sign_out(secret)
    if (login := sign_in_oidc.login(cookies)) and login.email:
        desk().accounts.end_vouched(login.email, login.id)
