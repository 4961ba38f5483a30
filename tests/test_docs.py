"""The manual's links lead somewhere, and its index lists every page."""

import re
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[1]
MANUAL = sorted((ROOT / "docs").rglob("*.md"))
PAGES = [*sorted(ROOT.glob("README*.md")), *MANUAL]


def tokens_of(page):
    return MarkdownIt().enable("table").parse(page.read_text("utf-8"))


def anchors_of(page):
    """Return the anchors that GitHub makes of a page's headings."""
    tokens = tokens_of(page)
    headings = [tokens[i + 1].content for i, t in enumerate(tokens) if t.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links_of(page):
    """Yield the file and the anchor of each link or image that stays in the repository."""
    for token in tokens_of(page):
        for child in token.children or ():
            address = child.attrGet("href") or child.attrGet("src")
            if address and "://" not in address:
                path, _, anchor = address.partition("#")
                yield (page.parent / path).resolve() if path else page, anchor


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_every_link_leads_to_a_file_and_a_heading(page):
    broken = [
        f"{file}#{anchor}"
        for file, anchor in links_of(page)
        if not file.exists() or (anchor and anchor not in anchors_of(file))
    ]
    assert broken == []


def test_the_index_links_to_every_page():
    index = ROOT / "docs/README.md"
    linked = {index.resolve(), *(file for file, _ in links_of(index))}
    assert MANUAL
    assert [page for page in MANUAL if page.resolve() not in linked] == []


def test_every_page_that_the_source_names_exists():
    others = [ROOT / name for name in (".env.example", "Dockerfile", "compose.yaml")]
    named = {
        name
        for file in [*(ROOT / "hitl").rglob("*.py"), *others]
        for name in re.findall(r"\bdocs/[\w/-]+\.md", file.read_text("utf-8"))
    }
    assert named
    assert [name for name in sorted(named) if not (ROOT / name).is_file()] == []


def test_every_file_that_a_page_names_exists():
    named = {
        path
        for page in PAGES
        for path in re.findall(r"`((?:hitl|tests|scripts)/[\w/.]*)", page.read_text("utf-8"))
    }
    assert named
    assert [path for path in sorted(named) if not (ROOT / path).exists()] == []
