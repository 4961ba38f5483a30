"""Settings, from the environment, `.env` and `hitl.toml`, in that order."""

import difflib
import functools
import json
import logging
import os
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)
from pydantic_core import ErrorDetails
from pydantic_settings import (
    BaseSettings,
    InitSettingsSource,
    PydanticBaseSettingsSource,
    SettingsConfigDict,
)

from hitl import textfiles
from hitl.errors import SetupError

log = logging.getLogger(__name__)

MODEL_TIMEOUT = 300
_ENV = Path(".env")
_TOML = Path("hitl.toml")
_SMTP_PORTS = {"starttls": 587, "ssl": 465, "none": 25}
# What to say for each type of Pydantic error. Only these few quote the value, which is no secret.
_CAUSES = {
    "int_parsing": "must be a whole number, not {input!r}.",
    "greater_than_equal": "must be at least {ge}.",
    "bool_parsing": "must be on or off, not {input!r}.",
    "literal_error": "must be {expected}, not {input!r}.",
    "value_error": "{error}",
}


def _to_path(written: Any) -> Path:
    if isinstance(written, list | dict | bool):
        raise ValueError("must be one path.")
    try:
        return textfiles.path_of(str(written)).absolute()
    except SetupError as error:
        raise ValueError(f"cannot be used: {error}") from None


def _check_address(text: str) -> str:
    if not re.match(r"https?://[^/\s]", text, re.IGNORECASE):
        raise ValueError("must be an address that starts with http or https.")
    return text


def _to_headers(given: Any) -> dict[str, dict[str, str]]:
    """Return the headers for each address. No error quotes them, since they hold keys."""
    with suppress(ValueError, AttributeError, TypeError):
        found = json.loads(given) if isinstance(given, str) else given
        if all(
            re.fullmatch(r"https?://[^/\s@]+\S*", address)
            and urlsplit(address).port != 0
            and re.fullmatch(r"[\w-]+", name, re.ASCII)
            and re.fullmatch("[!-~]([ -~]*[!-~])?", value)
            for address, headers in found.items()
            for name, value in headers.items()
        ):
            return {address: headers for address, headers in found.items() if headers}
    raise ValueError('must be like {"https://HOST": {"x-api-key": "KEY"}}.')


def _split_at(separator: str) -> Callable[[Any], Any]:
    def split(value: Any) -> Any:
        parts = re.split(separator, value) if isinstance(value, str) else value
        return [part for part in parts if str(part).strip()] if isinstance(parts, list) else parts

    return split


_Path = Annotated[Path, BeforeValidator(_to_path)]
_Address = Annotated[str, AfterValidator(_check_address)]
# A number is parsed from its text, so that true does not pass for 1.
_Number = Annotated[int, Field(ge=0), BeforeValidator(str)]
_Positive = Annotated[int, Field(ge=1), BeforeValidator(str)]
_Names = Annotated[tuple[str, ...], BeforeValidator(_split_at("[,，]"))]
_Addresses = Annotated[tuple[str, ...], BeforeValidator(_split_at(r"\s+"))]  # may hold commas
_Headers = Annotated[dict[str, dict[str, str]], BeforeValidator(_to_headers)]
_ANY_CASE = BeforeValidator(lambda value: str(value).lower())
_Security = Annotated[Literal["starttls", "ssl", "none"], _ANY_CASE]


@dataclass(frozen=True)
class Smtp:
    """The server that sends the built-in agents' email."""

    host: str
    port: int = 587
    security: _Security = "starttls"
    user: str | None = None
    password: str | None = field(default=None, repr=False)


class ToolDisplay(BaseModel):
    """How the operator wants one tool's calls shown. `labels` and `units` go by field name."""

    model_config = ConfigDict(extra="forbid", frozen=True, str_strip_whitespace=True)

    title: str = ""
    labels: dict[str, str] = {}
    units: dict[str, str] = {}
    preview: (
        Literal["sql", "shell", "file", "email", "message", "markdown", "code", "table", "none"]
        | None
    ) = None
    guidance: str = ""
    check: str | Callable[..., Any] = ""  # a desk replaces the name with the function


