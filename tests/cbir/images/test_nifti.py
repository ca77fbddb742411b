import gzip
import io
import itertools

import nibabel
import numpy as np
import pytest

from cbir.errors import UnreadableError
from cbir.images import from_array, inspect
from cbir.images.arrays import slicing


def file_of(image):
    return io.BytesIO(gzip.compress(image.to_bytes()))


@pytest.mark.parametrize(
    ("shape", "sizes", "plane", "view", "spacing"),
    [
        ((6, 7, 8), (1, 1.25, 1), "axial", lambda ras: ras[::-1, ::-1].transpose(2, 1, 0), (1, 1.25)),
        ((6, 5, 8), (1, 4, 1), "coronal", lambda ras: ras[::-1, :, ::-1].transpose(1, 2, 0), (1, 1)),
        ((2, 9, 8), (2, 2, 2), "sagittal", lambda ras: ras[:, ::-1, ::-1].transpose(0, 2, 1), (2, 2)),
    ],
)
def test_all_48_ways_to_store_a_volume_give_the_same_slices(read, monkeypatch, shape, sizes, plane, view, spacing):
    monkeypatch.setattr(slicing, "_SLAB_BYTES", 300)
    ras = np.random.default_rng(0).integers(-1000, 1000, shape).astype("i2")
    expected = [from_array(pixels).digest for pixels in view(ras)]
    image = nibabel.Nifti1Image(ras, np.diag([*sizes, 1]))
    for order, signs in itertools.product(itertools.permutations(range(3)), itertools.product((1, -1), repeat=3)):
        pictures = read(file_of(image.as_reoriented(np.c_[order, signs])))
        assert [picture.digest for picture in pictures] in (expected, expected[::-1])
        assert (pictures[0].metadata["plane"], pictures[0].spacing) == (plane, spacing)


@pytest.mark.parametrize("kind", [nibabel.Nifti1Image, nibabel.Nifti2Image])
@pytest.mark.parametrize("order", "<>")
def test_volumes_follow_each_other(read, kind, order):
    voxels = np.random.default_rng(0).normal(size=(6, 7, 3, 2)).astype("f4")
    pictures = read(file_of(kind(voxels, np.diag([-1, -1, 1, 1]), kind.header_class(endianness=order))))
    assert np.array_equal([picture.values for picture in pictures], voxels.T.reshape(6, 7, 6))


def test_scaling_units_and_colour(grey, read):
    image = nibabel.Nifti1Image(grey.T, np.diag([-500, -500, 1, 1]))
    image.header.set_slope_inter(-2, 10)
    image.header.set_xyzt_units("micron")
    (picture,) = read(file_of(image))
    assert np.array_equal(picture.values, 10 - 2.0 * grey)
    assert np.array_equal(picture.grey, ~grey)
    assert picture.spacing == (0.5, 0.5)
    colour = np.dstack([grey, ~grey, grey // 2])
    packed = colour.view([(name, "u1") for name in "RGB"])[..., 0].T
    assert read(file_of(nibabel.Nifti1Image(packed, image.affine)))[0].digest == from_array(colour).digest


@pytest.mark.parametrize(
    ("shape", "magic", "reason"),
    [((30_000, 30_000, 2), "n+1", "limit"), ((64, 64, 64, 1000), "n+1", "limit"), ((4, 4, 4), "ni1", "pair")],
)
def test_refusals_need_only_the_header(shape, magic, reason):
    header = nibabel.Nifti1Header()
    header.set_data_shape(shape)
    header["magic"] = magic
    with pytest.raises(UnreadableError, match=reason):
        inspect(io.BytesIO(header.binaryblock))
