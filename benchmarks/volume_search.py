"""Search by volume: how often a part finds its source, and how long a search takes.

python -m benchmarks.volume_search sources ARCHIVE         # adds the real volumes to that archive
python -m benchmarks.volume_search speed ARCHIVE [COUNT]   # first fills it up to 200 volumes of 100 slices
"""

import statistics
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import nibabel
import numpy as np
from nibabel import orientations
from scipy import ndimage

import cbir
from benchmarks.data import DATA
from tests import scans

SETS = {"cardiac": 30, "abdomen": 10, "hippocampus": 20}
"""How many of each set's volumes are asked for."""
VOLUMES, SLICES, SIDE = 200, 100, 128
_CODES = ("RAS", "PIL", "LSA", "IAR", "ASL", "SRP")


def resampled(image: nibabel.Nifti1Image, counts: np.ndarray) -> nibabel.Nifti1Image:
    zoom = counts / np.array(image.shape)
    voxels = ndimage.zoom(np.asarray(image.dataobj, np.float32), zoom, order=1, mode="nearest", grid_mode=True)
    result = nibabel.Nifti1Image(
        voxels, image.affine @ nibabel.affines.from_matvec(np.diag(1 / zoom), (1 / zoom - 1) / 2)
    )
    result.header.set_xyzt_units("mm")
    return result


def parts(path: Path, random: np.random.Generator) -> Iterator[tuple[str, nibabel.Nifti1Image]]:
    """The middle two thirds of a volume, resampled in several ways and saved with other axes."""
    whole = nibabel.Nifti1Image.from_filename(path)
    middle = [slice(round(count / 6), count - round(count / 6)) for count in whole.shape]
    slab, block = whole.slicer[:, :, middle[2]], whole.slicer[tuple(middle)]
    lengths = np.multiply(slab.shape, slab.header.get_zooms())
    fine = max(slab.header.get_zooms()[0] * 1.3, 0.8)
    thick = np.where(np.arange(3) == random.integers(2), 1.8 * fine, fine)
    for name, part, counts in (
        ("of its slices", slab, slab.shape * random.uniform(0.65, 1.4, 3)),
        ("of its slices, cut in another plane", slab, lengths / thick),
        ("along all three axes", block, block.shape * random.uniform(0.65, 1.4, 3)),
    ):
        image = resampled(part, np.rint(counts))
        codes = orientations.axcodes2ornt(str(random.choice(_CODES)))
        yield name, image.as_reoriented(orientations.ornt_transform(nibabel.io_orientation(image.affine), codes))


def sources(archive: cbir.Archive, scratch: Path) -> None:
    """A source that the set holds twice counts as found by either copy."""
    archive.add([DATA / name / "images" for name in SETS])
    pixels = {volume.path: tuple(image.digest for image in volume.images) for volume in archive.volumes()}
    planes = {volume.path: volume.plane for volume in archive.volumes()}
    random = np.random.default_rng(0)
    for name, count in SETS.items():
        files, found, other = sorted((DATA / name / "images").iterdir()), Counter[str](), Counter[str]()
        for file in (files[n * len(files) // count] for n in range(count)):
            for kind, part in parts(file, random):
                part.to_filename(query := scratch / "part.nii")
                found[kind] += pixels[archive.search(query, k=1)[0].path] == pixels[str(file)]
                other[kind] += cbir.images.inspect(query).metadata["plane"] != planes[str(file)]
        for kind, right in found.items():
            print(f"{name}, the middle {kind}: {right} of {count} ({other[kind]} lay in another plane)", flush=True)


def write(path: Path, number: int, side: int = SIDE) -> Path:
    """One of the abdomens, cropped in a way of its own."""
    abdomens = sorted((DATA / "abdomen/images").iterdir())
    image = nibabel.Nifti1Image.from_filename(abdomens[number % len(abdomens)])
    cut = np.random.default_rng(number).integers(0, [30, 30, 5], (2, 3))
    image = resampled(image.slicer[tuple(map(slice, cut[0], image.shape - cut[1]))], np.array([side, side, SLICES]))
    nibabel.Nifti1Image(np.asarray(image.dataobj).astype(np.int16), image.affine).to_filename(path)
    return path


def fill(archive: cbir.Archive, folder: Path, count: int) -> None:
    if missing := range(len(archive.volumes()), count):
        archive.add([write(folder / f"{number}.nii", number) for number in missing])


def speed(archive: cbir.Archive, scratch: Path, count: int = VOLUMES) -> None:
    fill(archive, scratch, count)
    slices = np.asarray(nibabel.Nifti1Image.from_filename(write(scratch / "series.nii", count, 256)).dataobj).T.clip(0)
    queries = {
        "a DICOM series of 256 x 256": scans.write_series(scratch / "series", slices, PixelSpacing=[1.1, 1.1]),
        "a stored volume's id": archive.volumes()[-1].id,
        f"a .nii.gz file of {SIDE} x {SIDE}": write(scratch / "small.nii.gz", count),
        "a .nii.gz file of 256 x 256": write(scratch / "medium.nii.gz", count, 256),
        "a .nii file of 512 x 512": write(scratch / "large.nii", count, 512),
    }
    print(f"{SLICES} slices among {len(archive.volumes())} volumes, median of five:")
    for name, query in queries.items():
        times = []
        for _ in range(6):
            start, work = time.perf_counter(), time.process_time()
            archive.search(query)
            times.append((time.perf_counter() - start, time.process_time() - work))
        wall, cpu = map(statistics.median, zip(*times[1:], strict=True))
        print(f"  {name}: {wall:.3f} s ({cpu:.3f} s of this process's CPU); the first took {times[0][0]:.3f} s")


if __name__ == "__main__":
    with cbir.open(sys.argv[2]) as opened, tempfile.TemporaryDirectory() as folder:
        {"sources": sources, "speed": speed}[sys.argv[1]](opened, Path(folder), *map(int, sys.argv[3:]))
