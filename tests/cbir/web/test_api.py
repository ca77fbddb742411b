import csv
import io
import json
import re
from pathlib import Path

import numpy as np
import pytest

import cbir
from cbir.web import uploads
from cbir.web.routes import cypher
from tests import phantoms

pytestmark = pytest.mark.usefixtures("filled")


@pytest.fixture(scope="module")
def head(filled):
    return filled.images({"label": "head"})[0]


def grid(encoded):
    return np.repeat(encoded["values"], encoded["lengths"]).reshape(encoded["height"], encoded["width"])


def ranking(hits):
    described = [hit if isinstance(hit, dict) else hit.to_dict() for hit in hits]
    assert described
    return [(hit["id"], hit["score"], hit["box"] and tuple(hit["box"])) for hit in described]


def test_pages_are_filtered_and_counted(client, filled):
    where = {"label": ["head", "bone"], "age": {"min": 40}}
    page = client.get("/api/images", params={"where": json.dumps(where), "offset": 3, "limit": 5}).json()
    assert page == {"total": 12, "images": [image.to_dict() for image in filled.images(where)[3:8]]}
    assert "split" in client.get("/api/keys").json()
    assert client.get("/api/values?key=split").json() == [["train", 18], ["test", 6]]
    assert client.get("/api/status").json()["images"] == 24


def test_an_image_comes_with_its_preview_and_its_whole_graph(client, filled, head):
    tree, sent = filled.hierarchy(head.id), client.get(f"/api/images/{head.id}/regions").json()
    assert np.array_equal(grid(sent["labels"]), tree.labels)
    assert (sent["parent"], sent["neighbors"]) == (tree.parent.tolist(), tree.neighbor_pairs().tolist())
    assert np.allclose(sent["properties"]["area"], tree.area / tree.area[0])
    assert np.array_equal(grid(client.get(f"/api/images/{head.id}/regions/3").json()), tree.mask(3))
    assert client.get(f"/api/images/{head.id}/preview").content == filled.preview(head.id)


@pytest.mark.parametrize(
    "options", [{}, {"method": "pattern"}, {"method": "subtree"}, {"where": {"label": "bone"}, "other_patients": True}]
)
def test_a_search_is_the_archives(client, filled, head, options):
    hits = client.post("/api/search", json={"like": [head.id], "k": 5, **options}).json()
    assert ranking(hits) == ranking(filled.search(head.id, 5, **options))
    assert "parts" not in hits[0]


def test_marks_counter_examples_outlines_and_parts(client, filled, head):
    bone, box, other_box = filled.images({"label": "bone"})[0], phantoms.draw("head", 0)[1], phantoms.draw("bone", 0)[1]
    asked = {"like": [{"id": head.id, "box": box}], "unlike": [{"id": bone.id, "box": other_box}], "k": 3}
    hits = client.post("/api/search", json=asked | {"outlines": True, "explain": True}).json()
    expected = filled.search(head.id, 3, box=box, unlike=[cbir.Query(bone.id, box=other_box)])
    assert ranking(hits) == ranking(expected)
    assert np.array_equal(grid(hits[1]["outline"]), expected[1].working_mask)
    assert sum(part["share"] for part in hits[1]["parts"]) == pytest.approx(hits[1]["score"])
    again = client.post("/api/search", json=asked | {"where": {"id": hits[1]["id"]}}).json()
    assert ranking(again) == ranking(hits[1:2])


def test_an_upload_is_viewed_and_searched_but_not_added(client, filled, tmp_path):
    (pixels, box), other = phantoms.draw("head", 40), phantoms.draw("bone", 40)[0]
    file = phantoms.write_dicom(tmp_path / "cine.dcm", np.stack([other, pixels]), PatientName="Secret^Name")
    sent = client.post("/api/uploads", content=file.read_bytes())
    assert sent.json()["frames"] == 2 and "Secret" not in sent.text
    second = sent.json()["id"].replace(".0", ".1")
    assert client.get(f"/api/images/{second}/preview").content.startswith(b"\xff\xd8")
    assert len(client.get(f"/api/images/{second}/regions").json()["parent"]) > 10
    hits = client.post("/api/search", json={"like": [{"id": second, "box": box}]}).json()
    assert ranking(hits) == ranking(filled.search(file, frame=1, box=box))
    at_once = client.post("/api/search/file?frame=1&k=4", content=file.read_bytes()).json()
    assert ranking(at_once) == ranking(filled.search(file, 4, frame=1))
    assert client.get(f"/api/images/{second.replace('.1', '.2')}").status_code == 404
    assert len(filled) == 24


def test_the_upload_used_longest_ago_is_forgotten(client, head, monkeypatch):
    content = Path(head.path).read_bytes()
    monkeypatch.setattr(uploads, "KEPT_BYTES", 2 * len(content))
    first, second = (client.post("/api/uploads", content=content).json()["id"] for _ in range(2))
    client.get(f"/api/images/{first}")
    client.post("/api/uploads", content=content)
    assert [client.get(f"/api/images/{each}").status_code for each in (first, second)] == [200, 404]


