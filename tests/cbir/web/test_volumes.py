"""Volumes and turned pictures, in Chromium."""

import io
import json
import re

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from cbir.boxes import overlap
from tests import bodies, browsers, phantoms, scans
from tests.browsers import expect_cards, on_screen, parameter, settle
from tests.database import empty

SHAPE = (12, 40, 48)
BALL = (0.625, 0.35)
"""Across and down an axial slice."""


def on_its_side(array):
    return np.ascontiguousarray(array.T[:, ::-1])


@pytest.fixture(scope="module")
def stored(_shared, tmp_path_factory):
    """A series, a NIfTI file whose middle is blank, a sagittal series, and a picture that lies on its side."""
    folder = tmp_path_factory.mktemp("volumes")
    scans.write_series(folder / "series", scans.body(SHAPE)[0])
    gapped = scans.body(SHAPE, 1)[0]
    gapped[5:7] = 0
    scans.write_nifti(folder / "gapped.nii.gz", gapped, order=(1, 2, 0))
    bodies.write_series(folder / "sagittal", scans.body(SHAPE, 2)[0], uid="1.9", directions=(0, -1, 0, 0, 0, 1))
    tags = {"Modality": "MR", "ImageOrientationPatient": [0, -1, 0, 1, 0, 0], "PatientID": "turned"}
    phantoms.write_dicom(folder / "side.dcm", on_its_side(phantoms.draw("chest", 0)[0]), **tags)
    empty(_shared)
    _shared.add(folder, progress=False)
    yield _shared
    empty(_shared)


def volume(archive, name):
    return next(each for each in archive.volumes() if name in each.path.rsplit("volumes", 1)[1])


def painted(page):
    """The large picture's greys, at 32 by 32."""
    script = """(canvas) => {
        const small = new OffscreenCanvas(32, 32).getContext("2d");
        small.drawImage(canvas, 0, 0, 32, 32);
        return [...small.getImageData(0, 0, 32, 32).data].filter((_, n) => n % 4 === 0);
    }"""
    return np.reshape(page.locator(".stage canvas").evaluate(script), (32, 32))


def likeness(page, grey):
    return np.corrcoef(painted(page).ravel(), np.asarray(Image.fromarray(grey).resize((32, 32))).ravel())[0, 1]


def test_a_volume_is_one_card_and_scrolls_in_three_planes_with_no_request(page, stored):
    series = volume(stored, "series")
    grey = series.voxels().grey
    page.visit()
    expect(page.get_by_role("heading", level=1)).to_have_text("3 volumes and 1 image")
    page.locator(f"[data-id='{series.id}'] a").click()
    expect(page.locator("output.slice")).to_have_text("7 of 12")
    expect(page.locator(".strip .picture.loaded")).to_have_count(2)
    settle(page)
    page.requests.clear()
    page.mouse.move(*on_screen(page, 0.5, 0.5))
    page.mouse.wheel(0, -100)
    expect(page.locator("output.slice")).to_have_text("8 of 12")
    assert likeness(page, grey[7]) > 0.95
    for key in "ArrowDown", "PageDown":
        page.keyboard.press(key)
    assert likeness(page, grey[1]) > 0.95 > likeness(page, grey[7])
    for key, cut in {"2": grey[::-1, 20], "3": grey[::-1, :, 24]}.items():
        page.keyboard.press(key)
        assert likeness(page, cut) > 0.9
    assert [url for url in page.requests if not url.startswith("data:") and "/api/state" not in url] == []

    page.visit(f"image/{volume(stored, 'gapped').id}")
    expect(page.get_by_role("heading", level=1)).to_have_text("gapped.nii.gz")
    assert np.ptp(painted(page)) > 100


@pytest.mark.parametrize("name", ["series", "gapped", "sagittal"])
def test_a_slice_of_the_voxels_lies_as_its_preview_does(client, stored, name):
    chosen = volume(stored, name)
    sent, grey = client.get(f"/api/images/{chosen.id}/voxels").json(), chosen.voxels().grey
    for level in 3, 8:
        cut = grey.take(level, sent["axis"])[:: -1 if sent["axis"] else 1]
        preview = Image.open(io.BytesIO(stored.preview(sent["slices"][level]))).convert("L").resize(cut.shape[::-1])
        assert np.corrcoef(cut.ravel(), np.asarray(preview).ravel())[0, 1] > 0.97


def test_a_click_marks_the_3d_region_which_follows_the_slices_and_is_searched(page, stored):
    series = volume(stored, "series")
    page.visit(f"image/{series.id}?at=7,20,24")
    settle(page)
    page.mouse.click(*on_screen(page, 30.5 / 48, 14.5 / 40))
    meant = stored.region_at(series.id, (7, 14, 30))
    assert f"{series.id}:{parameter(page, 'region')}" == meant.id
    assert bodies.dice(meant.mask(), scans.body(SHAPE)[1]) > 0.7
    expect(page.locator(".scene path.marked")).to_have_count(3)
    expect_cards(page, [hit.id for hit in stored.search(meant, 5) if hit.id != series.id])
    page.keyboard.press("PageDown")
    expect(page.locator(".stage path.marked")).to_have_count(0)
    page.locator(".card a").first.click()
    expect(page.locator(".compare path.marked")).to_have_count(2)


