"""Looking, marking, searching and asking, in Chromium."""

import csv
import io
import json
import re
from urllib.parse import quote

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from cbir.methods import registry
from tests import browsers, phantoms
from tests.browsers import GRAPH, Network, expect_cards, parameter, parameters, settle, shown_ids

pytestmark = pytest.mark.usefixtures("filled")
SIZE = phantoms.WIDTH, phantoms.HEIGHT


@pytest.fixture(scope="module")
def head(filled):
    return filled.images({"label": "head"})[0]


def on_screen(page, x, y):
    """Where a pixel of a phantom's file is drawn."""
    return browsers.on_screen(page, x / SIZE[0], y / SIZE[1])


def drag(page, box):
    browsers.drag(page, np.divide(box, SIZE * 2).tolist())


def marked_region(page):
    return int(parameter(page, "region"))


def number(region):
    return int(region.id.split(":")[1])


def verdict(page, image_id, name):
    return page.locator(f"[data-id='{image_id}']").get_by_role("button", name=name)


def test_filters_that_are_ticked_while_an_answer_is_slow_are_all_kept(page, filled):
    page.visit()
    expect(page.locator(".card")).to_have_count(24)
    page.get_by_label("Filter by").select_option("split")
    slow = Network(page, "collection").hold()
    for name in "bone", "head", "test":
        page.get_by_role("checkbox", name=name).check()
    slow.mend()
    chosen = [image.id for image in filled.images({"label": ["bone", "head"], "split": "test"})]
    expect_cards(page, chosen)
    page.reload()
    expect_cards(page, chosen)
    page.locator(".card a").first.focus()
    page.keyboard.press("ArrowRight")
    page.keyboard.press("Enter")
    expect(page).to_have_url(re.compile(f"#/image/{chosen[1]}"))


def test_few_numbers_have_a_range_and_a_reversed_one_gets_a_hint(page):
    page.visit(f"?where={quote(json.dumps({'label': ['bone'], 'age': {'min': 60, 'max': 40}}))}")
    expect(page.locator("[data-facet=age]").get_by_role("alert")).to_be_visible()
    expect(page.locator(".card")).to_have_count(8)
    for low, count in ("35", 2), ("50", 2):
        page.get_by_label("Age from").fill(low)
        page.keyboard.press("Enter")
        expect(page.locator(".card")).to_have_count(count)
        expect(page.get_by_role("alert")).to_have_count(int(low == "50"))
    expect(page.get_by_role("checkbox", name="bone")).to_be_checked()


def test_hover_and_click_give_what_a_point_gives_with_no_request(page, filled, head):
    tree = filled.hierarchy(head.id)
    page.visit(f"image/{head.id}")
    expect(page.locator(".strip .picture.loaded")).to_have_count(5)
    for part in ".strip", "#scale":
        expect(page.locator(part)).to_be_in_viewport(ratio=1)
    page.requests.clear()
    left, top, right, bottom = phantoms.draw("head", 0)[1]
    disc = (left + right) // 2, (top + bottom) // 2
    for x, y in (150, 60), (10, 10), disc:
        page.mouse.move(*on_screen(page, x + 0.5, y + 0.5))
        meant = number(filled.region_at(head.id, (x, y)))
        expect(page.locator(".readout strong")).to_have_text(f"Region {meant}" if meant else "Whole image")

    page.get_by_label("Scale").press("End")
    expect(page.locator("output")).to_have_text(f"{len(np.unique(tree.partition(iteration=0)))} regions")
    page.get_by_label("Scale").fill("3")
    cell = disc[1] * tree.shape[0] // SIZE[1], disc[0] * tree.shape[1] // SIZE[0]
    region = tree.partition(count=int(page.locator("output").inner_text().split()[0]))[cell]
    expect(page.locator(".readout strong")).to_have_text(f"Region {region}")
    assert page.evaluate(f"{GRAPH}.nodes('.hovered').id()") == str(region)
    assert [url for url in page.requests if not url.startswith("data:") and "/api/state" not in url] == []

    page.get_by_role("button", name="Auto").click()
    page.mouse.click(*on_screen(page, disc[0] + 0.5, disc[1] + 0.5))
    assert marked_region(page) == meant
    for key in ["ArrowUp"] * tree.depth[meant] + ["ArrowDown"] * tree.depth[tree.labels[cell]]:
        page.keyboard.press(key)
        assert tree.mask(marked_region(page))[cell]
    assert marked_region(page) == tree.labels[cell]


