"""The audit, in Chromium."""

import shutil

import pytest
from playwright.sync_api import expect

from tests import browsers, phantoms
from tests.browsers import Network, settle
from tests.database import empty


@pytest.fixture(scope="module")
def faulty(_shared, collection, tmp_path_factory):
    """The collection with a copy, a head that is called a bone, and a bone with no label."""
    folder = tmp_path_factory.mktemp("faults")
    shutil.copy(collection / "images" / "bone0.png", folder / "copy.png")
    phantoms.write_png(folder / "new.png", "bone", 30)
    empty(_shared)
    _shared.add(collection / "images", labels=collection / "labels.csv", progress=False)
    _shared.add(folder, progress=False)
    _shared.set_value(_shared.images({"label": "head"})[0].id, "label", "bone")
    yield _shared
    empty(_shared)


def test_findings_are_judged_and_a_lasso_is_labelled_over_a_failing_network(page, client, faulty):
    page.visit("audit")
    page.get_by_role("button", name="Run the audit").click()
    expect(page.locator(".points")).to_be_visible(timeout=300_000)
    report = client.get("/api/audit").json()["report"]
    (suspect,), (copies,) = report["suspects"], report["copies"]

    lost = Network(page, "audit/verdicts").drop_answers()
    for tab, action in ("Copies", "Accept"), ("Suspects", "Dismiss"), ("Suggestions", "Accept"):
        page.get_by_role("button", name=tab).click()
        page.locator(".finding").first.get_by_role("button", name=action).click()
    lost.wait()
    page.reload()
    expect(page.locator(".finding").first).to_contain_text("Accepted")
    lost.mend()
    settle(page)
    suggested = faulty.image(report["suggestions"][0]["id"])
    assert (suggested.label, suggested.label_source) == ("bone", "model") and suggested.label_confidence > 0
    assert faulty.image(copies["ids"][1]).copy_of == copies["ids"][0]
    assert faulty.image(suspect["id"]).label == "bone"

    frame = page.locator(".points").bounding_box()
    corners = (0.005, 0.005), (0.5, 0.005), (0.5, 0.995), (0.005, 0.995)
    browsers.stroke(page, *((frame["x"] + x * frame["width"], frame["y"] + y * frame["height"]) for x, y in corners))
    left = [each for each, x in zip(report["map"]["ids"], report["map"]["x"], strict=True) if x < 0.5]
    browsers.expect_cards(page, left)
    asked = []
    page.on("dialog", lambda dialog: (asked.append(dialog.message), dialog.dismiss()))
    for key in "label", "side":
        page.get_by_label("Key", exact=True).fill(key)
        page.get_by_label("Value").fill("left")
        page.keyboard.press("Enter")
    page.get_by_label("Colour by").select_option("side")
    expect(page.locator(".key li").first).to_have_text(f"left{len(left)}")
    labelled = [image for image in faulty.images({"id": left}) if image.label]
    assert asked == [f"{len(labelled)} of these have another label. Replace it?"]
    assert ([image.id for image in faulty.images({"side": "left"})], faulty.count({"label": "left"})) == (left, 0)

    page.get_by_role("button", name="Run it again").click()
    expect(page.get_by_role("button", name="Suspects 0")).to_be_visible()
