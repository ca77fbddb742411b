import pytest

from cbir.labels.personal import reason

SURNAMES = ["Müller", "Schmidt", "Rossi", "O'Brien", "Nguyen", "Kowalska"]


@pytest.mark.parametrize(
    ("cells", "why"),
    [
        (SURNAMES, "names"),
        (SURNAMES[:2], "names"),
        (SURNAMES * 3, "names"),
        ([name.upper() for name in SURNAMES], "names"),
        ([name.lower() for name in SURNAMES], "names"),
        (["Jane Doe", "John Smith"] * 20, "names"),
        (["Doe, Jane"], "names"),
        (["DOE^JANE"] * 9, "names"),
        (["Dr. House", "Dr. Grey"] * 20, "names"),
        (["山田太郎", "佐藤花子", "鈴木一郎"], "names"),
        (["Иванов", "Петрова", "Сидоров"], "names"),
        *(([date], "dates") for date in ("1947-02-03", "03.02.1947", "2/3/47", "19470203", "3 Feb 1947", "03-FEB-47")),
        (["44259", "17201"], "dates"),
        (["February 3, 1947"], "dates"),
        (["2021-03-04T10:11:12"], "dates"),
        *(([code], "codes") for code in ("4857773456", "485 777 3456", "0098765X", "MRN-0001", "A12345", "123456")),
        (["078-05-1120"], "codes"),
        (["1.2.840.113619.2.55.3"], "codes"),
        (["jane@example.org"], "codes"),
        (["+44 20 7946 0958"], "codes"),
        (["seen with her daughter, who says that she fell at home"], "free text"),
        (["fell off ladder", "brought by neighbour Tom", "none"], "free text"),
    ],
)
def test_what_could_identify_is_left_out_whatever_its_header(cells, why):
    assert why in reason("c7", cells)


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("c7", ["54", "61", "n/a"]),
        ("c7", ["0.069135804", "1234.5678901", "-3e-07"]),
        ("c7", ["058Y", "061Y"]),
        ("c7", ["2019", "2020"]),
        ("c7", ["M", "F"]),
        ("c7", ["PA", "AP", "LL"]),
        ("c7", ["Pneumonia", "Pleural Effusion", "No Finding"]),
        ("c7", ["Cardiomegaly|Effusion", "Mass"]),
        ("c7", ["Alpha", "Beta", "Gamma"] * 5),
        ("c7", ["S72.001A", "J18.9"]),
        ("c7", ["T1w", "T2w", "BI-RADS 4"]),
        ("c7", ["120/80", "135/90"]),
        ("c7", ["leg/frontal+lateral", "hand/frontal"]),
        ("c7", ["left upper lobe", "right lower lobe"]),
        ("site", ["Boston", "Leiden"]),
        ("disease_name", ["Crohn", "Paget"]),
        ("volume_mm3", ["1456789", "1398765"]),
        ("birth_weight", ["3400"]),
        ("patient_age", ["54"]),
    ],
)
def test_measurements_and_categories_are_kept(header, cells):
    assert reason(header, cells) is None


@pytest.mark.parametrize("header", ["patient_mrn", "patient_dob", "nhs_number", "nachname", "geburtsdatum", "e_mail"])
def test_a_header_can_only_leave_out_more(header):
    assert reason(header, ["7", "7"])


def test_a_name_that_repeats_in_its_bearers_rows_is_no_category():
    assert reason("c7", SURNAMES * 10) is None
    assert reason("c7", SURNAMES * 10, list("abcdef") * 10)
