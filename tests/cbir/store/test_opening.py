import contextlib

import pytest

import cbir
from cbir.database.folder import FORMAT
from cbir.store.upgrading import versions
from tests import phantoms


@pytest.fixture
def uri(archive, monkeypatch):
    """The shared server, as one that someone else runs."""
    monkeypatch.setenv("NEO4J_PASSWORD", archive.address.password)
    return archive.address.uri.replace("bolt://", "neo4j://")


@pytest.fixture
def vacant(archive):
    """A database with no archive in it, for the length of a test."""
    ours = "Archive", "PatternType", "PatternClass"
    for label in ours:
        archive.cypher(f"MATCH (n:{label}) REMOVE n:{label} SET n:Parked{label}", write=True)
    yield archive
    archive.cypher("MATCH (n) WHERE NOT labels(n)[0] STARTS WITH 'Parked' DETACH DELETE n", write=True)
    for label in ours:
        archive.cypher(f"MATCH (n:Parked{label}) REMOVE n:Parked{label} SET n:{label}", write=True)


def everything(archive):
    return archive.cypher("MATCH (n) RETURN labels(n), properties(n) ORDER BY elementId(n)")


def test_the_database_alone_is_enough_to_search(archive, uri, tmp_path):
    files = [phantoms.write_png(tmp_path / f"{kind}.png", kind) for kind in phantoms.KINDS]
    archive.add(files)
    with cbir.open(uri) as outside:
        for method in (None, "pattern", "subtree"):
            assert outside.search(files[0], method=method) == archive.search(files[0], method=method)


@pytest.mark.parametrize("label", ["Image", "Region", "Patient", "Archive"])
def test_a_database_that_uses_our_labels_is_refused_untouched(uri, vacant, label):
    vacant.cypher(f"CREATE (:{label} {{theirs: true}})", write=True)
    before = everything(vacant)
    with pytest.raises(cbir.ArchiveError, match=f"uses the label {label}"):
        cbir.open(uri)
    assert everything(vacant) == before
    vacant.cypher("MATCH (n {theirs: true}) DELETE n", write=True)


def test_an_archive_keeps_its_settings_beside_other_data(uri, vacant, tmp_path):
    vacant.cypher("CREATE (:Movie)", write=True)
    settings = cbir.Settings(clusters=6, regions=20, wavelet="db2", ct_window=(40, 400))
    cbir.open(uri, settings).close()
    with pytest.raises(cbir.ArchiveError, match="regions=20"):
        cbir.open(uri, cbir.Settings())
    with cbir.open(uri) as archive:
        assert archive.settings == settings
        file = phantoms.write_png(tmp_path / "a.png")
        archive.add(file)
        (hit,) = archive.search(file, method="pattern")
        assert 10 < len(archive.regions(hit.id)) <= 20
        assert archive.cypher("MATCH (i:Image) RETURN size(i.pattern_prior) AS n") == [{"n": 6}]
        assert archive.remove(hit.id) == 1


def test_a_newer_graph_is_refused_untouched(archive, uri):
    archive.cypher("MATCH (a:Archive) SET a.format = 99", write=True)
    with contextlib.ExitStack() as later:
        later.callback(archive.cypher, "MATCH (a:Archive) SET a.format = $n", {"n": FORMAT}, write=True)
        before = everything(archive)
        with pytest.raises(cbir.ArchiveError, match="format 99"):
            cbir.open(uri)
        assert everything(archive) == before


def test_pseudonyms_need_the_archives_own_key(archive, uri, tmp_path, monkeypatch):
    scan = phantoms.write_dicom(tmp_path / "a.dcm", phantoms.draw("head", 0)[0], PatientID="77-1")
    archive.add(scan)
    monkeypatch.setenv("CBIR_KEY_FILE", str(tmp_path / "no key"))
    with cbir.open(uri) as elsewhere:
        assert elsewhere.search(scan, other_patients=True) == []
        with pytest.raises(cbir.ArchiveError, match=r"key .* is not in"):
            elsewhere.remove(patient="77-1")
    assert not (tmp_path / "no key").exists()


def test_a_web_address_is_refused(uri):
    with pytest.raises(cbir.InputError, match="Bolt URI"):
        cbir.open("http://" + uri.partition("://")[2])


def test_a_closed_archive_says_so(location):
    archive = cbir.open(location)
    archive.close()
    with pytest.raises(cbir.ArchiveError, match="closed"):
        len(archive)


def test_an_archive_records_the_models_that_made_its_features(archive):
    assert archive.cypher("MATCH (a:Archive) RETURN a.models AS models") == [
        {"models": versions.all_versions(archive.settings)}
    ]