class Settings(BaseSettings):
    """What the operator chose. `docs/operators/settings.md` describes each setting."""

    model_config = SettingsConfigDict(
        env_prefix="HITL_",
        env_prefix_target="all",
        env_ignore_empty=True,
        enable_decoding=False,
        coerce_numbers_to_str=True,
        str_strip_whitespace=True,
        frozen=True,
    )

    # A setting that may hold a password or a key is left out of the repr.
    data_dir: _Path = Path(".hitl")
    database: str = Field(default="", repr=False)
    log_format: Annotated[Literal["text", "json"], _ANY_CASE] = "text"
    agents: _Names = Field(default=(), validation_alias="agent")
    review: _Names = ()
    model: str | None = None
    model_base_url: str | None = None
    model_timeout: _Positive = MODEL_TIMEOUT
    judge_model: str | None = None
    remote_headers: _Headers = Field(default={}, repr=False)
    remote_timeout: _Positive = 300
    mail_from: str = "office@example.com"
    smtp_host: str | None = None
    smtp_port: _Number | None = None
    smtp_security: _Security = "starttls"
    smtp_user: str | None = None
    smtp_password: str | None = Field(default=None, repr=False)
    mcp: _Path | None = None
    gateway: _Path | None = None
    mcp_exempt: _Names = ()
    mcp_timeout: _Number = 30
    documents: _Path | None = None
    parallel_steps: _Positive = 3
    delivery_gate: bool = True
    search_url: _Address | None = Field(default=None, repr=False)
    search_tool: str | None = None
    url: _Address | None = None
    allow_anonymous: bool = False
    notify: _Addresses = Field(default=(), repr=False)
    notify_roles: _Addresses = Field(default=(), repr=False)
    notify_people: str | None = Field(default=None, repr=False)
    webhook_url: _Address | None = Field(default=None, repr=False)
    webhook_secret: str | None = Field(default=None, repr=False)
    tools: dict[str, ToolDisplay] = {}
    rules: list[Any] | None = None  # as `hitl.toml` has them; None where there is no such file

    @classmethod
    def load(cls) -> Self:
        """Read the settings of the working directory, and export `.env` for the agents' keys."""
        for path in (_ENV, _TOML):
            if not path.exists() and (saved := Path(f"{path}.txt")).is_file():
                _warn_once(f"{saved} is not read. Rename it to {path}.")
        env_file = _export_env()
        try:
            return cls()
        except ValidationError as error:
            raise _explain(error.errors()[0], env_file) from None

    @property
    def files_dir(self) -> Path:
        """The folder for the files that tools make, which the page may offer to open."""
        return self.data_dir / "files"

    @property
    def smtp(self) -> Smtp | None:
        """The mail server, if one is set."""
        if not self.smtp_host:
            return None
        port = _SMTP_PORTS[self.smtp_security] if self.smtp_port is None else self.smtp_port
        return Smtp(self.smtp_host, port, self.smtp_security, self.smtp_user, self.smtp_password)

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        """Take the environment, to which `load` has added `.env`, before `hitl.toml`."""
        return init_settings, env_settings, InitSettingsSource(cls, _read_toml())

    @model_validator(mode="before")
    @classmethod
    def _drop_blanks(cls, given: dict[str, Any]) -> dict[str, Any]:
        values = {name: v.strip() if isinstance(v, str) else v for name, v in given.items()}
        return {name: value for name, value in values.items() if value != ""}

    @field_validator("database")
    @classmethod
    def _locate_database(cls, written: str, info: ValidationInfo) -> str:
        if "://" in written or written == ":memory:":
            return written
        return str(_to_path(written) if written else info.data.get("data_dir", Path()) / "desk.db")


