"""The formats of questions: bare, typed, yes or no, from CopilotKit and from an MCP server.

The wording of a bare question chooses what its card offers first, and never decides anything.
"""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from hitl.domain.decisions import Approve, Decision, Respond
from hitl.domain.review import StoredAction
from hitl.domain.values import plain, title_of
from hitl.reviews.formats.base import UNANSWERABLE, RaisedInterrupt


def read_elicitation(interrupt: RaisedInterrupt) -> list[StoredAction] | None:
    """Return one question for each request."""
    value = interrupt.value
    if not isinstance(value, Mapping) or value.get("type") != "mcp_elicitation":
        return None
    requests = value.get("requests")
    if not isinstance(requests, list) or not all(
        isinstance(request, Mapping) and "key" in request for request in requests
    ):
        return None
    return [_action(str(value.get("tool_name")), plain(request)) for request in requests]


def answer_elicitation(interrupt: RaisedInterrupt, decisions: list[Decision]) -> Any:
    """Return one response under each request's key."""
    pairs = zip(interrupt.value["requests"], decisions, strict=True)
    return {"responses": {request["key"]: _response(decision) for request, decision in pairs}}


def _action(tool: str, request: dict[str, Any]) -> StoredAction:
    text = str(request.get("message") or "")
    if request.get("mode") == "url":
        details = {"address_to_visit": request.get("url")}
        return StoredAction("question", tool, text, details, allowed=["approve", "reject"])
    schema = request.get("requested_schema") or {"type": "object"}
    return StoredAction("question", tool, text, schema=schema, allowed=["reject", "respond"])


def _response(decision: Decision) -> dict[str, Any]:
    if isinstance(decision, Respond):
        return {"action": "accept", "content": decision.message}
    return {"action": "accept" if isinstance(decision, Approve) else "decline"}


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


_TEXT_KEYS = ("question", "message", "prompt", "instruction", "description", "text")
_HEADING_KEYS = ("instructions", "task", "action", "title")
# These hold what is under review, and a question in there is put to somebody else.
_CONTENT_KEYS = ("body", "content", "draft", "subject")
_LONGEST_QUESTION = 300


def read_question(interrupt: RaisedInterrupt) -> list[StoredAction]:
    """Return one question, with the rest of the payload as its details."""
    value = plain(interrupt.value)
    text, details = "", {}
    if isinstance(value, str):
        text = value
    elif isinstance(value, Mapping):
        key = next((key for key in _TEXT_KEYS if isinstance(value.get(key), str)), None)
        text = value[key] if key else _question_among(value)
        details = {name: item for name, item in value.items() if name != key}
    elif value is not None:
        details = {"details": value}
    return [StoredAction("question", "question", text, details, allowed=["respond"])]


def answer_question(interrupt: RaisedInterrupt, decisions: list[Decision]) -> Any:
    """Return the reviewer's answer as it is. Only one that is never read can be an approval."""
    [decision] = decisions
    if isinstance(decision, Approve):
        return True
    return decision.message if isinstance(decision, Respond) else UNANSWERABLE


def _question_among(details: Mapping[str, Any]) -> str:
    """Return the one detail that reads as a question, under whichever key. It stays a detail."""
    texts = {key: item for key, item in details.items() if isinstance(item, str)}
    asking = [
        text
        for key, text in texts.items()
        if len(text) <= _LONGEST_QUESTION
        and (text.rstrip().endswith(("?", "？")) or is_asked_for(text))
        and key not in _CONTENT_KEYS
    ]
    if len(asking) == 1:
        return asking[0]
    return next((texts[key] for key in _HEADING_KEYS if key in texts), "")


_VALUE = "__copilotkit_interrupt_value__"


def read_copilotkit(interrupt: RaisedInterrupt) -> list[StoredAction] | None:
    """Return the question inside the wrapper."""
    if not isinstance(interrupt.value, Mapping) or _VALUE not in interrupt.value:
        return None
    value = interrupt.value[_VALUE]
    named = isinstance(value, Mapping) and value.keys() == {"action", "args"}
    [action] = read_question(RaisedInterrupt(value["args"] if named else value))
    if named and not action.description:
        action = replace(action, description=title_of(str(value["action"])))
    elif named:
        action = replace(action, args={"action": title_of(str(value["action"])), **action.args})
    return [replace(action, schema=interrupt.response_schema or None)]


def read_typed_question(interrupt: RaisedInterrupt) -> list[StoredAction] | None:
    """Return the question, with the schema of its answer."""
    if not isinstance(interrupt.response_schema, dict) or not interrupt.response_schema:
        return None
    return [
        replace(action, schema=interrupt.response_schema) for action in read_question(interrupt)
    ]
