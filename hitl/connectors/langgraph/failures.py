"""Explains why a run failed: in a sentence for the person, and in detail for a tester."""

import os
import re
from collections.abc import Iterator, Mapping
from traceback import walk_tb
from typing import Any

from langchain_core import exceptions
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from pydantic import SecretStr

from hitl.connectors.langgraph.model_watch import FaultyReplyError, fault_of
from hitl.domain.events import Event, Text
from hitl.errors import DeskError

# The values of these tables are the codes of events.
_BY_TYPE: dict[type[Exception], str] = {
    exceptions.ModelAuthenticationError: "model_key_refused",
    exceptions.ModelPermissionDeniedError: "model_request_forbidden",
    exceptions.ModelRateLimitError: "model_limited",
    exceptions.ModelTimeoutError: "model_timed_out",
    exceptions.ModelConnectionError: "model_unreachable",
    exceptions.ModelNotFoundError: "model_unknown",
    exceptions.ContextOverflowError: "conversation_too_long",
    exceptions.IncompleteStreamError: "reply_broken",
    exceptions.ModelRefusalError: "reply_refused",
    exceptions.ModelAPIError: "model_service_error",
    exceptions.ModelInvalidRequestError: "model_request_refused",
}
# OpenAI's own codes and classes, which say more than LangChain's class for them.
_BY_CODE = {
    "insufficient_quota": "model_no_credit",
    "context_length_exceeded": "conversation_too_long",
    "content_filter": "reply_filtered",
    "ContentFilterFinishReasonError": "reply_filtered",
    "LengthFinishReasonError": "reply_cut_off",
}
# For integrations that raise their own classes.
_BY_STATUS = {
    401: "model_key_refused",
    402: "model_no_credit",
    403: "model_request_forbidden",
    404: "model_unknown",
    413: "conversation_too_long",
    429: "model_limited",
}
_WITH_REASON = ("model_request_refused", "model_request_forbidden", "model_limited")

_KEY_SHAPES = re.compile(r"\b(sk-|AIza|gsk_|xai-)[\w*.-]{8,}|(?<=Bearer )[\w.~+/=-]{8,}")
# The packages of clients that an agent may also call without LangChain.
_CLIENTS = ("openai", "anthropic", "google.genai", "ollama", "litellm")


def is_from_model(error: BaseException) -> bool:
    """Return whether a call to a model raised the error."""
    return (
        isinstance(error, exceptions.ModelError)
        or hasattr(error, "from_model")  # set by `ModelWatcher`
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
    if getattr(error, "partial_reply", ""):
        return Event("reply_broken")
    return Event("model_failed" if isinstance(error, exceptions.ModelError) else "agent_failed")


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
        # A callback is not given the model, so its keys are found through the error's traceback.
        for frame, _ in walk_tb(one.__traceback__):
            if isinstance(model := frame.f_locals.get("self"), BaseChatModel):
                secrets = [value for value in vars(model).values() if isinstance(value, SecretStr)]
                keys.update(secret.get_secret_value() for secret in secrets)
    for key in sorted((key for key in keys if len(key) >= 8), key=len, reverse=True):
        text = text.replace(key, "…")
    return _KEY_SHAPES.sub("…", text)


def _model_failure(error: BaseException) -> str | None:
    """Return the event code if the model or the connection to it failed, and else None."""
    if isinstance(error, FaultyReplyError):
        return error.code
    # LangChain's errors about structured output carry the reply that could not be parsed.
    reply = getattr(error, "ai_message", None) or getattr(error, "raw_message", None)
    if isinstance(reply, AIMessage) and (fault := fault_of(reply)) and fault != "reply_empty":
        return fault
    if not is_from_model(error):
        return None
    if own_code := _BY_CODE.get(str(getattr(error, "code", type(error).__name__))):
        return own_code
    for kind, code in _BY_TYPE.items():
        if isinstance(error, kind):
            return code
    if (status := _status(error)) >= 400:
        other = "model_service_error" if status >= 500 else "model_request_refused"
        return _BY_STATUS.get(status, other)
    return None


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
