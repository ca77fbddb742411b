import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

import hrag


@pytest.mark.parametrize("shape", [(70, 90), (12, 30, 26)])
def test_the_click_map_is_what_each_click_gives(shape):
    random = np.random.default_rng(0)
    grey = (128 + 1000 * gaussian_filter(random.normal(size=shape), 3)).clip(0, 255).astype(np.uint8)
    regions = hrag.anatomy(grey, spacing=(2, 1, 1) if grey.ndim == 3 else None)
    chosen, indices = hrag.click_map(regions, grey), random.integers(shape, size=(60, len(shape)))
    assert len(np.unique(chosen)) > 3
    assert chosen[tuple(indices.T)].tolist() == [hrag.region_at(regions, grey, index) for index in indices]
