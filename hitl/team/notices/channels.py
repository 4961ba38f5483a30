"""The channels that notices go to, and the message that people read there.

An address may hold a secret, so neither it nor a library's error about it is stored or logged.
Apprise and Requests are slow to import, so they are loaded only when a channel needs them.
"""

import base64
import hashlib
import hmac
import json
import re
import time
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from typing import TYPE_CHECKING, Any

from hitl import smtp_errors
from hitl.domain.decisions import common_verb
from hitl.domain.values import title_of
from hitl.errors import SetupError
from hitl.settings import Settings
from hitl.team.notices.posting import Notice

_LONGEST_NAME = 80
_MOST_ACTIONS = 5
_HEADINGS = {
    "review.opened": "Review needed",
    "review.reminder": "Still waiting",
    "review.escalated": "Escalated",
    "run.failed": "The assistant failed",
    "call.failed": "Approved, but failed",
    "call.uncertain": "Approved, with an unknown result",
}
# Apprise escapes a body for most services, but many take a title as markup, and some find
# mentions and links in plain text. These look the same to a reader, and no service acts on them.
_LOOKALIKES = str.maketrans("<>[]*`", "‹›［］∗ˋ")


def render(notice: Notice) -> tuple[str, list[str]]:
    """Return the message's title and the lines above its link, as plain text."""
    data = notice["data"]
    verb = common_verb(data["decisions"])
    actions = _actions(data["actions"])
    deadline = data["deadline"] and datetime.fromisoformat(data["deadline"])
    facts = {
        "Agent": _plain(title_of(data["agent"])),
        "Actions": actions,
        "Asked by": _plain(data["asked_by"] or ""),
        "Needs the role": "" if data["decisions"] else _names(data["roles"]),
        "Approved so far by": _names(data["approved_by"]),
        "Escalated to": _names(data["escalated_to"]),
        "Deadline": deadline and f"{deadline:%Y-%m-%d %H:%M} UTC",
        f"{verb.capitalize()} by": _names(data["decided_by"]),
    }
    lines = [f"{label}: {value}" for label, value in facts.items() if value]
    heading = _HEADINGS.get(notice["type"], verb.capitalize())
    return f"{heading}: {actions or facts['Agent']}", lines


def _actions(names: list[str]) -> str:
    counts = Counter(_plain(title_of(name)) for name in names)
    each = [title if count == 1 else f"{title} ({count} times)" for title, count in counts.items()]
    more = len(each) - _MOST_ACTIONS
    return ", ".join(each[:_MOST_ACTIONS]) + (f" and {more} more" if more > 0 else "")


def _names(names: Iterable[str]) -> str:
    return " and ".join(map(_plain, names))


def _plain(name: str) -> str:
    """Return a name from a person or a model as a short line with no markup, mention or link."""
    visible = (" " if unicodedata.category(c) in ("Cc", "Cf", "Cs") else c for c in name[:1000])
    line = " ".join("".join(visible).split()).translate(_LOOKALIKES).replace("://", "꞉//")
    line = re.sub(r"(?<![A-Za-z0-9])@|@(?![\w-]+\.\w)|@(?=everyone|here)", "＠", line)
    return line if len(line) <= _LONGEST_NAME else line[: _LONGEST_NAME - 1] + "…"


if TYPE_CHECKING:
    from apprise import NotifyBase
    from requests import Response

ANSWER_SECONDS = 15
_REFUSED = "It could not be reached, or it refused the notice."


@dataclass(frozen=True)
class Channel:
    """A destination. `send` returns None on delivery, or else a problem that is safe to show."""

    id: str
    label: str
    send: Callable[[Notice], str | None] = field(repr=False)


def from_settings(settings: Settings) -> list[Channel] | None:
    """Return the channels, or None if the settings do not mention any."""
    if not (settings.notify or settings.webhook_url):
        return None
    found, seen = [], Counter[str]()
    for number, address in enumerate(settings.notify, 1):
        if address.lower() == "off" or address in settings.notify[: number - 1]:
            continue
        service = _service(address, number)
        name = str(service.service_name or "Apprise")
        seen[name] += 1
        label = name if seen[name] == 1 else f"{name} {seen[name]}"
        found.append(Channel(_channel_id(address), label, partial(_notify, service)))
    if url := settings.webhook_url:
        _check_webhook(url)
        send = partial(_post_webhook, url, _signing_key(settings.webhook_secret))
        found.append(Channel(_channel_id(f"webhook {url}"), "Webhook", send))
    return found


def _channel_id(address: str) -> str:
    # The hash is slow, because the only secret part of an address may be a weak password.
    given = address.encode("utf-8", "replace")
    return hashlib.scrypt(given, salt=b"hitl channel", n=2**14, r=8, p=1, dklen=16).hex()


def _service(address: str, number: int) -> "NotifyBase":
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
            service = Apprise.instantiate(address, asset)
    except Exception:
        service = None
    if service is None:
        raise SetupError(f"HITL_NOTIFY: address {number} is not one that Apprise can use.")
    return service


def _notify(service: "NotifyBase", notice: Notice) -> str | None:
    from apprise import Apprise
    from apprise.conversion import text_to_markdown
    from apprise.logger import quiet_logs

    title, lines = render(notice)
    url, kind = notice["data"]["url"], type(service).__name__
    body, body_format = "\n".join([*lines, "", url]), "text"
    if kind in ("NotifyDingTalk", "NotifyWeComBot"):
        return _post_to_bot(service, f"{title}\n{body}")
    if service.resolve_format("text") == "markdown":  # Apprise would escape the link as well
        link = f"[Open the conversation]({url})"
        body, body_format = "\n\n".join([*map(text_to_markdown, lines), link]), "markdown"
    with quiet_logs():
        with Apprise(service).notify(body, title, body_format=body_format) as result:
            if result:
                return None
        return _mail_problem(service) if kind == "NotifyEmail" else _REFUSED


def _post_to_bot(service: Any, text: str) -> str | None:
    """Post to DingTalk or WeCom. They refuse with status 200, which Apprise takes for success."""
    message: dict[str, Any] = {"msgtype": "text", "text": {"content": text}}
    signed = {}
    if hasattr(service, "api_url"):  # WeCom
        url = service.api_url
    else:
        url = service.notify_url.format(token=service.token)
        message["at"] = {"atMobiles": service.targets, "isAtAll": False}
        if service.secret:
            signed = dict(zip(("timestamp", "sign"), service.get_signature(), strict=True))
    service.throttle()
    return _post(url, _error_code, json=message, params=signed, verify=service.verify_certificate)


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


def _post_webhook(url: str, key: bytes, notice: Notice) -> str | None:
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
