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
def page(browser, explorer):
    """A tab with `visit(route)` and its `requests`. It may raise no error, break no policy and call no other host."""
    from playwright.sync_api import expect

    expect.set_options(timeout=30_000)
    with browser.new_context(viewport={"width": 1440, "height": 900}) as context:
        tab, faults = context.new_page(), []
        tab.requests = []
        tab.visit = lambda route="": tab.goto(explorer.link(route))
        tab.on("request", lambda request: tab.requests.append(request.url))
        tab.on("pageerror", lambda error: faults.append(error.stack))
        tab.on("console", lambda line: faults.append(line.text) if line.type == "error" else None)
        yield tab
    assert [fault for fault in faults if not fault.startswith("Failed to load resource")] == []
    assert [url for url in tab.requests if not url.startswith((f"{explorer.origin}/", "data:"))] == []
