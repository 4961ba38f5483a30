"""Sends email by SMTP, or leaves it in an outbox when no server is set."""

import mimetypes
import re
import smtplib
import ssl
from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from email import policy
from email.header import Header
from email.message import EmailMessage
from email.utils import formatdate, make_msgid, parseaddr

from langchain_core.tools import ToolException

from hitl import smtp_errors
from hitl.agents import files
from hitl.i18n import _
from hitl.settings import Settings, Smtp

ADDRESS = r"[A-Za-z0-9._%+'-]+@[A-Za-z0-9-]+(\.[A-Za-z0-9-]+)+"
_TIMEOUT_SECONDS = 30


@dataclass(frozen=True)
class Attachment:
    """A file to send along. Its name decides its media type."""

    name: str
    content: bytes


@dataclass(frozen=True)
class Email:
    """One plain-text message."""

    to: Sequence[str]
    subject: str
    body: str
    cc: Sequence[str] = ()
    attachments: Sequence[Attachment] = ()

    @property
    def recipients(self) -> list[str]:
        """Return each address in To and Cc, once."""
        return list(dict.fromkeys([*self.to, *self.cc]))


@dataclass(frozen=True)
class SendResult:
    """The result of sending. `files` holds the `.eml` copy, relative to the files folder."""

    sent: bool
    files: list[str]
    refused: Sequence[str] = ()


def send(settings: Settings, email: Email) -> SendResult:
    """Send the email or put it in the outbox. A failure is a `ToolException` in plain words."""
    _check(email)
    message = _compose(settings, email)
    if settings.smtp is None:
        return SendResult(
            sent=False, files=[files.save(settings, "outbox", ".eml", bytes(message))]
        )
    refused = _transmit(settings.smtp, parseaddr(settings.mail_from)[1], email.recipients, message)
    copies = []
    # The email has left. To report a failure now would invite sending it again.
    with suppress(ToolException):
        copies.append(files.save(settings, "sent", ".eml", bytes(message)))
    return SendResult(sent=True, files=copies, refused=refused)


def _check(email: Email) -> None:
    if not email.to:
        raise ToolException(_("The email needs a recipient."))
    for address in email.recipients:
        if not re.fullmatch(ADDRESS, address):
            raise ToolException(_("'{address}' is not an email address.", address=address))
    if "".join(email.subject.splitlines()) != email.subject:
        raise ToolException(_("The subject must be a single line."))
    for attachment in email.attachments:
        if not attachment.name.isprintable() or "=?" in attachment.name:
            raise ToolException(f"{attachment.name!r} cannot be the name of an attachment.")


def _compose(settings: Settings, email: Email) -> EmailMessage:
    # Not every server takes 8-bit text; in the outbox it keeps the body readable as it is.
    cte_type = "7bit" if settings.smtp else "8bit"
    message = EmailMessage(policy.SMTP.clone(cte_type=cte_type, refold_source="none"))
    message["From"] = settings.mail_from
    message["To"] = ", ".join(email.to)
    if email.cc:
        message["Cc"] = ", ".join(email.cc)
    # Plain assignment decodes "=?utf-8?q?=0A?=", and some Pythons then write that line break.
    literal = email.subject.isascii() and email.subject.isprintable() and "=?" not in email.subject
    subject = Header(email.subject, "us-ascii" if literal else "utf-8", header_name="Subject")
    message.set_raw("Subject", subject.encode())
    message["Date"] = formatdate(localtime=True)
    message["Message-ID"] = make_msgid(domain=_domain(settings.mail_from))
    message.set_content(email.body)
    for attachment in email.attachments:
        media_type = mimetypes.guess_type(attachment.name)[0] or "application/octet-stream"
        maintype, subtype = media_type.split("/")
        message.add_attachment(
            attachment.content,
            maintype=maintype,
            subtype=subtype,
            filename=attachment.name,
            params={"charset": "utf-8"} if maintype == "text" else None,
        )
    return message


def _transmit(smtp: Smtp, sender: str, recipients: list[str], message: EmailMessage) -> list[str]:
    """Hand the message over, and return the addresses that the server refused."""
    with closing(_connect(smtp, _domain(sender))) as server:
        try:
            refused = server.sendmail(sender, recipients, bytes(message))
        except smtplib.SMTPRecipientsRefused as error:
            said = _("The mail server refused {refused}.", refused=", ".join(recipients))
            raise ToolException(said) from error
        except smtplib.SMTPResponseException as error:
            raise ToolException(
                _("The mail server refused the email (code {code}).", code=error.smtp_code)
            ) from error
        except OSError as error:
            raise ToolException(
                _(
                    "The mail server stopped answering, so the email may or may not have been "
                    "sent. Check before sending it again."
                )
            ) from error
        with suppress(OSError):
            server.quit()
    return list(refused)


def _connect(smtp: Smtp, own_name: str) -> smtplib.SMTP:
    server: smtplib.SMTP | None = None
    try:
        if smtp.security == "ssl":
            context = ssl.create_default_context()
            server = smtplib.SMTP_SSL(
                smtp.host, smtp.port, own_name, timeout=_TIMEOUT_SECONDS, context=context
            )
        else:
            server = smtplib.SMTP(smtp.host, smtp.port, own_name, timeout=_TIMEOUT_SECONDS)
        if smtp.security == "starttls":
            server.starttls(context=ssl.create_default_context())
        if smtp.user:
            server.login(smtp.user, smtp.password or "")
    except (OSError, UnicodeError) as error:
        if server:
            server.close()
        said = _("The email was not sent: {cause}.", cause=smtp_errors.cause(error))
        raise ToolException(said) from error
    return server


def _domain(sender: str) -> str:
    return parseaddr(sender)[1].rpartition("@")[2] or "localhost"
