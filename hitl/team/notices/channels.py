"""The channels that notices go to.

Only the operator's settings choose a service and a host. An account gives just a recipient.
An address may hold a secret, so neither it nor a library's error about it is stored or logged.
Apprise and Requests are slow to import, so they are loaded only when a channel needs them.
"""

import base64
import hashlib
import hmac
import json
import re
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from hitl import smtp_errors
from hitl.db.outbox import EACH_PERSON
from hitl.errors import SetupError
from hitl.settings import Settings
from hitl.team.notices import message
from hitl.team.notices.posting import WAITING, Notice
from hitl.team.rights import Person
from hitl.team.rules.rule import role_name

if TYPE_CHECKING:
    from apprise import NotifyBase
    from requests import Response

ANSWER_SECONDS = 15
_REFUSED = "It could not be reached, or it refused the notice."
_DETAILS, _RECIPIENT = "details+", "{address}"
_BOT_BYTES = 2048  # WeCom's limit for a text message


@dataclass(frozen=True)
class Channel:
    """A destination. `audience` is a role, `EACH_PERSON`, or None if it gets every notice.

    `send` makes one message of some notices, for a recipient if the channel is for each person. It
    returns None on delivery, or else a problem that is safe to show.
    """

    id: str
    label: str
    send: Callable[[Sequence[Notice], str], str | None] = field(repr=False)
    audience: str | None = None
    has_details: bool = False  # whether it may carry an action's values and warnings


def from_settings(settings: Settings) -> list[Channel] | None:
    """Return the channels, or None if the settings do not mention any."""
    if not any(
        (settings.notify, settings.notify_roles, settings.notify_people, settings.webhook_url)
    ):
        return None
    found: dict[str, Channel] = {}
    seen = Counter[str]()
    for place, audience, written in _addresses(settings):
        address = written.removeprefix(_DETAILS)
        key = _channel_id(f"{audience} {address}" if audience else address)
        if key in found:
            continue
        is_personal = audience == EACH_PERSON
        samples = ("kim@example.com", "+15550100100", "15550100100") if is_personal else ("",)
        tried = (_service(address, recipient) for recipient in samples)
        if (service := next((one for one in tried if one is not None), None)) is None:
            raise SetupError(f"{place} is not one that Apprise can use.")
        name = str(service.service_name or "Apprise")
        name += " to each person" if is_personal else f" for {audience}" if audience else ""
        seen[name] += 1
        label = name if seen[name] == 1 else f"{name} {seen[name]}"
        send = partial(_notify_person, address) if is_personal else partial(_notify, service)
        found[key] = Channel(key, label, send, audience, address != written)
    if url := settings.webhook_url:
        _check_webhook(url)
        send = partial(_post_webhook, url, _signing_key(settings.webhook_secret))
        return [*found.values(), Channel(_channel_id(f"webhook {url}"), "Webhook", send)]
    return list(found.values())


def _addresses(settings: Settings) -> Iterator[tuple[str, str | None, str]]:
    """Yield each Apprise address, after where it is written and whom it is for."""
    for number, address in enumerate(settings.notify, 1):
        if address.lower() != "off":
            yield f"HITL_NOTIFY: address {number}", None, address
    for number, pair in enumerate(settings.notify_roles, 1):
        place, (written, _, address) = f"HITL_NOTIFY_ROLES: address {number}", pair.partition("=")
        try:
            role = role_name(written)
        except ValueError:
            raise SetupError(f"{place} must start with its role, as in finance=slack://…") from None
        if not Person("", frozenset([role])).may_review:
            raise SetupError(f"{place} is for the {role} role, which decides no reviews.")
        yield place, role, address
    if template := settings.notify_people:
        if not re.match(r"[^{]+?://[^/?{]*[/?][^{]*\{address\}", template):
            raise SetupError(
                "HITL_NOTIFY_PEOPLE needs {address} after its host, as in mailtos://…?to={address}"
            )
        yield "HITL_NOTIFY_PEOPLE: the address", EACH_PERSON, template


def _channel_id(address: str) -> str:
    # The hash is slow, because the only secret part of an address may be a weak password.
    given = address.encode("utf-8", "replace")
    return hashlib.scrypt(given, salt=b"hitl channel", n=2**14, r=8, p=1, dklen=16).hex()


def _service(address: str, recipient: str) -> "NotifyBase | None":
    from apprise import Apprise, AppriseAsset
    from apprise.logger import quiet_logs

    # With a timeout, Apprise sends on a thread of its own, which Python waits for at exit.
    asset = AppriseAsset(
        app_id="Approval Desk",
        app_desc="Approval Desk",
        image_url_mask="",
        image_url_logo="",
        async_mode=False,
        service_timeout=0,
    )
    try:
        with quiet_logs():
            return Apprise.instantiate(address.replace(_RECIPIENT, quote(recipient, "")), asset)
    except Exception:
        return None


def _notify_person(template: str, notices: Sequence[Notice], recipient: str) -> str | None:
    if (service := _service(template, recipient)) is None:
        return "The service cannot use this address."
    return _notify(service, notices, recipient)


