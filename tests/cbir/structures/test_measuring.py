"""Masks and their measures, against geometry."""

import io

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis.extra.numpy import array_shapes, arrays
from PIL import Image
from scipy import ndimage, special

from cbir.images import Turn
from cbir.structures import anatomy, measuring
from cbir.structures.masks import Mask
from cbir.structures.pixels import PicturePixels


def ellipse(long, short, angle, spacing):
    y, x = (np.indices((260, 260)) - 129.7) * np.reshape(spacing, (2, 1, 1))
    along, across = x * np.cos(angle) + y * np.sin(angle), y * np.cos(angle) - x * np.sin(angle)
    return (along / long) ** 2 + (across / short) ** 2 < 1


@settings(max_examples=60, derandomize=True, deadline=None)
@given(arrays(bool, array_shapes(min_dims=2, max_dims=3, max_side=9)))
def test_a_mask_comes_back_from_its_planes(array):
    for axis in [None] if array.ndim == 2 else range(3):
        assert np.array_equal(Mask.from_planes(Mask.of(array).planes(axis), array.shape, axis).array(), array)
    other = np.roll(array, 2, 0)
    assert np.array_equal(Mask.union([Mask.of(array), Mask.of(other)]).array(), array | other)
    if array.ndim == 2:
        assert np.array_equal(measuring._without_holes(array), ndimage.binary_fill_holes(array))


@pytest.mark.parametrize("spacing", [(1, 1), (0.5, 0.5), (0.5, 1.1)])
@pytest.mark.parametrize("angle", [0, 0.3, np.pi / 4, 1.4])
def test_an_ellipse_is_measured_without_bias(spacing, angle):
    mask = Mask.of(ellipse(60, 30, angle, spacing))
    assert measuring.perimeter(mask.pixels, spacing) == pytest.approx(4 * 60 * special.ellipe(0.75), rel=0.01)
    form = measuring.form(mask, spacing)
    assert (form["elongation"], form["compactness"]) == pytest.approx((2, 0.8), rel=0.01)


def test_the_perimeter_counts_holes_and_straight_sides():
    ring = ellipse(80, 80, 0, (1, 1)) & ~ellipse(40, 40, 0, (1, 1))
    assert measuring.perimeter(ring, (1, 1)) == pytest.approx(2 * np.pi * 120, rel=0.01)
    assert measuring.perimeter(np.ones((100, 150), bool), (1, 1)) == pytest.approx(500, rel=0.025)


def test_a_ball_is_compact_whatever_its_voxels():
    z, y, x = (np.indices((15, 61, 61)) - np.reshape((7, 30, 30), (3, 1, 1, 1))) * np.reshape((4, 1, 1), (3, 1, 1, 1))
    form = measuring.form(Mask.of(x**2 + y**2 + z**2 < 25**2), (4, 1, 1))
    assert (form["elongation"], form["compactness"]) == pytest.approx((1, 1), abs=0.04)


@pytest.mark.parametrize("turn", ["+0+1", "+1-0"])
def test_a_mask_goes_to_the_preview_and_back_without_bias(turn):
    mask = np.kron(ellipse(150, 60, 0.5, (1, 1))[60:, :], np.ones((3, 3), bool))
    mask, turn = ndimage.gaussian_filter(mask.astype(float), 3) > 0.5, Turn.parse(turn)
    preview = io.BytesIO()
    Image.new("L", turn.order((170, 221))[::-1]).save(preview, "JPEG")
    pixels = PicturePixels("", mask.shape, None, turn, preview.getvalue(), b"", b"")
    back = pixels.to_file(pixels.from_file(Mask.of(mask))).array()
    assert back.sum() == pytest.approx(mask.sum(), rel=0.002)
    assert np.count_nonzero(back != mask) < 0.005 * mask.sum()


def test_relations():
    boxes = {"wall": np.s_[2:12, 2:12], "cavity": np.s_[4:10, 4:10], "dot": np.s_[6:8, 6:8]}
    boxes |= {"beside": np.s_[2:6, 12:16], "corner": np.s_[12:14, 0:2], "far": np.s_[17:, 17:]}
    masks = {name: np.zeros((20, 20), bool) for name in boxes}
    for name, box in boxes.items():
        masks[name][box] = True
    masks["wall"] &= ~masks["cavity"]
    assert set(measuring.relations({name: Mask.of(mask) for name, mask in masks.items()}, None)) == {
        ("INSIDE", "cavity", "wall", 1),
        ("TOUCHES", "cavity", "wall", 1),
        ("INSIDE", "dot", "cavity", 1),
        ("INSIDE", "dot", "wall", 1),
        ("TOUCHES", "beside", "wall", 0.25),
    }
    core = ellipse(50, 50, 0, (1, 1))
    thin = {"core": Mask.of(core), "rim": Mask.of(ellipse(54, 54, 0, (1, 1)) & ~core)}
    assert {each[:3] for each in measuring.relations(thin, None)} == {
        ("INSIDE", "core", "rim"),
        ("TOUCHES", "rim", "core"),
    }


@pytest.mark.parametrize(
    ("name", "code", "wholes"),
    [
        ("liver", "10200004", ()),
        ("Left Ventricle", "87878005", ("heart",)),
        ("myocardium", None, ("heart",)),
        ("kidney_left", None, ("kidney",)),
        ("anterior", None, ()),
        ("tooth_11", None, ()),
    ],
)
def test_common_names_are_recognised(name, code, wholes):
    *_, concept = anatomy.recognised(name)
    assert (concept.name, concept.code, concept.part_of) == (name, code, wholes)
