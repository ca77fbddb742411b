"""What adding costs: a CT as a DICOM series or as one NIfTI file, or some radiographs.

python -m benchmarks.adding dicom|nifti [SLICES]      300 slices of 512 x 512 by default
python -m benchmarks.adding radiographs [COUNT]       300 by default

The archive is open and its server has stored a few images already. The workers start within the time.
"""

import contextlib
import sys
import tempfile
import threading
import time
from collections import Counter
from pathlib import Path

import nibabel
import numpy as np
import psutil
import pydicom
from scipy import ndimage

import cbir
from benchmarks.data import DATA
from cbir import images, workers
from cbir.database import process
from cbir.store.pictures import writing

RADIOGRAPHS = sorted((DATA / "radiographs/images").glob("*"))
_DISTINCT = 300


def ct_slices(count: int) -> tuple[pydicom.Dataset, list[np.ndarray]]:
    """A real abdominal slice that swells and shrinks along the body, with fresh noise in each."""
    header = pydicom.dcmread(DATA / "dicom/pydicom-data/explicit_VR-UN.dcm")
    (picture,) = images.read(header.filename, cbir.Settings())
    hounsfield, random, slices = ndimage.zoom(picture.values.clip(-1024), 2, order=1), np.random.default_rng(0), []
    for n in range(min(count, _DISTINCT)):
        zoom = 1 + 0.15 * np.sin(n / 25)
        moved = ndimage.affine_transform(hounsfield, [zoom, zoom], 256 * (1 - zoom), order=1, cval=-1024)
        noise = ndimage.gaussian_filter(random.normal(0, 30, moved.shape), 0.7)
        slices.append((moved + noise).clip(-1024).astype(np.int16))
    return header, [slices[n % len(slices)] for n in range(count)]


def write_ct(kind: str, count: int, folder: Path) -> Path:
    header, slices = ct_slices(count)
    if kind == "nifti":
        nibabel.Nifti1Image(np.stack(slices).T, np.diag([-0.8, -0.8, 1.25, 1])).to_filename(folder / "ct.nii.gz")
        return folder
    del header.PixelData
    header.file_meta.TransferSyntaxUID = pydicom.uid.ExplicitVRLittleEndian
    for n, pixels in enumerate(slices):
        header.set_pixel_data(pixels, "MONOCHROME2", 16)
        header.update({"RescaleIntercept": 0, "InstanceNumber": n, "ImagePositionPatient": [0, 0, 1.25 * n]})
        header.save_as(folder / f"{n:04}.dcm")
    return folder


def disk(folder: Path) -> int:
    """Of a stopped archive, without the transaction logs that Neo4j prunes by itself."""
    return sum(each.stat().st_size for each in folder.rglob("*") if each.is_file() and "transactions" not in each.parts)


def cpu_seconds(server: psutil.Process) -> Counter[str]:
    children = [each for each in psutil.Process().children() if "cbir.workers" in str(each.as_dict(["cmdline"]))]
    parts = {"adder": [psutil.Process()], "workers": children, "Neo4j": [server]}
    return Counter({name: sum(sum(each.cpu_times()[:2]) for each in part) for name, part in parts.items()})


@contextlib.contextmanager
def watching(peak: list[int]):
    """Keep the most memory that the adder gains, together with all that its workers hold."""
    done, me = threading.Event(), psutil.Process()
    before = me.memory_info().rss

    def watch() -> None:
        while not done.wait(0.25):
            with contextlib.suppress(psutil.Error):
                family = [me, *(each for each in me.children() if each.name() != "java")]
                peak[0] = max(peak[0], sum(each.memory_info().rss for each in family) - before)

    threading.Thread(target=watch).start()
    try:
        yield
    finally:
        done.set()


def main(kind: str, count: int, scratch: Path) -> None:
    (scratch / "in").mkdir()
    sources = RADIOGRAPHS[:count] if kind == "radiographs" else write_ct(kind, count, scratch / "in")
    with cbir.open(scratch / "archive", idle=0) as archive:
        archive.add(RADIOGRAPHS[-4:])
    cbir.stop(scratch / "archive")
    empty, peak, writes, store = disk(scratch / "archive"), [0], [], writing.store

    def timed(*arguments):
        start = time.perf_counter()
        outcome = store(*arguments)
        writes.append(time.perf_counter() - start)
        return outcome

    with cbir.open(scratch / "archive", idle=0) as archive:
        archive.add(RADIOGRAPHS[-8:-4])
        workers.release()
        server = process.find(archive._store.folder)
        writing.store, before, start = timed, cpu_seconds(server), time.perf_counter()
        with watching(peak):
            report = archive.add(sources, progress=False)
        seconds, cpu = time.perf_counter() - start, cpu_seconds(server) - before
    cbir.stop(scratch / "archive")
    grown = disk(scratch / "archive") - empty
    print(
        f"{report.added} images and {report.volumes} volumes in {seconds:.1f} s: {report.added / seconds:.0f} a second"
    )
    print("CPU seconds:", ", ".join(f"{name} {value:.1f}" for name, value in cpu.items()))
    print(f"Writing: {1000 * sum(writes) / report.added:.1f} ms an image")
    print(f"Disk: {grown / 1e6:.1f} MB, {grown / 1e3 / (report.added + 4):.0f} KB an image")
    print(f"Memory: {peak[0] / 1e6:.0f} MB")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(sys.argv[1], int(sys.argv[2]) if sys.argv[2:] else 300, Path(folder))
