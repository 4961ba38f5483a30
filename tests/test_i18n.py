from string import Formatter

import pytest

from hitl import i18n
from scripts import translations


def blanks(text):
    return {name for _, name, _, _ in Formatter().parse(text) if name}


@pytest.mark.parametrize("language", sorted(i18n.LANGUAGES.keys() - {"en"}))
def test_every_message_is_translated_with_the_same_blanks(language):
    catalog, faulty = i18n.catalog(language), []
    for wanted in (message for message in translations.template() if message.id):
        english = wanted.id[-1] if wanted.pluralizable else wanted.id
        found = catalog.get(wanted.id)
        said = found and (found.string[0] if wanted.pluralizable else found.string)
        if not (said and not found.fuzzy and blanks(said) == blanks(english)):
            faulty.append(english)
    assert faulty == [], "run python -m scripts.translations, then translate these"
