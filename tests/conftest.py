from pathlib import Path

import pytest

from benchmarks.data import SHARED


@pytest.fixture(scope="session")
def data() -> Path:
    """The folder of real images. Tests that ask for it are skipped without it."""
    if not (SHARED / "data").is_dir():
        pytest.skip("the evaluation images are absent: set CBIR_SHARED")
    return SHARED / "data"
