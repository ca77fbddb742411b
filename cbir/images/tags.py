"""The only header fields that may be stored."""

SAFE_TAGS: dict[str, tuple[type, str]] = {
    "modality": (str, "the kind of device, as a DICOM code: CT, MR, DX, US ..."),
    "body_part": (str, "the part examined, as a DICOM code: CHEST, KNEE ..."),
    "view": (str, "the direction of a radiograph: AP, PA, LL, CC, MLO ..."),
    "laterality": (str, "the side: L, R, B (both) or U (unpaired)"),
    "patient_position": (str, "how the patient lay: HFS, FFP ..."),
    "plane": (str, "axial, coronal, sagittal or oblique"),
    "manufacturer": (str, "the device's maker, if it is a well-known one: GE, PHILIPS, SIEMENS ..."),
    "units": (str, "the unit of pixel values: HU, OD, BQML, GY ..."),
    "burned_in_text": (bool, "whether the file declares identifying text in its pixels"),
    "derived": (bool, "whether the image was computed from other images"),
    "lossy": (bool, "whether the file declares lossy compression"),
    "contrast_agent": (bool, "true if a contrast agent is named"),
    "slice_thickness": (float, "mm"),
    "kvp": (float, "the X-ray tube's peak voltage, kV"),
    "field_strength": (float, "tesla"),
    "echo_time": (float, "ms"),
    "repetition_time": (float, "ms"),
}
"""For each key of `Picture.metadata`, its type and its unit or meaning."""
