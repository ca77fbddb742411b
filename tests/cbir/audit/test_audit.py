import json
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

import cbir
from cbir.cli import cbir as command
from tests import database, phantoms

HOSTILE = "</script><img src=x>"


@pytest.fixture(scope="module")
def faulty(filled, tmp_path_factory):
    """The collection, and one of each fault."""
    folder = tmp_path_factory.mktemp("faults")
    head, bone, chest = (phantoms.draw(kind, seed)[0] for kind, seed in (("head", 0), ("bone", 30), ("chest", 31)))
    blank, (y, x) = np.zeros_like(head), np.indices(head.shape)
    blank[20:40, 20:50] = 200
    faults = {
        "copy": (head[17:-17, 21:-21], "head,,test"),
        "turned": (np.rot90(bone), ",,"),
        "inverted": (255 - chest, ",,"),
        "blank": (blank, ",,"),
        "faint": (phantoms.draw("head", 34)[0] // 32 + 100, ",,"),
        "rings": (127 + 120 * np.sin(np.hypot(y - 100, x - 90) / 9), ",,"),
        "wrong": (phantoms.draw("bone", 32)[0], f"{HOSTILE},,"),
        "bare": (phantoms.draw("head", 33)[0], ",bone-0,test"),
    }
    for name, (pixels, _) in faults.items():
        Image.fromarray(pixels.astype(np.uint8)).save(folder / f"{name}.png")
    rows = "".join(f"{name}.png,{cells}\n" for name, (_, cells) in faults.items())
    (folder / "labels.csv").write_text("path,label,group,split\n" + rows)
    before = [image.id for image in filled.images()]
    filled.add(folder, labels=folder / "labels.csv")
    yield filled
    database.empty(filled, keep=before)


@pytest.fixture(scope="module")
def report(faulty):
    return faulty.audit()


def name(finding):
    return Path(finding.path).stem


def test_each_fault_is_found(report):
    (leak,) = report.leaks
    assert ([Path(path).stem for path in leak.paths], leak.splits) == (["head0", "copy"], ["test", "train"])
    assert [group.ids for group in report.duplicates] == [leak.ids]
    assert [each.splits for each in report.split_patients] == [{"test": 1, "train": 2}]
    kinds = {"blank": "blank", "faint": "blank", "turned": "turned", "inverted": "inverted", "rings": "other"}
    assert {name(each): each.kind for each in report.outliers} == kinds
    assert [(name(each), each.suggested) for each in report.suspects] == [("wrong", "bone")]
    sure = {name(each): each.label for each in report.suggestions if each.confidence > 0.7}
    assert (sure["bare"], len(report.suggestions), "rings" in sure) == ("head", 6, False)


def test_the_map_keeps_kinds_together(report):
    points, labels = np.column_stack([report.map.x, report.map.y]), np.array(report.map.values["label"])
    known = np.isin(labels, phantoms.KINDS)
    nearest = np.linalg.norm(points[known, None] - points[known], axis=2).argsort(axis=1)[:, 1]
    assert (labels[known][nearest] == labels[known]).all()


def test_the_report_is_one_private_file_that_names_no_path(report, faulty, tmp_path):
    page = tmp_path / "report.html"
    done = CliRunner().invoke(
        command, ["audit", str(page), "--json", "--archive", str(faulty.folder or faulty.address.uri)]
    )
    assert json.loads(done.stdout)["outliers"] == report.to_dict()["outliers"]
    text = page.read_text("utf-8")
    assert report.outliers[0].id in text
    assert not any(secret in text for secret in ("faults0", "blank.png", HOSTILE, "://"))
    report.save(page, paths=True)
    assert "blank.png" in page.read_text("utf-8")
    page.write_text("mine")
    with pytest.raises(cbir.InputError, match="exists"):
        report.save(page)


def test_decisions_are_stored_only_on_request(report, faulty):
    (bare,) = [each for each in report.suggestions if name(each) == "bare"]
    (wrong,), (copies,) = report.suspects, report.copies
    assert faulty.image(bare.id).label is None
    assert faulty.accept_findings([bare, wrong.key, copies]) == 3
    image = faulty.image(bare.id)
    assert (image.label, image.label_source, image.label_confidence) == ("head", "model", bare.confidence)
    assert (faulty.image(wrong.id).former_label, faulty.image(copies.ids[1]).copy_of) == (HOSTILE, copies.ids[0])
    assert faulty.evaluate(methods=["default"], queries=2).images == 25
    faulty.set_value(bare.id, "label", "skull")
    faulty.accept_findings(bare)
    assert (faulty.image(bare.id).label, faulty.count({"label_source": "model"})) == ("skull", 1)

    faulty.dismiss_findings([copies, *report.split_patients, *report.outliers])
    faulty.dismiss_findings(report.outliers[0], undo=True)
    later = faulty.audit()
    assert (later.copies, later.split_patients, len(later.outliers)) == ([], [], 1)
    for wrong_one in "nonsense", report.outliers[0], "suspect:0123456789abcdef:x":
        with pytest.raises(cbir.InputError):
            faulty.accept_findings(wrong_one)


@pytest.mark.parametrize("count", [0, 1, 2])
def test_a_tiny_collection(faulty, tmp_path, count):
    found = faulty.audit(where={"id": [image.id for image in faulty.images(limit=count)]})
    found.save(tmp_path / "report.html")
    assert (found.images, len(found.map.x), found.outliers, found.suspects) == (count, count, [], [])
