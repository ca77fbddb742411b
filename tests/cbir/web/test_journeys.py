"""The main journeys, in Chromium."""

import csv
import io
import json
import re
from pathlib import Path
from urllib.parse import parse_qs, quote

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from tests import phantoms

pytestmark = pytest.mark.usefixtures("filled")
_GRAPH = "document.querySelector('.graph')._cyreg.cy"


@pytest.fixture(scope="module")
def head(filled):
    return filled.images({"label": "head"})[0]


def settle(page):
    expect(page.locator("[aria-busy=true], .busy, .picture:not(.loaded)")).to_have_count(0)


def on_screen(page, x, y):
    """Where a pixel of a phantom's file is drawn."""
    frame = page.locator(".stage").bounding_box()
    zoom = min(frame["width"] / phantoms.WIDTH, frame["height"] / phantoms.HEIGHT)
    return (
        frame["x"] + frame["width"] / 2 + zoom * (x - phantoms.WIDTH / 2),
        frame["y"] + frame["height"] / 2 + zoom * (y - phantoms.HEIGHT / 2),
    )


def drag(page, box):
    page.mouse.move(*on_screen(page, *box[:2]))
    page.mouse.down()
    page.mouse.move(*on_screen(page, *box[2:]), steps=2)
    page.mouse.up()


def parameter(page, name):
    """Read in the page itself, since `page.url` lags behind it."""
    return parse_qs(page.evaluate("location.hash").partition("?")[2]).get(name, [None])[0]


def marked_region(page):
    return int(page.locator(".readout strong.marked").inner_text().replace("Whole image", "0").split()[-1])


def shown_ids(page):
    return page.locator(".card").evaluate_all("cards => cards.map(card => card.dataset.id)")


def expect_cards(page, ids):
    page.locator("main[aria-busy=false]").wait_for()
    for card, image_id in zip((page.locator(".card").nth(n) for n in range(len(ids))), ids, strict=True):
        expect(card).to_have_attribute("data-id", image_id)
    assert shown_ids(page) == ids


def test_browsing_and_filtering(page, filled):
    page.visit()
    expect(page.locator(".card")).to_have_count(24)
    page.get_by_role("checkbox", name="bone").check()
    bones = [image.id for image in filled.images({"label": "bone"})]
    expect(page.locator(".card")).to_have_count(8)
    page.get_by_label("Filter by").select_option("split")
    page.get_by_role("checkbox", name="test").check()
    expect(page.locator(".card")).to_have_count(2)
    page.reload()
    expect_cards(page, bones[6:])
    page.locator(".card a").first.focus()
    page.keyboard.press("ArrowRight")
    page.keyboard.press("Enter")
    expect(page).to_have_url(re.compile(f"#/image/{bones[7]}"))


