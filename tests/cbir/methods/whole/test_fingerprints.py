import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

import cbir.images
from benchmarks.signature_copies import CHANGES
from cbir.methods.whole.fingerprints import COPY, agreements, fingerprint


def clouds(seed):
    return cbir.images.from_array(ndimage.gaussian_filter(np.random.default_rng(seed).random((200, 240)), 2)).grey


def agreement(one, other):
    return agreements(fingerprint(one), fingerprint(other)[None])[0]


@pytest.mark.parametrize("way", range(16))
def test_every_turn_mirroring_and_inversion_agrees_fully(way):
    grey = clouds(0)
    copy = np.rot90(grey[::-1] if way & 4 else grey, way)
    assert agreement(grey, ~copy if way & 8 else copy) > 0.99


@pytest.mark.parametrize("name", CHANGES)
def test_a_changed_copy_agrees_with_its_original_alone(name):
    column = np.stack([fingerprint(clouds(seed)) for seed in range(10)])
    copy = CHANGES[name](Image.fromarray(clouds(3)), np.random.default_rng(0))
    found = agreements(fingerprint(cbir.images.from_array(np.asarray(copy)).grey), column)
    assert np.flatnonzero(found).tolist() == [3]


def test_the_agreement_is_the_correlation_of_the_bits():
    random = np.random.default_rng(0)
    bits = random.integers(0, 2, (4, 1, 256), np.uint8)
    for share in (0, 0.05, 0.15, 0.3):
        flipped = random.random(bits.shape) < share
        ours, theirs = (np.packbits(np.repeat(each, 3, axis=1)).view(np.int8) for each in (bits, bits ^ flipped))
        expected = 1 - 2 * flipped.mean()
        assert agreements(ours, theirs[None])[0] == pytest.approx(expected if expected >= COPY else 0)


def test_symmetry_alone_makes_no_copy_and_hides_none():
    one, other = (np.pad(clouds(seed)[:100, :120], ((0, 100), (0, 120)), "symmetric") for seed in (1, 2))
    assert agreement(one, other) == 0
    assert agreement(one, ~one.T) > 0.99


def test_a_blank_picture_has_no_copies():
    blank = np.zeros((30, 30), np.uint8)
    assert agreement(blank, blank) == agreement(blank, clouds(0)) == agreement(clouds(0), blank) == 0
