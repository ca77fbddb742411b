import numpy as np
import pytest

import hrag


def best_overlap(regions, truth):
    return regions.overlaps(truth).max()


@pytest.mark.parametrize("noise", [0, 8])
def test_bright_and_dark_objects_inside_a_body_are_regions(noise):
    y, x = np.indices((256, 256))
    body, bright, dark = (
        np.hypot(y - 128, x - 128) < 115,
        np.hypot(y - 90, x - 90) < 25,
        np.hypot(y - 160, x / 2 - 75) < 20,
    )
    image = 20 + 80 * body + 120 * bright - 60 * dark + np.random.default_rng(0).normal(0, noise, y.shape)
    regions = hrag.anatomy(image.clip(0, 255).astype(np.uint8), 48)
    assert len(regions) <= 48
    assert min(best_overlap(regions, truth) for truth in (bright, dark)) > 0.85


def test_a_dark_lesion_in_speckle_is_a_region():
    y, x = np.indices((200, 256))
    lesion = np.hypot(y - 90, (x - 140) / 1.5) < 24
    image = np.random.default_rng(0).rayleigh((70 - y / 8) * np.where(lesion, 0.5, 1))
    assert best_overlap(hrag.anatomy(image.clip(0, 255).astype(np.uint8)), lesion) > 0.75


def test_a_blank_picture_is_one_region():
    assert len(hrag.anatomy(np.full((100, 80), 7, np.uint8))) == 1


def test_regions_fit_the_ventricles(data):
    from benchmarks import hierarchy_quality as quality

    folder = data / "heart"
    scores = quality.protocol.score_hierarchy(folder, lambda path: quality.masks(folder, hrag.anatomy, path))
    assert min(scores.values()) > 0.72
