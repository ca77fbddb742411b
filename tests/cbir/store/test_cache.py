import shutil

import neo4j
import numpy as np
import pytest

import cbir
from cbir.store import arrays, graph
from cbir.store.caching.column_file import ColumnFile
from cbir.store.removing import removal
from tests import database, phantoms


@pytest.fixture
def files(tmp_path):
    return [phantoms.write_png(tmp_path / f"{n}.png", phantoms.KINDS[n % 3], n) for n in range(5)]


@pytest.fixture
def browser(archive):
    """Runs Cypher as the Browser does, behind the archive's back."""
    with neo4j.GraphDatabase.driver(archive.address.uri, auth=("neo4j", archive.address.password)) as driver:
        yield lambda query, parameters=None: driver.execute_query(query, parameters)


@pytest.fixture(params=["archive", "browser"])
def edit(request, archive):
    if request.param == "browser":
        return request.getfixturevalue("browser")
    return lambda query, parameters=None: archive.cypher(query, parameters, write=True)


def scores(archive, file):
    return [(hit.path, hit.score) for hit in archive.search(file)]


@pytest.mark.parametrize("seed", range(5))
def test_a_column_file_behaves_as_an_array(tmp_path, seed):
    random = np.random.default_rng(seed)
    writer, reader = ColumnFile(tmp_path / "a"), ColumnFile(tmp_path / "a")
    model, keys = np.zeros((9000, 2, 3), "i2"), np.zeros(9000, np.int64)
    for step in range(1, 10):
        rows = np.unique(random.integers(0, 1000 * step, 300))
        model[rows], keys[rows] = random.integers(1, 99, (len(rows), 2, 3)), random.integers(1, 2**56, len(rows))
        writer.put(rows, model[rows], keys[rows])
        writer.empty(rows[:3])
        model[rows[:3]] = keys[rows[:3]] = 0
        for file in (reader, writer):
            np.testing.assert_array_equal(file.keys(1000 * step), keys[: 1000 * step])
            np.testing.assert_array_equal(file.rows(1000 * step), model[: 1000 * step])


def test_no_changed_bit_of_a_column_file_goes_unnoticed(tmp_path):
    random, file = np.random.default_rng(0), ColumnFile(tmp_path / "a")
    values, keys = random.random((4, 6), np.float32), np.arange(1, 5)
    file.put(np.arange(4), values, keys)
    for path, length in ((tmp_path / "a.rows", 256 + values.nbytes), (tmp_path / "a.seals", 32)):
        whole = path.read_bytes()
        for place in range(length):
            with path.open("r+b") as damaged:
                damaged.write(
                    whole[:place] + bytes([whole[place] ^ 1 << random.integers(8)]) + whole[place + 1 : length]
                )
            reader = ColumnFile(tmp_path / "a")
            for row in np.flatnonzero(reader.keys(4) == keys):
                np.testing.assert_array_equal(reader.rows(4)[row], values[row])
        path.write_bytes(whole)


def test_another_openers_changes_show_at_once(archive, location, files):
    """Any run of adds and removals, by either of two Archives, against a plain set."""
    random, stored = np.random.default_rng(0), set()
    with cbir.open(location) as other:
        for _ in range(16):
            file = files[random.integers(len(files))]
            if str(file) not in stored:
                archive.add(file)
            else:
                store = (archive, other)[random.integers(2)]._store
                database.discard(store, removal.choose(store, (), file, None))
            stored ^= {str(file)}
            for method in (None, "pattern", "subtree"):
                assert {hit.path for hit in other.search(files[0], method=method)} == stored


@pytest.mark.parametrize("damage", ["deleted", "zeroed", "scrambled", "cut"])
def test_damage_to_the_cache_changes_no_answer(archive, location, files, damage):
    if not archive.folder:
        pytest.skip("an outside server's cache is temporary")
    archive.add(files)
    right, cache = scores(archive, files[0]), archive.folder / "cache"
    last = archive.images()[-1].row
    for path in sorted(cache.iterdir()) if damage != "deleted" else [None]:
        if path is None:
            shutil.rmtree(cache)
        elif damage == "cut":
            path.write_bytes(path.read_bytes()[:100])
        else:
            size = path.stat().st_size
            start = 256 + size // 4096 * (last % 4096) if path.suffix == ".rows" else max(0, size - 16)
            with path.open("r+b") as file:
                file.seek(start)
                file.write((b"\0" if damage == "zeroed" else b"\x3e") * min(4096, size - start))
        assert scores(archive, files[0]) == right
    with cbir.open(location) as other:
        assert scores(other, files[0]) == right