def test_a_dropped_series_is_one_query(page, stored, tmp_path):
    folder = scans.write_series(tmp_path / "new", scans.body(SHAPE, 3)[0], SeriesInstanceUID="1.7")
    (folder / "notes.txt").write_text("no picture")
    page.visit("cypher")
    settle(page)
    browsers.drop(page, *folder.iterdir())
    expect(page.locator("output.slice")).to_have_text("7 of 12")
    expect_cards(page, [hit.id for hit in stored.search(folder)])
    page.locator(".card a").first.click()
    expect(page.locator(".compare .picture.loaded")).to_have_count(2)
    expect(page.get_by_text("Slices that were paired")).to_be_visible()
    page.go_back()
    settle(page)
    browsers.drag(page, (0.5, 0.2, 0.75, 0.5))
    expect(page.get_by_label("Frame")).to_have_value("6")
    expect_cards(page, [hit.id for hit in stored.search(folder / "993.dcm", 5, box=(24, 8, 36, 20))])


def test_a_dropped_folder_is_one_query_under_its_name(page, stored, tmp_path):
    scans.write_series(tmp_path / "case 7" / "DICOM", scans.body(SHAPE, 3)[0], SeriesInstanceUID="1.7")
    page.visit("add")
    settle(page)
    session = page.context.new_cdp_session(page)
    dragged = {"items": [], "files": [str(tmp_path / "case 7")], "dragOperationsMask": 1}
    for step in "dragEnter", *["dragOver"] * 3, "drop":
        session.send("Input.dispatchDragEvent", {"type": step, "x": 600, "y": 500, "data": dragged})
    expect(page.get_by_role("heading", level=1)).to_have_text("case 7")
    expect(page.locator("output.slice")).to_have_text("7 of 12")


def test_another_slice_takes_a_bad_ones_place(page, stored):
    series = volume(stored, "series")
    page.visit(f"search?like={volume(stored, 'gapped').images[3].id}")
    settle(page)
    slices = {image.id for image in series.images}
    (bad,) = slices & set(browsers.shown_ids(page))
    page.locator(f"[data-id='{bad}']").get_by_role("button", name="Bad").click()
    expect(page.locator(f"[data-id='{bad}']")).to_have_count(0)
    assert len(slices & set(browsers.shown_ids(page))) == 1


def test_a_slice_is_painted_carried_and_saved_on_the_grid_of_its_file(page, stored):
    gapped = volume(stored, "gapped")
    page.visit(f"image/{gapped.id}?at=8,20,24")
    settle(page)
    for key in "dp":
        page.keyboard.press(key)
    turns = np.linspace(0, 2 * np.pi, 13)
    browsers.stroke(page, *(on_screen(page, BALL[0] + 0.1 * np.cos(t), BALL[1] + 0.12 * np.sin(t)) for t in turns))
    for key in "fc":
        page.keyboard.press(key)
    expect(page.get_by_role("button", name="Carry through")).to_be_visible()
    page.get_by_label("Name").fill("ball")
    page.keyboard.press("Enter")
    expect(page.get_by_role("button", name="Find it everywhere")).to_be_visible()
    (saved,) = stored.structures("ball")
    mask, ball = saved.mask(), scans.body(SHAPE)[1].transpose(1, 2, 0)
    assert (saved.source, saved.model_labelled) == ("drawn", True)
    assert bodies.dice(mask[..., 8], ball[..., 8]) > 0.8 and mask[..., 7].any()

    page.visit("cypher?q=MATCH (v:Volume)-[:HAS]->(s) RETURN v, s")
    expect(page.locator("td .picture.loaded")).to_have_count(2)
    assert browsers.covered(page, "td path.marked", [BALL]) == [True]
    page.locator(".depicted").last.click()
    expect(page.locator(".scene path.marked")).to_have_count(3)


def test_marks_and_outlines_on_a_turned_picture_are_on_its_files_grid(page, stored):
    (side,) = stored.images({"in_volume": None})
    left, top, right, bottom = box = phantoms.draw("chest", 0)[1]
    upright = np.zeros((phantoms.HEIGHT, phantoms.WIDTH), bool)
    upright[top:bottom, left:right] = True
    rows, columns = np.nonzero(in_file := on_its_side(upright))
    shown = np.divide(box, (phantoms.WIDTH, phantoms.HEIGHT) * 2)
    centre = ((shown[:2] + shown[2:]) / 2).tolist()
    page.visit(f"image/{side.id}")
    settle(page)
    page.mouse.click(*on_screen(page, *centre))
    assert f"{side.id}:{parameter(page, 'region')}" == stored.region_at(side.id, (columns.mean(), rows.mean())).id
    browsers.drag(page, shown.tolist())
    wanted = columns.min(), rows.min(), columns.max() + 1, rows.max() + 1
    assert overlap(json.loads(f"[{parameter(page, 'box')}]"), wanted) > 0.85
    assert browsers.covered(page, ".stage path.marked", [centre, centre[::-1]]) == [True, False]

    for key in "dx":
        page.keyboard.press(key)
    browsers.drag(page, shown.tolist())
    page.get_by_label("Name").fill("square")
    page.keyboard.press("Enter")
    expect(page.locator(".readout")).to_have_text(re.compile("^square"))
    assert bodies.dice(stored.structures("square")[0].mask(), in_file) > 0.9
    assert browsers.covered(page, ".stage path.marked", [centre]) == [True]
