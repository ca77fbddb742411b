"""The only header fields that may be stored."""

SAFE_TAGS: dict[str, tuple[type, str]] = {"modality": (str, "the DICOM code of the kind of device")}
