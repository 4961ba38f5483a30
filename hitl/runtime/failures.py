"""Says in a plain sentence why a run failed."""

from langchain_core import exceptions

from hitl.errors import DeskError
from hitl.i18n import N_

_KEY = N_("The model did not accept its key. Ask whoever set this up to check it, then try again.")
_BUSY = N_("The model has had too many requests. Wait a moment, then try again.")
_SLOW = N_("The model took too long to answer. Try again.")
_AWAY = N_("The model could not be reached. Try again in a moment.")
_DOWN = N_("The model's service has a problem. Try again in a moment.")
_MISSING = N_("The model's service does not know this model. Ask whoever set this up to check it.")
_REFUSED = N_(
    "The model refused this request. If a file was attached, it may not take "
    "that kind: start a new conversation without it."
)
_LONG = N_("This conversation is too long for the model. Start a new conversation.")

_BY_TYPE: dict[type[Exception], str] = {
    exceptions.ModelAuthenticationError: _KEY,
    exceptions.ModelPermissionDeniedError: _KEY,
    exceptions.ModelRateLimitError: _BUSY,
    exceptions.ModelTimeoutError: _SLOW,
    exceptions.ModelConnectionError: _AWAY,
    exceptions.ModelNotFoundError: _MISSING,
    exceptions.ContextOverflowError: _LONG,
    exceptions.ModelAPIError: _DOWN,
    TimeoutError: N_("The model, or something else that it needs, took too long. Try again."),
    ConnectionError: N_("The model, or something else that it needs, is out of reach. Try again."),
    exceptions.ModelInvalidRequestError: _REFUSED,
    exceptions.ModelError: N_("The model could not answer this. Try again, or send a new message."),
}
# For providers that raise their own classes.
_BY_STATUS = {401: _KEY, 403: _KEY, 404: _MISSING, 408: _SLOW, 429: _BUSY, 504: _SLOW}
_BY_NAME = {"Authentication": _KEY, "RateLimit": _BUSY, "Timeout": _SLOW, "Connect": _AWAY}


def model_fault(error: BaseException) -> str | None:
    """The sentence for a failure of the model or of the way to it, else None."""
    for kind, sentence in _BY_TYPE.items():
        if isinstance(error, kind):
            return sentence
    status = getattr(error, "status_code", None)
    if isinstance(status, int) and (status in _BY_STATUS or status >= 500):
        return _BY_STATUS.get(status, _DOWN)
    return next((s for part, s in _BY_NAME.items() if part in type(error).__name__), None)


def sentence(error: BaseException) -> str:
    """What happened, and what to do next."""
    if isinstance(error, DeskError):
        return str(error)
    if isinstance(error, RecursionError):
        return N_("The assistant took too many steps without finishing. Try again to let it go on.")
    fallback = N_("The assistant ran into a problem and stopped. Try again, or send a new message.")
    return model_fault(error) or fallback


def cause(error: BaseException) -> str:
    """The error's own words, on one line."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return " ".join(str(error).split())[:2000] or type(error).__name__


def detail(error: BaseException) -> str:
    """The error for a tester, without a traceback."""
    return f"{type(error).__name__}: {cause(error)}"
