"""Settings, from the environment, `.env` and `hitl.toml`, in that order."""

import difflib
import functools
import logging
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from hitl import textfiles
from hitl.errors import SetupError

log = logging.getLogger(__name__)

_ENV = Path(".env")
_TOML = Path("hitl.toml")
_ON, _OFF = ("on", "true", "yes", "1"), ("off", "false", "no", "0")
_NAMES = (
    *("agent", "model", "model_base_url", "model_timeout", "data_dir", "database", "log_format"),
    *("mcp", "mcp_exempt", "mcp_timeout"),
    *("documents", "parallel_steps", "delivery_gate", "search_url", "search_tool"),
    *("url", "allow_anonymous", "notify", "webhook_url", "webhook_secret"),
    *("mail_from", "smtp_host", "smtp_port", "smtp_security", "smtp_user", "smtp_password"),
)


@dataclass(frozen=True)
class Smtp:
    """The server that sends the built-in agents' email."""

    host: str
    port: int = 587
    security: str = "starttls"  # or "ssl", or "none"
    user: str | None = None
    password: str | None = field(default=None, repr=False)


@dataclass(frozen=True)
class Settings:
    """What the operator chose. `docs/settings.md` describes each one."""

    data_dir: Path
    database: str = field(repr=False)  # a URL may hold a password
    log_format: str = "text"
    agents: tuple[str, ...] = ()
    model: str | None = None
    model_base_url: str | None = None
    mail_from: str = "office@example.com"
    smtp: Smtp | None = None
    mcp: Path | None = None
    mcp_exempt: tuple[str, ...] = ()
    mcp_timeout: int = 30
    documents: Path | None = None
    parallel_steps: int = 3
    delivery_gate: bool = True
    search_url: str | None = field(default=None, repr=False)  # it may hold a key
    search_tool: str | None = None
    url: str | None = None
    allow_anonymous: bool = False
    notify: tuple[str, ...] = field(default=(), repr=False)
    webhook_url: str | None = field(default=None, repr=False)
    webhook_secret: str | None = field(default=None, repr=False)
    rules: list[Any] | None = None  # as `hitl.toml` has them; None where there is no such file
    model_timeout: int = 300

    @property
    def files_dir(self) -> Path:
        """Where tools put the files that the page may offer to open."""
        return self.data_dir / "files"

    @classmethod
    def load(cls) -> "Settings":
        """Read the settings of the working directory, and export `.env` for model providers."""
        for path in (_ENV, _TOML):
            if not path.exists() and (saved := Path(f"{path}.txt")).is_file():
                _warn_once(f"{saved} is not read. Rename it to {path}.")
        env, toml = _export_env(), _read_toml()
        values = _Values(env, toml)
        data_dir = values.path("data_dir") or Path(".hitl").absolute()
        database = values.text("database") or ""
        if "://" not in database and database != ":memory:":
            database = str(values.path("database") or data_dir / "desk.db")
        loaded = cls(
            data_dir=data_dir,
            database=database,
            log_format=values.choice("log_format", "text", "json"),
            agents=values.items("agent"),
            model=values.text("model"),
            model_base_url=values.text("model_base_url"),
            model_timeout=values.number("model_timeout", cls.model_timeout, least=1),
            mail_from=values.text("mail_from") or cls.mail_from,
            smtp=_smtp(values),
            mcp=values.path("mcp"),
            mcp_exempt=values.items("mcp_exempt"),
            mcp_timeout=values.number("mcp_timeout", cls.mcp_timeout),
            documents=values.path("documents"),
            parallel_steps=values.number("parallel_steps", cls.parallel_steps, least=1),
            delivery_gate=values.switch("delivery_gate", cls.delivery_gate),
            search_url=values.address("search_url"),
            search_tool=values.text("search_tool"),
            url=values.address("url"),
            allow_anonymous=values.switch("allow_anonymous", cls.allow_anonymous),
            notify=values.items("notify", r"\s+"),  # an address may hold commas
            webhook_url=values.address("webhook_url"),
            webhook_secret=values.text("webhook_secret"),
            rules=toml.get("rules", []) if _TOML.is_file() else None,
        )
        global _model_timeout
        _model_timeout = loaded.model_timeout
        return loaded


_model_timeout = Settings.model_timeout


def model_timeout() -> int:
    """Return the seconds for which any model in this process may be silent, as last loaded."""
    return _model_timeout