def _notify(service: "NotifyBase", notices: Sequence[Notice], recipient: str) -> str | None:
    from apprise import Apprise
    from apprise.conversion import text_to_markdown
    from apprise.logger import quiet_logs

    url, kind = notices[0]["link"], type(service).__name__
    is_bot = kind in ("NotifyDingTalk", "NotifyWeComBot")
    # Apprise would escape the link as well, so Markdown is written here.
    is_markdown = not is_bot and service.resolve_format("text") == "markdown"

    def write(lines: list[str]) -> str:
        if not is_markdown:
            return "\n".join([*lines, "", url])
        label = "Open the review" if notices[0]["type"] in WAITING else "Open Approval Desk"
        return "\n\n".join([*map(text_to_markdown, lines), f"[{label}]({url})"])

    most = min(service.body_maxlen, _BOT_BYTES) if is_bot else service.body_maxlen
    title, body = message.fitted(*message.render(notices), write, most)
    if is_bot:
        return _post_to_bot(service, f"{title}\n{body}")
    title, body_format = (
        title[: service.title_maxlen or None],
        "markdown" if is_markdown else "text",
    )
    with quiet_logs():
        with Apprise(service).notify(body, title, body_format=body_format) as result:
            if result:
                return None
        return _mail_problem(service) if kind == "NotifyEmail" else _REFUSED


def _post_to_bot(service: Any, text: str) -> str | None:
    """Post to DingTalk or WeCom. They refuse with status 200, which Apprise takes for success."""
    sent: dict[str, Any] = {"msgtype": "text", "text": {"content": text}}
    signed = {}
    if hasattr(service, "api_url"):  # WeCom
        url = service.api_url
    else:
        url = service.notify_url.format(token=service.token)
        sent["at"] = {"atMobiles": service.targets, "isAtAll": False}
        if service.secret:
            signed = dict(zip(("timestamp", "sign"), service.get_signature(), strict=True))
    service.throttle()
    return _post(url, _error_code, json=sent, params=signed, verify=service.verify_certificate)


def _error_code(answer: "Response") -> str | None:
    try:
        code = int(answer.json()["errcode"])
    except (ValueError, LookupError, TypeError):
        return "Its answer did not confirm the notice."
    return f"It refused the notice with error code {code}." if code else None


def _mail_problem(service: Any) -> str:
    """Connect once more to learn why mail failed, since Apprise does not say."""
    from apprise.plugins.email.smtp import AppriseSMTPController

    server = service.smtp_host, service.port, service.secure_mode
    try:
        with AppriseSMTPController(
            *server, service.user, service.password, service.verify_certificate
        ):
            return "The mail server refused the notice or a recipient."
    except (OSError, UnicodeError) as error:
        return f"It was not sent: {smtp_errors.cause(error)}."


def _check_webhook(url: str) -> None:
    import requests

    try:
        requests.Request("POST", url).prepare()
    except ValueError:
        raise SetupError("HITL_WEBHOOK_URL is not a valid address.") from None


def _signing_key(secret: str | None) -> bytes:
    if not secret:
        raise SetupError("HITL_WEBHOOK_URL needs HITL_WEBHOOK_SECRET, to sign its notices with.")
    if not secret.startswith("whsec_"):
        return secret.encode("utf-8", "replace")
    text = secret.removeprefix("whsec_").rstrip("=")
    try:
        key = base64.b64decode(text + "=" * (-len(text) % 4), validate=True)
    except ValueError:
        key = b""
    if not key:
        raise SetupError("HITL_WEBHOOK_SECRET: what follows whsec_ must be base64.")
    return key


def _post_webhook(url: str, key: bytes, notices: Sequence[Notice], recipient: str) -> str | None:
    [notice] = notices
    body = json.dumps({name: notice[name] for name in ("type", "timestamp", "data")}).encode()
    sent_at = str(int(time.time()))
    signature = hmac.digest(key, f"{notice['id']}.{sent_at}.".encode() + body, "sha256")
    headers = {
        "Content-Type": "application/json",
        "webhook-id": notice["id"],
        "webhook-timestamp": sent_at,
        "webhook-signature": f"v1,{base64.b64encode(signature).decode()}",
    }
    return _post(url, lambda answer: None, data=body, headers=headers)


def _post(url: str, check: Callable[["Response"], str | None], **request: Any) -> str | None:
    """Post a request, and return its problem. `check` looks for one in a 2xx answer."""
    import requests

    try:
        with requests.post(
            url, timeout=ANSWER_SECONDS, allow_redirects=False, stream=True, **request
        ) as answer:
            status = answer.status_code
            return check(answer) if 200 <= status < 300 else f"It answered with status {status}."
    except requests.Timeout:
        return f"It did not answer within {ANSWER_SECONDS} seconds."
    except requests.exceptions.SSLError:
        return "No secure connection could be made. Check its certificate."
    except requests.RequestException:
        return "It could not be reached."
