import os
from types import SimpleNamespace

import pytest

from tests.calibration.judges import fill_study
from tests.support.browser import chromium, find_chromium, gstudy, new_page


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


@pytest.fixture
def app(browser, study, store):
    """A graded study and its server. Not shared, since one queue changes what the next is offered."""
    fill_study(store, 120)
    with gstudy("explore", study.path) as url:
        yield SimpleNamespace(study=study, url=url)
