"""Where a DICOM frame lies in the patient, which way is up, and how large its pixels are."""

import math
import re
from dataclasses import replace

import numpy as np

from cbir.images.dicom import ultrasound
from cbir.images.dicom.attributes import Attributes
from cbir.images.geometry import Place, find_volumes
from cbir.images.header import Spacing, plausible
from cbir.images.planes import BACK, HEAD, LEFT, normal_of, upright_turn
from cbir.images.turn import Turn

_LETTERS = {"L": LEFT, "R": -LEFT, "P": BACK, "A": -BACK, "H": HEAD, "F": -HEAD}
_SECTIONS = ("CT", "MR", "PT")
_PROJECTIONS = ("CR", "DX", "MG", "XA", "RF", "IO", "PX", "RG")
_SURVEYS = {"LOCALIZER", "SCOUT", "TOPOGRAM", "SURVIEW", "PROJECTION IMAGE"}
_COMPONENTS = {"P": "phase", "PHASE": "phase", "R": "real", "REAL": "real", "I": "imaginary", "IMAGINARY": "imaginary"}
_COMPONENTS |= {"W": "water", "WATER": "water", "F": "fat", "FAT": "fat", "IP": "in", "IN_PHASE": "in", "ADC": "adc"}
_COMPONENTS |= {"OP": "opposed", "OUT_PHASE": "opposed", "OPP_PHASE": "opposed"}
_MOMENTS = (
    ("TemporalPositionIndex", "TemporalPositionIdentifier"),
    ("EffectiveEchoTime", "EchoTime"),
    ("InversionTime",),
    ("DiffusionBValue",),
    ("NominalPercentageOfCardiacPhase", "NominalPercentageOfRespiratoryPhase"),
    ("FrameAcquisitionNumber", "AcquisitionNumber"),
    ("NominalCardiacTriggerDelayTime", "TriggerTime", "FrameReferenceTime"),
)
"""The last also orders frames that nothing else tells apart."""
_TIMED = {0x00181063, 0x00181065}
"""The tags of the frame time and the frame time vector."""


def spacing(tags: Attributes, shape: tuple[int, ...]) -> Spacing | None:
    """A pixel's width and height in the patient, as far as the header knows them."""
    given, imager = _pair(tags, "PixelSpacing"), _pair(tags, "ImagerPixelSpacing")
    # A pixel spacing that only repeats the detector's has not been corrected.
    if given and (given != imager or tags.values("PixelSpacingCalibrationType")):
        return given
    if imager:
        factor = _magnification(tags, "DistanceSourceToPatient", "DistanceSourceToDetector")
        return round(imager[0] / factor, 9), round(imager[1] / factor, 9)
    if portal := _pair(tags, "ImagePlanePixelSpacing"):
        factor = _magnification(tags, "RadiationMachineSAD", "RTImageSID")
        return round(portal[0] / factor, 9), round(portal[1] / factor, 9)
    return _pair(tags, "NominalScannedPixelSpacing") or ultrasound.spacing(tags, shape)


def turn(tags: Attributes) -> Turn:
    """What shows a frame upright."""
    modality, axes = tags.code("Modality"), _axes(tags)
    if axes is None:
        named = tags.code("PatientOrientation").split("\\")[::-1]
        if len(named) != 2 or tags.code("AnatomicalOrientationType") == "QUADRUPED":
            return Turn()
        if not all(re.fullmatch("[LRPAHF]{1,3}", letters) for letters in named):
            return Turn()
        # Each further letter refines the one before it.
        axes = np.array([sum(_LETTERS[letter] / 2**n for n, letter in enumerate(letters)) for letters in named])
        if normal_of(*axes) is None:
            return Turn()
    if modality == "MG":
        return _breast_turn(tags, axes)
    found = upright_turn(*axes)
    if modality in _SECTIONS or (modality not in _PROJECTIONS and tags.values("ImageOrientationPatient")):
        return found
    normal = np.abs(np.cross(*axes))
    if normal.argmax() == 1:
        return found
    if normal.argmax() == 2:  # There is no one way to hang a view from above, such as that of a foot.
        return Turn()
    # A view from the side may face either way, so it is only rotated until the head is at the top.
    return Turn(found.axes, (found.flips[0], found.flips[0] != (found.axes[0] == 1)))


def is_localizer(tags: Attributes) -> bool:
    """Whether a frame is a survey from which a scan was planned, or another projection of it."""
    return not _SURVEYS.isdisjoint(_types(tags))


def is_section(tags: Attributes) -> bool:
    """Whether a frame is a slice of CT, MR or PET."""
    return tags.code("Modality") in _SECTIONS and not is_localizer(tags)


