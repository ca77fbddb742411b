import io
import logging
import traceback
from pathlib import Path

import pytest

from cbir.errors import UnreadableError
from cbir.images import SAFE_TAGS, Identity, inspect

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:pydicom")
PERSON = {"PatientName": "Quill^Zora", "PatientID": "0042", "PatientBirthDate": "19700203", "AccessionNumber": "ACC77"}


def test_only_safe_tags_leave_the_header(grey, dicom, read):
    safe = {"Modality": "MR", "BodyPartExamined": "Knee", "Laterality": "L", "BurnedInAnnotation": "YES", "EchoTime": 9}
    free = {"Manufacturer": "Siemens, for Quill", "SeriesDescription": "Zora", "ContrastBolusAgent": "Gd, Dr Quill"}
    links = {"IssuerOfPatientID": "North", "StudyInstanceUID": "1.2.77", "SeriesInstanceUID": "1.2.78"}
    file = dicom(grey, ImageOrientationPatient=[0, 1, 0, 0, 0, -1], **PERSON, **safe, **free, **links)
    (picture,) = read(file)
    assert picture.metadata == {
        "modality": "MR",
        "body_part": "KNEE",
        "laterality": "L",
        "burned_in_text": True,
        "echo_time": 9,
        "manufacturer": "SIEMENS",
        "contrast_agent": True,
        "plane": "sagittal",
    }
    assert picture.identity == Identity("0042", "North", "1.2.77", "1.2.78", "1.2.3", "ACC77", "Quill^Zora", "19700203")
    printed = repr([picture, picture.identity, inspect(file)])
    assert not any(secret in printed for secret in ("0042", "North", "1.2.77", "ACC77"))


@pytest.mark.parametrize(
    "text", ["QUILL", "HAND ZORA", "ZORAQUILL", "Doe^Jo", "19700203", "ACC77", "A VERY LONG REMARK"]
)
def test_free_text_in_coded_tags_is_left_out(grey, dicom, text):
    keywords = ("Modality", "BodyPartExamined", "ViewPosition", "Laterality", "PatientPosition", "RescaleType")
    assert inspect(dicom(grey, **PERSON, **dict.fromkeys(keywords, text))).metadata == {}


@pytest.mark.parametrize(
    "text", ["", " ", "0", "000-000", "ANONYMOUS", "Anonymized", "anon", "UNKNOWN", "N/A", "No ID"]
)
def test_placeholders_are_no_ids(grey, dicom, text):
    identity = inspect(dicom(grey, PatientID=text, IssuerOfPatientID=text)).identity
    assert (identity.patient, identity.issuer) == (None, None)


@pytest.mark.parametrize("text", ["ANON001", "007", "ID1", "患者"])
def test_other_ids_are_kept_as_they_are(grey, dicom, text):
    assert inspect(dicom(grey, SpecificCharacterSet="ISO_IR 192", PatientID=text)).identity.patient == text


@pytest.mark.parametrize(
    ("tags", "reason"),
    [
        ({"SeriesDescription": "Dose Report"}, "dose screen"),
        ({"SeriesDescription": "Patient Protocol"}, "dose screen"),
        ({"ImageType": ["DERIVED", "SECONDARY", "DOSE_INFO"]}, "dose screen"),
        ({"Modality": "CT", "ImageType": ["DERIVED", "SECONDARY", "SCREEN SAVE"], "SeriesNumber": 999}, "dose screen"),
        ({"Modality": "DOC"}, "scanned document"),
        ({"ConversionType": "SD"}, "scanned document"),
        ({"FileSetConsistencyFlag": 0}, "DICOMDIR"),
    ],
)
def test_paperwork_is_skipped(grey, dicom, tags, reason):
    with pytest.raises(UnreadableError, match=reason):
        inspect(dicom(grey, **tags))


@pytest.mark.parametrize(
    "tags", [{"SeriesDescription": "Low dose chest"}, {"ConversionType": "DF"}, {"Modality": "RTDOSE"}]
)
def test_images_that_sound_like_paperwork_are_kept(grey, dicom, tags):
    assert inspect(dicom(grey, **tags)).frames == 1


def test_position_in_the_series(grey, dicom):
    place = {"ImageOrientationPatient": [1, 0, 0, 0, 1, 0], "ImagePositionPatient": [5, 6, -7.5]}
    files = dicom(grey, InstanceNumber=0, **place), dicom(grey, **place), dicom(grey)
    assert [inspect(file).position for file in files] == [0, -7.5, None]


def test_no_warning_log_or_traceback_quotes_the_header(grey, dicom, read, caplog, recwarn):
    noisy = dicom(grey, StudyInstanceUID="Quill", SpecificCharacterSet="Quill").getvalue()
    broken = dicom(grey, PhotometricInterpretation="QUILL")
    caplog.set_level(logging.DEBUG)
    caplog.clear()
    recwarn.clear()
    assert len(read(io.BytesIO(noisy))) == 1
    with pytest.raises(UnreadableError) as error:
        read(broken)
    assert "QUILL" not in "".join(traceback.format_exception(error.value))
    assert not caplog.records
    assert not recwarn.list


def test_the_manual_lists_every_safe_tag():
    manual = (Path(__file__).parents[3] / "docs" / "files.md").read_text(encoding="utf-8")
    assert [key for key in SAFE_TAGS if f"| `{key}` |" not in manual] == []


@pytest.mark.parametrize(
    "description",
    ["Chest Low Dose Screening 1.25mm", "LOW-DOSE SCREEN", "Lung_LowDose_Screening", "Reduced dose screening"],
)
def test_low_dose_screening_is_no_dose_screen(grey, dicom, description):
    assert inspect(dicom(grey, Modality="CT", SeriesDescription=description)).frames == 1


@pytest.mark.parametrize(
    ("text", "named"),
    [
        *(
            (text, False)
            for text in (
                "NO CONTRAST",
                "None",
                "non-contrast",
                "w/o",
                "ohne KM",
                "Nativ",
                "0 ml",
                "N/A",
                "No IV contrast",
            )
        ),
        *((text, True) for text in ("Omnipaque 350", "NON-IONIC", "Oral & IV", "no oral, 80 ml Isovue", "APPLIED")),
    ],
)
def test_contrast_agents(grey, dicom, text, named):
    assert inspect(dicom(grey, ContrastBolusAgent=text)).metadata.get("contrast_agent", False) == named


@pytest.mark.parametrize(
    ("view", "name"),
    [("MLO", "399368009"), ("CC", "R-10242"), ("PA", "272479007")],
)
def test_coded_views(grey, dicom, view, name):
    assert inspect(dicom(grey, ViewCodeSequence={"CodeValue": name, "CodeMeaning": "Quill"})).metadata["view"] == view