def test_a_slip_is_a_click_and_a_flat_drag_is_nothing(page, filled, head):
    page.visit(f"image/{head.id}?region=1")
    settle(page)
    drag(page, (40, 100, 250, 101))
    assert (parameter(page, "region"), parameter(page, "box")) == ("1", None)
    x, y = on_screen(page, 150.5, 60.5)
    browsers.stroke(page, (x, y), (x + 12, y + 2))
    assert (marked_region(page), parameter(page, "box")) == (number(filled.region_at(head.id, (150, 60))), None)


def test_zoom_and_greys_are_kept_through_back_and_a_zoomed_picture_is_marked_in_the_files_pixels(page, head):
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

    corners = on_screen(page, 110, 120), on_screen(page, 190, 200)
    page.mouse.move(*on_screen(page, 150, 160))
    for zoom in "1.41", "2":
        page.mouse.wheel(0, -100)
        expect(page.locator(".stage .picture")).to_have_css("--zoom", re.compile(f"^{zoom}"))
    browsers.stroke(page, *corners)
    assert json.loads(f"[{parameter(page, 'box')}]") == pytest.approx([130, 140, 170, 180], abs=1)
    look = parameter(page, "look")
    page.keyboard.press("Enter")
    expect(page.locator(".verdicts").first).to_be_visible()
    page.go_back()
    expect(page.locator(".stage .picture")).to_have_css("--zoom", "2")
    assert parameter(page, "look") == look
    expect(page.locator(".stage canvas")).not_to_have_css("filter", "none")


def test_steps_follow_the_graph_and_its_mark_stays_in_view(page, filled, head):
    tree = filled.hierarchy(head.id)
    deepest = int(tree.depth.argmax())
    page.visit(f"image/{head.id}?region={deepest}&tree=1")
    settle(page)
    rows, columns = np.random.default_rng(0).integers(tree.shape, size=(2000, 2)).T
    centres = np.stack([(columns + 0.5) / tree.shape[1], (rows + 0.5) / tree.shape[0]], axis=1).tolist()
    assert np.mean(browsers.covered(page, ".stage path.marked", centres) == tree.mask(deepest)[rows, columns]) > 0.995

    frame, visited = page.locator(".graph").bounding_box(), set()
    for mode in "Tree", "Family":
        page.get_by_role("button", name=mode).click()
        for _ in range(4):
            before = marked_region(page)
            place = page.evaluate(f"{GRAPH}.nodes('.marked').renderedPosition()")
            assert 0 < place["x"] < frame["width"] and 0 < place["y"] < frame["height"]
            shown = page.evaluate(f"{GRAPH}.nodes('.marked').connectedEdges('.neighbor').map(e => +e.data('target'))")
            page.keyboard.press("ArrowRight")
            assert marked_region(page) in set(shown) & set(tree.neighbors(before))
            visited.add(marked_region(page))
    assert len(visited) > 2

    edges = page.evaluate(f"{GRAPH}.edges().map(e => [e.hasClass('son'), +e.data('source'), +e.data('target')])")
    assert all(b in (tree.sons(a) if is_son else tree.neighbors(a)) for is_son, a, b in edges)
    other = edges[0][2]
    page.locator(".graph").hover(position=page.evaluate(f"{GRAPH}.getElementById('{other}').renderedPosition()"))
    expect(page.locator(".stage path.hovered")).to_have_attribute("d", re.compile("^M"))
    page.mouse.down()
    page.mouse.up()
    expect(page).to_have_url(re.compile(rf"region={other}\b"))

    page.get_by_label("Scale").click()
    page.keyboard.press("ArrowUp")
    assert marked_region(page) == tree.father(other)
    page.get_by_role("button", name="Clear").click()
    for key in ("b", "ArrowRight", "Shift+ArrowDown", "Enter"):
        page.keyboard.press(key)
    expect(page).to_have_url(re.compile(f"#/search\\?like={head.id}@111,84,201,161"))


