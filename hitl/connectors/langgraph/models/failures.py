"""Explains why a run failed: in a sentence for the person, and in detail for a tester."""

import os
import re
from collections.abc import Iterator, Mapping
from typing import Any

from langchain_core import exceptions
from langchain_core.messages import AIMessage

from hitl.connectors.langgraph.models.faults import Fault, FaultyReplyError, fault_of
from hitl.errors import DeskError
from hitl.i18n import N_

_KEY = N_("The model did not accept its key. Ask whoever set this up to check it, then try again.")
_BUSY = N_("The model has had too many requests. Wait a moment, then try again.")
_SLOW = N_("The model took too long to answer. Try again.")
_AWAY = N_("The model could not be reached. Try again in a moment.")
_DOWN = N_("The model's service has a problem. Try again in a moment.")
_OVERLOADED = N_("The model's service is overloaded. Wait a few minutes, then try again.")
_MISSING = N_("The model's service does not know this model. Ask whoever set this up to check it.")
_LONG = N_("This conversation is too long for the model. Start a new conversation.")
_NO_CREDIT = N_(
    "The model's account has no credit left, or has reached its spending limit. "
    "Ask whoever set this up to check its billing, then try again."
)
_DAILY_LIMIT = N_(
    "The model's account has used up its quota for today. "
    "Try again tomorrow, or ask whoever set this up to raise the quota."
)
_REFUSED = N_(
    "The model's service refused this request: “{reason}” "
    "Start a new conversation. If it happens there too, show this to whoever set this up."
)
_FORBIDDEN = N_(
    "The model's service does not allow this request: “{reason}” "
    "Ask whoever set this up to check its key and account, then try again."
)
_USED = N_(
    "The model's reply was cut off or empty, and the assistant went on with it. Check what it did: "
    "Try again asks the model again and repeats the steps after it."
)
_BY_FAULT: dict[Fault, str] = {
    "cut_off": N_(
        "The model's reply was cut off at its length limit, so nothing in it was carried out. "
        "Try again, or ask for less at a time."
    ),
    "too_long": _LONG,
    "broken": N_(
        "The model's reply broke off before its end, so nothing in it was carried out. Try again."
    ),
    "refused": N_("The model declined to answer this. Reword your message, or try again."),
    "filtered": N_(
        "The model's content filter blocked this request or its reply. Reword your message, or "
        "try again. If it keeps happening, start a new conversation."
    ),
    "malformed": N_(
        "The model proposed an action that could not be read, so it was not carried out. Try again."
    ),
    "empty": N_("The model sent an empty reply. Try again, or reword your message."),
}

# Patterns for causes that only the error's text tells apart, not its status or its class.
# Gemini speaks of "quota" and "billing" for a limit per minute too, so neither word counts.
_BY_WORDS = {
    r"insufficient.(quota|balance|credits)|billing_(hard_limit|not_active|error)|credit balance"
    r"|credits are depleted|specified \w* ?API usage limits|spend(ing)? (cap|limit)": _NO_CREDIT,
    r"PerDay|requests per day|tokens per day": _DAILY_LIMIT,
    r"API_KEY_INVALID|API key (not valid|expired)|invalid_api_key|authentication_error": _KEY,
    r"overloaded|high demand": _OVERLOADED,
    r"rate_limit_error": _BUSY,
    r"request.too.large|context_length_exceeded|(available|maximum) context": _LONG,
    r"content.filter|content_policy_violation|invalid_prompt": _BY_FAULT["filtered"],
    r"length limit was reached": _BY_FAULT["cut_off"],
    r"No generations? (found|chunks)|incomplete chunked read|without sending complete message": (
        _BY_FAULT["broken"]
    ),
}
_BY_TYPE: dict[type[Exception], str] = {
    exceptions.ModelAuthenticationError: _KEY,
    exceptions.ModelPermissionDeniedError: _FORBIDDEN,
    exceptions.ModelRateLimitError: _BUSY,
    exceptions.ModelTimeoutError: _SLOW,
    exceptions.ModelConnectionError: _AWAY,
    exceptions.ModelNotFoundError: _MISSING,
    exceptions.ContextOverflowError: _LONG,
    exceptions.IncompleteStreamError: _BY_FAULT["broken"],
    exceptions.ModelRefusalError: _BY_FAULT["refused"],
    exceptions.ModelAPIError: _DOWN,
    exceptions.ModelInvalidRequestError: _REFUSED,
}
# For providers that raise their own classes.
_BY_STATUS = {401: _KEY, 402: _NO_CREDIT, 403: _FORBIDDEN, 404: _MISSING, 408: _SLOW, 413: _LONG}
_BY_STATUS |= {429: _BUSY, 504: _SLOW, 529: _OVERLOADED}
_BY_NAME = {"Authentication": _KEY, "RateLimit": _BUSY, "Timeout": _SLOW, "Connect": _AWAY}

