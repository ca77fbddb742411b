"""Write DICOM SEG, through highdicom."""

import os
from collections.abc import Sequence
from typing import Any

import highdicom
import numpy as np
from pydicom import Dataset, uid
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code

from cbir.errors import InputError, UnreadableError
from cbir.images import files
from cbir.images.dicom import Reader
from cbir.images.formats import opened
from cbir.images.geometry import Place, find_volumes
from cbir.images.masks.outlines import MODEL_LABELLED, Segment
from cbir.images.masks.seg import TISSUE
from cbir.images.quiet import quietly
from cbir.version import __version__

_PROGRAM = "hrag-cbir"
_SERIES_NUMBER = 9000
_LONGEST_LABEL = 64
_MAY_BE_EMPTY = (
    *("PatientID", "PatientName", "PatientBirthDate", "PatientSex"),
    *("AccessionNumber", "StudyID", "StudyDate", "StudyTime"),
)


def write_seg(path: files.Name, segments: Sequence[Segment], sources: Sequence[tuple[files.Name, int]]) -> None:
    """Write masks that lie on these frames of DICOM files. The file repeats their patient's name and other details."""
    if not segments:
        raise InputError("a DICOM SEG needs at least one structure")
    readers = {name: _reader(name) for name in dict.fromkeys(name for name, _ in sources)}
    places = [readers[name].place(frame) for name, frame in sources]
    header = readers[sources[0][0]].header
    shape = len(sources), header.height, header.width
    masks = np.zeros((*shape, len(segments)), np.uint8)
    for number, segment in enumerate(segments):
        if segment.mask.shape not in (shape, shape[1:] if len(sources) == 1 else None):
            raise InputError(f"a mask of the shape {segment.mask.shape} does not fit DICOM frames of the shape {shape}")
        masks[..., number] = segment.mask
    placed = [place for place in places if place and place.oriented and place.measured]
    if len(placed) < len(places) and (len(places) > 1 or header.frames > 1):
        raise InputError(
            "a DICOM SEG needs the position and spacing of each frame, which these lack; write NIfTI or PNG"
        )
    datasets = [reader.dataset for reader in readers.values()]
    with quietly("DICOM"):
        geometry = _geometry(placed, datasets[0]) if placed else {}
        _complete(datasets, geometry)
        segmentation = highdicom.seg.Segmentation(
            source_images=datasets,
            pixel_array=masks,
            segmentation_type="BINARY",
            segment_descriptions=[_description(number, segment) for number, segment in enumerate(segments, 1)],
            series_instance_uid=uid.generate_uid(),
            series_number=_SERIES_NUMBER,
            sop_instance_uid=uid.generate_uid(),
            instance_number=1,
            manufacturer=_PROGRAM,
            manufacturer_model_name=_PROGRAM,
            software_versions=__version__,
            device_serial_number="0",
            series_description=MODEL_LABELLED if any(each.model_labelled for each in segments) else "outlines",
            omit_empty_frames=False,  # So that a reader gets the source's whole grid.
            **geometry,
        )
        segmentation.decode()
        segmentation.SpecificCharacterSet = "ISO_IR 192"
    segmentation.save_as(os.fspath(path), enforce_file_format=True)


def _reader(path: files.Name) -> Reader:
    try:
        with opened(path) as (kind, reader), quietly(kind):
            if not isinstance(reader, Reader):
                raise InputError(f"a DICOM SEG must refer to DICOM images, and {path} is {kind}; write NIfTI or PNG")
            reader.place(0)
            reader.dataset.decode()
            return reader
    except UnreadableError as error:
        raise InputError(f"a DICOM SEG repeats the header of {path}, which cannot be used: {error}") from None


def _geometry(places: list[Place], source: Dataset) -> dict[str, Any]:
    first, layouts = places[0], find_volumes(places)
    sizes = np.linalg.norm([first.down, first.across], axis=1)
    step = (layouts[0].spacing or (None,))[0] if layouts else None
    cosines = np.r_[first.across / sizes[1], first.down / sizes[0]].round(8).tolist()
    even = step if layouts and np.array_equal(layouts[0].steps, layouts[0].steps.round()) else None
    return {
        "pixel_measures": highdicom.PixelMeasuresSequence(
            sizes.round(6).tolist(), source.get("SliceThickness") or step or 1.0, even
        ),
        "plane_orientation": highdicom.PlaneOrientationSequence("PATIENT", cosines),
        "plane_positions": [highdicom.PlanePositionSequence("PATIENT", list(place.origin)) for place in places],
    }


def _complete(datasets: list[Dataset], geometry: dict[str, Any]) -> None:
    """Supply what anonymisers remove and highdicom demands."""
    required = ["StudyInstanceUID", "SeriesInstanceUID", *(["FrameOfReferenceUID"] if geometry else [])]
    shared = {keyword: datasets[0].get(keyword) or uid.generate_uid() for keyword in required}
    for dataset in datasets:
        for keyword in (*shared, *_MAY_BE_EMPTY):
            setattr(dataset, keyword, shared.get(keyword) or dataset.get(keyword))
        dataset.SOPInstanceUID = dataset.get("SOPInstanceUID") or uid.generate_uid()
        if not geometry:
            dataset.pop("FrameOfReferenceUID", None)
        elif "ImageOrientationPatient" in dataset:  # Slices may differ in its last digit.
            dataset.ImageOrientationPatient = geometry["plane_orientation"][0].ImageOrientationPatient
            dataset.SliceThickness = geometry["pixel_measures"][0].SliceThickness


def _description(number: int, segment: Segment) -> highdicom.seg.SegmentDescription:
    scheme, value, meaning = segment.code or TISSUE
    algorithm = highdicom.AlgorithmIdentificationSequence(_PROGRAM, codes.DCM.ArtificialIntelligence, __version__)
    return highdicom.seg.SegmentDescription(
        segment_number=number,
        segment_label=segment.name.replace("\\", "/")[:_LONGEST_LABEL],
        segmented_property_category=codes.SCT.AnatomicalStructure if segment.code else codes.SCT.Tissue,
        segmented_property_type=Code(value, scheme, (meaning or segment.name)[:_LONGEST_LABEL]),
        algorithm_type="AUTOMATIC" if segment.model_labelled else "MANUAL",
        algorithm_identification=algorithm if segment.model_labelled else None,
    )
