import shutil

import numpy as np
import pytest

import cbir
from cbir.store.column_file import ColumnFile
from tests import phantoms


@pytest.mark.parametrize("seed", range(5))
def test_a_column_file_behaves_as_an_array(tmp_path, seed):
    random = np.random.default_rng(seed)
    writer, reader, model = ColumnFile(tmp_path / "a"), ColumnFile(tmp_path / "a"), np.zeros((0, 2, 3), "i2")
    for _ in range(12):
        rows = random.integers(1, 99, (random.integers(1, 2000), 2, 3), "i2")
        writer.extend(len(model), rows)
        model = np.concatenate([model, rows])
        erased = random.choice(len(model), 3)
        writer.erase(erased)
        model[erased] = 0
        assert reader.filled() == len(model)
        np.testing.assert_array_equal(reader.rows(len(model)), model)


def test_another_openers_changes_show_at_once(archive, location, tmp_path):
    """Any run of adds and removals, by either of two Archives or by Cypher, against a plain set."""
    random, stored = np.random.default_rng(0), set()
    files = [phantoms.write_png(tmp_path / f"{n}.png", "bone", n) for n in range(5)]
    with cbir.open(location) as other:
        for _ in range(25):
            file = files[random.integers(len(files))]
            if str(file) not in stored:
                archive.add(file)
            else:
                (archive, other)[random.integers(2)].remove(path=file)
            stored ^= {str(file)}
            for method in (None, "pattern", "subtree"):
                assert {hit.path for hit in other.search(files[0], method=method)} == stored


def test_an_image_that_cypher_deleted_is_not_found(archive, tmp_path):
    files = [phantoms.write_png(tmp_path / f"{n}.png", "bone", n) for n in range(2)]
    archive.add(files)
    gone = archive.search(files[0])[0].id
    archive.cypher(
        """MATCH (i:Image {id: $id})-[:DATA]->(d), (r:Region {image: $id}) DETACH DELETE i, d, r""",
        {"id": gone},
        write=True,
    )
    assert [hit.path for hit in archive.search(files[0])] == [str(files[1])]


def test_the_cache_can_be_deleted_and_holds_nothing_that_was_removed(archive, tmp_path):
    if not archive.folder:
        pytest.skip("an outside server's cache is temporary")
    files = [phantoms.write_png(tmp_path / f"{n}.png", "head", n) for n in range(3)]
    archive.add(files[:2])
    shutil.rmtree(archive.folder / "cache")
    archive.add(files[2])
    assert len(archive.search(files[0])) == 3

    def cached(vector):
        return any(vector.tobytes() in file.read_bytes() for file in (archive.folder / "cache").rglob("*.rows"))

    row = archive.cypher("MATCH (i:Image {path: $p})-->(d:ImageData) RETURN d.vector AS v", {"p": str(files[1])})[0]
    vector = np.array(row["v"], np.float32)
    assert cached(vector)
    archive.remove(path=files[1])
    assert not cached(vector)