_KEY_SHAPES = re.compile(r"\b(sk-|AIza|gsk_|xai-)[\w*.-]{8,}|(?<=Bearer )[\w.~+/=-]{8,}")
# The packages of clients that an agent may also call without LangChain.
_CLIENTS = ("openai", "anthropic", "google.genai", "ollama", "litellm")


def is_from_model(error: BaseException) -> bool:
    """Return whether a call to a model raised the error."""
    return (
        isinstance(error, exceptions.ModelError)
        or hasattr(error, "model_keys")  # see `ModelCall.annotate`
        or type(error).__module__.startswith(_CLIENTS)
    )


def sentence(error: BaseException) -> str:
    """Return the sentence that tells the person what happened, and what to do next."""
    error = _first(error)
    if isinstance(error, DeskError):
        return str(error)
    if isinstance(error, RecursionError):
        return N_("The assistant took too many steps without finishing. Try again to let it go on.")
    # An agent may raise an error of its own from the model's.
    for one in _chain(error):
        if found := _model_sentence(one):
            return found.format(reason=_reason(one))
    if isinstance(error, TimeoutError) or "Timeout" in type(error).__name__:
        return N_("The model, or something else that it needs, took too long. Try again.")
    if isinstance(error, ConnectionError) or "Connect" in type(error).__name__:
        return N_("The model, or something else that it needs, is out of reach. Try again.")
    return N_("The assistant ran into a problem and stopped. Try again, or send a new message.")


def cause(error: BaseException) -> str:
    """Return the error's own message, on one line and without API keys."""
    error = _first(error)
    text = without_keys(str(error), error) if is_from_model(error) else str(error)
    return " ".join(text.split())[:2000] or type(error).__name__


def detail(error: BaseException) -> str:
    """Return the error's class and message, for a tester."""
    return f"{type(error).__name__}: {cause(error)}"


def without_keys(text: str, error: BaseException) -> str:
    """Return the text without the API keys that a provider may have repeated in its error."""
    keys = {value for name, value in os.environ.items() if name.endswith("_API_KEY")}
    for one in _chain(error):
        keys.update(key.get_secret_value() for key in getattr(one, "model_keys", ()))
    for key in sorted((key for key in keys if len(key) >= 8), key=len, reverse=True):
        text = text.replace(key, "…")
    return _KEY_SHAPES.sub("…", text)


def _model_sentence(error: BaseException) -> str | None:
    """Return the sentence for a failure of the model or its connection, and None for any other."""
    if isinstance(error, FaultyReplyError):
        is_short = error.fault in ("cut_off", "broken", "empty")
        return _USED if error.was_used and is_short else _BY_FAULT[error.fault]
    # LangChain's errors about structured output carry the reply that could not be parsed.
    reply = getattr(error, "ai_message", None) or getattr(error, "raw_message", None)
    if isinstance(reply, AIMessage) and (fault := fault_of(reply)) and fault != "empty":
        return _BY_FAULT[fault]
    if not is_from_model(error):
        return None
    words = " ".join(f"{one} {getattr(one, 'body', '')}" for one in _chain(error))
    status = _status(error)
    by_status = _BY_STATUS.get(status, _DOWN if status >= 500 else _REFUSED)
    found = (
        *(text for pattern, text in _BY_WORDS.items() if re.search(pattern, words, re.IGNORECASE)),
        *([by_status] if status in (402, 413, 529) else []),
        *(text for kind, text in _BY_TYPE.items() if isinstance(error, kind)),
        *([by_status] if status >= 400 else []),
        *(text for part, text in _BY_NAME.items() if part in type(error).__name__),
    )
    if not found and (isinstance(error, exceptions.ModelError) or hasattr(error, "body")):
        return N_("The model could not answer this. Try again, or send a new message.")
    return found[0] if found else None


def _status(error: BaseException) -> int:
    codes = (getattr(one, name, None) for one in _chain(error) for name in ("status_code", "code"))
    return next((code for code in codes if isinstance(code, int)), 0)


def _reason(error: BaseException) -> str:
    """Return the provider's own explanation, without the JSON around it."""
    bodies = (getattr(one, name, None) for one in _chain(error) for name in ("body", "details"))
    text = next(filter(None, map(_message_in, bodies)), None) or str(error)
    text = " ".join(without_keys(text, error).split()) or type(error).__name__
    return text if len(text) <= 400 else f"{text[:400]}…"


def _message_in(body: Any) -> str | None:
    while isinstance(body, Mapping):
        body = body.get("error") or body.get("message") or body.get("detail")
    return body if isinstance(body, str) else None


def _first(error: BaseException) -> BaseException:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error


def _chain(error: BaseException) -> Iterator[BaseException]:
    """Yield the error, and then each error that it was raised from."""
    seen: set[int] = set()
    one: BaseException | None = error
    while one is not None and id(one) not in seen:
        seen.add(id(one))
        yield one
        one = one.__cause__