def test_the_strip_marks_the_same_patient_and_chance(page, filled, head):
    box = phantoms.draw("head", 0)[1]
    page.visit(f"image/{head.id}")
    settle(page)
    drag(page, box)
    hits = [hit for hit in filled.search(head.id, 25, box=box) if hit.id != head.id]
    expect_cards(page, [hit.id for hit in hits[:5]])
    expect(page.locator(".strip path.marked")).to_have_count(5)
    page.visit(f"search?like={head.id}")
    hits = [hit for hit in filled.search(head.id, 25) if hit.id != head.id]
    expect_cards(page, [hit.id for hit in hits])
    tagged = "cards => cards.map(card => card.dataset.id)"
    for words, wanted in {
        "Same patient": [hit.id for hit in hits if hit.group == head.group],
        "May be chance": [hit.id for hit in hits if hit.confidence < 0.5],
    }.items():
        assert page.locator(".card", has_text=words).evaluate_all(tagged) == wanted != []


def test_verdicts_during_a_slow_search_are_all_kept_and_exported(page, filled, head):
    page.visit(f"search?like={head.id}")
    page.get_by_label("Other patients only").check()
    page.get_by_label("With file paths").check()
    others = filled.search(head.id, 24, other_patients=True)
    expect_cards(page, [hit.id for hit in others])
    good, bad = others[:3], others[-1]
    slow = Network(page, "search").hold()
    for hit in good:
        verdict(page, hit.id, "Good").click()
    page.locator(f"[data-id='{bad.id}'] a").press("-")
    slow.mend()
    refined = filled.search([head, *good], 24, unlike=[bad], other_patients="first", without=[bad])
    expect_cards(page, [hit.id for hit in refined])
    assert {hit.id for hit in refined} == {hit.id for hit in others} - {bad.id}
    rows = list(csv.DictReader(io.StringIO(browsers.downloaded(page, "Export CSV").decode())))
    assert [row["path"] for row in rows] == [hit.path for hit in refined]
    assert {row["id"] for row in rows if row["mark"] == "good"} == {hit.id for hit in good}


def test_judging_in_the_comparison_moves_on_and_the_list_keeps_its_place(page, head):
    page.visit(f"search?like={head.id}&k=20")
    expect(page.get_by_role("heading", level=1)).to_have_text("The first 20 results")
    ids = shown_ids(page)
    page.locator(".card a").nth(13).click()
    expect(page.locator(".compare path.part").first).to_be_attached()
    page.go_back()
    expect(page.locator(".card a").nth(13)).to_be_in_viewport()
    expect(page.locator(".card a").nth(13)).to_be_focused()

    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", level=1)).to_contain_text("Result 14 of")
    slow = Network(page, "search").hold()
    for key in "+-+":
        page.keyboard.press(key)
    slow.mend()
    expect(page.get_by_role("heading", level=1)).to_contain_text("Result 17 of")
    assert (parameters(page, "like"), parameters(page, "unlike")) == ([head.id, ids[13], ids[15]], [ids[14]])
    page.keyboard.press("Escape")
    expect(page.locator(f"[data-id='{ids[16]}'] a")).to_be_in_viewport()


def test_methods_come_from_the_registry_and_patterns_are_compared_by_their_maps(page, filled, head):
    page.visit(f"search?like={head.id}")
    titles = [each.title for each in registry.METHODS if each.query == "image"]
    expect(page.get_by_label("Method").locator("option")).to_have_text(titles)
    page.get_by_label("Method").select_option("pattern")
    expect_cards(page, [hit.id for hit in filled.search(head.id, 25, method="pattern") if hit.id != head.id])
    assert len(set(page.locator(".score").all_inner_texts())) > 15
    page.get_by_label("Coupling").select_option("transport")
    hits = [hit for hit in filled.search(head.id, 25, method="pattern", coupling="transport") if hit.id != head.id]
    expect_cards(page, [hit.id for hit in hits])
    page.locator(".card a").first.click()
    expect(page.locator(".panel:has(path.map)")).to_have_count(2)
    mask = hits[0].explain()[0].working_mask
    rows, columns = np.random.default_rng(0).integers(mask.shape, size=(500, 2)).T
    centres = np.stack([(columns + 0.5) / mask.shape[1], (rows + 0.5) / mask.shape[0]], axis=1).tolist()
    assert np.mean(browsers.covered(page, "path.map >> nth=-1", centres) == mask[rows, columns]) > 0.97


