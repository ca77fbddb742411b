"""Headless Chromium, kept from calling anywhere by itself, and what a user does in the explorer."""

import base64
import contextlib
import json
import re
import shutil
import time
from pathlib import Path

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
GRAPH = "document.querySelector('.graph')._cyreg.cy"
_ROUTE = "import('/static/js/state/route.js')"
_QUIET = ("gpu", "quic", "background-networking", "component-update", "sync")


@contextlib.contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        arguments = ["--no-first-run", *(f"--disable-{feature}" for feature in _QUIET)]
        with playwright.chromium.launch(executable_path=CHROMIUM, args=arguments) as browser:
            yield browser


class Network:
    """Makes a tab's requests to one route of the API slow or lost."""

    def __init__(self, page, path, method=None):
        self._page, self._method, self._held, self._treat = page, method, [], None
        self.treated = 0
        page.route(re.compile(rf"/api/{path}(\?|$)"), self._handle)

    def _handle(self, route):
        if self._treat and self._method in (None, route.request.method):
            self._treat(route)
            self.treated += 1
        else:
            route.continue_()

    def hold(self):
        self._treat = self._held.append
        return self

    def drop_requests(self):
        self._treat = lambda route: route.abort()
        return self

    def drop_answers(self):
        """The server does what it is asked, and the page never hears of it."""
        self._treat = lambda route: (route.fetch(timeout=120_000), route.abort())
        return self

    def wait(self, count=1):
        """Until so many requests have met their fate."""
        deadline = time.monotonic() + 120
        while self.treated < count:
            assert time.monotonic() < deadline
            self._page.wait_for_timeout(20)

    def mend(self):
        """Held requests go on, the latest first."""
        self._treat = None
        while self._held:
            self._held.pop().continue_()


def settle(page):
    from playwright.sync_api import expect

    expect(page.locator("main")).to_be_visible()
    expect(page.locator("[aria-busy=true], .busy, .saving.pill")).to_have_count(0)


def on_screen(page, across, down):
    """Where a spot of the large picture is drawn, given in fractions of it."""
    frame = page.locator(".stage .extent").bounding_box()
    return frame["x"] + across * frame["width"], frame["y"] + down * frame["height"]


def stroke(page, *points):
    page.mouse.move(*points[0])
    page.mouse.down()
    for point in points[1:]:
        page.mouse.move(*point)
    page.mouse.up()


def drag(page, box):
    stroke(page, on_screen(page, *box[:2]), on_screen(page, *box[2:]))


def parameters(page, name):
    """As the page has them now. Its address follows a moment later."""
    return page.evaluate(f"{_ROUTE}.then(({{route}}) => route.value.params.getAll('{name}'))")


def parameter(page, name):
    return next(iter(parameters(page, name)), None)


def shown_ids(page):
    return page.locator(".card").evaluate_all("cards => cards.map(card => card.dataset.id)")


def expect_cards(page, ids):
    from playwright.sync_api import expect

    expect(page.locator(".card")).to_have_count(len(ids))
    for n, image_id in enumerate(ids[:3]):
        expect(page.locator(".card").nth(n)).to_have_attribute("data-id", image_id)
    settle(page)
    assert shown_ids(page) == ids


def covered(page, selector, spots):
    """Which of some spots, in fractions of the picture, lie within a drawn path."""
    script = "(path, spots) => JSON.parse(spots).map((spot) => path.isPointInFill(new DOMPoint(...spot)))"
    return page.locator(selector).evaluate(script, json.dumps(spots))


def downloaded(page, button):
    with page.expect_download() as download:
        page.get_by_role("button", name=button).click()
    return Path(download.value.path()).read_bytes()


def drop(page, *files):
    script = """(files) => {
        const transfer = new DataTransfer();
        for (const [name, text] of files) {
            transfer.items.add(new File([Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0))], name));
        }
        return transfer;
    }"""
    given = [[file.name, base64.b64encode(file.read_bytes()).decode()] for file in files]
    page.dispatch_event("main", "drop", {"dataTransfer": page.evaluate_handle(script, given)})