def test_an_export_has_paths_only_on_request(client, filled, head):
    def exported(**options):
        text = client.post("/api/search/export", json={"like": [head.id], "k": 3, **options}).text
        return list(csv.DictReader(io.StringIO(text)))

    assert [row["id"] for row in exported()] == [hit.id for hit in filled.search(head.id, 3)]
    assert "path" not in exported()[0]
    assert exported(paths=True)[0]["path"] == head.path


def test_cypher_describes_the_images_that_it_names(client, head):
    query = "MATCH (:Image {id: $id})-[:ROOT]->(r) RETURN r, 0.0 / 0.0 AS nan, date('2020-01-02') AS day"
    answer = client.post("/api/cypher", json={"query": query, "parameters": {"id": head.id}}).json()
    ((region, *rest),) = answer["rows"]
    assert (answer["columns"], region["id"], rest) == (["r", "nan", "day"], f"{head.id}:0", [None, "2020-01-02"])
    assert answer["images"] == {head.id: head.to_dict()}


def test_cypher_is_read_only_and_limited(client, filled, monkeypatch):
    def ask(query):
        return client.post("/api/cypher", json={"query": query})

    assert "read-only" in ask("MATCH (i:Image) SET i.label = 'lost'").json()["detail"]
    assert filled.count({"label": "lost"}) == 0
    endless = ask("UNWIND range(1, 100000) AS a UNWIND range(1, 100000) AS b RETURN a, b")
    assert endless.json()["truncated"] and len(endless.json()["rows"]) == cypher.MAX_ROWS
    assert endless.elapsed.total_seconds() < cypher.SECONDS
    monkeypatch.setattr(cypher, "MAX_BYTES", 100)
    assert "larger than" in ask("RETURN range(1, 1000)").json()["detail"]
    monkeypatch.setattr(cypher, "SECONDS", 0.2)
    assert "stopped" in ask("UNWIND range(1, 100000) AS a UNWIND range(1, 100000) AS b RETURN sum(a % b)").text


def test_the_cookbook_asks_about_the_given_region(client, head):
    recipes = {each["name"]: each for each in client.get("/api/cookbook", params={"about": f"{head.id}:4"}).json()}
    assert len(recipes) >= 15
    assert (
        client.post("/api/cypher", json={"query": recipes["subtree"]["query"]}).json()["rows"][0][0]["id"]
        == f"{head.id}:4"
    )


@pytest.mark.parametrize(
    ("request_line", "body", "status"),
    [
        ("GET /api/images/0123456789abcdef", None, 404),
        ("GET /api/images/ID/regions/9999", None, 404),
        ("GET /api/images?where={", None, 422),
        ("GET /api/images?where=[1]", None, 400),
        ('GET /api/images?where={"colour":1}', None, 400),
        ("GET /api/images?offset=-1", None, 422),
        ("GET /api/images?limit=100000", None, 422),
        ("GET /api/values?key=colour", None, 400),
        ("POST /api/search", "{", 422),
        ("POST /api/search", '{"like": []}', 400),
        ("POST /api/search", '{"like": ["ID"], "k": 0}', 422),
        ("POST /api/search", '{"like": ["ID"], "k": 1000, "explain": true}', 400),
        ("POST /api/search", '{"like": [{"id": "ID", "box": [0, 0, 9000, 9000]}]}', 400),
        ("POST /api/search", '{"like": [{"id": "ID", "box": [0, 0, NaN, 90]}]}', 422),
        ("POST /api/search", '{"like": [{"id": "ID", "region": -1}]}', 400),
        ("POST /api/search", '{"like": ["upload-0123456789abcdef.0"]}', 404),
        ("POST /api/search/file", "no picture", 400),
        ("POST /api/uploads", "", 400),
        ("POST /api/cypher", '{"query": "MATCH ("}', 400),
        ("POST /api/cypher", '{"query": "RETURN $n", "parameters": {"n": 100000000000000000000}}', 400),
        ("POST /api/adding", '{"folder": ""}', 422),
    ],
)
def test_bad_input_gets_one_line(client, head, request_line, body, status):
    method, path = request_line.replace("ID", head.id).split()
    headers = {"content-type": "application/json"}
    reply = client.request(method, path, content=body and body.replace("ID", head.id), headers=headers)
    assert reply.status_code == status
    assert len(reply.json()["detail"].splitlines()) == 1


def test_the_manual_lists_every_route(client):
    paths = client.get("/openapi.json").json()["paths"]
    manual = (Path(__file__).parents[3] / "docs" / "web-api.md").read_text()
    routes = {f"{method.upper()} {path}" for path, methods in paths.items() for method in methods}
    assert routes == set(re.findall(r"^\| `([A-Z]+ /[^`]*)`", manual, re.MULTILINE))
