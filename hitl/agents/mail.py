"""Sends email by SMTP, or leaves it in an outbox when no server is set."""

import mimetypes
import re
import smtplib
import ssl
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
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
class Email:
    """One plain-text message."""

    to: Sequence[str]
    subject: str
    body: str
    cc: Sequence[str] = ()
    attachments: Mapping[str, bytes] = field(default_factory=dict)  # by file name

    @property
    def recipients(self) -> list[str]:
        """Return each address in To and Cc, once."""
        return list(dict.fromkeys([*self.to, *self.cc]))


def send(settings: Settings, email: Email) -> tuple[str, list[str]]:
    """Send the email or put it in the outbox. Return a sentence on that, and the saved copy.

    A failure is a `ToolException` in plain words.
    """
    for address in email.recipients:
        if not re.fullmatch(ADDRESS, address):
            raise ToolException(_("'{address}' is not an email address.", address=address))
    if "".join(email.subject.splitlines()) != email.subject:
        raise ToolException(_("The subject must be a single line."))
    message, copies, refused = bytes(_compose(settings, email)), [], []
    if smtp := settings.smtp:
        refused = _transmit(smtp, parseaddr(settings.mail_from)[1], email.recipients, message)
        # The email has left. To report a failure now would invite sending it again.
        with suppress(ToolException):
            copies = [files.save(settings, "sent", ".eml", message)]
        said = _("Sent the email “{subject}” to {to}.")
    else:
        copies = [files.save(settings, "outbox", ".eml", message)]
        said = _(
            "Put the email “{subject}” to {to} in the outbox. "
            "It was not sent: no mail server is set up."
        )
    if refused:
        said = _("The email “{subject}” went to {to}, but the mail server refused {refused}.")
    reached = ", ".join(address for address in email.recipients if address not in refused)
    return said.format(subject=email.subject, to=reached, refused=", ".join(refused)), copies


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
    for name, content in email.attachments.items():
        maintype, subtype = (mimetypes.guess_type(name)[0] or "application/octet-stream").split("/")
        message.add_attachment(content, maintype=maintype, subtype=subtype, filename=name)
    return message


def _transmit(smtp: Smtp, sender: str, recipients: list[str], message: bytes) -> list[str]:
    """Hand the message over, and return the addresses that the server refused."""
    with closing(_connect(smtp, _domain(sender))) as server:
        try:
            refused = server.sendmail(sender, recipients, message)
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
