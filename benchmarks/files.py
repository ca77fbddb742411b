"""Time the way from a file to the working picture, beside the usual few lines of Pillow or pydicom.

python -m benchmarks.files
"""

import gzip
import tempfile
import time
import tracemalloc
from collections.abc import Callable, Sequence
from pathlib import Path

import nibabel
import numpy as np
import pydicom
from PIL import Image

from benchmarks import ordinary_files
from benchmarks.data import DATA
from cbir import images
from cbir.ingest.walk import walk
from cbir.settings import Settings


def ours(path: Path) -> None:
    for _ in images.read(path, Settings()):
        pass


def shrink(image: Image.Image) -> np.ndarray:
    image.thumbnail((256, 256), Image.Resampling.BOX, reducing_gap=None)
    pixels = np.asarray(image)
    low, high = np.percentile(pixels, [0.5, 99.5])
    return ((pixels - low) * (255 / (high - low))).clip(0, 255).astype(np.uint8)


def with_pillow(path: Path) -> None:
    shrink(Image.open(path).convert("L"))


def with_pydicom(path: Path) -> None:
    dataset = pydicom.dcmread(path)
    shrink(Image.fromarray(pydicom.pixels.apply_voi_lut(dataset.pixel_array, dataset).astype(np.float32)))


def with_nibabel(path: Path) -> None:
    for pixels in np.asarray(nibabel.Nifti1Image.from_filename(path).dataobj).T:
        shrink(Image.fromarray(pixels))


def report(task: str, paths: Sequence[Path], *methods: Callable[[Path], object]) -> None:
    for method in methods:
        method(paths[0])
        start = time.perf_counter()
        for path in paths:
            method(path)
        seconds = (time.perf_counter() - start) / len(paths)
        tracemalloc.start()
        method(paths[0])
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        print(f"{task:28}{method.__name__:14}{seconds * 1000:9.2f} ms{peak / 1e6:7.0f} MB", flush=True)


def walk_folder(path: Path) -> int:
    return sum(1 for _ in walk([path]))


def write_ct(folder: Path, source: Image.Image) -> None:
    levels = np.interp(np.asarray(source.resize((512, 512))), [40, 60, 160, 255], [-1000, -100, 100, 1200])
    volume = (levels + np.random.default_rng(0).integers(0, 30, (300, 512, 512), np.int16)).astype(np.int16)
    (folder / "ct.nii.gz").write_bytes(gzip.compress(nibabel.Nifti1Image(volume.T, np.eye(4)).to_bytes(), 1))
    (folder / "ct").mkdir()
    tags = {"Modality": "CT", "RescaleSlope": 1, "RescaleIntercept": 0, "WindowCenter": 40, "WindowWidth": 400}
    tags |= {"ImageOrientationPatient": [1, 0, 0, 0, 1, 0], "PixelSpacing": [0.7, 0.7]}
    for number, pixels in enumerate(volume):
        dataset = ordinary_files.dicom(pixels, bits=16, ImagePositionPatient=[0, 0, number], **tags)
        dataset.save_as(folder / "ct" / f"{number}.dcm", enforce_file_format=True)


def main() -> None:
    radiographs = sorted((DATA / "radiographs" / "images").iterdir())[::10]
    report("JPEG of 512 px", radiographs, ours, with_pillow)
    source = Image.open(radiographs[0]).convert("L")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        pixels = np.asarray(source.resize((5000, 6000))).astype(np.uint16) * 16
        dataset = ordinary_files.dicom(pixels, "MONOCHROME1", WindowCenter=2000, WindowWidth=3000)
        dataset.save_as(folder / "large.dcm", enforce_file_format=True)
        report("DICOM of 5,000 x 6,000", [folder / "large.dcm"], ours, with_pydicom)

        volume = np.asarray(source.resize((128, 128)))[..., None] + np.arange(2000, dtype=np.uint16)
        (folder / "long.nii.gz").write_bytes(gzip.compress(nibabel.Nifti1Image(volume, np.eye(4)).to_bytes(), 1))
        report("2,000 slices of .nii.gz", [folder / "long.nii.gz"], ours, with_nibabel)

        write_ct(folder, source)
        report("CT of 300 slices, .nii.gz", [folder / "ct.nii.gz"], ours, with_nibabel)
        report("One CT slice, DICOM", sorted((folder / "ct").iterdir()), images.inspect, ours, with_pydicom)

        for series in range(100):
            (folder / "many" / str(series)).mkdir(parents=True)
            for number in range(500):
                (folder / "many" / str(series) / str(number)).touch()
        report("50,000 files", [folder / "many"], walk_folder)


if __name__ == "__main__":
    main()
