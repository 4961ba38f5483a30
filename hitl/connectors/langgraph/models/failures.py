"""Explains why a run failed: in a sentence for the person, and in detail for a tester."""

import os
import re
from collections.abc import Iterator, Mapping
from typing import Any

from langchain_core import exceptions
from langchain_core.messages import AIMessage

from hitl.connectors.langgraph.models.faults import Fault, FaultyReplyError, fault_of
from hitl.domain.events import Event, Text
from hitl.errors import DeskError

# The values of these tables are the codes of events.
_BY_FAULT: dict[Fault, str] = {
    "cut_off": "reply_cut_off",
    "too_long": "conversation_too_long",
    "broken": "reply_broken",
    "refused": "reply_refused",
    "filtered": "reply_filtered",
    "malformed": "reply_malformed",
    "empty": "reply_empty",
}
# Patterns for causes that only the error's text tells apart, not its status or its class.
# Gemini speaks of "quota" and "billing" for a limit per minute too, so neither word counts.
_BY_WORDS = {
    r"insufficient.(quota|balance|credits)|billing_(hard_limit|not_active|error)|credit balance"
    r"|credits are depleted|specified \w* ?API usage limits"
    r"|spend(ing)? (cap|limit)": "model_no_credit",
    r"PerDay|requests per day|tokens per day": "model_daily_limit",
    r"API_KEY_INVALID|API key (not valid|expired)"
    r"|invalid_api_key|authentication_error": "model_key_refused",
    r"overloaded|high demand": "model_overloaded",
    r"rate_limit_error": "model_rate_limited",
    r"request.too.large|context_length_exceeded"
    r"|(available|maximum) context": "conversation_too_long",
    r"content.filter|content_policy_violation|invalid_prompt": "reply_filtered",
    r"length limit was reached": "reply_cut_off",
    r"No generations? (found|chunks)|incomplete chunked read|without sending complete message": (
        "reply_broken"
    ),
}
_BY_TYPE: dict[type[Exception], str] = {
    exceptions.ModelAuthenticationError: "model_key_refused",
    exceptions.ModelPermissionDeniedError: "model_request_forbidden",
    exceptions.ModelRateLimitError: "model_rate_limited",
    exceptions.ModelTimeoutError: "model_timed_out",
    exceptions.ModelConnectionError: "model_unreachable",
    exceptions.ModelNotFoundError: "model_unknown",
    exceptions.ContextOverflowError: "conversation_too_long",
    exceptions.IncompleteStreamError: "reply_broken",
    exceptions.ModelRefusalError: "reply_refused",
    exceptions.ModelAPIError: "model_service_error",
    exceptions.ModelInvalidRequestError: "model_request_refused",
}
# For providers that raise their own classes.
_BY_STATUS = {
    401: "model_key_refused",
    402: "model_no_credit",
    403: "model_request_forbidden",
    404: "model_unknown",
    408: "model_timed_out",
    413: "conversation_too_long",
    429: "model_rate_limited",
    504: "model_timed_out",
    529: "model_overloaded",
}
_BY_NAME = {
    "Authentication": "model_key_refused",
    "RateLimit": "model_rate_limited",
    "Timeout": "model_timed_out",
    "Connect": "model_unreachable",
}
_WITH_REASON = ("model_request_refused", "model_request_forbidden")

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


def sentence(error: BaseException) -> Text:
    """Return the sentence that tells the person what happened, and what to do next."""
    error = _ungrouped(error)
    if isinstance(error, DeskError):
        return str(error)
    if isinstance(error, RecursionError):
        return Event("too_many_steps")
    # An agent may raise an error of its own from the model's.
    for one in causes(error):
        if code := _model_failure(one):
            return Event(code, reason=_reason(one)) if code in _WITH_REASON else Event(code)
    if isinstance(error, TimeoutError) or "Timeout" in type(error).__name__:
        return Event("timed_out")
    if isinstance(error, ConnectionError) or "Connect" in type(error).__name__:
        return Event("unreachable")
    return Event("agent_failed")


def cause(error: BaseException) -> str:
    """Return the error's own message, on one line and without API keys."""
    error = _ungrouped(error)
    text = without_keys(str(error), error) if is_from_model(error) else str(error)
    return " ".join(text.split())[:2000] or type(error).__name__


def detail(error: BaseException) -> str:
    """Return the error's class and message, for a tester."""
    return f"{type(error).__name__}: {cause(error)}"


def without_keys(text: str, error: BaseException) -> str:
    """Return the text without the API keys that a provider may have repeated in its error."""
    keys = {value for name, value in os.environ.items() if name.endswith("_API_KEY")}
    for one in causes(error):
        keys.update(key.get_secret_value() for key in getattr(one, "model_keys", ()))
    for key in sorted((key for key in keys if len(key) >= 8), key=len, reverse=True):
        text = text.replace(key, "…")
    return _KEY_SHAPES.sub("…", text)


def _model_failure(error: BaseException) -> str | None:
    """Return the event code if the model or the connection to it failed, and else None."""
    if isinstance(error, FaultyReplyError):
        is_short = error.fault in ("cut_off", "broken", "empty")
        return "faulty_reply_used" if error.was_used and is_short else _BY_FAULT[error.fault]
    # LangChain's errors about structured output carry the reply that could not be parsed.
    reply = getattr(error, "ai_message", None) or getattr(error, "raw_message", None)
    if isinstance(reply, AIMessage) and (fault := fault_of(reply)) and fault != "empty":
        return _BY_FAULT[fault]
    if not is_from_model(error):
        return None
    words = " ".join(f"{one} {getattr(one, 'body', '')}" for one in causes(error))
    status = _status(error)
    by_status = _BY_STATUS.get(
        status, "model_service_error" if status >= 500 else "model_request_refused"
    )
    found = (
        *(code for pattern, code in _BY_WORDS.items() if re.search(pattern, words, re.IGNORECASE)),
        *([by_status] if status in (402, 413, 529) else []),
        *(code for kind, code in _BY_TYPE.items() if isinstance(error, kind)),
        *([by_status] if status >= 400 else []),
        *(code for part, code in _BY_NAME.items() if part in type(error).__name__),
    )
    if not found and (isinstance(error, exceptions.ModelError) or hasattr(error, "body")):
        return "model_failed"
    return found[0] if found else None


def _status(error: BaseException) -> int:
    codes = (getattr(one, name, None) for one in causes(error) for name in ("status_code", "code"))
    return next((code for code in codes if isinstance(code, int)), 0)


def _reason(error: BaseException) -> str:
    """Return the provider's own explanation, without the JSON around it."""
    bodies = (getattr(one, name, None) for one in causes(error) for name in ("body", "details"))
    text = next(filter(None, map(_message_in, bodies)), None) or str(error)
    text = " ".join(without_keys(text, error).split()) or type(error).__name__
    return text if len(text) <= 400 else f"{text[:400]}…"


def _message_in(body: Any) -> str | None:
    while isinstance(body, Mapping):
        body = body.get("error") or body.get("message") or body.get("detail")
    return body if isinstance(body, str) else None


def _ungrouped(error: BaseException) -> BaseException:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error


def causes(error: BaseException) -> Iterator[BaseException]:
    """Yield the error, each error that it was raised from, and the members of any group."""
    waiting, seen = [error], set()
    while waiting:
        if id(error := waiting.pop()) not in seen:
            seen.add(id(error))
            yield error
            waiting += error.exceptions if isinstance(error, BaseExceptionGroup) else []
            waiting += [error.__cause__] if error.__cause__ else []
