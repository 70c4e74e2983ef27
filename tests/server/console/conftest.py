"""The console, in Chromium. In every test, the page must raise no error, break no rule and call no other site."""

from functools import cache

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.programs import program_path
from tests.server.console import tickets
from tests.server.console.driving import Console
from tests.server.harness import TIMEOUT_SECONDS
from tests.server.http.web import Web

_WAIT_MILLISECONDS = 1000 * TIMEOUT_SECONDS // 3
_FRUGAL = ["--disable-gpu", "--disable-site-isolation-trials"]


@pytest.fixture(scope="module")
def dialect():
    """The console only calls routes, so the databases cannot differ in anything that is checked here."""
    return "sqlite"


@pytest.fixture(scope="package")
def tab():
    """One for all tests, since a new one takes a second. It comes with the list of its faults.

    Playwright keeps an event loop running on this thread, so it must end before any other package's tests.
    """
    path, faults = program_path("chromium-headless-shell", "chromium"), []
    expect.set_options(timeout=_WAIT_MILLISECONDS)
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=path, args=_FRUGAL) as browser:
        page = browser.new_page(reduced_motion="reduce")
        page.set_default_timeout(_WAIT_MILLISECONDS)
        page.on("pageerror", lambda error: faults.append(error.stack or error.message))
        page.on("console", lambda message: _is_fault(message) and faults.append(message.text))
        page.on("dialog", lambda dialog: (faults.append(f"a {dialog.type}: {dialog.message}"), dialog.accept()))
        page.on("request", lambda call: call.url.startswith(("http://127.0.0.1:", "file:")) or faults.append(call.url))
        yield page, faults


def _is_fault(message):
    """A refusal by the server is logged as an error too."""
    return message.type == "error" and "Failed to load resource" not in message.text


@pytest.fixture
def page(tab):
    page, faults = tab
    page.goto("about:blank")
    page.set_viewport_size({"width": 900, "height": 600})
    faults.clear()
    yield page
    assert faults == []


@pytest.fixture
def console(page, server):
    return Console(page, Web.of(server).url)


@pytest.fixture
def desk(server):
    """The name of a trained classifier of tickets, which the test may change."""
    return tickets.live(server)


@pytest.fixture
def shared_desk(server):
    """The same, which no test may change."""
    return _shared_desk(server)


_shared_desk = cache(tickets.live)
