"""The pattern method: `python -m benchmarks.patterns speed` or `precision`."""

import argparse
import time
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
import pywt
from numpy.lib.stride_tricks import sliding_window_view
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture

from benchmarks import protocol
from benchmarks.data import DATA
from benchmarks.memory import Held, HeldPool, best_first, pictures
from cbir.methods import pattern as patterns
from cbir.methods.contract import Example
from cbir.methods.pattern import mixture, windows
from cbir.methods.pattern import ranking as pattern
from cbir.settings import Settings


def milliseconds(function: Callable[[Any], object], arguments: Sequence[Any]) -> float:
    """The median time of a call."""
    times = []
    for argument in arguments:
        start = time.perf_counter()
        function(argument)
        times.append(time.perf_counter() - start)
    return 1000 * float(np.median(times))


def by_libraries(grey: np.ndarray) -> GaussianMixture:
    """The same pattern by PyWavelets, with all windows in one call, and scikit-learn."""
    cut = sliding_window_view(windows.square(grey), (32, 32))[::8, ::8].reshape(-1, 32, 32)
    approximation, *details = pywt.wavedec2(cut, "haar", "periodization", 3)
    bands = [approximation, *(band for level in details for band in level)]
    energies = np.sqrt([np.square(band).mean(axis=(1, 2), dtype=float) for band in bands]).T
    return GaussianMixture(4, covariance_type="diag", reg_covar=mixture.VARIANCE_FLOOR, random_state=0).fit(energies)


def every_window(ours: np.ndarray, theirs: np.ndarray) -> float:
    """Exhaustive matching: the distance from each window to the nearest of the other image, both ways."""
    squares = np.square(ours).sum(axis=1)[:, None] + np.square(theirs).sum(axis=1) - 2 * ours @ theirs.T
    return float(sum(np.sqrt(squares.min(axis=axis).clip(0)).mean() for axis in (0, 1)))


def held(grey: np.ndarray, settings: Settings) -> Held:
    return Held(grey, {"pattern": patterns.describe(grey, settings).pack(settings)})


def speed() -> None:
    warnings.simplefilter("ignore", ConvergenceWarning)
    greys = [picture.grey for _, picture in islice(pictures(DATA / "radiographs"), 100)]
    print(f"describe, PyWavelets and scikit-learn: {milliseconds(by_libraries, greys):.2f} ms")
    for settings in (Settings(), Settings(wavelet="db4"), Settings(clusters="auto")):
        took = milliseconds(partial(patterns.describe, settings=settings), greys)
        print(f"describe, {settings.wavelet}, clusters={settings.clusters}: {took:.2f} ms")

    images = [held(grey, Settings()) for grey in greys]
    rank = partial(pattern.rank, unlike=[], pool=HeldPool(images * 500))
    for coupling in ("all", "transport"):
        took = milliseconds(partial(rank, coupling=coupling), [[Example(image)] for image in images[:20]])
        print(f"rank 50,000 images, coupling={coupling}: {took:.1f} ms, {took / 50:.2f} us a pair")
    points = [windows.energies(grey, Settings()).reshape(625, -1) for grey in greys]
    took = milliseconds(partial(every_window, points[0]), points)
    print(f"every window against every window: {1000 * took:.0f} us a pair, {625**2} comparisons against {4**2}")


def precision() -> None:
    for name in ("radiographs", "mixed"):
        greys = {row["path"]: picture.grey for row, picture in pictures(DATA / name)}
        for settings in (Settings(), Settings(clusters="auto")):
            images = {path: held(grey, settings) for path, grey in greys.items()}
            for coupling in ("all", "transport"):
                search = partial(_search, images, np.array(list(images)), HeldPool(list(images.values())), coupling)
                print(
                    name,
                    f"clusters={settings.clusters}",
                    coupling,
                    protocol.score_images(DATA / name, search),
                )
        kept = bound_keeps([held(grey, Settings()) for grey in greys.values()])
        print(name, f"the highest bounds hold {kept:.1%} of the best ten by transport")


def bound_keeps(images: list[Held]) -> float:
    """The share of the best ten that a shortlist keeps when it is as small a part of the images as it is of 50,000."""
    stored, kept = HeldPool(images).column("pattern"), []
    for query in stored[::10]:
        shortlist = np.argsort(-patterns.transport_bound(query, stored))[: len(stored) * pattern.TRANSPORTED // 50_000]
        kept.append(np.isin(np.argsort(-patterns.similarity(query, stored, "transport"))[:10], shortlist))
    return float(np.mean(kept))


def _search(
    images: dict[str, Held], paths: np.ndarray, pool: HeldPool, coupling: patterns.Coupling, path: str
) -> np.ndarray:
    return paths[best_first(pattern.rank([Example(images[path])], [], pool, coupling))]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["speed", "precision"])
    {"speed": speed, "precision": precision}[parser.parse_args().what]()
