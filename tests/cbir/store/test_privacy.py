import pytest

import cbir
from cbir.store.removing import removal
from tests import database, phantoms

SECRETS = {"PatientName": "Quixote^Dulcinea", "PatientBirthDate": "19470203", "AccessionNumber": "ACC-55512"}


def scan(folder, seed, **tags):
    return phantoms.write_dicom(folder / f"IM{seed}", phantoms.draw("head", seed)[0], **SECRETS | tags)


def test_nothing_personal_reaches_the_graph_or_the_folder(archive, tmp_path):
    scan(tmp_path / "in", 0, PatientID="0098765X", StudyInstanceUID="1.2.840.777.1", SeriesInstanceUID="1.2.840.777.2")
    table = tmp_path / "labels.csv"
    table.write_text(
        "PatientID,label,Patient Name,group\n0098765X,stroke,Quixote,0098765X\n98765X,other,Panza,98765X\n"
    )
    report = archive.add(tmp_path / "in", labels=table, on="patient")
    assert (archive.images()[0].label, report.labels.unmatched) == ("stroke", [3])
    stored = repr(archive.cypher("MATCH (n) RETURN properties(n)")) + repr(report)
    logs = b"".join(file.read_bytes() for file in archive.folder.rglob("*.log")) if archive.folder else b""
    for secret in ("Quixote", "19470203", "ACC-55512", "98765X", "1.2.840.777"):
        assert secret not in stored
        assert secret.encode() not in logs


def test_a_table_joins_on_accession_numbers_and_instance_uids(archive, tmp_path):
    for seed, (patient, accession) in enumerate([("a1", "0042"), ("a1", "0042"), ("b1", "ACC-7"), ("c1", "ACC-7")]):
        scan(tmp_path / "in", seed, PatientID=patient, AccessionNumber=accession, SOPInstanceUID=f"1.2.840.777.{seed}")
    table = tmp_path / "labels.csv"
    table.write_text("Accession Number,label\n0042,stroke\n42,other\nACC-7,shared\n")
    report = archive.add(tmp_path / "in", labels=table, on="AccessionNumber").labels
    assert (report.labelled, report.unmatched, list(report.ambiguous)) == (2, [3], [4])
    table.write_text("SOPInstanceUID,label\n1.2.840.777.3,bleed\n0042,other\n")
    assert archive.label(table, "instance").unmatched == [3]
    assert [image.label for image in archive.images()] == ["stroke", "stroke", None, "bleed"]
    stored = repr(archive.cypher("MATCH (n) RETURN properties(n)")) + repr(report)
    assert not any(secret in stored for secret in ("'0042'", "ACC-7", "1.2.840.777"))


def test_strangers_are_never_one_patient(archive, tmp_path):
    for seed, tags in enumerate(
        [{"PatientID": "ANONYMOUS"}] * 2
        + [{"PatientID": "4711", "IssuerOfPatientID": issuer} for issuer in ("north", "north", "south")]
    ):
        scan(tmp_path, seed, StudyInstanceUID=f"1.{seed}", **tags)
    archive.add(tmp_path)
    nobody, other, north, again, south = (image.patient for image in archive.images())
    assert (nobody, other, again) == (None, None, north)
    assert south != north
    assert len(archive.search(tmp_path / "IM0", other_patients=True)) == 4
    assert len(archive.search(tmp_path / "IM2", other_patients=True)) == 3

    (tmp_path / "t.csv").write_text("patient_id,label\n4711,x\n")
    assert list(archive.label(tmp_path / "t.csv", "patient").ambiguous) == [2]
    with pytest.raises(cbir.InputError, match="2 issuers"):
        archive.remove(patient="4711")
    for name, count in ((north, 2), ("4711", 1)):
        assert database.discard(archive._store, removal.choose(archive._store, (), None, name)) == count
    assert (archive.status()["patients"], archive.status()["studies"]) == (0, 2)


def test_a_new_scan_leaves_out_its_own_patient(archive, tmp_path):
    archive.add([scan(tmp_path, 0, PatientID="P-1"), scan(tmp_path, 1, PatientID="P-2")])
    (hit,) = archive.search(scan(tmp_path, 2, PatientID="P-1"), other_patients=True)
    assert hit.path.endswith("IM1")


def test_removal_takes_all_of_an_image_and_nothing_else(archive, tmp_path):
    for name in ("a/1.png", "a/deep/2.png", "ab/3.png"):
        phantoms.write_png(tmp_path / name, "bone", len(name))
    archive.add(tmp_path)
    kept = database.content(archive)[2:]
    for wrong in (
        {},
        {"path": ""},
        {"path": tmp_path, "patient": "x"},
        {"image_id": [kept[0]["image"]["id"], "nothing"]},
    ):
        with pytest.raises(cbir.InputError):
            archive.remove(**wrong)
    assert (archive.remove(path=tmp_path / "a", dry_run=True), len(archive)) == (2, 3)
    database.discard(archive._store, removal.choose(archive._store, (), tmp_path / "a", None))
    assert (database.content(archive), database.half_images(archive)) == (kept, 0)
    assert (tmp_path / "a/1.png").exists()