def test_hovering_and_the_slider_need_no_request(page, filled, head):
    tree = filled.hierarchy(head.id)
    page.visit(f"image/{head.id}")
    expect(page.locator(".strip .card")).to_have_count(5)
    settle(page)
    page.requests.clear()
    page.get_by_label("Scale").press("End")
    expect(page.locator("output")).to_have_text(f"{len(np.unique(tree.partition(iteration=0)))} regions")
    page.get_by_label("Scale").fill("3")
    partition = tree.partition(count=int(page.locator("output").inner_text().split()[0]))
    for x, y in (150, 165), (150, 60), (10, 10):
        page.mouse.move(*on_screen(page, x, y))
        region = partition[y * tree.shape[0] // phantoms.HEIGHT, x * tree.shape[1] // phantoms.WIDTH]
        expect(page.locator(".readout strong")).to_have_text(f"Region {region}")
        assert page.evaluate(f"{_GRAPH}.nodes('.hovered').id()") == str(region)
    assert [url for url in page.requests if not url.startswith("data:")] == []


def test_a_zoomed_picture_is_marked_in_the_files_pixels(page, head):
    page.visit(f"image/{head.id}")
    settle(page)
    page.mouse.move(*on_screen(page, 150, 160))
    for zoom in "1.41", "2":
        page.mouse.wheel(0, -100)
        expect(page.locator(".stage .picture")).to_have_css("--zoom", re.compile(f"^{zoom}"))
    drag(page, (110, 120, 190, 200))
    assert json.loads(f"[{parameter(page, 'box')}]") == pytest.approx([130, 140, 170, 180], abs=1)
    page.keyboard.down("Shift")
    drag(page, (150, 160, 170, 160))
    page.keyboard.up("Shift")
    drag(page, (110, 120, 190, 200))
    assert json.loads(f"[{parameter(page, 'box')}]") == pytest.approx([120, 140, 160, 180], abs=1)


def test_window_level_and_inversion(page, head):
    def greys():
        return np.asarray(Image.open(io.BytesIO(page.locator(".stage").screenshot())).convert("L"), float)

    page.visit(f"image/{head.id}")
    settle(page)
    page.keyboard.press("o")
    plain = greys()
    middle = (plain > 80) & (plain < 170)
    page.keyboard.press("i")
    assert np.median(abs(greys() - (255 - plain))[middle]) <= 2
    for key in "rwl":
        page.keyboard.press(key)
    assert np.median(abs(greys() - (127.5 + 8**0.1 * (plain - 0.45 * 255)))[middle]) <= 2
    page.get_by_role("button", name="Reset").click()
    assert np.median(abs(greys() - plain)[middle]) == 0


def test_outlines_enclose_their_regions_pixels(page, filled, head):
    tree = filled.hierarchy(head.id)
    region = int(np.argmax(tree.perimeter))
    page.visit(f"image/{head.id}?region={region}")
    rows, columns = np.random.default_rng(0).integers(tree.shape, size=(4000, 2)).T
    centres = np.stack([(columns + 0.5) / tree.shape[1], (rows + 0.5) / tree.shape[0]], axis=1).tolist()
    script = "(path, points) => JSON.parse(points).map((point) => path.isPointInFill(new DOMPoint(...point)))"
    inside = page.locator(".stage path.marked").evaluate(script, json.dumps(centres))
    assert np.mean(inside == tree.mask(region)[rows, columns]) > 0.995


def test_stepping_by_keyboard_and_by_the_graph(page, filled, head):
    tree = filled.hierarchy(head.id)
    page.visit(f"image/{head.id}")
    expect(page.locator(".stage")).to_be_focused()
    page.keyboard.press("ArrowDown")
    assert marked_region(page) == 1
    page.keyboard.press("ArrowRight")
    neighbor = marked_region(page)
    assert neighbor in tree.neighbors(1)
    page.keyboard.press("ArrowUp")
    assert marked_region(page) == tree.father(neighbor)
    page.get_by_role("button", name="Son").click()
    assert marked_region(page) == neighbor

    edges = page.evaluate(f"{_GRAPH}.edges().map(e => [e.hasClass('son'), +e.data('source'), +e.data('target')])")
    assert {is_son for is_son, _, _ in edges} == {True, False}
    assert all(b in (tree.sons(a) if is_son else tree.neighbors(a)) for is_son, a, b in edges)
    other = edges[0][2]
    page.locator(".graph").hover(position=page.evaluate(f"{_GRAPH}.getElementById('{other}').renderedPosition()"))
    expect(page.locator(".stage path.hovered")).to_have_attribute("d", re.compile("^M"))
    page.mouse.down()
    page.mouse.up()
    expect(page).to_have_url(re.compile(rf"region={other}\b"))
    page.reload()
    assert marked_region(page) == other

    for key in ("Escape", "b", "ArrowRight", "Shift+ArrowDown", "Enter"):
        page.keyboard.press(key)
    expect(page).to_have_url(re.compile(f"#/search\\?like={head.id}@111,84,201,161"))


def test_a_box_is_searched_compared_refined_and_exported(page, filled, head):
    box = phantoms.draw("head", 0)[1]
    page.visit(f"image/{head.id}")
    expect(page.locator(".strip .card")).to_have_count(5)
    drag(page, box)
    expect(page.locator(".strip path.marked")).to_have_count(5)
    assert parameter(page, "box") == ",".join(map(str, box))
    page.get_by_role("link", name="All results").click()
    expected = [hit for hit in filled.search(head.id, 25, box=box) if hit.id != head.id]
    expect_cards(page, [hit.id for hit in expected])

    page.locator(".card a").first.click()
    expect(page.get_by_role("heading", level=1)).to_contain_text("Result 1 of")
    colours = [
        side.locator("path.part").evaluate_all("paths => paths.map(path => getComputedStyle(path).stroke)")
        for side in page.locator(".picture").all()
    ]
    assert colours[0] == colours[1] and len(set(colours[0])) == min(9, len(expected[0].explain()))
    page.keyboard.press("ArrowRight")
    expect(page.get_by_role("heading", level=1)).to_contain_text("Result 2 of")
    page.keyboard.press("Escape")

    good, bad = expected[1], expected[-1]
    page.locator(f"[data-id='{good.id}']").get_by_role("button", name="Good").click()
    expect(page.locator(".examples.like a")).to_have_count(1)
    page.locator(f"[data-id='{bad.id}'] a").press("-")
    expect(page.locator(".examples.unlike a")).to_have_count(1)
    refined = [hit.id for hit in filled.search([head.id, good], 26, box=box, unlike=[bad])]
    expect_cards(page, [each for each in refined if each not in (head.id, bad.id)])
    with page.expect_download() as download:
        page.get_by_role("button", name="Export CSV").click()
    rows = list(csv.DictReader(Path(download.value.path()).read_text().splitlines()))
    assert [row["id"] for row in rows] == shown_ids(page)
    assert [row["id"] for row in rows if row["mark"] == "good"] == [good.id]


def test_a_dropped_file_is_searched_whole_and_by_box(page, filled, tmp_path):
    def drop(name, content):
        script = """([name, bytes]) => {
            const transfer = new DataTransfer();
            transfer.items.add(new File([new Uint8Array(bytes)], name));
            return transfer;
        }"""
        page.dispatch_event("main", "drop", {"dataTransfer": page.evaluate_handle(script, [name, list(content)])})

    file, box = phantoms.write_png(tmp_path / "new.png", "bone", 50), phantoms.draw("bone", 50)[1]
    page.visit("add")
    settle(page)
    drop("letter.pdf", b"%PDF-1.4")
    expect(page.locator("#notice")).to_contain_text("a PDF document")
    drop("new.png", file.read_bytes())
    expect_cards(page, [hit.id for hit in filled.search(file, 5)])
    drag(page, box)
    page.reload()
    expect_cards(page, [hit.id for hit in filled.search(file, 5, box=box)])
    page.locator(".card a").first.click()
    expect(page.locator(".compare .picture.loaded")).to_have_count(2)
    assert len(filled) == 24


def test_cypher_shows_images_and_regions_as_pictures(page, head):
    page.visit("cypher")
    editor = page.get_by_role("textbox", name="Cypher")
    editor.fill(f"MATCH (i:Image {{id: '{head.id}'}})-[:ROOT]->()-[:SON]->(r) RETURN i, r, '<b>' AS text LIMIT 1")
    editor.press("Control+Enter")
    expect(page.locator("td .picture.loaded")).to_have_count(2)
    expect(page.locator("td .cutout")).to_have_count(1)
    expect(page.locator("td").last).to_have_text("<b>")
    page.get_by_role("link", name="The images nearest to a given one").click()
    expect(page.locator(".answer .card").first).to_be_visible()
    page.locator(".depicted").first.click()
    expect(page.locator(".stage")).to_be_visible()


def test_empty_busy_and_error_states(page, head):
    nothing = quote(json.dumps({"label": ["none"]}))
    for route, words in {
        f"?where={nothing}": "No image passes these filters",
        "?page=9": "There is no such page",
        "?where={": "not valid JSON",
        "nowhere": "There is no such view",
        "image/0123456789abcdef": "No image in the archive has the id",
        "image/upload-0123456789abcdef.0": "Drop it on the page again",
        f"image/{head.id}?box=0,0,2,2": "too small",
        f"search?like={head.id}&where={nothing}": "No other image matches",
        f"compare/0123456789abcdef?like={head.id}": "not among the results",
        "cypher?q=CREATE ()": "read-only unless",
        "cypher?q=UNWIND [] AS n RETURN n": "No rows",
    }.items():
        page.visit(route)
        expect(page.locator(".state", has_text=words)).to_be_visible()
    held = []
    page.route("**/api/cypher", lambda route: held.append(route))
    with page.expect_request("**/api/cypher"):
        page.visit("cypher?q=RETURN 1")
    expect(page.get_by_text("Running…")).to_be_visible()
    held[0].abort()
    expect(page.get_by_text("The explorer does not answer")).to_be_visible()


def test_a_narrow_window_never_scrolls_sideways(page, head):
    page.set_viewport_size({"width": 400, "height": 800})
    views = {"": ".grid", f"image/{head.id}": ".strip", f"search?like={head.id}": ".verdicts", "cypher": ".editor"}
    for route, sign in views.items():
        page.visit(route)
        expect(page.locator(sign).first).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") <= 400
