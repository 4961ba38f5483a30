"""Sets up the models that the settings name, or explains why it cannot."""

import os
import re
from typing import Any

from langchain.chat_models import init_chat_model
from langchain_core.language_models import BaseChatModel
from pydantic import SecretStr, ValidationError

from hitl.errors import SetupError
from hitl.settings import Settings

_UNKNOWN_PROVIDER = re.compile(r"Unsupported provider|Unable to infer model provider")


def load(settings: Settings) -> BaseChatModel:
    """Return the built-in agents' model. Nothing is sent to its provider until an agent runs."""
    url = settings.model_base_url
    if url and not re.match(r"https?://[^/\s]", url, re.IGNORECASE):
        raise SetupError("HITL_MODEL_BASE_URL must be an address that starts with http or https.")
    return _set_up("HITL_MODEL", settings.model or "", url, settings.model_timeout)


def judge(settings: Settings) -> BaseChatModel | None:
    """Return the model that `HITL_JUDGE_MODEL` names, or None if that is not set."""
    if not settings.judge_model:
        return None
    return _set_up("HITL_JUDGE_MODEL", settings.judge_model, None, settings.model_timeout)


def _set_up(setting: str, name: str, url: str | None, timeout: int) -> BaseChatModel:
    try:
        model = _served_at(url, name, timeout) if url else _init(name, timeout)
    except Exception as error:  # Each provider has its own exception types.
        raise SetupError(f"{setting}={name} {_explain(setting, error)}") from error
    if not url and (variable := _missing_key(model)):
        raise SetupError(f"{setting}={name} {_needs_key(variable)}")
    return model


def _init(name: str, timeout: int, **options: Any) -> BaseChatModel:
    model: BaseChatModel = init_chat_model(name, timeout=timeout, max_retries=1, **options)
    if hasattr(model, "stream_chunk_timeout"):
        model.stream_chunk_timeout = timeout  # or the client's own, shorter limit would apply
    return model


def _served_at(url: str, name: str, timeout: int) -> BaseChatModel:
    provider, colon, rest = name.partition(":")
    if colon and provider != "openai":
        try:
            return _init(rest, timeout, model_provider=provider, base_url=url)
        except ValueError as error:
            # In "qwen3:8b" the colon belongs to the model's name.
            if not _UNKNOWN_PROVIDER.match(str(error)):
                raise
    return _init(
        name.removeprefix("openai:"),
        timeout,
        model_provider="openai",
        base_url=url,
        # The client insists on a key, even for a server that asks for none.
        api_key=os.environ.get("OPENAI_API_KEY") or "none",
        # Compatible servers reliably offer only chat completions.
        use_responses_api=False,
    )


def _missing_key(model: BaseChatModel) -> str | None:
    """Return the variable of a key that is empty. Some providers fail only on the first request."""
    for attribute, variable in model.lc_secrets.items():
        key = getattr(model, attribute, None)
        if variable.endswith("_API_KEY") and isinstance(key, SecretStr) and not key:
            return variable
    return None


def _explain(setting: str, error: Exception) -> str:
    # The full text of a ValidationError repeats its input, which may hold a key.
    text = error.errors()[0]["msg"] if isinstance(error, ValidationError) else str(error)
    if _UNKNOWN_PROVIDER.match(text):
        hint = "names no known provider. Write it as provider:model, such as openai:gpt-4o"
        served = ", or set HITL_MODEL_BASE_URL to an OpenAI-compatible server"
        return f"{hint}{served if setting == 'HITL_MODEL' else ''}."
    if variable := re.search(r"\b[A-Z][A-Z_]*_API_KEY\b", text):
        return _needs_key(variable[0])
    return f"could not be set up: {' '.join(text.split())}"


def _needs_key(variable: str) -> str:
    return f"needs a key. Set {variable} in the environment or in .env."
