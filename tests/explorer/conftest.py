import os

import pytest

from tests.support.browser import chromium, find_chromium, new_page


@pytest.fixture(scope="package")
def browser():
    if not find_chromium():
        reason = "no Chromium found: install it, or name a browser in the variable CHROMIUM"
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
    with chromium() as launched:
        yield launched


@pytest.fixture
def visit(browser):
    """Open an address as a new visitor."""
    pages = []

    def open_page(url=None, **options):
        pages.append(new_page(browser, **options))
        if url:
            pages[-1].goto(url)
        return pages[-1]

    yield open_page
    for page in pages:
        page.context.close()
