import numpy as np
import pytest

import cbir
from tests import phantoms
from tests.processes import run


def test_a_model_that_cannot_be_loaded_changes_nothing(archive, tmp_path):
    before = archive.status()
    with pytest.raises(cbir.InputError):
        archive.use_deep(str(tmp_path))
    assert archive.status() == before


def test_an_existing_archive_gains_a_deep_model_with_its_originals_offline(archive, location, tmp_path):
    pytest.importorskip("transformers")
    files = [phantoms.write_png(tmp_path / f"{kind}.png", kind) for kind in ("bone", "chest", "head")]
    archive.add(files)
    archive.cypher("MATCH (i:Image) SET i.label = 'kept'", write=True)
    before, (_, plain) = archive.images(), archive.vectors()
    files[0].rename(tmp_path / "again.png")
    try:
        archive.use_deep()
        assert archive.images() == before
        (tmp_path / "again.png").rename(files[0])
        assert archive.add(phantoms.write_png(tmp_path / "again.png", "bone")).added == 1
        _, vectors = archive.vectors()
        assert vectors.shape[1] > plain.shape[1]
        np.testing.assert_allclose(vectors[3], vectors[0], atol=1e-4)
        assert archive.search(files[1], k=4)[-1].score == pytest.approx(
            (1 + (vectors @ vectors[1]).min()) / 2, abs=1e-4
        )
        searched = run("search", files[1], "--archive", location)
        assert (searched.returncode, searched.stderr) == (0, "")
    finally:
        archive.use_deep(None)
    np.testing.assert_array_equal(archive.vectors()[1][:3], plain)
