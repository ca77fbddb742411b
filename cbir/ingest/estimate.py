"""What adding would take, from headers alone."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field

from cbir import images, workers
from cbir.errors import UnreadableError
from cbir.ingest.selection import Selection, places_of, volumes_in
from cbir.ingest.walk import Skipped
from cbir.settings import Settings

# Rounded from `benchmarks.adding` and `benchmarks.scale`.
_SECONDS_AN_IMAGE = 0.04
_SECONDS_A_MEGAPIXEL = 0.02
_SECONDS_A_VOLUME = 0.5
_SERVER_SECONDS_AN_IMAGE = 0.01
_BYTES_AN_IMAGE = 65_000
_BYTES_A_SLICE = 85_000
_BYTES_A_REGION = 850
_REGION_BYTES_OF_A_VOLUME = 3
"""As a multiple of a picture's: it has twice the regions, with more properties and neighbours."""


def disk_for_an_image(settings: Settings) -> int:
    return _BYTES_AN_IMAGE + _BYTES_A_REGION * settings.regions


@dataclass
class Cost:
    """What adding these files to an empty archive would store, and roughly its time and disk.

    Blank slices and label maps show only in their pixels, so they are counted here.
    """

    files: int = 0
    images: int = 0
    volumes: int = 0
    left_out: int = 0
    modalities: dict[str, int] = field(default_factory=dict)
    seconds: float = 0.0
    disk_bytes: int = 0
    skipped: list[Skipped] = field(default_factory=list)


def estimate(selection: Selection, settings: Settings) -> Cost:
    cost, modalities, pixels = Cost(), Counter[str](), 0
    series: dict[Hashable, list[tuple[images.Header, Sequence[int]]]] = defaultdict(list)
    for file in selection.files():
        if isinstance(file, Skipped):
            cost.skipped.append(file)
            continue
        try:
            header = images.inspect(file.path)
        except UnreadableError as error:
            cost.skipped.append(Skipped(file.path, str(error)))
            continue
        frames = selection.frames(file.path, header)
        cost.files += bool(frames)
        cost.images += len(frames)
        cost.left_out += header.frames - len(frames)
        modalities[str(header.metadata.get("modality", "none"))] += len(frames)
        pixels += len(frames) * header.width * header.height
        if frames and any(places_of(header)):
            series[images.series_key(file.path, header)].append((header, frames))
    volumes = [volume for files in series.values() for volume in volumes_in(files)]
    slices = sum(map(len, volumes))
    cost.volumes, pictures = len(volumes), cost.images - slices
    work = cost.images * _SECONDS_AN_IMAGE + pixels / 1e6 * _SECONDS_A_MEGAPIXEL + cost.volumes * _SECONDS_A_VOLUME
    cost.seconds = round(max(work / workers.cores(), pictures * _SERVER_SECONDS_AN_IMAGE), 1)
    cost.disk_bytes = pictures * disk_for_an_image(settings) + slices * _BYTES_A_SLICE
    cost.disk_bytes += cost.volumes * _REGION_BYTES_OF_A_VOLUME * _BYTES_A_REGION * settings.regions
    cost.modalities = dict((+modalities).most_common())
    return cost
