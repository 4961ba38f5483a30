"""Settings, from the environment, `.env` and `hitl.toml`, in that order."""

import os
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from dotenv import dotenv_values

from hitl.errors import SetupError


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
    database: str
    agents: tuple[str, ...] = ()
    model: str | None = None
    model_base_url: str | None = None
    mail_from: str = "office@example.com"
    smtp: Smtp | None = None

    @property
    def files_dir(self) -> Path:
        """Where tools put the files that the page may offer to open."""
        return self.data_dir / "files"

    @classmethod
    def load(cls) -> "Settings":
        """Read the settings of the working directory, and export `.env` for model providers."""
        export_env(Path(".env"))
        values = _Values(_read_toml(Path("hitl.toml")))
        data_dir = Path(values.text("data_dir") or ".hitl").expanduser().absolute()
        return cls(
            data_dir=data_dir,
            database=values.text("database") or str(data_dir / "desk.db"),
            agents=values.items("agent"),
            model=values.text("model"),
            model_base_url=values.text("model_base_url"),
            mail_from=values.text("mail_from") or cls.mail_from,
            smtp=_smtp(values),
        )


def export_env(path: Path) -> None:
    """Add an env file's variables to the environment, where they are not set already."""
    if path.is_file():
        for name, value in dotenv_values(path).items():
            if value is not None:
                os.environ.setdefault(name, value)


class _Values:
    """Looks a setting up as `HITL_NAME` in the environment, then as `name` in `hitl.toml`."""

    def __init__(self, toml: Mapping[str, Any]) -> None:
        self._toml = {key.lower().removeprefix("hitl_"): value for key, value in toml.items()}

    def _raw(self, name: str) -> Any:
        return os.environ.get(f"HITL_{name.upper()}", "").strip() or self._toml.get(name)

    def text(self, name: str) -> str | None:
        value = self._raw(name)
        if isinstance(value, list | dict):
            raise SetupError(f"hitl.toml: {name} must be a single value.")
        return None if value is None else str(value).strip() or None

    def items(self, name: str) -> tuple[str, ...]:
        value = self._raw(name)
        parts = value if isinstance(value, list) else (self.text(name) or "").split(",")
        return tuple(text for part in parts if (text := str(part).strip()))

    def number(self, name: str, default: int) -> int:
        text = self.text(name) or str(default)
        if not text.isdecimal():
            raise SetupError(f"HITL_{name.upper()} must be a whole number, not {text!r}.")
        return int(text)

    def choice(self, name: str, *options: str) -> str:
        text = (self.text(name) or options[0]).lower()
        if text not in options:
            wanted = ", ".join(options)
            raise SetupError(f"HITL_{name.upper()} must be one of {wanted}, not {text!r}.")
        return text


def _smtp(values: _Values) -> Smtp | None:
    if not (host := values.text("smtp_host")):
        return None
    security = values.choice("smtp_security", "starttls", "ssl", "none")
    port = values.number("smtp_port", {"starttls": 587, "ssl": 465, "none": 25}[security])
    return Smtp(host, port, security, values.text("smtp_user"), values.text("smtp_password"))


def _read_toml(path: Path) -> dict[str, Any]:
    if not path.is_file():
        return {}
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeError) as error:
        raise SetupError(f"{path} is not valid TOML: {error}") from error
