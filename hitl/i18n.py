"""The language of the interface, through gettext and Babel.

`_` and `ngettext` translate at once, for whoever is looking. A sentence that the desk stores is
kept in English, marked with `N_`, and translated by `stored` each time that it is shown.
"""

import functools
import gettext
import io
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from babel.messages.catalog import Catalog
from babel.messages.mofile import write_mo
from babel.messages.pofile import read_po

LANGUAGES = {"en": "English", "zh_Hans": "简体中文"}
LOCALES = Path(__file__).with_name("locales")

_BLANK = re.compile(r"\\\{(\w+)\\\}")
_source: Callable[[], str] = lambda: "en"  # noqa: E731


def follow(source: Callable[[], str]) -> None:
    """Take the reader's language from this function. Without one, it is English."""
    global _source
    _source = source


def language() -> str:
    """Return the reader's language: a key of `LANGUAGES`, and a locale that Babel knows."""
    return _source()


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


def stored(text: Any) -> str:  # TEMPORARY
    """A sentence that the desk itself stored, in the present language. Any other stays as it is."""
    if not isinstance(text, str):
        return str(text.translated())
    if (name := language()) == "en":
        return text
    if (whole := _translations(name).gettext(text)) != text and text:
        return whole
    for pattern, translation in _templates(name):
        if found := pattern.fullmatch(text):
            # A blank named `sentence` holds another stored sentence, and `action` a title.
            blanks = {
                key: stored(value) if key in ("sentence", "action") else value
                for key, value in found.groupdict().items()
            }
            return translation.format(**blanks)
    return text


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


@functools.cache
def _templates(name: str) -> list[tuple[re.Pattern[str], str]]:
    """The stored sentences that have blanks, the most specific first."""
    found = [m for m in catalog(name) if "stored" in m.auto_comments and "{" in str(m.id)]
    found.sort(key=lambda message: -len(re.sub(r"\{\w+\}", "", str(message.id))))
    return [
        (re.compile(_BLANK.sub(r"(?P<\1>.+?)", re.escape(str(m.id))), re.DOTALL), str(m.string))
        for m in found
    ]
