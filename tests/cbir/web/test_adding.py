import threading
from concurrent.futures import ThreadPoolExecutor

from playwright.sync_api import expect

from tests import phantoms
from tests.processes import wait_until


def finished(client):
    wait_until(lambda: client.get("/api/adding").json()["state"] != "running")
    return client.get("/api/adding").json()


def test_an_empty_archive_is_filled_from_the_page_and_shows_names_as_text(archive, page, tmp_path):
    markup = "<img src=x onerror=alert(1)>"
    phantoms.write_png(tmp_path / "scans" / "<b>bold.png")
    (tmp_path / "scans" / "<i>notes.png").write_text("not a picture")
    (tmp_path / "labels.csv").write_text(f"path,label\nscans/<b>bold.png,{markup}\n")
    page.visit()
    expect(page.get_by_text("This archive is empty")).to_be_visible()
    page.locator("main").get_by_role("link", name="Add images").click()
    page.get_by_label("Folder").fill(str(tmp_path / "missing"))
    page.keyboard.press("Enter")
    expect(page.locator("main").get_by_role("alert")).to_contain_text("There is no file or folder")

    page.get_by_label("Folder").fill(str(tmp_path / "scans"))
    page.get_by_label("Table of labels").fill(str(tmp_path / "labels.csv"))
    page.keyboard.press("Enter")
    expect(page.get_by_text("Finished")).to_be_visible(timeout=300_000)  # The first add compiles.
    expect(page.get_by_role("progressbar")).to_have_js_property("position", 1)
    expect(page.locator(".figures li")).to_have_text(["1 added", "1 labelled", "1 skipped"])
    expect(page.locator(".skipped")).to_contain_text("<i>notes.png")

    page.get_by_role("link", name="Browse the collection").click()
    expect(page.locator(".caption span")).to_have_text([markup, "<b>bold.png"])
    page.locator(".card a").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("<b>bold.png")
    expect(page.get_by_text("The archive holds no other image")).to_be_visible()
    expect(page.locator("b, i, img[src=x]")).to_have_count(0)


def test_eight_clients_see_no_error_during_adding(archive, client, collection):
    archive.add(collection / "images" / "head0.png")
    first, over = archive.images()[0].id, threading.Event()

    def visit():
        replies = []
        while not (replies and over.is_set()):
            hits = client.post("/api/search", json={"like": [first]})
            paths = "/api/images", f"/api/images/{hits.json()[-1]['id']}/preview"
            replies += [hits, *map(client.get, paths)]
        return {reply.status_code for reply in replies}

    with ThreadPoolExecutor(8) as threads:
        visits = [threads.submit(visit) for _ in range(8)]
        try:
            client.post("/api/adding", json={"folder": str(collection / "images")})
            job = finished(client)
        finally:
            over.set()
    assert [each.result() for each in visits] == [{200}] * 8
    assert (job["state"], job["added"], job["unchanged"]) == ("done", 23, 1)


def test_one_folder_is_added_at_a_time_and_adding_can_be_stopped(archive, client, collection):
    asked = {"folder": str(collection / "images")}
    with archive._adding:  # Holds the job at its start.
        assert [client.post("/api/adding", json=asked).status_code for _ in range(2)] == [202, 409]
        client.delete("/api/adding")
    job = finished(client)
    assert job["state"] == "stopped"
    assert job["added"] == len(archive) < 24
