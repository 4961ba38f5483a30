"""The tool that sends an email."""

from langchain_core.tools import BaseTool
from pydantic import BaseModel, Field

import hitl
from hitl.agents import mail
from hitl.agents.office import results
from hitl.agents.office.forms import Address, Line, LongText, Result, tool_for
from hitl.i18n import N_
from hitl.settings import Settings


class EmailForm(BaseModel):
    to: Address = Field(title=N_("To"), description=N_("One email address."))
    subject: Line = Field(title=N_("Subject"), description=N_("One line."))
    body: LongText = Field(title=N_("Body"), description=N_("The message, in plain text."))
    cc: list[Address] = Field(
        default=[],
        max_length=50,
        title=N_("Copy to"),
        description=N_("More email addresses, if any."),
    )


def send_email(settings: Settings) -> BaseTool:
    """The tool. Its description tells the reviewer whether the email will really leave."""

    @tool_for(EmailForm)
    def send_email(to: str, subject: str, body: str, cc: list[str]) -> Result:
        """Sends an email from the office address."""
        hitl.require_approval()
        email = mail.Email([to], subject, body, cc)
        posted = mail.post(settings, email)
        if posted.refused:
            sentence = results.EMAIL_PARTLY_SENT
        else:
            sentence = results.EMAIL_SENT if posted.sent else results.EMAIL_IN_OUTBOX
        reached = ", ".join(a for a in email.recipients if a not in posted.refused)
        text = sentence.say(subject=subject, to=reached, refused=", ".join(posted.refused))
        return text, {"files": posted.files}

    if settings.smtp is None:
        send_email.description = N_(
            "Sends an email to the office outbox, where it stays as a file."
        )
    return send_email
