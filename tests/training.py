"""Import `brief_training` in a module whose tests learn outlines, and they take a second and not five."""

import pytest

from cbir.outlining import adopting, borders, grafting, spotting


@pytest.fixture(scope="module", autouse=True)
def brief_training():
    with pytest.MonkeyPatch.context() as patch:
        for module in borders, spotting:
            patch.setattr(module, "_VARIANTS", {True: 18, False: 6})
            patch.setattr(module, "_ROWS", 20_000)
            patch.setattr(module, "_STEPS", 400)
        patch.setattr(adopting, "_TRIED", 2)
        patch.setattr(grafting, "_COUNT", {True: 5, False: 2})
        yield
