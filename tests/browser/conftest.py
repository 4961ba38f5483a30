import pytest
from playwright.sync_api import sync_playwright

from tests.browser import chromium
from tests.browser.tab import DESKTOP, Tab

# While a fold slides open, Playwright scrolls to a button that is still cut off. The button then
# moves between the mouse's press and its release, and the click is lost.
OPEN_FOLDS_AT_ONCE = """
const animate = Element.prototype.animate;
HTMLDetailsElement.prototype.animate = function (frames) { return animate.call(this, frames, 0); };
"""


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        if not chromium.find(playwright):
            pytest.skip("no Chromium was found, and Playwright's is not installed")
        yield chromium.launch(playwright)


@pytest.fixture
def new_tab(browser):
    """Opens an address as a new visitor. No page may ask any other host for anything."""
    contexts, strangers = [], []

    def note(request):
        if not request.url.startswith(("http://127.0.0.1:", "data:", "blob:")):
            strangers.append(request.url)

    def new(url, viewport=DESKTOP, **options):
        contexts.append(context := browser.new_context(viewport=viewport, **options))
        context.add_init_script(OPEN_FOLDS_AT_ONCE)
        context.on("request", note)
        return Tab(context.new_page()).open(url)

    yield new
    for context in contexts:
        context.close()
    assert strangers == []
