import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

import cbir
from tests import database, phantoms


def by_name(archive, root):
    return {os.path.relpath(image.path, root): (image.id, image.label) for image in archive.images()}


@pytest.fixture
def labelled(archive, tmp_path):
    """Three labelled files in `export`, of which two hold one picture."""
    for name, seed in (("a/1.png", 0), ("b/1.png", 0), ("b/2.png", 1)):
        phantoms.write_png(tmp_path / "export" / name, "bone", seed)
    (tmp_path / "labels.csv").write_text("path,label\na/1.png,one\nb/1.png,two\nb/2.png,three\n")
    assert archive.add(tmp_path / "export", labels=tmp_path / "labels.csv").labels.labelled == 3
    return by_name(archive, tmp_path / "export")


def test_adding_again_changes_nothing(archive, labelled, tmp_path):
    before = database.content(archive), archive.status()
    report = archive.add(tmp_path / "export", labels=tmp_path / "labels.csv")
    assert (report.added, report.unchanged, report.moved) == (0, 3, 0)
    assert (database.content(archive), archive.status()) == before
    assert database.half_images(archive) == 0


def test_a_moved_folder_keeps_its_ids_and_labels(archive, labelled, tmp_path):
    (tmp_path / "export").rename(tmp_path / "moved")
    assert archive.search(tmp_path / "export/b/2.png")[0].label == "three"  # The original is offline.
    shutil.copy(tmp_path / "moved/b/2.png", tmp_path / "moved/0 copy.png")
    report = archive.add(tmp_path / "moved")
    assert (report.added, report.moved, report.replaced) == (1, 3, [])
    now = by_name(archive, tmp_path / "moved")
    assert now.pop("0 copy.png")[1] is None
    assert now == labelled


def test_a_copied_folder_is_new_images(archive, labelled, tmp_path):
    assert archive.add(shutil.copytree(tmp_path / "export", tmp_path / "copy")).added == 3
    assert labelled.items() <= by_name(archive, tmp_path / "export").items()


def test_files_that_swap_names_keep_their_labels(archive, labelled, tmp_path):
    folder = tmp_path / "export/b"
    for old, new in (("1.png", "x"), ("2.png", "1.png"), ("x", "2.png")):
        (folder / old).rename(folder / new)
    report = archive.add(tmp_path / "export")
    assert (report.added, report.moved, report.replaced) == (0, 2, [])
    assert by_name(archive, tmp_path / "export")["b/1.png"] == labelled["b/2.png"]


def test_an_export_that_made_way_for_the_next_keeps_its_labels(archive, labelled, tmp_path):
    (tmp_path / "export").rename(tmp_path / "older")
    phantoms.write_png(tmp_path / "export/b/2.png", "head")
    report = archive.add([tmp_path / "export", tmp_path / "older"])
    assert (report.added, report.moved, report.replaced) == (1, 3, [])
    assert labelled.items() <= by_name(archive, tmp_path / "older").items()


def test_a_file_that_is_saved_again_or_damaged_loses_nothing(archive, labelled, tmp_path):
    Image.open(tmp_path / "export/b/2.png").copy().save(tmp_path / "export/b/2.png", compress_level=1)
    damaged = tmp_path / "export/a/1.png"
    damaged.write_bytes(damaged.read_bytes()[:2000])
    report = archive.add(tmp_path / "export")
    assert (report.added, report.replaced, [each.path for each in report.skipped]) == (0, [], [str(damaged)])
    assert by_name(archive, tmp_path / "export") == labelled


def test_unreadable_files_are_skipped_and_odd_pictures_are_stored(archive, tmp_path):
    (tmp_path / "report.pdf").write_bytes(b"%PDF-1.4")
    (tmp_path / "empty.png").touch()
    random = np.random.default_rng(0)
    for n, pixels in enumerate(
        [random.random((50, 50)) / 100, random.random((1, 2)), random.random((1, 900)), random.random((7, 3))]
    ):
        Image.fromarray((pixels * 255).astype("u1")).save(tmp_path / f"{n}.png")
    report = archive.add(tmp_path)
    assert (report.added, len(report.skipped)) == (4, 2)
    assert all(each.reason for each in report.skipped)
    for image in archive.images():
        for method in (None, "pattern", "subtree"):
            hits = archive.search(image.path, method=method)
            assert len(hits) == 4
            assert all(sum(part.share for part in hit.explain()) == pytest.approx(hit.score) for hit in hits)
        assert len(archive.search(image.id, box=(0, 0, image.width, image.height))) == 4


