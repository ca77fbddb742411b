"""Joins with listed images that need not be stored, so that many layouts are quick to try."""

import os
import unicodedata
from types import SimpleNamespace

import pytest

from cbir.errors import InputError
from cbir.labels import keys
from cbir.labels.candidates import TableCandidates
from cbir.labels.join import Join
from cbir.labels.table import read_table
from cbir.store.pictures.annotation import Listed

FILES = {
    "a": "one/x.png",
    "b": "two/x.png",
    "c": unicodedata.normalize("NFD", "Röntgen.png"),
    "d0": "cine.dcm",
    "d1": "cine.dcm",
    "e": "scans/one/x.png",
}


@pytest.fixture
def joined(tmp_path, _shared):
    def run(text, files=FILES, at="t.csv", on=None, column=None, patient=None, keep=(), added="scans"):
        (tmp_path / at).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / at).write_text(text, encoding="utf-8")
        files = files if isinstance(files, dict) else {name: name for name in files}
        items = [Listed(str(tmp_path / "scans" / path), str(tmp_path / added), name) for name, path in files.items()]
        table, candidates = read_table(tmp_path / at), TableCandidates(_shared._store, items)
        join = Join(table, candidates, keys.find(table, candidates, on, column), patient, keep)
        said = {each.id: join.said(each.id, each.path, int(each.id == "d1")) for each in items}
        values = {name: each.values for name, each in said.items() if each.lines}
        return SimpleNamespace(**vars(join), said=said, values=values, label_from_column=join.label_from)

    return run


@pytest.mark.parametrize(
    ("column", "cell", "ids"),
    [
        ("path", "scans/one/x.png", {"a"}),
        ("path", "one/x.png", {"a"}),
        ("File path", ".\\two\\x.png", {"b"}),
        ("path", "{}/scans/two/../two/x.png", {"b"}),
        ("path", "Röntgen.png", {"c"}),
        ("filename", "RÖNTGEN.PNG", {"c"}),
        ("image_id", "Röntgen", {"c"}),
        ("file", "cine.dcm", {"d0", "d1"}),
        ("id", "d1", {"d1"}),
        ("Bild", "cine.dcm", {"d0", "d1"}),
        ("Path", "Collection-v1.0/all/two/x.png", {"b"}),
        ("path", "D:\\data\\two\\x.png", {"b"}),
        ("path", "scans/two/", {"b"}),
        ("case", "two", {"b"}),
    ],
)
def test_keys(joined, tmp_path, column, cell, ids):
    assert joined(f"{column},label\n{cell.format(tmp_path)},hand\n").values == {name: {"label": "hand"} for name in ids}


@pytest.mark.parametrize(
    "table",
    [
        "path,label\nthree/x.png,a\n",
        "path,label\nwo/x.png,a\n",
        "path,label\n",
        "filename,label\nother.png,one\n",
        "code,target,age\nzz,0,1\nzy,1,0\n",
        "path,label\ntrain/NORMAL/1.png,a\n",
    ],
)
def test_a_table_that_matches_nothing_is_an_error(joined, table):
    with pytest.raises(InputError, match="match"):
        joined(table, ["one/x.png", "0.png", "test/NORMAL/1.png"])


def test_a_file_that_was_not_added_lends_its_label_to_no_namesake(joined, tmp_path):
    (tmp_path / "cine.dcm").touch()
    assert list(joined("path,label\ncine.dcm,heart\ntwo/x.png,hand\n").values) == ["b"]


@pytest.mark.skipif(os.name != "posix", reason="needs links")
def test_a_path_through_a_link(joined, tmp_path):
    (tmp_path / "scans").mkdir()
    (tmp_path / "scans/cine.dcm").touch()
    (tmp_path / "link").symlink_to("scans/cine.dcm")
    assert set(joined("path,label\nlink,heart\n").values) == {"d0", "d1"}


def test_a_name_of_several_files_is_not_applied(joined):
    result = joined("filename,label\nx.png,a\nRöntgen.png,d\nRöntgen.png,d\n")
    assert result.values == {"c": {"label": "d"}}
    assert "3 files" in result.match.ambiguous["x.png"]


