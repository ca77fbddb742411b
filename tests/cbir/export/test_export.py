import csv
import json
import os

import networkx
import numpy as np
import pytest
from PIL import Image

import cbir
from cbir.store.pictures import exporting

NOTE = '=HYPERLINK("x") <b>&\x01\r\né'
TWO = {"group": "chest-0"}


@pytest.fixture(scope="module")
def noted(filled):
    """With links, and with what an analyst or a table may have added."""
    filled.link(23)
    filled.cypher(
        """MATCH (i:Image) SET i.pathology = $note, i.filename = i.path, i.seen = date('2024-02-29'), i.`a "b"` = true
        WITH i MATCH (i)-[:ROOT]->(r) SET r.age = 0.5""",
        {"note": NOTE},
        write=True,
    )
    return filled


def table(file):
    with file.open(encoding="utf-8", newline="") as text:
        return list(csv.DictReader(text))


def relationships(archive):
    first, second = images = archive.images(TWO)
    expected = {(first.id, "SIMILAR", second.id), (second.id, "SIMILAR", first.id)}
    for image in images:
        expected |= {
            (r.father, "SON", r.id) if r.father else (image.id, "ROOT", r.id) for r in archive.regions(image.id)
        }
        pairs = archive.hierarchy(image.id).neighbor_pairs()
        expected |= {(f"{image.id}:{a}", "NEIGHBOR", f"{image.id}:{b}") for a, b in pairs}
    return sorted(expected)


def test_graphml_holds_the_graph(noted, tmp_path, monkeypatch):
    monkeypatch.setattr(exporting, "_BATCH", 1)
    assert noted.export(tmp_path / "out.graphml", where=TWO) == 2
    graph = networkx.read_graphml(tmp_path / "out.graphml")
    assert sorted((a, kind, b) for a, b, kind in graph.edges(data="type")) == relationships(noted)
    first, second = noted.images(TWO)
    assert graph.edges[first.id, second.id]["rank"] >= 1
    node = graph.nodes[first.id]
    assert (node["labels"], node["width"], node["spacing_x"], node['a "b"']) == (":Image", 300, 0.8, True)
    assert (node["pathology"], node["seen"], node["age"]) == (NOTE.replace("\x01", "\ufffd"), "2024-02-29", first.age)
    for region in noted.regions(first.id):
        node = graph.nodes[region.id]
        assert node | {"id": region.id, "features": json.loads(node["features"])} == region.properties | {
            "labels": ":Region"
        }


def test_csv_holds_the_graph_and_no_formula(noted, tmp_path):
    noted.export(tmp_path / "out", where=TWO)
    images, regions, edges = (
        table(tmp_path / "out" / f"{name}.csv") for name in ("images", "regions", "relationships")
    )
    stored = noted.images(TWO)
    assert [(row["id"], row["pathology"], row["seen"]) for row in images] == [
        (i.id, f"'{NOTE}", "2024-02-29") for i in stored
    ]
    expected = [(region.id, region.mean) for image in stored for region in noted.regions(image.id)]
    assert [(row["id"], float(row["mean"])) for row in regions] == expected
    assert sorted((row["source"], row["type"], row["target"]) for row in edges) == relationships(noted)
    noted.export(tmp_path / "images.csv", where=TWO)
    assert table(tmp_path / "images.csv") == images


def test_masks_are_those_of_the_regions(noted, tmp_path):
    noted.export(tmp_path, "masks", where=TWO)
    rows = table(tmp_path / "masks.csv")
    regions = [region for image in noted.images(TWO) for region in noted.regions(image.id)]
    assert [row["id"] for row in rows] == [region.id for region in regions]
    for row, region in list(zip(rows, regions, strict=True))[::9]:
        labels = np.asarray(Image.open(tmp_path / row["file"]))
        assert np.array_equal((labels >= int(row["first"])) & (labels <= int(row["last"])), region.mask())


@pytest.mark.parametrize("format", ["graphml", "csv", "masks"])
def test_paths_appear_only_on_request_and_files_are_private(noted, collection, tmp_path, format):
    for paths in False, True:
        folder = tmp_path / str(paths)
        noted.export(folder / "out", format, where=TWO, paths=paths)
        content = b"".join(file.read_bytes() for file in folder.rglob("*") if file.is_file())
        assert (collection.name.encode() in content, b"chest0" in content) == (paths, paths)
        assert os.name != "posix" or not any(file.stat().st_mode & 0o077 for file in folder.rglob("*"))


def test_nothing_is_overwritten_unasked(noted, tmp_path):
    for name in "images.csv", "mine.txt":
        (tmp_path / name).write_text("mine")
    for target in tmp_path, tmp_path / "images.csv":
        with pytest.raises(cbir.InputError, match="overwrite"):
            noted.export(target, where=TWO)
    with pytest.raises(cbir.InputError, match="this export is a file"):
        noted.export(tmp_path, "graphml", overwrite=True)
    assert {file.read_text() for file in tmp_path.iterdir()} == {"mine"}
    noted.export(tmp_path, where=TWO, overwrite=True)
    assert (len(table(tmp_path / "images.csv")), (tmp_path / "mine.txt").read_text()) == (2, "mine")


def test_an_interrupted_export_leaves_nothing(noted, tmp_path, monkeypatch):
    monkeypatch.setattr(exporting, "edges", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        noted.export(tmp_path / "out", where=TWO)
    assert list(tmp_path.iterdir()) == []


def test_no_images_give_an_empty_graph(noted, tmp_path):
    assert noted.export(tmp_path / "out.graphml", where={"label": "none"}) == 0
    assert len(networkx.read_graphml(tmp_path / "out.graphml")) == 0


def test_an_unknown_format_is_refused(noted, tmp_path):
    with pytest.raises(cbir.InputError, match="graphml, csv or masks"):
        noted.export(tmp_path / "out.xlsx")
