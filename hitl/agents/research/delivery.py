"""Finds whom a report should be emailed to, and saves and sends it."""

import re
from typing import Annotated

from langchain_core.messages import ToolMessage
from langchain_core.tools import BaseTool, InjectedToolCallId, ToolException, tool

import hitl
from hitl.agents import files, mail
from hitl.agents.mail import ADDRESS
from hitl.agents.research import splitting
from hitl.i18n import N_
from hitl.settings import Settings

SCHEMA = {
    "type": "object",
    "properties": {
        "title": {"type": "string", "title": N_("Title"), "minLength": 1, "maxLength": 200},
        "report": {"type": "string", "title": N_("Report"), "minLength": 1, "format": "multiline"},
        "email_to": {
            "type": "array",
            "title": N_("Email to"),
            "description": N_("Leave this empty to only save the report."),
            "items": {"type": "string", "format": "email", "pattern": f"^{mail.ADDRESS}$"},
            "maxItems": 50,
        },
    },
    "required": ["title", "report", "email_to"],
    "additionalProperties": False,
}


def needs_review(settings: Settings, email_to: list[str]) -> bool:
    """Return whether a person must approve. No setting lets an email leave unreviewed."""
    return settings.delivery_gate or bool(email_to)


def destination(settings: Settings, email_to: list[str], chinese: bool) -> str:
    """Return the sentence that tells the reviewer where the report will go."""
    to = ", ".join(email_to)
    if chinese:
        mailed = f"并发邮件给 {to}" if settings.smtp else f"给 {to} 的邮件只存入发件箱"
        return f"报告将保存到数据目录，{mailed if to else '不发邮件'}。"
    mailed = f"emails it to {to}" if settings.smtp else f"puts an email to {to} in the outbox"
    return f"Saves the report in the data folder, and {mailed if to else 'emails nobody'}."


def deliver_report(settings: Settings) -> BaseTool:
    """Return the tool that saves a report in every format, and emails it if asked."""

    @tool
    def deliver_report(
        title: str,
        report: str,
        email_to: list[str],
        tool_call_id: Annotated[str, InjectedToolCallId],
    ) -> ToolMessage:
        """Saves the report, and emails it to any recipients."""
        if needs_review(settings, email_to):
            hitl.require_approval()
        from hitl.agents.research.writing import FORMATS  # Its libraries are slow to load.

        # All are made first, so that a format that fails leaves nothing half delivered.
        made = {suffix: write(title, report) for suffix, write in FORMATS.items()}
        saved: list[str] = []
        said, failed = [], False
        try:
            saved.extend(files.save(settings, "reports", *one) for one in made.items())
            said.append("Saved the report.")
            if email_to:
                attached = [mail.Attachment(f"report{s}", made[s]) for s in (".pdf", ".docx")]
                email = mail.Email(
                    email_to, splitting.one_line(title), report, attachments=attached
                )
                result = mail.send(settings, email)
                saved += result.files
                said.append(_describe(email, result))
        except ToolException as error:
            said, failed = [*said, str(error)], True
        return ToolMessage(
            " ".join(said),
            artifact={"files": saved},
            status="error" if failed else "success",
            name="deliver_report",
            tool_call_id=tool_call_id,
        )

    return deliver_report


def _describe(email: mail.Email, result: mail.SendResult) -> str:
    to = ", ".join(address for address in email.recipients if address not in result.refused)
    if not result.sent:
        return f"The email to {to} is in the outbox. It was not sent: no mail server is set up."
    refused = f" The mail server refused {', '.join(result.refused)}." if result.refused else ""
    return f"Emailed it to {to}.{refused}"


_ADDRESSES = rf"{ADDRESS}(?:\s*(?:,|，|、|和|,? and)\s*{ADDRESS})*"
_ASKED = re.compile(
    r"(?P<no>\b(?:do not|don['’]t|never)\s+|不要|不用|别)?"
    r"(?:(?:\b(?:and|then|also|please)\s+)*\b(?:e-?mail|mail|send|cc)\s+"
    r"(?:(?:it|this|a copy|the (?:report|results?))\s+)?(?:to\s+)?"
    r"|(?:并且?|然后|请)?(?:[把将]报告)?(?:用邮件|通过邮件)?(?:发送|发邮件|发|抄送)[给到至]\s*)"
    rf"(?P<to>{_ADDRESSES})",
    re.IGNORECASE,
)
_NOBODY = re.compile(
    r"\b(?:do not|don['’]t|no) e-?mail(?: it)?(?=\s*(?:[.,;!]|$))|(?:不要|不用|别)发邮件(?!给)",
    re.IGNORECASE,
)


def take_recipients(text: str, before: list[str]) -> tuple[str, list[str]]:
    """Return the text without its words about email, and the updated recipients.

    Only a person's own words come here, so no model or document can add a recipient.
    """
    recipients = [] if _NOBODY.search(text) else list(before)
    for asked in _ASKED.finditer(text):
        named = [address[0] for address in re.finditer(ADDRESS, asked["to"])]
        if asked["no"]:
            recipients = [address for address in recipients if address not in named]
        else:
            recipients = named if re.search("instead|改为|改成", text) else [*recipients, *named]
    rest = _NOBODY.sub("", _ASKED.sub("", text))
    if rest != text:
        rest = re.sub(r"\binstead\b|改为$|改成$", "", rest).strip(" \n,.;，。；")
    return rest.strip(), list(dict.fromkeys(recipients))
