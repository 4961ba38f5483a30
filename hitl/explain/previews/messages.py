"""The preview of an email or a message, as its recipient will see it."""

import html
import re
from collections.abc import Mapping
from typing import Any

from hitl.explain.explanation import Effect, MessagePreview
from hitl.explain.names import parts_of, snake_case
from hitl.explain.previews.markup import inert, link_warnings, links_in
from hitl.explain.previews.steps import listed
from hitl.forms import readable
from hitl.forms.hidden import reveal
from hitl.i18n import N_, _

_RECIPIENTS = {
    N_("To"): "to recipient recipients to_email to_emails to_address to_addresses to_recipients"
    " email email_address recipient_email channel channel_id chat_id phone phone_number to_number",
    N_("Copy to"): "cc cc_recipients cc_emails",
    N_("Hidden copy to"): "bcc bcc_recipients bcc_emails",
}
_HEADERS = {
    N_("From"): "from from_ from_email from_address sender",
    **_RECIPIENTS,
    N_("Replies go to"): "reply_to",
    N_("Subject"): "subject",
    N_("Attachments"): "attachment attachments",
}
_TAG = re.compile(
    r"<(a[\s/][^<>]*href|img\s[^<>]*src|br\s*/?>|/(p|div|b|i|td|li|h\d|span|strong|html)>)", re.I
)


def has_recipient(args: Mapping[str, Any]) -> bool:
    """Return whether the arguments say whom a message is for."""
    return any(_header(args, names) for names in _RECIPIENTS.values())


def preview(
    name: str, args: Mapping[str, Any], key: str, field: Mapping[str, Any], sends: bool
) -> MessagePreview:
    """Return the message whose body is the argument `key`, which has the schema `field`."""
    body, path = args[key], (key,)
    if is_html := _is_html(args, key, field):
        shown, warnings = inert(body, path)
    else:
        shown = "<p>" + html.escape(reveal(body)).replace("\n", "<br>") + "</p>"
        warnings = link_warnings(links_in(body), path)
    headers = [(_(label), _header(args, names)) for label, names in _HEADERS.items()]
    recipients = listed(each for names in _RECIPIENTS.values() for each in _header(args, names))
    effect: Effect | None = None
    summary = ""
    if sends and ("draft" not in parts_of(name) or "send" in parts_of(name)):
        effect = "sends"
        summary = _("Sends this to {who}.", who=recipients) if recipients else _("Sends this.")
    return MessagePreview(
        path=path,
        effect=effect,
        summary=summary,
        warnings=warnings,
        headers=tuple((label, ", ".join(values)) for label, values in headers if values),
        is_plain=not is_html,
        html=shown,
    )


def _is_html(args: Mapping[str, Any], key: str, field: Mapping[str, Any]) -> bool:
    declared = [key, field.get("contentMediaType"), field.get("format")]
    declared += [args.get(other) for other in ("content_type", "mime_type", "body_type", "format")]
    declared += [other for other, value in args.items() if value is True]
    return any("html" in parts_of(str(each)) for each in declared) or bool(_TAG.search(args[key]))


def _header(args: Mapping[str, Any], names: str) -> list[str]:
    values = [value for key, value in args.items() if snake_case(key) in names.split() and value]
    items = [item for value in values for item in (value if isinstance(value, list) else [value])]
    return [" ".join(readable(item).split()) for item in items]
