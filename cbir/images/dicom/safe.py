"""What may be taken from a DICOM header, and which files are paperwork rather than images."""

import re

import numpy as np

from cbir.errors import UnreadableError
from cbir.images.dicom.attributes import Attributes
from cbir.images.dicom.pixels import Element
from cbir.images.header import CUT_SHORT, Identity, Metadata
from cbir.images.planes import normal_of, plane_of

# A key, the attributes that can give it, and the form of a value that is a code rather than free text.
_CODES = [
    ("modality", ["Modality"], r"[A-Z][A-Z0-9_]{1,9}"),
    ("body_part", ["BodyPartExamined"], r"(?=.{2,16}$)[A-Z]+([ _-][A-Z]+){0,2}"),
    ("view", ["ViewPosition"], r"(?=.{1,16}$)[A-Z]+([ _/-][A-Z]+)?"),
    ("laterality", ["FrameLaterality", "ImageLaterality", "Laterality"], r"[LRBU]"),
    ("patient_position", ["PatientPosition"], r"[HFLRAP]F(S|P|DR|DL|V|I)"),
    ("units", ["Units", "DoseUnits", "RescaleType"], r"HU|HU_MOD|OD|MGML|Z_EFF|ED|EDW|PCT|BQML|CNTS|CPS|GML|GY"),
]
_NUMBERS = [
    ("slice_thickness", ["SliceThickness"], 1_000),
    ("kvp", ["KVP"], 50_000),
    ("field_strength", ["MagneticFieldStrength"], 50),
    ("echo_time", ["EffectiveEchoTime", "EchoTime"], 10_000),
    ("repetition_time", ["RepetitionTime"], 100_000),
]
_MAKERS = re.compile(
    r"\b(AGFA|ALOKA|BRUKER|CANON|CARESTREAM|ESAOTE|FUJI|GE\b|HITACHI|HOLOGIC|KODAK|KONICA|MINDRAY|PHILIPS|SAMSUNG"
    r"|SHIMADZU|SIEMENS|TOSHIBA|UIH|VARIAN)"
)
_PERSONAL = ("PatientName", "OtherPatientNames", "PatientID", "AccessionNumber", "ReferringPhysicianName")
_PLACEHOLDER = re.compile(
    r"0*|X+|9{4,}|(ANON|ANONYM|ANONYMOUS|ANONYME|ANONYMI[SZ]ED?|DEIDENTIFIED|UNKNOWN|UNK|NO|NONE|NULL|NIL|NA|NAN"
    r"|EMPTY|BLANK|MISSING|REMOVED|REDACTED|DEFAULT|DUMMY|TEST|TEMP|UNSPECIFIED|UNDEFINED|UNIDENTIFIED|UNASSIGNED"
    r"|NOT(AVAILABLE|GIVEN|SPECIFIED|KNOWN|SET)|PATIENT|ID|NAME)+"
)
_DOSE_SCREEN = re.compile(
    r"(?<!LOW )\bDOSE ?(REPORT|INFO(RMATION)?|RECORD|SUMMARY|SHEET|PAGE|SCREEN(SHOT| ?SAVE)?)S?(?![A-Z])"
    r"|\bPATIENT(EN)? ?PROTO[CK]OL|\bEXAM SUMMARY|\bCT SOM\d PROT"
    r"|DOSIS ?(BERICHT|PROTOKOLL|REPORT)|\b(RAPPORT|INFORME|RAPPORTO|RELAT.RIO) D[EI] DOS(E|IS)"
)
_DOCUMENT = re.compile(
    r"\bSCANNED (DOC|PAPER|FORM|REPORT|REQUEST|ORDER)|\b(REQUEST|CONSENT|REFERRAL|ORDER) FORM|\bPAPERWORK|\bREQUISITION"
)
_SECONDARY_CAPTURE = "1.2.840.10008.5.1.4.1.1.7"
_GE_DOSE_SERIES = 999
_SEGMENTATIONS = ("1.2.840.10008.5.1.4.1.1.66.4", "1.2.840.10008.5.1.4.1.1.66.7")
_NO_CONTRAST = re.compile(
    r"(NO|NON|NOT|NONE|WITHOUT|W ?O|OHNE|KEINE?|SANS|SIN|SENZA|SEM|GEEN|ZONDER|N|0+( 0+)? ?(ML|CC)?)( .*)?"
    r"|NO(N?)CON(TRAST)?\b.*|NATIVE?|PLAIN|UNENHANCED|PRE ?CONTRAST|CONTRAST (NO|NONE)|FALSE|OFF"
)
_NAMES_AN_AGENT = re.compile(r"\b(NON ?IONIC|IO|GAD|OMNI|ULTRAV|ISOV|VISIP|OPTIR|DOTAR)")
_VIEWS = {
    "AP": ("399348003", "R-10206", "ANTEROPOSTERIOR"),
    "PA": ("272479007", "R-40888", "POSTEROANTERIOR"),
    "LL": ("399173006", "R-10236", "LEFTLATERAL"),
    "RL": ("399198007", "R-10232", "RIGHTLATERAL"),
    "LATERAL": ("399067008", "R-102CD", "LATERAL"),
    "CC": ("399162004", "R-10242", "CRANIOCAUDAL"),
    "MLO": ("399368009", "R-10226", "MEDIOLATERALOBLIQUE"),
    "ML": ("399260004", "R-10224", "MEDIOLATERAL"),
    "LM": ("399352003", "R-10228", "LATEROMEDIAL"),
    "LMO": ("399099002", "R-10230", "LATEROMEDIALOBLIQUE"),
    "FB": ("399196006", "R-10244", "CAUDOCRANIAL"),
    "SIO": ("399188001", "R-102D0", "SUPEROLATERALTOINFEROMEDIALOBLIQUE"),
    "ISO": ("441555000", "R-40AAA", "INFEROMEDIALTOSUPEROLATERALOBLIQUE"),
    "XCCL": ("399192008", "R-1024A", "CRANIOCAUDALEXAGGERATEDLATERALLY"),
    "XCCM": ("399101009", "R-1024B", "CRANIOCAUDALEXAGGERATEDMEDIALLY"),
}
"""Each view's SNOMED code, its older code, and the letters of its name."""