@pytest.mark.parametrize("at", ["scans/b/t.csv", "scans/b/meta/t.csv"])
@pytest.mark.parametrize("column", ["path,label\nimages/", "filename,label\n"])
def test_a_table_keeps_to_its_own_site(joined, at, column):
    header, folder = column.split("\n")
    files = ["a/images/0.png", "a/images/1.png", "b/images/0.png"]
    result = joined(f"{header}\n{folder}0.png,b\n{folder}1.png,b\n", files, at)
    assert (list(result.values), result.match.elsewhere) == (["b/images/0.png"], 1)


def test_rows_for_files_that_this_copy_lacks_go_to_no_namesake(joined):
    rows = "".join(f"CheXpert/train/patient{n}/study1/view1.jpg,{n}\n" for n in range(3))
    assert joined("Path,Edema\n" + rows, ["patient1/study1/view1.jpg"]).values == {
        "patient1/study1/view1.jpg": {"edema": 1}
    }
    flattened = joined("Path,Edema\n" + rows, ["study1/view1.jpg"])
    assert (flattened.values, len(flattened.match.ambiguous)) == ({}, 3)


def test_a_cell_may_name_a_folder(joined):
    files = ["p10/p10000001/s50000001/a.jpg", "p10/p10000001/s50000002/b.jpg", "p10/p10000002/s50000003/c.jpg"]
    rows = "10000001,50000001,1.0\n10000001,50000002,0.0\n10000002,50000003,-1.0\n10000002,50000004,1.0\n"
    mimic = joined("subject_id,study_id,Edema\n" + rows, files)
    assert (mimic.match.column, mimic.people.column) == ("study_id", "subject_id")
    assert [each["edema"] for each in mimic.values.values()] == [1, 0, -1]
    files = ["sub-01/anat/T1w.nii", "sub-01/anat/T2w.nii", "sub-02/anat/T1w.nii"]
    bids = joined("participant_id\tdiagnosis\nsub-01\tpatient\nsub-02\tcontrol\n", files)
    assert [each["diagnosis"] for each in bids.values.values()] == ["patient", "patient", "control"]


def test_two_columns_that_could_be_the_key(joined):
    table, files = "before,after,change\np1.png,p2.png,1\np3.png,p4.png,0\n", [f"p{n}.png" for n in range(1, 5)]
    with pytest.raises(InputError, match='"before" and "after" could each be the key'):
        joined(table, files)
    assert list(joined(table, files, column="After").values) == ["p2.png", "p4.png"]
    assert list(joined(table, files, on="after").values) == ["p2.png", "p4.png"]


def test_a_row_for_each_box_or_reader(joined):
    table = "image_id,class_name,class_id,rad_id,x_min,split\n"
    table += "p,Nodule,8,R1,20,a\np,Mass|Nodule,9,R2,90,a\nq,Mass,9,R1,5,a\n"
    result = joined(table, ["p.png", "q.png"])
    assert result.values["p.png"] == {"class_name": ["Mass", "Nodule"], "class_id": [8, 9], "split": "a"}
    assert result.said["p.png"].disagreeing == {"rad_id", "x_min"}
    assert (result.values["q.png"]["x_min"], result.label_from) == (5, "class_name")


def test_a_frame_narrows_a_row_and_overrules_the_whole_file(joined):
    result = joined("path,frame,label\ncine.dcm,1,systole\ncine.dcm,,heart\ncine.dcm,2,none\n")
    assert result.values == {"d0": {"label": "heart"}, "d1": {"label": "systole"}}


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("path,frame\ncine.dcm,0\nabsent.dcm,-1\n", "line 3: the frame"),
        (f"path,label\ncine.dcm,{'é' * 4100}\n", "line 2: the label is too long"),
        (f"path,group\ncine.dcm,{'g' * 9000}\n", "line 2: the group is too long"),
        ("path,spacing\ncine.dcm,0\n", "line 2: spacing must be"),
        ("path,spacing\ncine.dcm,0.5 x 0.7\n", "spacing_x and spacing_y"),
    ],
    ids=range(5),
)
def test_a_cell_that_cannot_be_used(joined, table, message):
    with pytest.raises(InputError, match=message):
        joined(table)