def test_a_dropped_file_keeps_its_name_and_its_frames_follow_the_keys(page, filled, tmp_path):
    (tmp_path / "letter.pdf").write_bytes(b"%PDF-1.4")
    (pixels, box), other = phantoms.draw("bone", 50), phantoms.draw("head", 50)[0]
    file = phantoms.write_dicom(
        tmp_path / "cine é.dcm", np.stack([other, other // 2, pixels]), FrameTime=30, Modality="US"
    )
    page.visit("add")
    settle(page)
    browsers.drop(page, tmp_path / "letter.pdf")
    expect(page.locator("#notice")).to_contain_text("a PDF document")
    browsers.drop(page, file)
    page.get_by_label("Frame").focus()
    for key in "ArrowUp", "ArrowUp", "i":
        page.keyboard.press(key)
    expect(page.get_by_role("heading", level=1)).to_have_text("cine é.dcm, frame 2")
    expect(page.get_by_role("button", name="Invert")).to_have_attribute("aria-pressed", "true")
    assert parameter(page, "region") is None
    drag(page, box)
    drawn = json.loads(f"[{parameter(page, 'box')}]")
    page.reload()
    expect_cards(page, [hit.id for hit in filled.search(file, 5, frame=2, box=drawn)])
    page.locator(".card a").first.click()
    expect(page.locator(".compare .picture.loaded")).to_have_count(2)
    assert len(filled) == 24


def test_cypher_shows_pictures_whole_numbers_plans_and_hints_and_keeps_drafts(page, head):
    def run(query):
        editor.fill(query)
        editor.press("Control+Enter")

    page.visit("cypher")
    editor = page.get_by_role("textbox", name="Cypher")
    wide = ", ".join(f"410 AS c{n}" for n in range(40))
    pair = f"MATCH (i:Image {{id: '{head.id}'}})-[:ROOT]->()-[:SON]->(r)"
    run(f"{pair} RETURN i, r, {wide}, 9007199254740993 AS large, '<b>' AS text LIMIT 1")
    expect(page.locator("td .cutout")).to_have_count(1)
    assert page.locator("td").all_inner_texts()[-2:] == ["9007199254740993", "<b>"]
    assert set(page.locator("td .number").evaluate_all("all => all.map(each => each.getClientRects().length)")) == {1}
    run("EXPLAIN MATCH (i:Image) RETURN i")
    expect(page.locator("td").first).to_have_text("ProduceResults")
    run("MATCH (i:Imgae) RETURN i")
    expect(page.get_by_role("note")).to_contain_text("Imgae")

    editor.fill("MATCH (half")
    page.get_by_role("link", name="The images nearest to a given one").click()
    expect(page.locator(".answer .card").first).to_be_visible()
    editor.press("x")
    page.reload()
    page.get_by_role("link", name="MATCH (half").click()
    expect(editor).to_have_value("MATCH (half")


def test_empty_and_error_states_speak_the_pages_language(page, head):
    nothing = quote(json.dumps({"label": ["none"]}))
    for route, words in {
        f"?where={nothing}": "No image passes these filters",
        "?page=9": "There is no such page",
        "?where={": "not valid JSON",
        f"?where={quote(json.dumps({'age': {'about': 3}}))}": "not understood",
        "nowhere": "There is no such view",
        "image/0123456789abcdef": "No image in the archive has the id",
        "image/nonsense": "not understood",
        "image/upload-0123456789abcdef.0": "Drop it on the page again",
        f"image/{head.id}?box=0,0,2,2": "too small",
        f"image/{head.id}?box=9,9,9,9": "The box is empty",
        f"search?like={head.id}&where={nothing}": "No other image matches",
        f"compare/0123456789abcdef?like={head.id}": "not among the results",
        "cypher?q=CREATE ()": "read-only here",
        "cypher?q=UNWIND [] AS n RETURN n": "No rows",
    }.items():
        page.visit(route)
        state = page.locator(".state", has_text=words).last
        expect(state).to_be_visible()
        assert not re.search(r"\w=|--\w|\[0-9|\(\w+, ", state.inner_text())


def test_an_error_pages_button_retries(page, head):
    lost = Network(page, "search").drop_requests()
    page.visit(f"search?like={head.id}")
    expect(page.get_by_text("The explorer does not answer")).to_be_visible()
    lost.hold()
    page.get_by_role("button", name="Try again").click()
    expect(page.get_by_text("Searching…")).to_be_visible()
    lost.mend()
    expect(page.locator(".card")).to_have_count(23)


def test_a_narrow_window_never_scrolls_sideways(page, head):
    page.set_viewport_size({"width": 400, "height": 800})
    views = {"": ".grid", f"image/{head.id}": ".strip", f"search?like={head.id}": ".verdicts", "cypher": ".editor"}
    for route, sign in views.items():
        page.visit(route)
        expect(page.locator(sign).first).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") <= 400
