import os
import unicodedata

import pytest

from cbir.errors import InputError
from cbir.labels.join import Record, join
from cbir.labels.table import read_table


@pytest.fixture
def joined(tmp_path):
    images = [
        Record("a", str(tmp_path / "scans/one/x.png"), 0, "hash:007"),
        Record("b", str(tmp_path / "scans/two/x.png"), 0, "hash:007"),
        Record("c", str(tmp_path / unicodedata.normalize("NFD", "scans/Röntgen.png")), 0, "hash:7"),
        Record("d0", str(tmp_path / "scans/cine.dcm"), 0),
        Record("d1", str(tmp_path / "scans/cine.dcm"), 1),
        Record("e", str(tmp_path / "scans/scans/one/x.png")),
    ]

    def run(text, **options):
        (tmp_path / "t.csv").write_text(text, encoding="utf-8")
        return join(read_table(tmp_path / "t.csv"), images, folders=[tmp_path / "scans"], **options)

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
        ("path", "three/x.png", set()),
        ("path", "wo/x.png", set()),
    ],
)
def test_keys(joined, tmp_path, column, cell, ids):
    result = joined(f"{column},label\n{cell.format(tmp_path)},hand\n")
    assert result.properties == {image: {"label": "hand"} for image in ids}
    assert result.unmatched == ([] if ids else [2])


def test_a_file_that_was_not_added_lends_its_label_to_no_namesake(joined, tmp_path):
    (tmp_path / "cine.dcm").touch()
    assert joined("path,label\ncine.dcm,heart\n").unmatched == [2]


@pytest.mark.skipif(os.name != "posix", reason="needs links")
def test_a_path_through_a_link(joined, tmp_path):
    (tmp_path / "scans").mkdir()
    (tmp_path / "scans/cine.dcm").touch()
    (tmp_path / "link").symlink_to("scans/cine.dcm")
    assert set(joined("path,label\nlink,heart\n").properties) == {"d0", "d1"}


def test_ambiguous_rows_are_not_applied(joined):
    result = joined("filename,label\nx.png,a\ncine.dcm,b\ncine.dcm,c\nRöntgen.png,d\nRöntgen.png,d\n")
    assert result.properties == {"c": {"label": "d"}}
    assert sorted(result.ambiguous) == [2, 3, 4]
    assert "3 files" in result.ambiguous[2]
    assert "lines 3 and 4" in result.ambiguous[3]


def test_a_frame_narrows_a_row_and_overrules_the_whole_file(joined):
    result = joined("path,frame,label\ncine.dcm,1,systole\ncine.dcm,,heart\ncine.dcm,2,none\n")
    assert result.properties == {"d0": {"label": "heart"}, "d1": {"label": "systole"}}
    assert result.unmatched == [4]
    with pytest.raises(InputError, match=r"line 2.*frame"):
        joined("path,frame\ncine.dcm,-1\n")


def test_a_named_key_is_matched_by_pseudonym_and_never_kept(joined):
    text = "Patient ID,label,group,case\n007,ill,007,007\nsecret,well,secret,secret\n"
    result = joined(text, on="patient", pseudonym="hash:{}".format)
    assert result.properties == {image: {"label": "ill", "group": "hash:007"} for image in "ab"}
    assert (result.unmatched, list(result.left_out)) == ([3], ["case"])
    assert "secret" not in repr(result)
    unusual = joined("who,label\n7,ill\n", on="patient", column="Who", pseudonym="hash:{}".format)
    assert unusual.properties == {"c": {"label": "ill"}}


def test_personal_and_built_in_columns_are_left_out(joined):
    out = ["width", "PatientName", "Date of birth", "DOB", "AccessionNumber", "MRN", "patient_id", "name", "E-mail"]
    kept = ["label", "patient_age", "birth_weight", "lipid", "disease_name"]
    cells = ",".join(f"v{index}" for index in range(len(out + kept)))
    result = joined(f"id,{','.join(out + kept)}\na,{cells}\n", reserved={"width", "label"})
    assert list(result.properties["a"]) == kept
    assert len(result.left_out) == len(out)


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1", "-20"], [1, -20]),
        (["1", "2.5"], [1.0, 2.5]),
        (["3", ""], [3, None]),
        (["1.50", "1.234"], [1.5, 1.234]),
        (['"1,5"', '"1,234"'], [1.5, 1.234]),
        (['"1,234.5"', "+.5"], [1234.5, 0.5]),
        (['"1.234,5"', "1\u00a0000"], [1234.5, 1000.0]),
        (["1.5E-03", "\u22122"], [0.0015, -2.0]),
        *(([missing, "1"], [None, 1]) for missing in ("n/a", "NA", "nan", "#N/A", "-")),
        (["NA", "EU"], ["NA", "EU"]),
        (["left\u00a0hand", "left hand"], ["left hand", "left hand"]),
        *(([odd, "1"], [odd, "1"]) for odd in ("007", "1e3", "1e+999", "1_0", "1.2.3", "12345678901234567890")),
    ],
)
def test_numbers_become_numbers_and_codes_stay_text(joined, cells, values):
    properties = joined(f"id,label,group,x\na,1,2,{cells[0]}\nb,1,2,{cells[1]}\n").properties
    assert repr([properties[image].get("x") for image in "ab"]) == repr(values)
    assert (properties["a"]["label"], properties["a"]["group"]) == ("1", "2")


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
    assert result.properties["a"] == {"x": "54"}
    assert result.kept_as_text["x"].startswith(reason)


def test_a_table_without_its_key(joined):
    with pytest.raises(InputError, match='line 1 lacks a column "path"'):
        joined("patient,label\n1,a\n")
    with pytest.raises(InputError, match='lacks a column "patient"'):
        joined("path,label\n1,a\n", on="patient")
