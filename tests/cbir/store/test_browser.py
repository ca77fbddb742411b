"""The Neo4j Browser, in headless Chromium."""

import json
from urllib.parse import urlsplit

import pytest

from cbir.store.cookbook import recipes
from tests import browsers, processes


@pytest.fixture
def page():
    if not browsers.CHROMIUM:
        pytest.skip("there is no Chromium on PATH")
    with browsers.chromium() as browser:
        page = browser.new_page(viewport={"width": 1400, "height": 900})
        page.set_default_timeout(60_000)
        yield page


def test_it_opens_logged_in_with_our_guide_and_style_and_calls_no_one(filled, location, page, tmp_path):
    if not filled.folder:
        pytest.skip("an outside server has a Browser of its own")
    printed = processes.run("browser", "--archive", location, "--json").stdout
    assert filled.address.password not in printed
    hosts = set()

    def gate(route):
        address = urlsplit(route.request.url)
        hosts.add(address.hostname)
        route.continue_() if address.hostname in (None, "127.0.0.1") else route.abort()

    page.route("**/*", gate)
    page.on("websocket", lambda socket: hosts.add(urlsplit(socket.url).hostname))
    page.goto(json.loads(printed)["page"], wait_until="commit")
    page.get_by_role("heading", name="The hrag-cbir cookbook").wait_for()
    assert filled.address.password not in page.url
    page.screenshot(path=tmp_path / "welcome.png")

    recipe = next(each for each in recipes() if each.name == "neighbors")
    for _ in range(recipes().index(recipe) + 1):
        page.get_by_test_id("nextSlide").first.click()
    page.get_by_role("heading", name=recipe.title).wait_for()
    page.screenshot(path=tmp_path / "recipe.png")
    page.locator("pre.runnable").first.click()
    page.get_by_test_id("editor-Run").click()
    page.locator("g.node circle[fill='#57b6e8']").first.wait_for()
    page.screenshot(path=tmp_path / "graph.png")
    assert hosts - {None} == {"127.0.0.1"}