def place(tags: Attributes, frame: int, frames: int) -> Place | None:
    """Where a frame lies, unless it can be no slice of a volume."""
    if is_localizer(tags) or _TIMED.intersection(tags.values("FrameIncrementPointer")):
        return None
    modality, shape = tags.code("Modality"), (int(tags.number("Rows") or 0), int(tags.number("Columns") or 0))
    axes, corner, size = _axes(tags), tags.numbers("ImagePositionPatient"), spacing(tags, shape)
    down, across = (BACK, LEFT) if axes is None else axes
    normal, height = np.cross(across, down), _height(tags, frame, frames)
    if height is None and len(corner) == 3 and axes is not None:
        height, known = 0.0, True
    else:
        known = height is not None
    if height is None:
        if frames == 1 or not (modality in (*_SECTIONS, "OPT") or "RECON TOMO" in _types(tags)):
            return None
        height = frame * (size[0] if size else 1.0)
    if modality in _PROJECTIONS and frames == 1 and "TOMOSYNTHESIS" not in _types(tags):
        return None
    origin = np.array(corner if len(corner) == 3 and axes is not None else [0.0] * 3) + height * normal
    width, tall = size or (1.0, 1.0)
    return Place(
        shape=shape,
        origin=_rounded(origin),
        down=_rounded(down * tall),
        across=_rounded(across * width),
        measured=known and size is not None,
        oriented=axes is not None,
        kind=_kind(tags),
        moment=tuple(next((n for n in map(tags.number, names) if n is not None), None) for names in _MOMENTS),
        number=tags.number("InstanceNumber"),
        index=frame,
    )


def as_one_array(places: list[Place | None]) -> list[Place | None]:
    """Note in each frame of a file if, in their order, they are all one evenly spaced volume."""
    layouts = find_volumes(places)
    if len(layouts) != 1 or not layouts[0].even or layouts[0].slices != tuple(range(len(places))):
        return places
    through = _rounded(layouts[0].affine[:3, 0])
    return [each and replace(each, count=len(places), through=through) for each in places]


def _height(tags: Attributes, frame: int, frames: int) -> float | None:
    """How far along the normal a frame lies, where it has no position of its own."""
    if frames == 1:
        placed = len(tags.numbers("ImagePositionPatient")) == 3 and _axes(tags) is not None
        return None if placed or tags.code("Modality") not in _SECTIONS else tags.number("SliceLocation")
    if tags.has_own("ImagePositionPatient"):
        return None
    for keyword in ("GridFrameOffsetVector", "SliceLocationVector"):
        if len(offsets := tags.numbers(keyword)) >= frames:
            return offsets[frame] - offsets[0]
    step = tags.number("SpacingBetweenSlices") or tags.number("SliceThickness")
    if step and (tags.code("Modality") in (*_SECTIONS, "OPT") or any("RECON" in word for word in _types(tags))):
        slices = tags.numbers("SliceVector")
        return step * (slices[frame] - 1 if len(slices) == frames else frame)
    return None


def _kind(tags: Attributes) -> str:
    words = [*_types(tags)[2:], tags.code("ComplexImageComponent")] if tags.code("Modality") == "MR" else []
    numbered = ["EchoNumbers", "StackID"] + ([] if tags.values("SeriesInstanceUID") else ["SeriesNumber"])
    numbers = [f"{name[:2].lower()}{number:04g}" for name in numbered if (number := tags.number(name)) is not None]
    return " ".join([*numbers, *sorted({_COMPONENTS[word] for word in words if word in _COMPONENTS})])


def _types(tags: Attributes) -> list[str]:
    return (tags.code("FrameType") or tags.code("ImageType")).split("\\")


def _axes(tags: Attributes) -> np.ndarray | None:
    """The unit directions down the columns and along the rows."""
    cosines = tags.numbers("ImageOrientationPatient")
    if len(cosines) != 6 or normal_of(cosines[:3], cosines[3:]) is None:
        return None
    return np.array([np.divide(axis, math.hypot(*axis)) for axis in (cosines[3:], cosines[:3])])


def _breast_turn(tags: Attributes, axes: np.ndarray) -> Turn:
    """Mammograms hang back to back: a left breast points right, and the head or the armpit is at the top."""
    side = tags.code("FrameLaterality") or tags.code("ImageLaterality") or tags.code("Laterality")
    forwards = int(np.abs(axes @ BACK).argmax())
    other = axes[1 - forwards]
    if side not in ("L", "R"):
        return Turn((0, 1), (bool(forwards == 1 and other @ HEAD > 0.2), False))
    outwards = LEFT if side == "L" else -LEFT
    up = HEAD if abs(other @ HEAD) > 0.2 else outwards
    return Turn((1 - forwards, forwards), (bool(other @ up > 0), bool(axes[forwards] @ BACK > 0) == (side == "L")))


def _magnification(tags: Attributes, near: str, far: str) -> float:
    ratio = (tags.number(far) or 0) / (tags.number(near) or math.inf)
    factors = (tags.number("EstimatedRadiographicMagnificationFactor") or 0, ratio)
    return next((factor for factor in factors if 1 <= factor <= 10), 1.0)


def _pair(tags: Attributes, keyword: str) -> Spacing | None:
    sizes = tags.numbers(keyword)
    return plausible(sizes[1], sizes[0]) if len(sizes) == 2 else None


def _rounded(vector: np.ndarray) -> tuple[float, ...]:
    return tuple((vector.round(8) + 0.0).tolist())
