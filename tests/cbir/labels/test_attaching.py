import math

import numpy as np
import pytest
from PIL import Image

import cbir
from cbir.labels import upgrading
from tests import phantoms


def pixels(seed):
    return phantoms.draw("head", seed)[0][::5, ::5]


def pictures(folder, *names, first=0):
    for seed, name in enumerate(names, first):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels(seed)).save(folder / name)
    return folder


def table(path, text):
    path.write_text(text)
    return path


def of(archive, key, **where):
    return [image.properties.get(key) for image in sorted(archive.images(where), key=lambda image: image.path)]


def others(archive, query):
    return sorted(hit.path[-5:-4] for hit in archive.search(query, other_patients=True))


def test_two_sites(archive, tmp_path):
    a, b = pictures(tmp_path / "a", "images/0.png", "images/1.png"), pictures(tmp_path / "b", "images/0.png", first=2)
    for site in a, b:
        table(site / "labels.csv", f"path,label\nimages/0.png,{site.name}\nimages/1.png,{site.name}\n")
        table(site / "names.csv", f"filename,site\n0.png,{site.name}\n1.png,{site.name}\n")
    archive.add(a, labels=a / "labels.csv")
    with pytest.raises(cbir.InputError, match="Nothing was added"):
        archive.add(b, labels=a / "labels.csv")
    assert len(archive) == 2
    assert archive.add(b, labels=b / "labels.csv").labels.unmatched == [3]
    reports = [archive.label(site / "names.csv") for site in (a, b)]
    assert of(archive, "label") == of(archive, "site") == ["a", "a", "b"]
    assert [(each.labelled, each.changed, each.unmatched) for each in reports] == [(2, 0, []), (1, 0, [3])]
    corrected = table(a / "labels.csv", "path,label,age\nimages/0.png,leg,3\nimages/1.png,a,4\n")
    assert [archive.label(corrected).changed for _ in range(2)] == [1, 0]


def test_a_stopped_add_leaves_no_image_unlabelled(archive, tmp_path):
    names = [f"{n}.png" for n in range(20)]
    labels = table(pictures(tmp_path, *names) / "t.csv", "path,label,frame\n" + "".join(f"{n},x,\n" for n in names))
    with pytest.raises(cbir.InputError, match="line 22: the frame"):
        archive.add(tmp_path, labels=table(tmp_path / "bad.csv", labels.read_text() + "0.png,x,first\n"))
    assert len(archive) == 0

    def stop(progress):
        if progress.report.added:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        archive.add(tmp_path, labels=labels, progress=stop)
    assert set(of(archive, "label")) == {"x"}


def test_several_findings_and_a_tables_patients(archive, tmp_path):
    rows = "a.png,Effusion,1,51\nb.png,Cardiomegaly|Effusion,1,52\nc.png,Cardiomegaly,2,60\nd.png,No Finding,3,70\n"
    labels = table(tmp_path / "t.csv", "Image Index,Finding Labels,Patient ID,Patient Age\n" + rows)
    report = archive.add(pictures(tmp_path / "images", "a.png", "b.png", "c.png", "d.png"), labels=labels).labels
    assert (report.joined_on, report.patient_column, report.left_out) == ("image_index", "patient_id", {})
    for key in "finding_labels", "label":
        assert of(archive, "patient_age", **{key: "Effusion"}) == [51, 52]
        assert of(archive, "patient_age", **{key: "Effusion|Cardiomegaly"}) == [52]
        assert archive.values(key) == [("Cardiomegaly", 2), ("Effusion", 2), ("No Finding", 1)]
    assert of(archive, "patient_age", patient="1") == of(archive, "patient_age", group="1") == [51, 52]
    assert others(archive, tmp_path / "images/a.png") == ["c", "d"]
    scored = archive.evaluate(methods=["default"], k=3)
    assert (scored.groups, archive.status()["patients"]) == (3, 3)
    by_label = {label: each.p_at_k.value for label, each in scored.methods["default"].classes.items()}
    assert by_label == pytest.approx({"Cardiomegaly": 1 / 3, "Effusion": 0, "No Finding": 0})
    assert archive.remove(patient=1, dry_run=True) == 2
    with pytest.raises(cbir.InputError, match="No patient"):
        archive.remove(patient="4")

    before = of(archive, "patient")
    upgrading.upgrade(archive._store)  # A later upgrade leaves a table's patients as they are.
    assert of(archive, "patient") == before
    archive.export(tmp_path / "out.csv")
    assert archive.label(tmp_path / "out.csv").changed == 0
    assert archive.label(table(labels, "filename,patient_id\nd.png,2\n")).changed == 1
    assert (archive.status()["patients"], others(archive, tmp_path / "images/d.png")) == (2, ["a", "b"])


@pytest.mark.parametrize("dicom_first", [True, False])
def test_a_dicom_and_a_jpeg_of_one_patient(archive, tmp_path, dicom_first):
    dicom = phantoms.write_dicom(tmp_path / "a.dcm", pixels(0), PatientID="77", IssuerOfPatientID="north")
    labels = table(pictures(tmp_path, "b.jpg", "c.jpg", first=1) / "t.csv", "file,PatientMRN\nb.jpg,77\nc.jpg,78\n")
    steps = [lambda: archive.add(dicom), lambda: archive.add(list(tmp_path.glob("*.jpg")), labels=labels)]
    for step in steps if dicom_first else steps[::-1]:
        step()
    a, b, c = of(archive, "patient")
    assert a == b != c
    below = archive.cypher(
        "MATCH (p:Patient)-[:STUDY|SERIES|IMAGE*]->(i:Image) WHERE i.patient = p.id RETURN count(DISTINCT i) AS n"
    )
    assert (below[0]["n"], archive.status()["patients"]) == (3, 2)
    unseen = phantoms.write_dicom(tmp_path / "new.dcm", pixels(5), PatientID="78")
    assert others(archive, unseen) == ["a", "b"]


