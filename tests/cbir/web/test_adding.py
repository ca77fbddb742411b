import codecs
import threading
from concurrent.futures import ThreadPoolExecutor

from playwright.sync_api import expect

from tests import browsers, phantoms
from tests.processes import wait_until


def finished(client):
    wait_until(lambda: client.get("/api/adding").json()["state"] != "running")
    return client.get("/api/adding").json()


def test_an_empty_archive_is_filled_from_the_page_and_the_whole_report_can_be_read(
    archive, page, tmp_path, monkeypatch
):
    markup, folder = "<img src=x onerror=alert(1)>", tmp_path / "my scans"
    for seed, name in enumerate(("<b>bold.png", "other.png")):
        phantoms.write_png(folder / name, seed=seed)
    for n in range(230):
        (folder / f"<i>{n}.png").write_text("not a picture")
    rows = [
        f"my scans/<b>bold.png,{markup}|Ödem,Jane Doe",
        "my scans/gone.png,x,John Roe",
        "my scans/lost.png,x,Al Poe",
    ]
    (tmp_path / "labels.csv").write_text("\n".join(["path,label,PatientName", *rows]), "utf-8")
    monkeypatch.setenv("HOME", str(tmp_path))
    page.visit()
    expect(page.get_by_text("This archive is empty")).to_be_visible()
    page.locator("main").get_by_role("link", name="Add images").click()
    page.get_by_label("Folder", exact=True).fill(str(tmp_path / "missing"))
    page.keyboard.press("Enter")
    expect(page.locator("main").get_by_role("alert")).to_contain_text("There is no file or folder")

    page.get_by_label("Folder", exact=True).fill(f'"{folder}" ')
    page.get_by_label("Table of labels").fill("~/labels.csv")
    page.keyboard.press("Enter")
    expect(page.get_by_text("Finished")).to_be_visible(timeout=300_000)  # The first add compiles.
    expect(page.locator(".figures li")).to_have_text(
        ["2 added", "1 labelled", "2 table rows not matched", "230 skipped"]
    )
    expect(page.locator("details", has_text="Skipped files").locator("li")).to_have_count(230)
    expect(page.locator(".report")).to_contain_text("Lines 3\u20134")
    expect(page.locator("details", has_text="Table columns")).to_contain_text("patientname")

    phantoms.write_png(folder / "other.png", "bone")
    (tmp_path / "labels.csv").write_text(f"path,label\nmy scans/<b>bold.png,{markup}|Erguß\n", "utf-8")
    page.keyboard.press("Enter")
    expect(page.locator(".figures")).to_contain_text("1 left its path")
    expect(page.locator(".figures")).to_contain_text("1 value changed")

    page.get_by_role("link", name="Browse the collection").click()
    expect(page.locator(".card").first.locator(".caption span")).to_have_text([f"{markup}, Erguß", "<b>bold.png"])
    expect(page.get_by_role("checkbox", name="Erguß")).to_be_visible()
    expect(page.locator("b, i, img[src=x]")).to_have_count(0)
    page.visit(f"search?like={archive.images()[1].id}")
    table = browsers.downloaded(page, "Export CSV")
    assert table.startswith(codecs.BOM_UTF8) and "|Erguß" in table.decode()


def test_every_view_and_tab_shows_an_add_and_catches_up_after_lost_polls(
    archive, page, new_tab, collection, monkeypatch
):
    go_on, add = threading.Event(), archive.add
    monkeypatch.setattr(archive, "add", lambda *given, **options: go_on.wait() and add(*given, **options))
    other = new_tab()
    other.visit()
    page.visit("add")
    page.get_by_label("Folder", exact=True).fill(str(collection / "images"))
    page.get_by_label("Table of labels").fill(str(collection / "labels.csv"))
    page.keyboard.press("Enter")
    try:
        expect(other.get_by_text("The first images are on their way")).to_be_visible()
        expect(other.locator(".bar .pill")).to_have_text("Adding")
        lost = browsers.Network(page, "(state|adding)").drop_requests()
        expect(page.locator("#notice")).to_contain_text("does not answer")
    finally:
        go_on.set()
    expect(other.locator("label", has_text="bone")).to_have_text("bone8")
    lost.mend()
    expect(page.get_by_text("Finished")).to_be_visible()
    expect(page.locator("#notice")).to_be_hidden()

    many = "MATCH (i:Image) SET i.code = [n IN range(0, 13) | 'c' + (14 * (i.serial % 24) + n)]"
    archive.cypher(many, write=True)
    other.get_by_label("Filter by").select_option("code")
    expect(other.locator("[data-facet=code]")).to_contain_text("236 more values")
    other.get_by_label("Search Code").fill("C99")
    other.get_by_role("checkbox", name="c99").check()
    expect(other.locator(".card")).to_have_count(1)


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


def test_one_folder_is_added_at_a_time_and_adding_can_be_stopped(archive, client, collection, monkeypatch):
    asked, go_on, add = {"folder": str(collection / "images")}, threading.Event(), archive.add
    monkeypatch.setattr(archive, "add", lambda *given, **options: go_on.wait() and add(*given, **options))
    statuses = [client.post("/api/adding", json=asked, headers={"idempotency-key": key}).status_code for key in "aab"]
    client.delete("/api/adding")
    go_on.set()
    assert statuses == [202, 202, 409]
    job = finished(client)
    assert job["state"] == "stopped"
    assert job["added"] == len(archive) < 24
