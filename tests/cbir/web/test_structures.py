"""Drawing, reviewing and measuring in Chromium, over a network that fails."""

import csv
import io
import json
import re
import zipfile
from pathlib import Path
from urllib.parse import quote

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from cbir.web import maps
from tests import bodies, browsers
from tests.browsers import GRAPH, Network, on_screen, settle
from tests.database import empty
from tests.processes import wait_until

HEART = (63 / 120, 64 / 100)


@pytest.fixture(scope="module")
def chests(_shared, tmp_path_factory):
    folder = tmp_path_factory.mktemp("chests")
    masks = dict(bodies.write_chest(folder, seed) for seed in range(7))
    empty(_shared)
    _shared.add(folder, progress=False)
    yield [(image, masks[Path(image.path)]) for image in _shared.images()]
    empty(_shared)


@pytest.fixture
def bare(_shared, chests):
    """Their archive, with no structure."""
    for each in (*_shared.structures(), *_shared.structures(absent=True)):
        _shared.delete_structure(each)
    return _shared


@pytest.fixture
def found(bare, chests):
    for image, masks in chests[:2]:
        bare.annotate(image.id, {"heart": masks["heart"]})
    bare.segment(progress=False)
    return bare


def begin(page, image, name):
    page.visit(f"image/{image.id}")
    expect(page.locator(".stage")).to_be_visible()
    page.get_by_role("button", name="Draw").click()
    page.get_by_label("Name").fill(name)


def drawn(page, *spots):
    return browsers.covered(page, ".stage path.draft", spots)


def test_a_drawing_outlasts_undo_a_reload_and_a_lost_answer_and_is_found_everywhere(page, new_tab, bare, chests):
    (image, masks), corner, lung = chests[1], (0.1, 0.1), (35 / 120, 60 / 100)
    begin(page, image, "heart")
    for spot in HEART, lung:
        page.mouse.click(*on_screen(page, *spot))
    assert drawn(page, HEART, lung) == [True, True]
    page.keyboard.down("Alt")
    page.mouse.click(*on_screen(page, *lung))
    page.keyboard.up("Alt")
    page.keyboard.press("x")
    browsers.drag(page, (0.05, 0.05, 0.2, 0.2))
    assert drawn(page, HEART, lung, corner) == [True, False, True]
    for keys, there in ("Control+z", False), ("Control+Shift+z", True), ("Control+z", False):
        page.keyboard.press(keys)
        assert drawn(page, corner) == [there]
    page.reload()
    assert drawn(page, HEART, lung, corner) == [True, False, False]

    lost = Network(page, "structures", "POST").drop_answers()
    page.get_by_role("button", name="Save").click()
    lost.wait()
    page.close()
    page = new_tab()
    page.visit(f"image/{image.id}?structure=heart")
    settle(page)
    (saved,) = bare.structures()
    assert bodies.dice(saved.mask(), masks["heart"]) > 0.85 and not saved.model_labelled
    expect(page.locator("#notice")).to_be_hidden()
    expect(page.locator(".chip")).to_have_text(["heart"])
    assert {f"{image.id}:{n}" for n in page.evaluate(f"{GRAPH}.edges('.covers').map(e => e.data('target'))")} <= set(
        saved.covers
    )
    browsers.expect_cards(page, [hit.id for hit in bare.search(image.id, 6, mask=saved.mask()) if hit.id != image.id])

    page.get_by_role("button", name="Find it everywhere").click()
    expect(page.get_by_text("The last round found 6 outlines")).to_be_visible(timeout=300_000)
    expect(page.locator("tbody tr")).to_have_count(7)


def test_a_second_tab_overwrites_nothing_and_loses_nothing(page, new_tab, bare, chests):
    image, other = chests[0][0], new_tab()
    begin(page, image, "spot")
    page.mouse.click(*on_screen(page, *HEART))
    slow = Network(page, "structures", "POST").hold()
    other.visit(f"image/{image.id}")
    expect(other.get_by_role("button", name="spot, unsaved")).to_be_visible()
    other.close()
    page.get_by_role("button", name="Save").click()
    slow.wait()
    bare.annotate(image.id, {"spot": chests[0][1]["left_lung"]})
    slow.mend()
    expect(page.locator("#notice")).to_contain_text("Your drawing is kept")
    assert np.array_equal(bare.structures("spot")[0].mask(), chests[0][1]["left_lung"])
    page.get_by_role("button", name="spot, unsaved").click()
    page.get_by_role("button", name="Replace it").click()
    settle(page)
    assert bodies.dice(bare.structures("spot")[0].mask(), chests[0][1]["heart"]) > 0.85