@pytest.mark.parametrize(
    ("header", "cell", "facts"),
    [
        ("spacing", '"0,5"', {"spacing_x": 0.5, "spacing_y": 0.5}),
        ("pixel size(mm)", "0.5 mm", {"spacing_x": 0.5, "spacing_y": 0.5}),
        ("PixelSpacing", '"[0.5, 0.7]"', {"spacing_x": 0.7, "spacing_y": 0.5}),
        ("spacing", "0.5\\0.7", {"spacing_x": 0.7, "spacing_y": 0.5}),
        ("spacing_x,spacing_y", "1,2", {"spacing_x": 1, "spacing_y": 2}),
        ("Modality,BodyPart,laterality", "mri,Knee,left", {"modality": "MR", "body_part": "KNEE", "laterality": "L"}),
        ("spacing", "n/a", {}),
    ],
)
def test_facts(joined, header, cell, facts):
    assert joined(f"id,{header}\na,{cell}\n").said["a"].facts == facts


@pytest.mark.parametrize(
    ("cells", "arm"),
    [
        (["control"] * 4, True),
        (["control", "PD"] * 2, True),
        (["AD", "MCI"] * 10, True),
        (["1", "2"] * 10, True),
        (["p17"] * 20, False),
        ([f"{n // 2}" for n in range(20)], False),
    ],
)
def test_a_group_is_a_patient_unless_it_is_a_study_arm(joined, cells, arm):
    files = [f"f{n}.png" for n in range(len(cells))]
    people = joined("filename,group\n" + "".join(map("{},{}\n".format, files, cells)), files).people
    assert (people.arm, people.column) == (arm, None if arm else "group")
    assert "group" in people.notes()[0]


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1", "-20"], [1, -20]),
        (["1", "2.5"], [1.0, 2.5]),
        (["\uff17\uff11\uff0e\uff15", "1"], [71.5, 1.0]),
        (["3", ""], [3, None]),
        (["1.50", "1.234"], [1.5, 1.234]),
        (['"1,5"', '"1,234"'], [1.5, 1.234]),
        (['"1,234.5"', "+.5"], [1234.5, 0.5]),
        (['"1.234,5"', "1\u00a0000"], [1234.5, 1000.0]),
        (["1.5E-03", "\u22122"], [0.0015, -2.0]),
        *(([missing, "1"], [None, 1]) for missing in ("n/a", "NA", "nan", "#N/A", "#DIV/0!", "-")),
        (["NA", "EU"], ["NA", "EU"]),
        (["left\u00a0hand", "left hand"], ["left hand", "left hand"]),
        (["b | a", "\"['c', 'a']\""], [["a", "b"], ["a", "c"]]),
        *(([odd, "1"], [odd, "1"]) for odd in ("007", "1e3", "1e+999", "1_0", "1.2.3")),
    ],
)
def test_numbers_become_numbers_and_codes_stay_text(joined, cells, values):
    found = joined(f"id,label,x\na,1,{cells[0]}\nb,1,{cells[1]}\n").values
    assert repr([found[image].get("x") for image in "ab"]) == repr(values)
    assert found["a"]["label"] == "1"


@pytest.mark.parametrize(
    ("table", "reason"),
    [
        ("id,x\na,54\nb,>89\nc,61\n", "line 3 holds no number"),
        ('id,x\na,54\nb,"1,234"\n', "line 3 may hold decimals or thousands"),
        ("id;x\na;54\nb;1.234\n", "line 3 may hold decimals or thousands"),
        ("id;x\na;54\nb;1,5\nc;2.5\n", "line 3 holds no number"),
    ],
)
def test_doubtful_numbers_stay_text_and_are_reported(joined, table, reason):
    result = joined(table)
    assert result.values["a"] == {"x": "54"}
    assert result.kept_as_text["x"].startswith(reason)


def test_what_is_left_out_is_reported_and_can_be_kept(joined):
    table = "id,width,Nazwisko,Visit,age\na,3,Kowalska,2021-03-04,54\nb,3,Nowak,2021-03-05,61\n"
    result = joined(table)
    assert (result.values["a"], list(result.left_out)) == ({"age": 54}, ["width", "nazwisko", "visit"])
    assert "Nowak" not in repr(result.left_out)
    assert joined(table, keep=["Visit"]).values["a"] == {"visit": "2021-03-04", "age": 54}
    with pytest.raises(InputError, match='lacks a column "seen"'):
        joined(table, keep=["seen"])
