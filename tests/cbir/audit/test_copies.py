import io

import numpy as np
import pytest
from PIL import Image, ImageOps
from scipy import ndimage

from benchmarks import audit as planted
from cbir.search.neighbours import EXACT_UP_TO, Neighbours
from tests import phantoms


def picture(seed, kind="chest"):
    return Image.fromarray(phantoms.draw(kind, seed)[0])


def grouped(images, **codes):
    return [group.tolist() for group in planted.groups([planted.describe(each) for each in images], **codes)]


@pytest.mark.parametrize("change", planted.CHANGES)
def test_a_copy_is_found_among_look_alikes(change):
    originals = [picture(seed) for seed in range(4)]
    assert grouped([*originals, planted.CHANGES[change](originals[1], np.random.default_rng(0))]) == [[1, 4]]


def test_a_change_in_one_small_part_is_another_acquisition():
    pixels, (left, top, right, bottom) = phantoms.draw("chest", 0)
    moved = pixels.copy()
    moved[top - 4 : bottom + 4, left - 4 : right + 4] = ndimage.grey_erosion(pixels, 5)[
        top - 4 : bottom + 4, left - 4 : right + 4
    ]
    file = io.BytesIO()
    ImageOps.mirror(Image.fromarray(pixels)).save(file, "JPEG", quality=40)
    assert grouped([Image.fromarray(pixels), Image.fromarray(moved), Image.open(file)]) == [[0, 2]]


def test_systole_is_no_copy_of_diastole(data):
    slices = [Image.open(path) for path in sorted((data / "heart/images").iterdir())[:40]]
    assert grouped(slices) == []


def test_the_same_pixels_are_grouped_even_when_blank_or_in_one_series():
    assert grouped([Image.new("L", (40, 40))] * 3, series=[1, 1, 0], digests=[7, 7, 2]) == [[0, 1]]


def test_the_slices_of_a_series_stay_apart_and_each_meets_its_own_copy():
    first, second = (np.asarray(picture(seed), float) for seed in (0, 1))
    slices = [Image.fromarray((first + (second - first) * step / 20).astype(np.uint8)) for step in range(4)]
    assert grouped(slices, series=[1] * 4) == []
    assert grouped(slices * 2, series=[1] * 4 + [2] * 4) == [[row, row + 4] for row in range(4)]
    assert grouped([*slices, slices[2]], series=[1] * 4 + [0]) == [[2, 4]]


def test_volumes_that_share_only_a_still_slice_are_no_copies():
    first, second = [picture(seed) for seed in range(4)], [picture(seed) for seed in (0, 5, 6, 7)]
    codes = [1] * 4 + [2] * 4
    assert grouped(first + second, series=codes, volumes=codes) == []
    assert len(grouped(first * 2, series=codes, volumes=codes)) == 4


def test_two_copies_of_a_volume_meet_in_every_slice_though_a_third_holds_only_some():
    sources = [picture(seed) for seed in range(12)]
    whole, again = ([each.rotate(angle, Image.Resampling.BILINEAR) for each in sources] for angle in (-2, 2))
    part = [sources[row] for row in (1, 3, 6, 8, 10)]
    codes = [1] * len(part) + [2] * len(whole) + [3] * len(again)
    found = grouped(part + whole + again, series=codes, volumes=codes)
    assert sorted(group[-2:] for group in found) == [[5 + row, 17 + row] for row in range(12)]
    assert sum(len(group) == 3 for group in found) == len(part)


def test_neighbours_in_a_large_set_are_nearly_the_exact_ones():
    random = np.random.default_rng(0)
    vectors = np.repeat(random.normal(size=(EXACT_UP_TO // 40, 16)), 50, axis=0)
    vectors = (vectors + random.normal(0, 0.4, vectors.shape)).astype(np.float32)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    families, queries = np.arange(len(vectors)) // 25 + 1, np.arange(0, len(vectors), 31)
    places, _ = Neighbours(vectors).others(vectors[queries], 5, [(families[queries], families)])
    cosines = np.where(families[queries, None] == families, -1, vectors[queries] @ vectors.T)
    assert (places == np.argsort(-cosines, axis=1)[:, :5]).mean() > 0.98


def test_a_second_exposure_is_no_copy_but_a_squashed_picture_is(data):
    first, second = (Image.open(data / f"radiographs/images/IMG000{n}.jpg").convert("L") for n in (1364, 1365))
    first, second = (image.point(lambda level: 255 * (level / 255) ** 1.5) for image in (first, second))
    assert grouped([first, second, first.resize((400, 300))]) == [[0, 2]]
