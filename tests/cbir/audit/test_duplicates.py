from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

import cbir
from tests import database, phantoms, scans


def cloud(seed):
    smooth = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(160, 200)), 6)
    return np.interp(smooth, (smooth.min(), smooth.max()), (0, 255)).astype(np.uint8)


def names(groups):
    return [({Path(image.path).stem for image in group.images}, group.exact) for group in groups]


def test_copies_are_grouped_and_leaks_found(archive, tmp_path):
    pictures = {
        "a.png": (cloud(0), "train"),
        "a-turned.png": (np.rot90(cloud(0)), "train"),
        "a-inverted.jpg": (255 - cloud(0), "test"),
        "b.png": (cloud(1), "train"),
        "b-again.png": (cloud(1), "train"),
        "c.png": (cloud(2), "test"),
    }
    for name, (pixels, _) in pictures.items():
        Image.fromarray(pixels).save(tmp_path / name)
    phantoms.write_dicom(tmp_path / "series.dcm", np.stack([np.roll(cloud(3), n, axis=1) for n in range(4)]))
    table = tmp_path / "labels.csv"
    table.write_text("path,split\n" + "".join(f"{name},{split}\n" for name, (_, split) in pictures.items()))
    archive.add(tmp_path, labels=table)

    near, exact = ({"a", "a-turned", "a-inverted"}, False), ({"b", "b-again"}, True)
    assert names(archive.duplicates()) == [near, exact]
    assert names(archive.duplicates(across="split")) == [near]
    assert str(archive.duplicates()[1]).startswith("2 exact copies: ")
    assert archive.duplicates(where={"split": "test"}) == []
    database.empty(archive, keep=[image.id for image in archive.images() if not image.path.endswith("b.png")])
    assert names(archive.duplicates()) == [near]
    with pytest.raises(cbir.InputError, match="known keys"):
        archive.duplicates(across="fold")


def test_an_empty_archive_has_nothing_to_curate(archive, tmp_path):
    assert (archive.duplicates(), archive.link(), archive.export(tmp_path / "out")) == ([], 0, 0)
    assert [len(each) for each in archive.vectors()] == [0, 0]
    with pytest.raises(cbir.InputError, match="label"):
        archive.evaluate()


def test_a_series_and_its_conversion_are_copies_and_one_query(archive, tmp_path):
    stacks = [np.stack([4 * cloud(10 * n + z)[::2, ::2].astype(np.uint16) for z in range(4)]) for n in range(3)]
    scans.write_series(tmp_path / "series", stacks[0])
    for name, stack in zip("abc", stacks, strict=True):
        scans.write_nifti(tmp_path / f"{name}.nii.gz", stack)
    table = tmp_path / "labels.csv"
    table.write_text(
        "path,label,split,group\nseries,x,train,p1\na.nii.gz,x,test,p1\nb.nii.gz,x,test,p2\nc.nii.gz,y,test,p3\n"
    )
    archive.add(tmp_path, labels=table)
    pair = {volume.id for volume in archive.volumes({"group": "p1"})}
    assert [(len(group.images), set(group.volumes)) for group in archive.duplicates("split")] == [(2, pair)] * 4
    report = archive.audit()
    assert [(set(each.ids), each.splits) for each in report.leaks] == [(pair, ["test", "train"])]
    assert (len(report.map.ids), len(report.split_patients)) == (4, 1)

    scored = archive.evaluate(k=1)
    assert (scored.images, scored.volumes, scored.queries, scored.groups) == (16, 4, 4, 3)
    firsts = [(each, archive.search(each.id, 1, other_patients=True)[0]) for each in archive.volumes()]
    assert scored.methods["default"].p_at_1.value == np.mean([query.label == hit.label for query, hit in firsts])