def require_image(tags: Attributes, pixels: Element | None) -> Element:
    """Refuse files with no pixels, and pictures of text, which names the patient."""
    if tags.values("FileSetConsistencyFlag") or tags.values("DirectoryRecordSequence"):
        raise UnreadableError("a DICOMDIR, which only lists other files")
    modality = tags.code("Modality")
    if modality == "RTSTRUCT" or is_segmentation(tags):
        name = "an RTSTRUCT, which has outlines but no pixels" if pixels is None else "a DICOM SEG, which holds masks"
        raise UnreadableError(f"{name}; give it to annotate as outlines")
    if pixels is None:
        if tags.number("Rows") and tags.number("BitsAllocated"):
            raise UnreadableError(f"its pixels were removed, or {CUT_SHORT}")
        raise UnreadableError("a DICOM file without pixels, such as a report, a plan or a waveform")
    description = re.sub(r"[\W_]+", " ", f"{tags.code('ImageType')} {tags.code('SeriesDescription')}")
    ct_capture = modality == "CT" and tags.text("SOPClassUID") == _SECONDARY_CAPTURE
    acquired = tags.code("ImageType").startswith("ORIGINAL\\PRIMARY\\AXIAL")
    if (
        (_DOSE_SCREEN.search(description) and not acquired)
        or (modality == "CT" and "SCREEN SAVE" in description and tags.number("SeriesNumber") == _GE_DOSE_SERIES)
        or (ct_capture and tags.code("SeriesDescription") in ("SUMMARY", "DOSE"))
    ):
        raise UnreadableError("a dose screen, which shows text about the patient")
    if modality in ("DOC", "SR") or tags.code("ConversionType") == "SD" or _DOCUMENT.search(description):
        raise UnreadableError("a scanned document, which shows text about the patient")
    return pixels


