import pytest

from tests.support.browser import chromium
from tests.support.dashboard import DESKTOP, PHONE
from tests.support.folder import PATIENCE


@pytest.fixture(scope="package")
def browser():
    with chromium() as running:
        yield running


def _page(browser, screen):
    """No script of the page may fail, nor break its rules for content."""
    with browser.new_context(**screen, ignore_https_errors=True) as context:
        context.set_default_timeout(PATIENCE * 1000)
        page, faults = context.new_page(), []
        page.on("pageerror", faults.append)
        page.on("console", lambda said: "Content Security Policy" in said.text and faults.append(said.text))
        yield page
    assert not faults


@pytest.fixture
def page(browser):
    yield from _page(browser, DESKTOP)


@pytest.fixture
def phone(browser):
    yield from _page(browser, PHONE)


@pytest.fixture(params=["page", "phone"])
def screen(request):
    return request.getfixturevalue(request.param)
