"""One archive, from which a patient is removed. A restart takes seconds, so the tests share as few as they can."""

import datetime
import random
import subprocess
import threading
import zipfile

import numpy as np
import psutil
import pytest
import pytz
from neo4j.spatial import CartesianPoint, WGS84Point
from neo4j.time import Duration

import cbir
from cbir.database import config, erasing, jars, records
from cbir.database.folder import Folder
from cbir.store.removing import removal
from tests import database, phantoms, scans

ALPHABETS = ["012 .-", "01-:/", "AB_", "ab_", "a@.", "a1/:", "aB1 ", "aB@;", "aé1", "0af", "0AF", "a÷\0", "手\0", "\0"]
SCHEMA = [
    "CREATE CONSTRAINT mine_unique FOR (n:Mine) REQUIRE n.n IS UNIQUE",
    "CREATE TEXT INDEX mine_text FOR (i:Image) ON i.path",
    "CREATE FULLTEXT INDEX mine_words FOR (i:Image) ON EACH [i.label]",
    "CREATE VECTOR INDEX mine_vectors FOR (d:ImageData) ON d.vector",
    "CREATE INDEX mine_link FOR ()-[r:ABOUT]-() ON r.why",
]


def any_value(chance):
    """Of every type that Neo4j stores, and rich in zeros, which a careless reader takes for the end of a record."""
    number = chance.choice([0, 0, 1, -1, 2**20, 2**40, -(2**62)])
    real = chance.choice([0.0, 0.0, 1.5, -2e300])
    letters = chance.choice(ALPHABETS)
    text = "".join(chance.choices(letters, k=chance.randrange(4))) + letters[0] * chance.randrange(56)
    zone = chance.choice([pytz.utc, pytz.FixedOffset(120)])
    moment = datetime.datetime(chance.choice([1970, 2024]), 1, 1, chance.choice([0, 0, 23]))
    single = chance.choice(
        [
            *(number, real, text, text, text, text * 9, chance.random() < 0.5, 0, False),
            *(moment, moment.date(), moment.time(), moment.replace(tzinfo=zone), moment.time().replace(tzinfo=zone)),
            Duration(months=chance.choice([0, 3]), days=chance.choice([0, 3]), nanoseconds=chance.choice([0, 3])),
            *(CartesianPoint((real, 1.0)), CartesianPoint((real, 0.0, 1.0)), WGS84Point((0.0, 0.0))),
        ]
    )
    zeros = chance.randrange(30)
    lists = [[single] * chance.randrange(4), [0] * zeros + [number], [real, 0.0, 1.0], bytes(zeros) + b"\xff"]
    return single if chance.random() < 0.7 else chance.choice(lists)


def write_own(archive, chance, first):
    rows = [{f"k{k}": any_value(chance) for k in chance.sample(range(9), chance.randrange(6))} for _ in range(3000)]
    query = """MATCH (i:Image {label: 'kept'}) WITH i LIMIT 1 UNWIND range(0, size($rows) - 1) AS n
        CREATE (m:Mine) SET m = $rows[n] SET m.n = n + $first CREATE (m)-[r:ABOUT]->(i) SET r = $rows[-n]"""
    archive.cypher(query, {"rows": rows, "first": first}, write=True)


def own(archive):
    nodes = archive.cypher("MATCH (m:Mine)-[r]->(i) RETURN properties(m), properties(r), i.id ORDER BY m.n")
    indexes = archive.cypher("SHOW INDEXES YIELD name, state, createStatement ORDER BY name")
    return nodes, indexes, archive.cypher("SHOW CONSTRAINTS YIELD createStatement ORDER BY createStatement")


def admin(folder, *arguments):
    tool = [*config.java(jars.default_folder() / "*"), "org.neo4j.cli.AdminTool"]
    return subprocess.run([*tool, *arguments], env=config.environment(folder.home), cwd=folder.root.parent).returncode


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    base = tmp_path_factory.mktemp("erasing")
    for n, patient in enumerate("AABCD"):
        tags = {"PatientID": f"P-{patient}", "StudyInstanceUID": f"1.{n}"}
        phantoms.write_dicom(base / "in" / f"Zoë {patient} scan {n}.dcm", phantoms.draw("head", n)[0], **tags)
    with cbir.open(base / "archive", idle=0) as archive:
        archive.add(base / "in")
        labels = "SET i.label = CASE WHEN i.path CONTAINS ' B ' THEN 'kept' ELSE '☂ ' + i.id END"
        archive.cypher(f"MATCH (i:Image) {labels}", write=True)
        for method in (None, "pattern", "subtree"):
            archive.search(archive.images()[0].id, method=method)
        yield archive


def images_of(archive, patient):
    return [image for image in archive.images() if f" {patient} scan" in image.path]


