import os

import httpx
import pytest

from cbir.web.server import Explorer
from tests import browsers


@pytest.fixture(scope="module")
def explorer(_shared):
    """A running server. The module's `filled` or `archive` decides what it holds."""
    with Explorer(_shared, port=0).in_background() as running:
        yield running


@pytest.fixture(scope="module")
def client(explorer):
    headers = {"authorization": f"Bearer {explorer.token}"}
    with httpx.Client(base_url=explorer.origin, headers=headers, timeout=120, trust_env=False) as opened:
        yield opened


@pytest.fixture(scope="module")
def browser():
    if not browsers.CHROMIUM:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("there is no chromium on PATH")
    with browsers.chromium() as started:
        yield started


@pytest.fixture
def new_tab(browser, explorer):
    """Opens tabs with `visit(route)` and `requests`. None may raise an error, break a policy or call another host."""
    from playwright.sync_api import expect

    expect.set_options(timeout=60_000)
    faults, requests = [], []

    def opened():
        tab = context.new_page()
        tab.requests = requests
        tab.visit = lambda route="": tab.goto(explorer.link(route))
        tab.on("request", lambda request: requests.append(request.url))
        tab.on("pageerror", lambda error: faults.append(error.stack))
        tab.on("console", lambda line: faults.append(line.text) if line.type == "error" else None)
        return tab

    with browser.new_context(viewport={"width": 1280, "height": 600}) as context:
        context.set_default_timeout(60_000)
        yield opened
    assert [fault for fault in faults if not fault.startswith("Failed to load resource")] == []
    assert [url for url in requests if not url.startswith((f"{explorer.origin}/", "data:"))] == []


@pytest.fixture
def page(new_tab):
    return new_tab()