def is_segmentation(tags: Attributes) -> bool:
    return tags.code("Modality") == "SEG" or tags.text("SOPClassUID") in _SEGMENTATIONS


def metadata(tags: Attributes) -> Metadata:
    """The safe tags. A value that is no plain code, or that repeats a name or id of the file, is left out."""
    found: Metadata = {}
    personal = {word for keyword in _PERSONAL for word in re.split(r"[\s^=,\\]+", tags.code(keyword)) if len(word) > 2}
    for key, keywords, form in _CODES:
        for code in map(tags.code, keywords):
            repeats = any(word in (code if len(word) > 4 else re.split(r"[ _/-]", code)) for word in personal)
            if re.fullmatch(form, code) and not repeats:
                found.setdefault(key, code)
    for key, keywords, most in _NUMBERS:
        for number in map(tags.number, keywords):
            if number and 0 < number <= most:
                found.setdefault(key, number)
    for key, code, true, false in (
        ("burned_in_text", tags.code("BurnedInAnnotation"), "YES", "NO"),
        ("lossy", tags.code("LossyImageCompression"), "01", "00"),
        ("derived", tags.code("ImageType").split("\\")[0], "DERIVED", "ORIGINAL"),
    ):
        if code in (true, false):
            found[key] = code == true
    if found.get("modality") == "CT" and tags.numbers("RescaleIntercept") and not tags.text("RescaleType"):
        found["units"] = "HU"
    if "view" not in found and (view := _coded_view(tags)):
        found["view"] = view
    coded = [item.code("CodeMeaning") or "CODED" for item in tags.items("ContrastBolusAgentSequence")]
    if any(map(_is_agent, [tags.code("ContrastBolusAgent"), *coded])):
        found["contrast_agent"] = True
    if maker := _MAKERS.search(tags.code("Manufacturer")):
        found["manufacturer"] = maker[1]
    if len(axes := tags.numbers("ImageOrientationPatient")) == 6 and (plane := plane_of(axes[:3], axes[3:])):
        found["plane"] = plane
    return found


def identity(tags: Attributes) -> Identity:
    """The raw identifiers. A placeholder is none, since it would make strangers one patient."""
    qualifiers = [item.text("UniversalEntityID") for item in tags.items("IssuerOfPatientIDQualifiersSequence")]
    return Identity(
        patient=_known(tags.text("PatientID")),
        issuer=next(filter(None, map(_known, [tags.text("IssuerOfPatientID"), *qualifiers])), None),
        study=_known(tags.text("StudyInstanceUID")),
        series=_known(tags.text("SeriesInstanceUID")),
        instance=_known(tags.text("SOPInstanceUID")),
        accession=_known(tags.text("AccessionNumber")),
        name=_known(tags.text("PatientName")),
        birth_date=_known(re.sub(r"\D", "", tags.text("PatientBirthDate"))),
        sex=sex if (sex := tags.code("PatientSex")) in ("M", "F") else None,
    )


def position(tags: Attributes) -> float | None:
    """The instance number, or else the distance along the slices' normal."""
    if (number := tags.number("InstanceNumber")) is not None:
        return number
    axes, corner = tags.numbers("ImageOrientationPatient"), tags.numbers("ImagePositionPatient")
    if len(axes) == 6 and len(corner) == 3 and (normal := normal_of(axes[:3], axes[3:])) is not None:
        return float(np.dot(normal, corner))
    return tags.number("SliceLocation")


def _coded_view(tags: Attributes) -> str | None:
    for item in tags.items("ViewCodeSequence"):
        for given in (item.code("CodeValue"), re.sub("[^A-Z]", "", item.code("CodeMeaning"))):
            if view := next((view for view, names in _VIEWS.items() if given in (view, *names)), None):
                return view
    return None


def _is_agent(text: str) -> bool:
    words = re.sub(r"[\W_]+", " ", text).strip()
    return bool(_known(words) and (_NAMES_AN_AGENT.search(words) or not _NO_CONTRAST.fullmatch(words)))


def _known(text: str) -> str | None:
    return None if _PLACEHOLDER.fullmatch(re.sub(r"[\W_]", "", text.upper())) else text