def test_nothing_of_a_patient_is_left_and_all_else_is(scene, tmp_path):
    folder, chance = Folder(scene.folder), random.Random(0)
    for statement in SCHEMA:
        scene.cypher(statement, write=True)
    write_own(scene, chance, 0)
    # Values that shrink leave remnants in records that are still in use.
    scene.cypher("MATCH (m:Mine) SET m.note = 'Zoë 手 was here today'", write=True)
    scene.cypher("MATCH (m:Mine) REMOVE m.note, m.k1", write=True)
    scene.cypher("CALL db.awaitIndexes()")
    gone = images_of(scene, "A")
    traces = [piece for image in gone for piece in database.traces(scene, image.id)]
    with pytest.raises(cbir.CypherError):  # Neo4j's own log now quotes the path.
        scene.cypher(
            "MATCH (i:Image {id: $id}) SET i.group = i.path + $x", {"id": gone[0].id, "x": "x" * 9000}, write=True
        )
    assert database.found(traces, database.files(folder.root))
    before, others = own(scene), database.content(scene)[2:]

    answers, removed = [], threading.Event()

    def use_meanwhile():
        with cbir.open(folder.root, idle=0) as other:
            while not removed.wait(0.02):
                other.cypher("CREATE (:Tick)", write=True)
                answers.append(other.cypher("MATCH (m:Mine) RETURN count(m) AS n")[0]["n"])
            answers.append(len(other.search(others[0]["image"]["id"], per_series=None)))

    user = threading.Thread(target=use_meanwhile)
    user.start()
    try:
        assert scene.remove(patient="P-A") == 2
    finally:
        removed.set()
        user.join()
    assert len(scene.cypher("MATCH (n:Tick) RETURN 1")) == len(answers) - 1
    assert (set(answers[:-1]), answers[-1] in (2, 3)) == ({3000}, True)
    assert database.found(traces, database.files(folder.root)) == []
    assert (own(scene), database.content(scene)) == (before, others)

    write_own(scene, chance, 3000)  # The zeroed records are used again.
    cbir.backup(folder.root, tmp_path / "backup.zip")
    with zipfile.ZipFile(tmp_path / "backup.zip") as bundle:
        assert database.found(traces, {name: bundle.read(name) for name in bundle.namelist()}) == []
    assert admin(folder, "database", "check", "neo4j") == 0


def test_a_removal_that_is_cut_short_is_finished_on_opening_even_where_servers_are_killed(scene, monkeypatch):
    (image,) = images_of(scene, "C")
    traces, before = database.traces(scene, image.id), own(scene)
    zero = records._zero

    def zero_one_file(*arguments):
        zero(*arguments)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(records, "_zero", zero_one_file)
        scene.remove(image.id)
    assert database.found(traces, database.files(scene.folder))
    monkeypatch.setattr(psutil.Process, "terminate", psutil.Process.kill)  # As on Windows.
    with cbir.open(scene.folder, idle=0) as again:
        assert database.found(traces, database.files(scene.folder)) == []
        assert (len(again), own(again), database.half_images(again)) == (2, before, 0)


def test_a_volume_keeps_nothing_of_a_removed_slice_and_goes_by_its_id(archive, tmp_path):
    scans.write_series(tmp_path, scans.body()[0])
    archive.add(tmp_path)
    (volume,) = archive.volumes()
    database.discard(archive._store, [volume.images[0].id])
    (smaller,) = archive.volumes()
    assert (smaller.id, smaller.shape[0]) == (volume.id, volume.shape[0] - 1)
    archive.cypher("MATCH (i:Image {id: $id}) DETACH DELETE i", {"id": smaller.images[0].id}, write=True)
    assert archive.volumes()[0].shape[0] == volume.shape[0] - 2
    slices = removal.choose(archive._store, volume.id, None, None)
    assert sorted(slices) == sorted(image.id for image in archive.images())
    database.discard(archive._store, slices)
    assert archive.cypher("MATCH (n:Volume|VolumeData|Region|Series) RETURN n") == []


def test_a_file_means_its_present_picture_and_left_means_the_others(archive, tmp_path):
    for seed in range(3):
        archive.add(phantoms.write_png(tmp_path / "a.png", "bone", seed))
    ways = [{"path": tmp_path / "a.png"}, {"path": tmp_path}, {"left": True}, {"path": tmp_path / "b", "left": True}]
    assert [archive.remove(**way, dry_run=True) for way in ways] == [1, 3, 2, 0]


def test_a_remnant_behind_a_shorter_value_is_zeroed():
    double, zero, remnant = 8 << 24, 0, 0x5A5A5A5A5A5A5A5A
    blocks = [[double, zero, 5 << 24, zero], [double, zero, zero, remnant], [5 << 24, zero, remnant, remnant]]
    page = np.zeros((1, 3, 41), np.uint8)
    page[0, :, 9:] = np.array(blocks, ">i8").view(np.uint8)
    assert records._kept_of_properties(page).tolist() == [[33, 25, 17]]


def test_files_of_an_unknown_layout_are_left_alone(tmp_path):
    store = Folder(tmp_path).home / "data" / "databases" / "neo4j"
    logs = Folder(tmp_path).home / "data" / "transactions" / "neo4j"
    for file in (store / "neostore", logs / "neostore.transaction.db.1"):
        file.parent.mkdir(parents=True)
        file.write_bytes(b"\x05block")
    with pytest.raises(cbir.ArchiveError, match="unknown layout"):
        erasing.erase(Folder(tmp_path), 0)