class _Values:
    """Looks a setting up as `HITL_NAME` in the environment, then as `name` in `hitl.toml`."""

    def __init__(self, env_file: Mapping[str, str], toml: Mapping[str, Any]) -> None:
        self._env_file = env_file
        self._toml = toml

    def _raw(self, name: str) -> Any:
        return os.environ.get(_variable(name), "").strip() or self._toml.get(name)

    def _wrong(self, name: str, cause: str) -> SetupError:
        variable = _variable(name)
        if not os.environ.get(variable, "").strip():
            return SetupError(f"{textfiles.place_of(_TOML, name)}: {name} {cause}")
        if os.environ[variable] == self._env_file.get(variable):
            return SetupError(f"{textfiles.place_of(_ENV, variable)}: {variable} {cause}")
        return SetupError(f"{variable} {cause}")

    def text(self, name: str) -> str | None:
        value = self._raw(name)
        if isinstance(value, list | dict | bool):
            raise self._wrong(name, "must be one text or number.")
        return None if value is None else str(value).strip() or None

    def path(self, name: str) -> Path | None:
        text = self.text(name)
        try:
            return textfiles.path_of(text).absolute() if text else None
        except SetupError as error:
            raise self._wrong(name, f"cannot be used: {error}") from None

    def items(self, name: str, between: str = "[,，]") -> tuple[str, ...]:
        value = self._raw(name)
        parts = value if isinstance(value, list) else re.split(between, self.text(name) or "")
        return tuple(text for part in parts if (text := str(part).strip()))

    def number(self, name: str, default: int, least: int = 0) -> int:
        text = self.text(name) or str(default)
        if not text.isdecimal():
            raise self._wrong(name, f"must be a whole number, not {text!r}.")
        if int(text) < least:
            raise self._wrong(name, f"must be at least {least}.")
        return int(text)

    def switch(self, name: str, default: bool) -> bool:
        value = self._raw(name)
        text = str(default if value in (None, "") else value).strip().lower()
        if text not in (*_ON, *_OFF):
            raise self._wrong(name, f"must be on or off, not {text!r}.")
        return text in _ON

    def address(self, name: str) -> str | None:
        text = self.text(name)
        if text and not re.match(r"https?://[^/\s]", text, re.IGNORECASE):
            raise self._wrong(name, "must be an address that starts with http or https.")
        return text

    def choice(self, name: str, *options: str) -> str:
        text = (self.text(name) or options[0]).lower()
        if text not in options:
            raise self._wrong(name, f"must be one of {', '.join(options)}, not {text!r}.")
        return text


def _smtp(values: _Values) -> Smtp | None:
    if not (host := values.text("smtp_host")):
        return None
    security = values.choice("smtp_security", "starttls", "ssl", "none")
    port = values.number("smtp_port", {"starttls": 587, "ssl": 465, "none": 25}[security])
    return Smtp(host, port, security, values.text("smtp_user"), values.text("smtp_password"))


@functools.cache
def _warn_once(warning: str) -> None:
    log.warning("%s", warning)


def _variable(name: str) -> str:
    return f"HITL_{name.upper()}"


def _nearest(name: str) -> str | None:
    return next(iter(difflib.get_close_matches(name.lower(), _NAMES, 1, 0.75)), None)


def _export_env() -> dict[str, str]:
    """Add the variables of `.env` to the environment, where they are not set already."""
    # `.env` is also a common name for a virtual environment's folder.
    given = textfiles.read_env(_ENV) if _ENV.is_file() else {}
    for variable in sorted({*given, *os.environ} - {*map(_variable, _NAMES)}):
        prefix, name = variable[:4].upper(), variable[4:].lstrip("_-.")
        if sorted(prefix) != sorted("HITL"):
            continue
        place = textfiles.place_of(_ENV, variable) if variable in given else "The environment"
        if meant := _nearest(name):
            raise SetupError(f"{place}: {variable} is no setting. Did you mean {_variable(meant)}?")
        if prefix == "HITL":  # not an error: an agent may have variables of its own
            _warn_once(f"{place}: {variable} is no setting of Approval Desk.")
    for variable, value in given.items():
        textfiles.export(_ENV, variable, value)
    return given


def _read_toml() -> dict[str, Any]:
    values: dict[str, Any] = {}
    for key, value in (textfiles.read_toml(_TOML) if _TOML.is_file() else {}).items():
        name = key.lower().removeprefix("hitl_")
        is_rules = name == "rules" and isinstance(value, list)
        if (name in _NAMES or is_rules) and name not in values:
            values[name] = value
            continue
        place = textfiles.place_of(_TOML, key)
        if name in values:
            raise SetupError(f"{place}: {name} is set twice.")
        if name in ("rule", "rules"):
            raise SetupError(f"{place}: start each rule with the line [[rules]].")
        if isinstance(value, dict):
            raise SetupError(f"{place}: [{key}] is not read. Write settings with no section.")
        hint = f" Did you mean {meant}?" if (meant := _nearest(name)) else ""
        raise SetupError(f"{place}: {key} is no setting.{hint}")
    return values