def test_every_turn_and_mirroring_gives_the_same_regions(archive, tmp_path):
    pixels = phantoms.draw("chest", 0)[0]
    turns = [(np.rot90(side, n), flip, n) for flip, side in enumerate((pixels, pixels.T)) for n in range(4)]
    for turned, flip, n in turns:
        Image.fromarray(turned).save(tmp_path / f"{flip}{n}.png")
    archive.add(tmp_path)
    seen = set()
    for image, (_, flip, n) in zip(archive.images(), turns, strict=True):
        regions = archive.hierarchy(image.id)
        masks = (np.rot90(regions.mask(r), -n) for r in range(len(regions)))
        edges = archive.cypher("MATCH (:Region {image: $id})-[e:NEIGHBOR]->() RETURN count(e) AS n", {"id": image.id})
        seen.add((frozenset((mask.T if flip else mask).tobytes() for mask in masks), edges[0]["n"]))
        assert archive.search(image.path, method="subtree")[-1].score > 0.97
    assert len(seen) == 1


def test_regions_keep_their_mean_in_hounsfield_units(archive, tmp_path):
    pixels = np.zeros((64, 64))
    pixels[16:40, 16:40] = 1040
    archive.add(phantoms.write_dicom(tmp_path / "ct.dcm", pixels, RescaleSlope=1, RescaleIntercept=-1000))
    regions = archive.regions(archive.images()[0].id)
    for region in regions:
        assert region.mean == pytest.approx(pixels[region.mask()].mean() - 1000, abs=0.01)
    assert max(region.mean for region in regions) == pytest.approx(40, abs=1)


def test_slices_headers_and_patterns_choose_what_is_added(archive, tmp_path):
    for n in range(9):
        tags = {"SeriesInstanceUID": "1.2", "InstanceNumber": 9 - n}
        phantoms.write_dicom(tmp_path / f"ct/{n}", phantoms.draw("head", n)[0], **tags)
    phantoms.write_dicom(tmp_path / "loop", np.stack([phantoms.draw("chest", n)[0] for n in range(20)]), Modality="MR")
    phantoms.write_png(tmp_path / "scouts/a.png")
    choice = {"slices": 3, "exclude": "scouts"}
    estimate = cbir.estimate(tmp_path, **choice)
    assert (estimate.images, estimate.modalities, estimate.left_out) == (6, {"CT": 3, "MR": 3}, 23)
    archive.add(tmp_path, **choice)
    chosen = [(os.path.relpath(image.path, tmp_path).replace(os.sep, "/"), image.frame) for image in archive.images()]
    assert chosen == [("ct/1", 0), ("ct/4", 0), ("ct/7", 0), ("loop", 3), ("loop", 10), ("loop", 16)]
    assert archive.add(tmp_path, where={"modality": "MR"}).added == 17
    assert [hit.frame for hit in archive.search(tmp_path / "loop", frame=12)][:1] == [12]
    assert [len(archive.search(tmp_path / "loop", frame=0, per_series=n)) for n in (1, 2, None)] == [2, 4, 10]
    with pytest.raises(cbir.InputError, match="known keys"):
        archive.add(tmp_path, where={"modalty": "MR"})


@pytest.mark.parametrize("sources", [None, np.zeros((9, 9))])
def test_what_is_no_path_is_refused(archive, sources):
    with pytest.raises(cbir.InputError, match="paths"):
        archive.add(sources)


def test_a_bad_table_is_refused_before_any_work(archive, tmp_path):
    (tmp_path / "t.csv").write_text("diagnosis,age\nx,3\n")
    with pytest.raises(cbir.InputError, match="path"):
        archive.add(phantoms.write_png(tmp_path / "a.png"), labels=tmp_path / "t.csv")
    assert len(archive) == 0


def test_a_script_needs_no_main_guard(archive, location, tmp_path):
    phantoms.write_png(tmp_path / "in/a.png")
    lines = ["import cbir, multiprocessing", "multiprocessing.set_start_method('spawn')", "print('top')"]
    (tmp_path / "script.py").write_text("\n".join([*lines, f"print(cbir.open({location!r}).add('in').added)"]))
    done = subprocess.run([sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True)
    assert (done.stdout.split(), done.stderr) == (["top", "1"], "")
