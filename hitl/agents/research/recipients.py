"""Reads whom a person wants a report emailed to, and words each change for the card.

Only a person's own words come here, so no model or document can add a recipient. Only a few plain
requests are understood. Any other mention of an address or of sending leads to a question.
"""

import re
from dataclasses import dataclass, replace

from hitl.agents.mail import ADDRESS
from hitl.i18n import _

# A request is a whole clause, and it ends the message, so that nothing after it can take it back.
_REQUEST = re.compile(
    r"(?:^|[,.;!\n]\s|[\n，。；！]|\sand\s|并且?|然后)\s*(?:(?:and|then|also|please)\s+|并且?|请)*"
    r"(?:(?P<no>(?:do not|don['’]t|never)\s+|不要|不用|别)|(?P<only>改为|改成))?"
    r"(?:(?:e-?mail|send)(?: it| this| a copy| the report)?(?P<to> to)?|(?P<cc>cc)"
    r"|(?:[把将]报告)?(?:发送|发邮件|发|抄送)(?P<gei>[给到])?)\s*"
    rf"(?P<named>(?<![a-z]){ADDRESS}(?:\s*(?:,|，|、|和|,? and )\s*{ADDRESS})*)?"
    r"(?P<instead> instead)?(?:,? please)?[.!。！]?\Z",
    re.IGNORECASE,
)
# Before a request, one of these words may deny it, or make it depend on something.
_DOUBT = re.compile(
    r"\b(?:no|not|never|nobody|dont|cannot|avoid|without|stop|forget|if|unless|whether|when|once|"
    r"after|before|until|later|maybe|should|said|says)\b|n['’]t\b"
    r"|[不别没无勿]|如果|假如|要是|除非|是否|禁止|避免|取消|等|[之以]后|说",
    re.IGNORECASE,
)
_SENDING = re.compile(
    rf"{ADDRESS}|\b(?:e-?mail|mail|send|sent|forward)(?:ed|ing)? (?:it|this|the report|a copy|to|me"
    r"|anyone)\b|\b(?:cc|recipients?|no e-?mail)\b"
    r"|[发寄]给|发送|发邮件|抄送|收件人|[不别].{0,2}发了",
    re.IGNORECASE,
)
_CLAUSE_START = re.compile(r"(?=[,.;!?]\s|[\n，。；！？]|\s(?:and|but)\s|并|但)")
_LONGEST_REQUEST = 3000


@dataclass(frozen=True)
class Reading:
    """What a message says about recipients. `rest` is the message without those words."""

    rest: str
    before: list[str]
    after: list[str]
    unclear: bool = False

    def in_doubt(self) -> "Reading":
        """Return the reading for a message whose other words were not understood.

        Those words might have denied the request, so a change of recipients becomes a question.
        """
        return self if self.after == self.before else replace(self, after=self.before, unclear=True)

    def changes(self) -> str:
        """Return the sentences that name each change, or that ask what was meant."""
        if self.unclear:
            return _(
                "Who should get the report? I was not sure what you meant, so I changed no "
                "recipient. Respond with only “email it to …” or “don't email it to …” and the "
                "address, or edit the recipients on the report."
            )
        said = []
        if added := ", ".join(one for one in self.after if one not in self.before):
            said.append(_("Added as a recipient: {addresses}.", addresses=added))
        if removed := ", ".join(one for one in self.before if one not in self.after):
            said.append(_("No longer a recipient: {addresses}.", addresses=removed))
        return " ".join(said)


def read(text: str, before: list[str]) -> Reading:
    """Return the recipients after this message. They change only if it is clear."""
    text = text.strip()
    if asked := _REQUEST.search(text, max(0, len(text) - _LONGEST_REQUEST)):
        rest = text[: asked.start()].strip(" \n,.;，。；")
        in_doubt = _SENDING.search(rest) or _DOUBT.search(rest)
        if not in_doubt and (after := _requested(asked, before)) is not None:
            return Reading(rest, before, after)
    first, *others = _CLAUSE_START.split(text)
    rest = "".join([first, *(clause for clause in others if not _SENDING.search(clause))])
    return Reading(rest, before, before, unclear=bool(_SENDING.search(text)))


def _requested(asked: re.Match[str], before: list[str]) -> list[str] | None:
    """Return the recipients that the request leads to, or None if it has no single meaning."""
    known = {address.casefold(): address for address in before}
    found = re.finditer(ADDRESS, asked["named"] or "")
    named = [known.setdefault(address[0].casefold(), address[0]) for address in found]
    if not named and (asked["to"] or asked["cc"] or asked["gei"]):
        return None
    if asked["no"]:
        return [address for address in before if named and address not in named]
    # In "Find Kim Lee, email kim@example.com", the address may only describe Kim.
    if not named or (asked.start() and not (asked["to"] or asked["cc"] or asked["gei"])):
        return None
    return list(dict.fromkeys(named if asked["only"] or asked["instead"] else [*before, *named]))