def test_a_cache_from_another_history_is_not_believed(archive, files, tmp_path):
    """As after a restore by other means: the same row, revision and counts, but another image."""
    if not archive.folder:
        pytest.skip("an outside server's cache is temporary")
    archive.add(files[0])
    before = archive.cypher("MATCH (a:Archive) RETURN properties(a) AS node")[0]
    archive.add(files[1])
    assert len(archive.search(files[1])) == 2
    shutil.copytree(archive.folder / "cache", tmp_path / "cache")
    database.empty(archive, keep=[archive.images()[0].id])
    archive._store.connection.rows("MATCH (a:Archive) SET a = $node", **before)
    archive.add(files[2])
    shutil.copytree(tmp_path / "cache", archive.folder / "cache", dirs_exist_ok=True)
    assert scores(archive, files[2])[0] == (str(files[2]), pytest.approx(1, abs=1e-3))
    assert scores(archive, files[1])[0][1] < 0.999


def test_features_that_are_rewritten_in_place_are_fetched_again(archive, files):
    archive.add(files)
    first, second = archive.images()[:2]
    vector = np.array(archive._store.cache.snapshot().column("signature")[first.row])

    def work(transaction):
        query = "MATCH (:Image {id: $id})-[:DATA]->(d) SET d.signature = $packed"
        transaction.run(query, id=second.id, packed=arrays.pack(vector))
        transaction.rewrote([second.row])

    graph.write(archive._store.connection, work)
    np.testing.assert_array_equal(archive._store.cache.snapshot().column("signature")[second.row], vector)


def test_what_a_detach_delete_leaves_is_cleared(archive, tmp_path, edit):
    draw = phantoms.draw
    files = [phantoms.write_dicom(tmp_path / f"{n}.dcm", draw("head", n)[0], PatientID=f"P-{n}") for n in range(2)]
    archive.add(files)
    gone, kept = (hit.id for hit in archive.search(files[0]))
    edit("CREATE (:Region {id: 'mine', image: 'mine'}), (:Patient {id: 'mine'})")
    edit("MATCH (i:Image {id: $id}) DETACH DELETE i", {"id": gone})
    assert [hit.id for hit in archive.search(files[0])] == [kept]
    assert len(archive.cypher("MATCH (n {id: 'mine'}) DELETE n RETURN 1", write=True)) == 2
    assert (database.half_images(archive), archive.status()["patients"]) == (0, 1)


@pytest.mark.parametrize(
    "change", ["SET i.series = 'T1'", "SET i.series = 3", "SET i.series = ['a']", "SET i.digest = 'x'"]
)
def test_search_goes_on_after_an_edit(archive, files, edit, change):
    archive.add(files[:3])
    assert len(archive.search(files[0])) == 3
    edit(f"MATCH (i:Image) WHERE i.path <> $path {change}", {"path": str(files[0])})
    assert len(archive.search(files[0], per_series=None)) == 3
    if archive.folder:  # Only there is a write from the Browser seen at once.
        assert len(archive.search(files[0])) == (2 if "series" in change else 3)


def test_search_passes_over_an_image_that_lost_its_data_or_is_a_users_own(archive, files):
    archive.add(files[:2])
    archive.cypher("CREATE (:Image {id: 'mine'})", write=True)
    assert len(archive.search(files[0])) == 2
    archive.cypher("MATCH (:Image {path: $path})-->(d:ImageData) DETACH DELETE d", {"path": str(files[1])}, write=True)
    assert [hit.path for hit in archive.search(files[0])] == [str(files[0])]
    archive.cypher("MATCH (i:Image {id: 'mine'}) DELETE i", write=True)
