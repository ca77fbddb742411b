"""Are a volume's regions anatomy, how long do they take, and do their trees find like with like?

python -m benchmarks.volume_trees [fit] [speed] [marked] [whole]
"""

import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import nibabel
import numpy as np
from scipy import ndimage

import hrag
from benchmarks import protocol
from benchmarks.data import DATA
from benchmarks.memory import Held, HeldPool, best_first
from cbir.methods import subtree
from cbir.methods.contract import Example, Mark
from cbir.methods.subtree import ranking

SETS = ("abdomen", "cardiac", "hippocampus")
MOST_VOXELS = 1_000_000
"""The slices of a larger volume are halved."""


def held(grey: np.ndarray, spacing: tuple[float, ...]) -> Held:
    regions = hrag.anatomy(grey, spacing=spacing)
    described = subtree.describe(grey, regions)
    return Held(grey, {"tree_summary": described.summary, "tree": described.packed}, regions)


def read(path: Path) -> tuple[np.ndarray, tuple[float, ...], int]:
    """Grey voxels with the slices first, their spacing, and by how much the slices were shrunk."""
    file = nibabel.load(path)
    values = np.asarray(file.dataobj, np.float32).T
    factor = 2 if values.size > MOST_VOXELS else 1
    values = values.reshape(len(values), -1, factor, values.shape[2] // factor, factor).mean(axis=(2, 4))
    grey = (255 * (values / np.percentile(values, 99.5)).clip(0, 1)).astype(np.uint8)
    return grey, tuple(np.multiply(file.header.get_zooms()[::-1], (1, factor, factor)).tolist()), factor


def ten(name: str) -> list[str]:
    return [row["path"] for row in protocol.spread(protocol.read(DATA / name, "labels.csv"), 10)]


def fits(name: str, path: str, regions: hrag.Regions, factor: int) -> np.ndarray:
    """(regions, structures): the intersections over union, on the file's own grid."""
    masks = np.stack([mask.T for mask in protocol.truth(DATA / name, path).values()], axis=-1)
    depth, height, width = regions.shape
    common = regions.sums(masks.reshape(depth, height, factor, width, factor, -1).sum(axis=(2, 4)))
    return common / (regions.area[:, None] * factor**2 + common[0] - common)


def best_masks(name: str, path: str) -> Iterator[np.ndarray]:
    """Only the region that fits each structure best: no other can change the score."""
    grey, spacing, factor = read(DATA / name / path)
    regions = hrag.anatomy(grey, spacing=spacing)
    for region in fits(name, path, regions, factor).argmax(axis=0):
        yield regions.mask(region).repeat(factor, axis=1).repeat(factor, axis=2).T


def fit() -> None:
    """The mean IoU of the region that best fits each outlined structure."""
    for name in SETS:
        scores = protocol.score_volume_hierarchy(DATA / name, partial(best_masks, name))
        print(f"{name:12}", *(f"{k} {v:.3f} " for k, v in scores.items()), f"mean {np.mean([*scores.values()]):.3f}")


def speed() -> None:
    """Median CPU seconds on the abdomens, at about 128 x 128 x 35."""
    import higra

    def watershed(grey: np.ndarray, _: tuple[float, ...]) -> None:
        neighbours = higra.mask_2_neighbours(ndimage.generate_binary_structure(3, 1))
        graph = higra.get_nd_regular_graph(grey.shape, neighbours)
        slope = ndimage.gaussian_gradient_magnitude(grey.astype(float), 1.5)
        higra.watershed_hierarchy_by_volume(graph, higra.weight_graph(graph, slope, higra.WeightFunction.mean))

    def seconds(job: Callable[..., object], *volume: object) -> float:
        start = time.process_time()
        job(*volume)
        return time.process_time() - start

    volumes = [read(DATA / "abdomen" / path)[:2] for path in ten("abdomen")[:5]]
    jobs = {"anatomy": lambda grey, spacing: hrag.anatomy(grey, spacing=spacing), "described": held, "Higra": watershed}
    for name, job in jobs.items():
        print(f"{name:10}{np.median([seconds(job, *volume) for volume in volumes]):.3f} s")


def marked() -> None:
    """Mark the region that best fits a structure. The mean IoU of what is found with that structure in the others."""
    for name in SETS:
        volumes, overlaps, found = [], [], []
        for path in ten(name):
            grey, spacing, factor = read(DATA / name / path)
            volumes.append(held(grey, spacing))
            overlaps.append(fits(name, path, volumes[-1].regions, factor))
        for row, volume in enumerate(volumes):
            for structure, region in enumerate(overlaps[row].argmax(axis=0)):
                box = tuple(volume.regions.boxes[region] / np.tile(volume.grey.shape[::-1], 2))
                ranked = ranking.rank([Example(volume, Mark(box, region=region))], [], HeldPool(volumes))
                results = zip(ranked.rows, ranked.regions, strict=True)
                found += [overlaps[other][number, structure] for other, number in results if other != row]
        print(f"{name:12}{np.mean(found):.3f}")


def whole() -> None:
    """How often a patient's heart in diastole finds the same heart first, among those of all 50 in systole."""
    diastole, systole = (
        [held(*read(path)[:2]) for path in sorted((DATA / "cardiac" / "images").glob(f"*_{phase}.nii.gz"))]
        for phase in ("diastole", "systole")
    )
    firsts = [best_first(ranking.rank([Example(query)], [], HeldPool(systole)))[0] for query in diastole]
    print(f"the same patient first: {np.mean(np.equal(firsts, range(len(firsts)))):.0%}")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (fit, speed, marked, whole)}
    for name in sys.argv[1:] or parts:
        parts[name]()
