"""Pin reference values of every stored feature. A test fails when the code gives others under the same version.

python -m scripts.pin_features
"""

import json
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

import hrag
from cbir import analysis, images, voxels
from cbir.methods import mark
from cbir.settings import Settings
from tests import phantoms

PINNED = Path(__file__).parents[1] / "tests" / "cbir" / "methods" / "features.json"
TOLERANCE = 0.01
"""As a share of a feature's length: processors round differently."""

_PROJECTIONS = 6
# What a codec packs is compared as it is unpacked, so that a new release of the codec is no new version.
_UNPACKED = {
    "preview": lambda blob, shape: images.grey_of(blob, shape),
    "values": lambda blob, _: voxels.unpack_values(blob),
    "regions": lambda blob, _: hrag.Regions.from_bytes(blob).area ** 0.5,
    "fine_map": lambda blob, _: {name: getattr(mark.FineMap(blob), name) for name in ("grey", "detail", "boxes")},
}


def references() -> dict[str, dict[str, Any]]:
    """Each feature's version, and its values for a drawn CT slice and a drawn volume."""
    settings, slices = Settings(), np.stack([phantoms.draw("chest", seed)[0] for seed in range(4)])
    with tempfile.TemporaryDirectory() as scratch:
        files = [
            phantoms.write_dicom(
                Path(scratch, f"{n}.dcm"),
                pixels,
                ImageOrientationPatient=[1, 0, 0, 0, -1, 0],
                ImagePositionPatient=[0, 0, 5 * n],
                **{"PixelSpacing": [1, 1], "RescaleSlope": 5, "RescaleIntercept": -1000},
            )
            for n, pixels in enumerate(slices)
        ]
        pictures = [images.read_frame(file, settings, 0) for file in files]
    (layout,) = images.find_volumes([picture.place for picture in pictures])
    volume = voxels.of_pictures(layout, [pictures[n] for n in layout.slices], settings)
    found = {}
    for kind, features, versions in (
        (
            "image",
            analysis.Extraction(pictures[0], settings),
            analysis.analyse(pictures[0], settings).blobs["versions"],
        ),
        ("volume", analysis.of_volume(volume, settings), analysis.volume_versions(settings)),
    ):
        for name, _, version in (each.partition(":") for each in versions):
            value = _UNPACKED.get(name, lambda value, _: value)(features[name], features.grey.shape)
            found[f"{kind} {name}"] = {"version": version, "values": _projected(value)}
    return found


def _projected(value: Any) -> list[float]:
    """A few random projections of a value's direction, and the logarithm of its length."""
    if isinstance(value, dict):
        return [number for key in sorted(value) for number in _projected(value[key])[-2:]]
    numbers = np.ravel(np.frombuffer(value, np.uint8) if isinstance(value, bytes) else value).astype(float)
    length = np.linalg.norm(numbers) + 1e-9
    axes = np.random.default_rng(0).standard_normal((_PROJECTIONS, len(numbers)))
    return np.append(axes @ numbers / length, np.log(length)).round(4).tolist()


def changed_in_silence(now: dict[str, dict[str, Any]]) -> list[str]:
    """The features whose values are not the pinned ones, though their versions are."""
    return [
        name
        for name, old in json.loads(PINNED.read_text()).items()
        if (new := now.get(name))
        and new["version"] == old["version"]
        and (len(new["values"]) != len(old["values"]) or not np.allclose(new["values"], old["values"], 0, TOLERANCE))
    ]


if __name__ == "__main__":
    now = references()
    if PINNED.exists() and (names := changed_in_silence(now)):
        raise SystemExit(f"First raise the `revision` of {', '.join(names)}, so that archives compute them again.")
    lines = (f"{json.dumps(name)}: {json.dumps(each)}" for name, each in now.items())
    PINNED.write_text("{\n" + ",\n".join(lines) + "\n}\n")