def test_a_review_goes_from_the_least_sure_and_outlasts_dropped_requests(page, found):
    def shown(structure):
        expect(page.locator(f"[data-structure='{structure.id}']")).to_be_visible()

    first, second, third, *rest = found.structures(where={"source": "found"}, order="confidence")
    page.visit("review")
    lost = Network(page, r"structures/\w+/verdict").drop_requests()
    for structure, key in (first, "a"), (second, "x"):
        shown(structure)
        page.keyboard.press(key)
    lost.wait()
    page.reload()
    shown(third)
    assert found.structure(first.id).source == "found"
    lost.mend()

    before = third.mask()
    page.keyboard.press("c")
    page.get_by_role("button", name="Box").click()
    browsers.drag(page, (0.05, 0.05, 0.2, 0.2))
    page.keyboard.press("Enter")
    shown(rest[0])
    settle(page)
    assert [found.structure(each.id).source for each in (first, second, third)] == ["accepted", "rejected", "drawn"]
    after = found.structure(third.id).mask()
    assert after[12, 15] and np.array_equal(after[30:], before[30:])

    page.get_by_role("button", name="Learn again").click()
    expect(page.get_by_text(f"The last round found {len(rest)} outlines")).to_be_visible(timeout=300_000)


def test_the_table_and_the_histogram_lead_to_images_filters_and_exports(page, found):
    def expect_rows(structures):
        expect(page.locator("tbody tr")).to_have_count(len(structures))
        for n, each in enumerate(structures):
            expect(page.locator("tbody tr").nth(n)).to_have_attribute("data-id", each.id)

    page.visit("structures")
    for _ in range(2):
        page.get_by_role("button", name="Share").click()
    largest = found.structures(order="-share")
    expect_rows(largest)
    with zipfile.ZipFile(io.BytesIO(browsers.downloaded(page, "Export masks"))) as zipped:
        rows = list(csv.DictReader(io.StringIO(zipped.read("structures/measures.csv").decode("utf-8-sig"))))
        mask = np.asarray(Image.open(zipped.open(f"structures/{rows[0]['mask']}"))) > 0
    assert np.array_equal(mask, largest[0].mask()) and "path" not in rows[0]

    page.get_by_label("Measure").select_option("share")
    expect(page.locator(".bars button").last).to_have_attribute("title", re.compile("%"))
    page.locator(".bars button").last.click()
    edge = np.histogram_bin_edges([each.share for each in largest], 12)[-2]
    expect_rows(chosen := [each for each in largest if each.share >= edge])
    assert browsers.downloaded(page, "Export table").decode().count("\n") == len(chosen) + 1
    page.locator("tbody tr").first.click()
    expect(page.get_by_role("heading", level=1)).to_have_text(Path(largest[0].path).name)
    expect(page.locator(".readout")).to_contain_text("heart")

    page.visit(f"?where={quote(json.dumps({'heart.share': {'min': edge}}))}")
    expect(page.locator(".card")).to_have_count(len(chosen))
    expect(page.locator("[data-facet=structure]").get_by_role("checkbox", name="heart")).to_be_visible()
    page.visit(f"search?like={largest[0].image}&method=structures")
    page.locator(".card a").first.click()
    expect(page.locator(".shares li strong")).to_have_text(["heart"])


def test_finding_can_be_stopped(client, bare, chests):
    bare.annotate(chests[0][0].id, {"heart": chests[0][1]["heart"]})
    assert [client.post("/api/segmenting", json={}).status_code for _ in range(2)] == [202, 409]
    client.delete("/api/segmenting")
    wait_until(lambda: client.get("/api/segmenting").json()["state"] != "running")
    job = client.get("/api/segmenting").json()
    assert (job["state"], job["report"]["found"]) == ("stopped", len(bare.structures()) - 1)


def test_a_correction_keeps_the_finer_pixels_that_it_did_not_touch(chests):
    image = chests[0][0]
    old = np.random.default_rng(0).random((image.height, image.width)) < 0.5
    small = maps.from_file(old, image, (25, 30))
    assert np.array_equal(maps.to_file(small, image, old), old)
    small[:5] = False
    new = maps.to_file(small, image, old)
    assert not new[:16].any() and np.array_equal(new[26:], old[26:])


@pytest.mark.parametrize(
    ("change", "status"),
    [
        ({"outline": {"width": 2, "height": 2, "values": [1], "lengths": [5]}}, 400),
        ({"outline": {"width": 2, "height": 2, "depth": 1, "values": [1], "lengths": [4]}}, 400),
        ({"outline": {"width": 10**6, "height": 10**6, "values": [1], "lengths": [10**12]}}, 422),
        ({"name": " "}, 400),
        ({"id": "0123456789abcdef"}, 400),
        ({"replaces": "s0123456789abcdef"}, 404),
    ],
)
def test_a_bad_outline_stores_nothing(client, bare, chests, change, status):
    sound = {"id": chests[0][0].id, "name": "x", "outline": {"width": 1, "height": 1, "values": [1], "lengths": [1]}}
    assert client.post("/api/structures", json=sound | change).status_code == status
    assert bare.structures() == []
