"""How fast `hrag` builds a hierarchy, on one core.

python -m benchmarks.hierarchy_speed [peers] [large] [worst] [start]
"""

import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from statistics import median

import numpy as np
from PIL import Image

import hrag
from benchmarks.data import DATA
from hrag import features
from hrag.merging.criteria import NAMES as CRITERIA


def seconds(work: Callable[[], object], repeats: int = 1) -> float:
    """The least CPU time of some runs."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def radiographs(count: int, side: int) -> list[np.ndarray]:
    """Evenly spaced radiographs, resized to a square."""
    paths = sorted((DATA / "radiographs" / "images").iterdir())
    chosen = [paths[(2 * index + 1) * len(paths) // (2 * count)] for index in range(count)]
    return [
        np.asarray(Image.open(path).convert("L").resize((side, side), Image.Resampling.BILINEAR)) for path in chosen
    ]


def blobworld(grey: np.ndarray) -> np.ndarray:
    return features.extract(grey[..., None], "blobworld").values


def peers() -> None:
    """Beside Higra's Ward linkage, as medians over the same images."""
    import higra

    def row(name: str, images: list[np.ndarray], criteria: tuple[str, ...]) -> None:
        graph = higra.get_4_adjacency_graph(images[0].shape[:2])
        vertices = [image.reshape(graph.num_vertices(), -1).astype(float) for image in images]
        theirs = median(seconds(partial(higra.binary_partition_tree_ward_linkage, graph, v)) for v in vertices)
        for criterion in criteria:
            ours = median(seconds(partial(hrag.build, image, image, criterion), 2) for image in images)
            print(f"{name:22} {criterion:9} {ours * 1e3:6.1f} ms   Higra {theirs * 1e3:6.0f} ms {theirs / ours:5.0f}x")

    small = radiographs(7, 256)
    row("grey, 256x256", small, CRITERIA)
    row("grey, 512x512", radiographs(5, 512), ("mean",))
    row("four channels, 256x256", [blobworld(grey) for grey in small], ("mean",))
    print(f"Blobworld features     {median(seconds(partial(blobworld, grey), 2) for grey in small) * 1e3:.1f} ms")
    stored = median(seconds(lambda grey=grey: hrag.anatomy(grey).describe(grey), 2) for grey in small)
    print(f"anatomy and describe   {stored * 1e3:.1f} ms")


def large() -> None:
    """A 2048x2048 radiograph with noise of 3 grey levels in 255. Run it alone for a true peak of memory."""
    import resource

    grey = radiographs(1, 2048)[0]
    noisy = (grey + 3 * np.random.default_rng(0).standard_normal(grey.shape, np.float32)).clip(0, 255)
    for name, image in ("8", noisy.round().astype(np.uint8)), ("16", (noisy * 257).astype(np.uint16)):
        taken = seconds(partial(hrag.build, image))
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
        print(f"2048x2048, {name:>2} bits: {taken:.2f} s, {peak:.0f} MB for the whole process")


def hard_images(side: int) -> Iterator[tuple[str, np.ndarray]]:
    random = np.random.default_rng(0)
    y, x = np.indices((side, side))
    specks = random.random((side, side)) < 0.05
    yield "constant", 0 * x
    yield "ramp", x + y
    yield "ramp, all different", y * side + x
    yield "checkerboard", (x + y) % 2
    yield "noise, 8 bits", random.integers(0, 256, x.shape)
    yield "noise, float", random.random(x.shape)
    yield "one row", random.random((1, side * side))
    yield "specks, 8 bits", specks * random.integers(1, 256, x.shape)
    yield "specks, float", specks * random.normal(size=x.shape)
    yield "specks, much alike", specks * random.normal(1, 0.01, x.shape)
    yield "specks, colour", specks[..., None] * random.random((side, side, 3))


def worst() -> None:
    """With four times the pixels, linear time grows 4-fold and quadratic time 16-fold."""
    print(f"{'ms at 256x256, 512x512':22}", *(f"{criterion:>18}" for criterion in CRITERIA))
    for (name, small), (_, big) in zip(hard_images(256), hard_images(512), strict=True):
        times = [[seconds(partial(hrag.build, a, a, criterion)) * 1e3 for a in (small, big)] for criterion in CRITERIA]
        print(f"{name:22}", *(f"{a:6.0f}{b:6.0f}{b / a:5.1f}x" for a, b in times))


def start() -> None:
    """The time that a new process takes, once the kernels are compiled."""
    for code in "pass", "import hrag", "import hrag; hrag.build([[0, 1, 3]])":
        begun = time.perf_counter()
        subprocess.run([sys.executable, "-c", code], check=True)
        print(f"{time.perf_counter() - begun:.2f} s  python -c {code!r}")


if __name__ == "__main__":
    hrag.build(np.eye(9), "blobworld")
    hrag.anatomy(np.eye(9)).describe(np.eye(9))
    parts = {part.__name__: part for part in (large, peers, worst, start)}
    for name in sys.argv[1:] or parts:
        parts[name]()
