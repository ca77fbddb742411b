import numpy as np
import pytest

from cbir.methods.whole import framing

NOISE = np.random.default_rng(0).integers(0, 256, (40, 60), np.uint8)


def test_borders_of_any_colour_are_trimmed_one_inside_another():
    picture = np.pad(np.pad(NOISE, ((3, 0), (5, 9)), constant_values=90), ((10, 2), (0, 7)), constant_values=255)
    assert framing.trimmed(picture) == (5, 13, 65, 53)


@pytest.mark.parametrize("picture", [NOISE, np.zeros((50, 70), np.uint8), np.pad(np.full((30, 40), 255, np.uint8), 20)])
def test_a_picture_that_is_no_border_or_all_border_stays_whole(picture):
    assert framing.trimmed(picture) == (0, 0, *picture.shape[::-1])


def test_the_subject_follows_the_detail_past_a_label():
    picture = np.zeros((200, 250), np.uint8)
    picture[100:180, 120:240] = np.tile(NOISE, (2, 2))
    picture[5:8, 5:8] = 255
    assert framing.subject(picture) == pytest.approx((120, 100, 240, 180), abs=12)


def test_nothing_outside_a_frame_leaks_into_it():
    picture = np.pad(np.zeros((30, 30), np.uint8), 10, constant_values=255)
    assert not framing.resample(picture, (10, 10, 40, 40), 7, 7).any()