_FILE_ONLY = ("rules", "tools")
# Each other setting, as `hitl.toml` spells it.
_NAMES = ("agent", *(name for name in Settings.model_fields if name not in ("agents", *_FILE_ONLY)))


def _explain(error: ErrorDetails, env_file: dict[str, str]) -> SetupError:
    """Return an error that says which setting is wrong, where it was set, and why."""
    if error["loc"][0] == "tools":
        return _explain_tool(error)
    name = str(error["loc"][0])
    template = _CAUSES.get(error["type"], "must be one text or number.")
    cause = template.format(input=error["input"], **error.get("ctx", {}))
    variable = _variable(name)
    if not os.environ.get(variable, "").strip():
        return SetupError(f"{textfiles.place_of(_TOML, name)}: {name} {cause}")
    if os.environ[variable] == env_file.get(variable):
        return SetupError(f"{textfiles.place_of(_ENV, variable)}: {variable} {cause}")
    return SetupError(f"{variable} {cause}")


def _explain_tool(error: ErrorDetails) -> SetupError:
    causes = {
        "extra_forbidden": f"is not read. A tool takes {', '.join(ToolDisplay.model_fields)}.",
        "literal_error": _CAUSES["literal_error"],
        "string_type": "must be text in quotation marks.",
    }
    template = causes.get(error["type"], "must be a table, as under a line such as [tools.refund].")
    cause = template.format(input=error["input"], **error.get("ctx", {}))
    keys = [str(key) for key in error["loc"]]
    keys = keys[:3] if keys[2:3] == ["check"] else keys  # the rest names a member of its union
    return SetupError(f"{textfiles.place_of(_TOML, keys[:2][-1])}: {'.'.join(keys)} {cause}")


def _export_env() -> dict[str, str]:
    """Add the variables of `.env` to the environment unless they are set, and return them."""
    # `.env` is also a common name for a virtual environment's folder.
    given = textfiles.read_env(_ENV) if _ENV.is_file() else {}
    for variable in sorted({*given, *os.environ} - {*map(_variable, _NAMES)}):
        prefix, _, name = variable.partition("_")
        if prefix.upper() != "HITL":
            continue
        place = textfiles.place_of(_ENV, variable) if variable in given else "The environment"
        if name.lower() in _FILE_ONLY:
            raise SetupError(f"{place}: {variable} is no setting. Write {name.lower()} in {_TOML}.")
        if meant := _nearest(name):
            raise SetupError(f"{place}: {variable} is no setting. Did you mean {_variable(meant)}?")
        # Not an error: an agent may have variables of its own.
        _warn_once(f"{place}: {variable} is no setting of Approval Desk.")
    for variable, value in given.items():
        textfiles.export(_ENV, variable, value)
    return given


def _read_toml() -> dict[str, Any]:
    """Return the settings in `hitl.toml`, and refuse any other name.

    `TomlConfigSettingsSource` would refuse a byte-order mark, and skip `Rules` beside `rules`.
    """
    if not _TOML.is_file():
        return {}
    values = textfiles.read_toml(_TOML)
    for name, value in values.items():
        if name in (*_NAMES, "tools") or (name == "rules" and isinstance(value, list)):
            continue
        if name.lower() in ("rule", "rules"):
            cause = "start each rule with the line [[rules]]."
        elif isinstance(value, dict):
            cause = f"[{name}] is not read. Write settings with no section."
        else:
            meant = _nearest(name.lower().removeprefix("hitl_"))
            cause = f"{name} is no setting." + (f" Did you mean {meant}?" if meant else "")
        raise SetupError(f"{textfiles.place_of(_TOML, name)}: {cause}")
    return {"rules": [], **values}


def _variable(name: str) -> str:
    return f"HITL_{name.upper()}"


def _nearest(name: str) -> str | None:
    return next(iter(difflib.get_close_matches(name.lower(), _NAMES, 1, 0.75)), None)


@functools.cache
def _warn_once(warning: str) -> None:
    log.warning("%s", warning)
