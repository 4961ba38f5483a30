"""Asks an OpenID Connect provider's UserInfo endpoint for an address that its ID token lacks."""

import logging
from typing import Any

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
