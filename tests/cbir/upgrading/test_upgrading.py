"""format-1.zip was written by the released code: see scripts/write_released_archive.py."""

import json
import shutil
import signal
from pathlib import Path

import numpy as np
import pytest

import cbir
from cbir.database.location import locate
from cbir.store.store import Store
from cbir.store.upgrading import versions
from tests import phantoms
from tests.processes import run, start, wait_until

KEPT = {
    "images": """MATCH (i:Image) WHERE i.id IN $ids
        RETURN i.id, i.frame, i.label, i.group, i.age, i.reader ORDER BY i.id""",
    "regions": """MATCH (r:Region) WHERE r.image IN $ids
        RETURN r.id, [each IN [r.area, r.left, r.top] | round(each, 9)], r.finding ORDER BY r.id""",
    "tree": """MATCH (a:Region)-[e]->(b:Region) WHERE a.image IN $ids
        RETURN a.id, type(e) AS kind, b.id ORDER BY a.id, kind, b.id""",
    "notes": "MATCH (n:Note)-[e:ABOUT]->(r) RETURN properties(n), properties(e), r.id ORDER BY r.id",
    "links": "MATCH (a)-[e:SIMILAR]->(b) RETURN a.id, b.id, e.score, e.rank ORDER BY a.id, e.rank",
}


def kept(connection, ids):
    return {name: [list(row) for row in connection.rows(query, ids=ids)] for name, query in KEPT.items()}


@pytest.fixture(scope="module")
def old(tmp_path_factory):
    """The restored backup, opened without an upgrade. The files of the series and of the heads are at their paths."""
    folder = tmp_path_factory.mktemp("released")
    shutil.unpack_archive(Path(__file__).with_name("format-1.zip"), folder)
    cbir.restore(folder / "backup.zip", folder / "archive")
    shutil.copytree(folder / "scans", folder / "here", ignore=shutil.ignore_patterns("bone*", "prone*"))
    store = Store(locate(folder / "archive"), None, 900)
    move = "MATCH (i:Image) SET i.path = $to + substring(i.path, size(i.added_from)), i.added_from = $to"
    ids = store.connection.value(f"{move} RETURN collect(i.id)", to=str(folder / "here"))
    store.connection.rows("""MATCH (i:Image {label: 'head'}) SET i.turn = 7, i.provisional = 'no'
        CREATE (i)-[:HAS]->(:Structure {name: 'mine'}), (:Structure {name: 'mine'})""")
    yield folder, store.connection, ids, kept(store.connection, ids)
    store.close()
    cbir.stop(folder / "archive")


def test_an_outside_server_is_upgraded_only_on_request(old, monkeypatch):
    _, connection, _, _ = old
    monkeypatch.setenv("NEO4J_PASSWORD", connection.address.password)
    with pytest.raises(cbir.ArchiveError, match="cbir upgrade"):
        cbir.open(connection.address.uri)
    assert connection.value("MATCH (a:Archive) RETURN a.format") == 1


def test_a_killed_upgrade_resumes_and_keeps_all_that_users_made(old):
    folder, connection, ids, before = old
    for stage in ("d.versions IS NOT NULL", "i.provisional", "i.edition IS NOT NULL"):
        process = start("upgrade", "--archive", folder / "archive")
        wait_until(lambda stage=stage: connection.value(f"MATCH (i:Image)-[:DATA]->(d) WHERE {stage} RETURN true"))
        process.send_signal(signal.SIGKILL)
        process.communicate()
        assert kept(connection, ids) == before
    with cbir.open(folder / "archive") as archive:
        assert versions.is_current(connection)
        assert (len(ids), len(before["notes"])) == (30, 28)
        assert kept(connection, ids) == before
        assert archive.count({"own_turn": 7, "own_provisional": "no"}) == 2
        assert connection.value("RETURN COUNT { (:OwnStructure {name: 'mine'}) }") == 4
        assert list(archive.structures()) == []
        assert archive.audit().duplicates
        assert archive.count({"patient": "MRN-1"}) == 4
        assert (4, 60, 75) in [volume.shape for volume in archive.volumes()]
    done = run("upgrade", "--json", "--archive", folder / "archive")
    assert json.loads(done.stdout) == {"from_originals": 0, "provisional": 3}


def test_searches_find_what_they_found(old):
    folder = old[0]
    with cbir.open(folder / "archive") as archive:
        for how, found in json.loads((folder / "searches.json").read_text()):
            hits = archive.search(folder / "scans/head0.png", where={"label": ["bone", "head"]}, **how)
            assert [hit.id for hit in hits][:2] == [image_id for image_id, _ in found][:2]
            if "box" not in how:
                assert {hit.id: hit.score for hit in hits} == pytest.approx(dict(found), abs=1e-3)


def test_stale_features_come_from_previews_and_the_next_add_makes_them_exact(old, archive):
    folder, connection, ids, before = old
    connection.rows("""
        MATCH (a:Archive) SET a.models = [each IN a.models | replace(each, 'signature:', 'signature:old')]
        WITH 1 AS one MATCH (:Image)-[:DATA]->(d) REMOVE d.signature
        SET d.versions = [each IN d.versions | replace(each, 'signature:', 'signature:old')]""")
    archive.add(folder / "scans")
    exact = dict(zip(*archive.vectors(), strict=True))
    exact = {(Path(image.path).name, image.digest): exact[image.id] for image in archive}

    def cosines(upgraded, prefix):
        named = [(Path(image.path).name, image.digest) for image in upgraded]
        vectors = zip(named, upgraded.vectors()[1], strict=True)
        return np.array([vector @ exact[key] for key, vector in vectors if key[0].startswith(prefix)])

    with cbir.open(folder / "archive") as upgraded:
        assert cosines(upgraded, ("head", "0.dcm", "ct")) == pytest.approx([1] * 7, abs=1e-5)
        assert 0.95 < cosines(upgraded, "bone").min() < 1 - 1e-5
        for name in ("bone0.png", "bone1.png", "prone.dcm"):
            shutil.copy(folder / "scans" / name, folder / "here")
        upgraded.add(folder / "here")
        assert cosines(upgraded, ("bone", "prone")) == pytest.approx([1] * 3, abs=1e-5)
        assert kept(connection, ids) == before
        assert cbir.upgrade(folder / "archive").provisional == 0

        # The picture is now upright, and its regions are where they were in the file.
        (prone,) = [image for image in upgraded if image.path.endswith("prone.dcm")]
        pixels = phantoms.draw("head", 5)[0][::-3, ::-3] * 8.0 - 1000
        for region in upgraded.regions(prone.id):
            assert pixels[region.mask()].mean() == pytest.approx(region.mean, abs=1)


def test_a_volume_that_is_now_cut_otherwise_gains_its_true_slices_and_keeps_its_old_ones(old):
    with cbir.open(old[0] / "archive") as archive:
        slices = [image for image in archive if image.path.endswith("sagittal.nii.gz")]
        assert [image.id in old[2] for image in slices] == [True] * 15 + [False] * 6
        assert archive.count({"left_path": True}) == 15
