from dataclasses import replace
from itertools import islice, pairwise

import numpy as np
import pytest

import cbir.images
import hrag
from benchmarks.memory import pictures
from benchmarks.signature_copies import held
from cbir.methods.contract import Example
from cbir.methods.whole.explanation import explain
from tests import phantoms


def drawn(kind, seed=0):
    return cbir.images.from_array(phantoms.draw(kind, seed)[0]).grey


def example(grey):
    return Example(replace(held(grey), regions=hrag.anatomy(grey)))


def test_an_explanation_pairs_a_few_disjoint_regions_at_like_places():
    query, found = example(drawn("chest")), example(drawn("chest", 1))
    pairs = explain(query, found)
    assert 2 <= len(pairs) <= 6
    assert min(pair.weight for pair in pairs) > 0
    assert sum(query.features.regions.mask(pair.query_region) for pair in pairs).max() == 1
    assert sum(found.features.regions.mask(pair.region) for pair in pairs).max() == 1
    assert pairs[0].box[1::2] == pytest.approx(pairs[0].query_box[1::2], abs=0.2)


def test_a_turned_and_inverted_copy_is_explained_by_the_same_regions():
    query = example(drawn("head"))
    turned = replace(query.features.regions, labels=np.rot90(query.features.regions.labels))
    found = Example(replace(held(~np.rot90(drawn("head"))), regions=turned))
    pairs = explain(query, found)
    assert len(pairs) > 1
    assert all(pair.region == pair.query_region for pair in pairs)


def test_a_blank_picture_is_explained_as_a_whole():
    blank, other = example(np.zeros((20, 20), np.uint8)), example(drawn("chest"))
    for query, found in [(blank, blank), (blank, other), (other, blank)]:
        [pair] = explain(query, found)
        assert (pair.query_box, pair.box, pair.region, pair.weight) == ((0, 0, 1, 1), (0, 0, 1, 1), 0, 1)


def test_left_pairs_with_left_in_real_chests(data):
    chests = [example(picture.grey) for _, picture in islice(pictures(data / "chest"), 15)]
    pairs = [pair for query, found in pairwise(chests) for pair in explain(query, found)]
    offsets = np.array([[np.mean(box[::2]) - 0.5 for box in (pair.query_box, pair.box)] for pair in pairs])
    lateral = offsets[np.abs(offsets).min(1) > 0.1]
    assert len(lateral) > 20
    assert np.mean(lateral.prod(1) > 0) > 0.9


def test_left_pairs_with_right_in_a_picture_that_faces_the_other_way():
    def lopsided(seed):
        return (drawn("chest", seed) * np.linspace(0.2, 1, 256)).astype(np.uint8)

    pairs = explain(example(lopsided(0)), example(lopsided(1)[:, ::-1].copy()))
    offsets = np.array([[np.mean(box[::2]) - 0.5 for box in (pair.query_box, pair.box)] for pair in pairs])
    assert offsets.prod(1).min() < -0.02
    assert offsets.prod(1).max() < 0.01
