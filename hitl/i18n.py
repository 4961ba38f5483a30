"""The language of the interface, through gettext and Babel.

`_` and `ngettext` translate at once, for whoever is reading. `N_` marks a constant that is passed
to `_` later. A sentence that the desk stores is an event: see `hitl.domain.events`.
"""

import functools
import gettext
import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

from babel.messages.catalog import Catalog
from babel.messages.mofile import write_mo
from babel.messages.pofile import read_po

LANGUAGES = {"en": "English", "zh_Hans": "简体中文"}
LOCALES = Path(__file__).with_name("locales")

_source: Callable[[], str] = lambda: "en"  # noqa: E731
_fixed = ContextVar[str | None]("language", default=None)


def follow(source: Callable[[], str]) -> None:
    """Take the reader's language from this function. Without one, it is English."""
    global _source
    _source = source


def language() -> str:
    """Return the reader's language: a key of `LANGUAGES`, and a locale that Babel knows."""
    return _fixed.get() or _source()


@contextmanager
def using(name: str) -> Iterator[None]:
    """Translate into this language, for work that is done for a reader outside their page."""
    token = _fixed.set(name)
    try:
        yield
    finally:
        _fixed.reset(token)


def _(message: str, /, **values: object) -> str:
    """Return the message in the reader's language, with its `{blanks}` filled."""
    text = message and _translations(language()).gettext(message)  # "" would give the header
    return text.format(**values) if values else text


def ngettext(one: str, many: str, count: int, /, **values: object) -> str:
    """Return the singular or plural message for `count`, which also fills `{count}`."""
    return _translations(language()).ngettext(one, many, count).format(count=count, **values)


def N_(message: str) -> str:
    """Mark a message for translation, and leave it in English for now."""
    return message


@functools.cache
def catalog(name: str) -> Catalog:
    """Return a language's messages. They are compiled as they load, so there is no build step."""
    with (LOCALES / f"{name}.po").open("rb") as file:
        return read_po(file)


@functools.cache
def _translations(name: str) -> gettext.NullTranslations:
    if name == "en":
        return gettext.NullTranslations()
    compiled = io.BytesIO()
    write_mo(compiled, catalog(name))
    return gettext.GNUTranslations(io.BytesIO(compiled.getvalue()))