def test_a_tables_own_id_for_a_headers_patient(archive, tmp_path):
    phantoms.write_dicom(pictures(tmp_path, "b.png", first=1) / "a.dcm", pixels(0), PatientID="MRN-5")
    archive.add(tmp_path, labels=table(tmp_path / "t.csv", "file,subject_id\na.dcm,S1\nb.png,S1\n"))
    assert [archive.remove(patient=name, dry_run=True) for name in ("MRN-5", "S1")] == [2, 2]


def strangers(folder):
    people = [("Müller^Anna", "19500101"), ("MUELLER^Anna", "19500101"), ("Müller^Anna", "19500110"), ("", "")]
    for n, (name, born) in enumerate([*people, ("Okafor^Ben", "19820304"), ("Okafor^Benjamin", "19820304")]):
        tags = {"PatientID": "4711", "PatientName": name, "PatientBirthDate": born, "StudyInstanceUID": "1.2"}
        phantoms.write_dicom(folder / f"{n}.dcm", pixels(n), SpecificCharacterSet="ISO_IR 192", **tags)


def test_one_number_of_two_people(archive, tmp_path):
    strangers(tmp_path)
    archive.add([tmp_path / f"{n}.dcm" for n in range(5)])
    assert others(archive, tmp_path / "5.dcm") == ["0", "1", "2", "3"]
    archive.add(tmp_path)
    anna, *_, ben = found = of(archive, "patient")
    assert (found, archive.status()["studies"]) == ([anna] * 4 + [ben] * 2, 2)
    with pytest.raises(cbir.InputError, match=f"share that id.*{ben}"):
        archive.remove(patient="4711")


def test_a_study_arm_hides_nobody(archive, tmp_path):
    names = ["a.png", "b.png", "c.png"]
    labels = table(tmp_path / "t.csv", "filename,group\n" + "".join(f"{name},control\n" for name in names))
    report = archive.add(pictures(tmp_path, *names), labels=labels).labels
    assert "cannot be the patient" in report.notes[0]
    assert (others(archive, tmp_path / "a.png"), archive.count({"group": "control"})) == (["b", "c"], 3)
    archive.label(table(labels, "filename,group\na.png,x1\nb.png,x1\nc.png,x2\n"))
    assert (others(archive, tmp_path / "a.png"), archive.status()["patients"]) == (["c"], 2)
    archive.label(labels, patient="")
    assert (others(archive, tmp_path / "a.png"), archive.status()["patients"]) == (["b", "c"], 0)


def test_patients_of_format_1(archive, tmp_path):
    strangers(pictures(tmp_path, "a.png", "b.png", first=6))
    archive.add(tmp_path)
    right = of(archive, "patient")[:6]
    for step in (
        "MATCH (i:Image) WHERE i.path ENDS WITH '.png' SET i.group = 'case7'",
        "MATCH (p:Patient) WHERE p.id <> $first MATCH (p)-->(s) DETACH DELETE p, s",
        "MATCH (p:Patient)-->(s), (i:Image) WHERE i.patient IS NOT NULL "
        "SET i.patient = p.id, i.study = s.id MERGE (s)-[:IMAGE]->(i) REMOVE p.names, p.births, p.issued",
    ):
        archive.cypher(step, {"first": right[0]}, write=True)
    for _ in range(2):
        upgrading.upgrade(archive._store)
        assert of(archive, "patient")[:6] == right
        assert (archive.status()["patients"], archive.remove(patient="case7", dry_run=True)) == (3, 2)


def test_folder_names(archive, tmp_path):
    pictures(tmp_path, "train/NORMAL/1.png", "train/PNEUMONIA/2.png", "test/NORMAL/3.png", "loose.png")
    assert archive.add(tmp_path, folders="split/label").labels.labelled == 3
    assert of(archive, "split") == [None, "test", "train", "train"]
    assert of(archive, "label") == [None, "NORMAL", "NORMAL", "PNEUMONIA"]
    archive.label(folders="*/patient")
    assert archive.status()["patients"] == 2
    with pytest.raises(cbir.InputError, match="3 folders below"):
        archive.label(folders="a/b/c")


def test_a_table_gives_what_a_file_lacks(archive, tmp_path):
    phantoms.write_dicom(pictures(tmp_path, "b.png", first=1) / "a.dcm", pixels(0), PixelSpacing=[2, 2])
    labels = table(tmp_path / "t.csv", "file,spacing,modality,patient_id\na.dcm,0.1,DX,1\nb.png,0.1,DX,2\n")
    assert set(archive.add(tmp_path, labels=labels).labels.left_out) == {"spacing_x", "spacing_y", "modality"}
    assert archive.label(table(labels, "file,spacing\nb.png,0.5\n")).changed == 2
    Image.open(tmp_path / "b.png").save(tmp_path / "b.png", compress_level=1)
    archive.add(tmp_path)
    assert (of(archive, "spacing_x"), of(archive, "modality")) == ([2, 0.5], ["CT", "DX"])
    (image,) = archive.images({"patient": "2"})
    whole = 2 * math.sqrt(np.prod(pixels(1).shape) * 0.25 / math.pi)
    assert archive.regions(image.id)[0].diameter_mm == pytest.approx(whole)
