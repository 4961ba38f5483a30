"""Recognises, in English and Chinese, a question that wants a yes or no, and a refusal.

These are guesses from wording. They choose what a card offers first, and never decide anything.
"""

import re
import unicodedata

_YES = r"yes|y|ok|okay|true|approved?|accept|confirm|allow|proceed|continue"
_NO = r"no|n|false|reject(?:ed)?|deny|decline|cancel|abort|refuse|disapprove|stop|skip|not"
_YES_ZH = "是|批准|同意|确认|確認|确定|允许|接受|通过|继续"
_NO_ZH = "否|拒绝|拒絕|驳回|取消|不"
_OR = r"\W{0,4}(?:/|\||,|\bor\b)\W{0,4}"
_OR_ZH = r"\W{0,4}(?:/|或者?|还是|還是)\W{0,4}"

_BOTH_SIDES = re.compile(
    rf"\b(?:{_YES})(?:{_OR}\w+)?{_OR}(?:{_NO})\b|\b(?:{_NO}){_OR}(?:{_YES})\b"
    rf"|\b(?:{_YES})\W* (?:to|for|if) .{{1,60}}\b(?:{_NO})\W* (?:to|for|if|otherwise)\b"
    rf"|\b(?:{_YES}) .{{1,60}} or (?:{_NO})\b"
    rf"|(?:{_YES_ZH}){_OR_ZH}(?:{_NO_ZH})|(?:{_NO_ZH}){_OR_ZH}(?:{_YES_ZH})"
)
_OPEN = re.compile(
    r"\b(?:who|whom|whose|what|which|when|where|why|how|or)\b|[谁哪几]|什么|多少|怎|还是|如何"
)
_AUXILIARY = re.compile(r"(?:should|shall|do|does|is|are|may|ok|okay|would you like)\b")
_WANTS_A_VALUE = re.compile(
    r"\b(?:enter|provide|specify|describe|tell me|give me|choose|select|pick)\b|输入|提供|选择"
)
_CLOSED_ZH = re.compile(r"是否|能否|可否|(\w)不\1|[吗嗎]\W*$")
_ASKS_FOR_APPROVAL = re.compile(
    r"^(?:please )?(?:review and )?(?:approve|confirm|authori[sz]e)\b"
    r"|\b(?:approval|confirmation) (?:is )?(?:needed|required)"
    r"|\b(?:needs?|requires?|awaiting|waiting for) (?:\w+ )?(?:approval|confirmation)"
    r"|^请?(?:批准|确认|审批)|需要\w{0,3}(?:批准|确认|审批)"
)
_SPELLED_YES = re.compile(
    rf"\b(?:type|reply|answer|enter|say|respond)(?: with)?:? \W?({_YES})\b"
    rf"|\b({_YES})\W? ?/ ?\W?(?:\w+/)?(?:{_NO})\b"
    rf"|['\"“‘`]({_YES}|{_YES_ZH})['\"”’`] ?(?:to|or|for|if|或)"
    rf"|(?:输入|回复|回答)\W?({_YES}|{_YES_ZH})|({_YES_ZH})/|[(（](y|yes)[)）]",
    re.IGNORECASE,
)
_REFUSAL = re.compile(
    r"^\W*(?:n|0|f|none|null|later|wait|hold|pass)\W*$"
    r"|\b(?:no+|nope|nah|not|never|cannot|dont|false|negative|veto\w*|stop|halt|abort\w*|skip"
    r"|reject\w*|den(?:y|ied)|declin\w+|refus\w+|cancel\w*|dis(?:approv|agree|allow)\w*"
    r"|unapproved|ignore|discard|forget it|hold off|on hold|nevermind)\b|n['’]t\b"
    r"|[不否别別勿👎❌🚫]|拒|驳回|駁回|取消|停止|暂停|暂缓|终止|中止|算了|反对|反對|放弃|撤销|禁止|没门"
)
# The question is at one end of a long text. The limit also bounds the patterns' work.
_MOST = 2000


def is_asked_for(question: str) -> bool:
    """Return whether the question asks for a yes or a no."""
    text = _folded(question)
    if _BOTH_SIDES.search(text) or _spelled_yes(question):
        return True
    sentences = [s.strip(" *#_>") for s in re.split(r"(?<=[.!?])[\s*]+|(?<=[。?!])|\n", text)]
    if asked := [s for s in sentences if s.endswith("?") or _CLOSED_ZH.search(s)]:
        return all(map(_is_closed, asked))
    return any(_ASKS_FOR_APPROVAL.search(s) and not _WANTS_A_VALUE.search(s) for s in sentences)


def value(yes: bool, question: str, *, as_text: bool = False) -> bool | str:
    """Return what Yes or No sends to a graph that named no type for its answer.

    Yes is always truthy, and is the question's own word if it spells one, as in "(y/n)". No is
    always falsy, so it is never a word. Pass `as_text` where the answer goes through `str()`,
    which would turn False into the truthy "False".
    """
    if not yes:
        return "" if as_text else False
    word = _spelled_yes(question)
    if as_text:
        return word or "yes"
    return word if word and word.lower() != "true" else True


def reads_as_refusal(answer: str) -> bool:
    """Return whether the text may mean no. A false alarm costs one click, so this errs that way."""
    return bool(_REFUSAL.search(_folded(answer)))


def _spelled_yes(question: str) -> str | None:
    found = _SPELLED_YES.search(_ends(question))
    return next(filter(None, found.groups())) if found else None


def _is_closed(sentence: str) -> bool:
    if _WANTS_A_VALUE.search(sentence):
        return False
    if _AUXILIARY.match(sentence):  # "Should I call when it arrives?"
        return " or " not in sentence
    return not _OPEN.search(sentence)


def _ends(text: str) -> str:
    return text if len(text) <= 2 * _MOST else f"{text[:_MOST]}\n{text[-_MOST:]}"


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", _ends(text)).casefold()
