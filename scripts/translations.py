"""Brings the catalogs up to date with the source: .venv/bin/python -m scripts.translations"""

from pathlib import Path

from babel.messages.catalog import Catalog
from babel.messages.extract import extract_from_dir
from babel.messages.pofile import write_po

from hitl import i18n

PACKAGE = Path(i18n.__file__).parent


def template() -> Catalog:
    """Return every message that the source marks for translation."""
    found = Catalog(project="Approval Desk")
    keywords = {"_": None, "N_": None, "ngettext": (1, 2)}
    for _, _, message, _, _ in extract_from_dir(PACKAGE, keywords=keywords):
        found.add(message)
    return found


def update(name: str) -> Catalog:
    """Return the language's catalog with today's messages. New ones are left empty."""
    catalog = i18n.catalog(name)
    catalog.update(template(), no_fuzzy_matching=True, update_creation_date=False)
    return catalog


def save(name: str, catalog: Catalog) -> None:
    """Write the catalog in a stable order, so that diffs are small."""
    with (i18n.LOCALES / f"{name}.po").open("wb") as file:
        write_po(file, catalog, width=100, sort_output=True, ignore_obsolete=True)


if __name__ == "__main__":
    for language in i18n.LANGUAGES.keys() - {"en"}:
        save(language, update(language))
