from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

import cbir
from tests import phantoms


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
    archive.remove(path=tmp_path / "b.png")
    assert names(archive.duplicates()) == [near]
    with pytest.raises(cbir.InputError, match="known keys"):
        archive.duplicates(across="fold")


def test_an_empty_archive_has_nothing_to_curate(archive, tmp_path):
    assert (archive.duplicates(), archive.link(), archive.export(tmp_path / "out")) == ([], 0, 0)
    assert [len(each) for each in archive.vectors()] == [0, 0]
    with pytest.raises(cbir.InputError, match="label"):
        archive.evaluate()
