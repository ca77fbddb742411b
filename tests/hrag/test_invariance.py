"""Turning, mirroring or moving a picture does the same to its regions."""

import numpy as np
import pytest
from PIL import Image

import hrag

TURNS = [lambda a, k=k, flip=flip: np.rot90(a[::flip], k) for flip in (1, -1) for k in range(4)]


def picture(kind, colour=False):
    """Smooth waves with noise, a flat bar, and a part that is its own mirror image."""
    random = np.random.default_rng(0)
    y, x = np.indices((27, 38))
    image = np.sin(x / 4)[..., None] * np.cos(y / 3)[..., None] + random.normal(0, 0.1, (27, 38, 3))
    image[:, 28:] = image[:, 27:17:-1]
    image[4:12, 3:15] = 1.5
    image = (image - image.min()) / np.ptp(image)
    image = image if colour else image[..., 0]
    return (image - 0.3).astype(kind) if kind[0] == "f" else (image * np.iinfo(kind).max).astype(kind)


def fingerprint(tree, marks):
    """Random marks that travel with the pixels add up to a name for each region."""
    names = tree.sums(marks)
    return set(zip(names.tolist(), names[tree.parent].tolist(), tree.iteration.tolist(), strict=True))


def assert_invariant(image, make):
    marks = np.random.default_rng(1).integers(0, 2**40, image.shape[:2])
    expected = fingerprint(make(image), marks)
    for turn in TURNS[1:]:
        assert fingerprint(make(turn(image)), turn(marks)) == expected


@pytest.mark.parametrize("kind", ["u1", "u2", "f4", "f8"])
@pytest.mark.parametrize("criterion", ["mean", "ward", "boundary"])
@pytest.mark.parametrize("features", ["grey", "colour", "blobworld", "relief"])
def test_every_region_of_every_iteration_turns_with_the_image(features, criterion, kind):
    for leaves in "pixels", "basins":
        image = picture(kind, features == "colour")
        assert_invariant(image, lambda turned, leaves=leaves: hrag.build(turned, features, criterion, leaves=leaves))


def test_so_does_an_image_large_enough_to_be_fetched_ahead():
    image, marks = np.random.default_rng(0).integers(0, 2**14, (2, 560, 540))
    assert fingerprint(hrag.build(image.T), marks.T) == fingerprint(hrag.build(image), marks)


@pytest.mark.parametrize("count", [2, 7, 40])
def test_pruning_keeps_or_drops_the_twins_of_a_symmetric_image_together(count):
    quarter = picture("u1")[:20, :20]
    quarter = np.minimum(quarter, quarter.T)
    image = np.block([[quarter, quarter[:, ::-1]], [quarter[::-1], quarter[::-1, ::-1]]])
    assert_invariant(image, lambda turned: hrag.anatomy(turned, count))
    assert_invariant(image, lambda turned: hrag.build(turned, "relief", "ward").strongest(count)[0])


def assert_same_numbers(image):
    regions = hrag.anatomy(image)
    for turn in TURNS[1:]:
        turned = hrag.anatomy(turn(image))
        assert np.array_equal(turned.labels, turn(regions.labels))
        for name in "parent", "iteration", "strength":
            assert np.array_equal(getattr(turned, name), getattr(regions, name))


def test_stored_regions_keep_their_numbers():
    assert_same_numbers(picture("u1"))


@pytest.mark.parametrize("folder", ["radiographs", "mixed", "heart"])
def test_real_images_keep_their_regions(data, folder):
    for path in sorted((data / folder / "images").iterdir())[:150:30]:
        image = Image.open(path).convert("L")
        image.thumbnail((256, 256))
        assert_invariant(np.asarray(image), hrag.anatomy)
    assert_invariant(np.asarray(image), lambda turned: hrag.build(turned, "blobworld"))


@pytest.mark.parametrize("criterion", ["mean", "ward", "boundary"])
@pytest.mark.parametrize("features", ["grey", "blobworld"])
def test_an_object_moved_on_a_flat_background_keeps_its_regions(features, criterion):
    thing = picture("u1")[:16, 10:30]
    found = []
    for top, left in (35, 35), (51, 42):
        image = np.full((105, 100), 20, np.uint8)
        image[top : top + 16, left : left + 20] = thing
        marks = np.roll(np.random.default_rng(0).integers(0, 2**40, image.shape), (top, left), (0, 1))
        found.append(fingerprint(hrag.build(image, features, criterion), marks))
    assert found[0] == found[1]
