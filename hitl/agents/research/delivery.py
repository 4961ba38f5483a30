"""Reads who should get a report, saves it, and emails it to them."""

import re
from typing import Annotated

from langchain_core.messages import ToolMessage
from langchain_core.tools import BaseTool, InjectedToolCallId, ToolException, tool

import hitl
from hitl.agents import files, mail
from hitl.agents.research import splitting
from hitl.domain import filenames
from hitl.i18n import N_, _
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
# It is the whole message or its last clause, so that no later words can take it back.
_EMAIL_IT = re.compile(
    r"(?:\A|, and |，并)(?:email it to |发给 ?)"
    rf"(?P<named>{mail.ADDRESS}(?:(?:,? and |, ?| ?[，、和] ?){mail.ADDRESS}){{0,49}})[.。]?\Z",
    re.IGNORECASE,
)
_PART = re.compile(r"\S@\w|\b(?:email|send) it\b|发给", re.IGNORECASE)


def take_recipients(typed: str) -> tuple[str, list[str]]:
    """Return a person's message without its closing "email it to …", and the addresses in that."""
    text = typed.strip()
    if not (asked := _EMAIL_IT.search(text)):
        return text, []
    return text[: asked.start()], [found[0] for found in re.finditer(mail.ADDRESS, asked["named"])]


def with_recipients(before: list[str], named: list[str]) -> list[str]:
    """Return the recipients with those named added, each once."""
    known: dict[str, str] = {}
    for address in [*before, *named]:
        known.setdefault(address.casefold(), address)
    return list(known.values())


def unclear_recipient(text: str) -> str:
    """Return what to tell a person whose words hold only a part of that form, or else ""."""
    if not _PART.search(text):
        return ""
    return _(
        "I changed no recipient. To add one, respond with only “email it to” and the address. "
        "To remove one, press Edit on the report."
    )


def needs_review(settings: Settings, email_to: list[str]) -> bool:
    """Return whether a person must approve. No setting lets an email leave unreviewed."""
    return settings.delivery_gate or bool(email_to)


def destination(settings: Settings, email_to: list[str]) -> str:
    """Return the sentence that tells the reviewer where the report will go."""
    if not (to := ", ".join(email_to)):
        return _("Saves the report in the data folder, and emails nobody.")
    if settings.smtp:
        return _("Saves the report in the data folder, and emails it to {to}.", to=to)
    return _("Saves the report in the data folder, and puts an email to {to} in the outbox.", to=to)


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
            saved.extend(files.save(settings, "reports", *one, title) for one in made.items())
            said.append(_("Saved the report."))
            if email_to:
                name = filenames.from_title(title) or "report"
                attached = {name + suffix: made[suffix] for suffix in (".pdf", ".docx")}
                sentence, copies = mail.send(
                    settings, mail.Email(email_to, splitting.one_line(title), report, (), attached)
                )
                said, saved = [*said, sentence], saved + copies
        except ToolException as error:
            said, failed = [*said, str(error)], True
        return ToolMessage(
            " ".join(said).replace("。 ", "。"),
            artifact={"files": saved},
            status="error" if failed else "success",
            name="deliver_report",
            tool_call_id=tool_call_id,
        )

    return deliver_report
