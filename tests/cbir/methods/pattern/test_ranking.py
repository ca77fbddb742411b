import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from benchmarks.memory import HeldPool, best_first
from benchmarks.patterns import held
from cbir.errors import InputError
from cbir.methods.contract import Example, Mark
from cbir.methods.pattern import ranking as pattern
from cbir.settings import Settings


def textures(settings):
    """Three pictures of each of three grains."""
    random = np.random.default_rng(0)
    fields = [gaussian_filter(random.normal(size=(200, 200)), grain) for grain in np.repeat([0.7, 2, 6], 3)]
    return [held((128 + 40 * field / field.std()).clip(0, 255).astype(np.uint8), settings) for field in fields]


def test_transport_finds_the_query_and_then_its_kind(monkeypatch):
    monkeypatch.setattr(pattern, "TRANSPORTED", 5)
    images = textures(Settings())
    rows = best_first(pattern.rank([Example(images[4])], [], HeldPool(images), "transport"))
    assert (len(rows), rows[0], set(rows[:3])) == (5, 4, {3, 4, 5})


def test_examples_are_averaged_and_counter_examples_push_down():
    images = textures(Settings())
    pool, fine, coarse = HeldPool(images), Example(images[0]), Example(images[8])
    first, second = (pattern.rank([each], [], pool).scores for each in (fine, coarse))
    np.testing.assert_allclose(pattern.rank([fine, coarse], [], pool).scores, (first + second) / 2)
    against = pattern.rank([fine], [coarse], pool).scores
    assert (against[:3] == first[:3]).all()
    assert (against[6:] < first[6:]).all()


@pytest.mark.parametrize("coupling", ["all", "transport"])
@pytest.mark.parametrize("settings", [Settings(), Settings(clusters="auto", window=24)])
def test_the_explanation_adds_up_to_the_score(settings, coupling):
    query, found = textures(settings)[:2]
    parts = pattern.explain(Example(query), Example(found), settings=settings, coupling=coupling)
    (score,) = pattern.rank([Example(query)], [], HeldPool([found]), coupling).scores
    assert sum(part.weight for part in parts) == pytest.approx(score)
    for left, top, right, bottom in [box for part in parts for box in (part.query_box, part.box)]:
        assert 0 <= left < right <= 1
        assert 0 <= top < bottom <= 1


def test_a_mark_is_refused():
    images = textures(Settings())
    with pytest.raises(InputError, match="whole image"):
        pattern.rank([Example(images[0], Mark((0, 0, 0.5, 0.5)))], [], HeldPool(images))
