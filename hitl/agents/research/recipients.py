"""Finds whom a person asked to email. No model and no document can add a recipient."""

import re

from hitl.agents.mail import ADDRESS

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


def take(text: str, before: list[str]) -> tuple[str, list[str]]:
    """The text without its words about email, and the recipients as they now stand."""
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
