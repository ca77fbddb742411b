"""What adding would take, from headers alone."""

import os
from collections import Counter
from dataclasses import dataclass, field

from cbir import images
from cbir.errors import UnreadableError
from cbir.ingest.selection import Selection
from cbir.ingest.walk import Skipped
from cbir.settings import Settings

# Rounded from `benchmarks.scale`, and from decoding large DICOM files.
_SECONDS_AN_IMAGE = 0.04
_SECONDS_A_MEGAPIXEL = 0.02
_SERVER_SECONDS_AN_IMAGE = 0.01
_BYTES_AN_IMAGE = 55_000
_BYTES_A_REGION = 850


def disk_for_an_image(settings: Settings) -> int:
    return _BYTES_AN_IMAGE + _BYTES_A_REGION * settings.regions


@dataclass
class Estimate:
    """What adding these files to an empty archive would store, and roughly its time and disk."""

    files: int = 0
    images: int = 0
    left_out: int = 0
    modalities: dict[str, int] = field(default_factory=dict)
    seconds: float = 0.0
    disk_bytes: int = 0
    skipped: list[Skipped] = field(default_factory=list)


def estimate(selection: Selection, settings: Settings) -> Estimate:
    result, modalities, pixels = Estimate(), Counter[str](), 0
    for file in selection.files():
        if isinstance(file, Skipped):
            result.skipped.append(file)
            continue
        try:
            header = images.inspect(file.path)
        except UnreadableError as error:
            result.skipped.append(Skipped(file.path, str(error)))
            continue
        count = len(selection.frames(file.path, header))
        result.files += count > 0
        result.images += count
        result.left_out += header.frames - count
        modalities[str(header.metadata.get("modality", "none"))] += count
        pixels += count * header.width * header.height
    work = result.images * _SECONDS_AN_IMAGE + pixels / 1e6 * _SECONDS_A_MEGAPIXEL
    result.seconds = round(max(work / (os.cpu_count() or 1), result.images * _SERVER_SECONDS_AN_IMAGE), 1)
    result.disk_bytes = result.images * disk_for_an_image(settings)
    result.modalities = dict((+modalities).most_common())
    return result
