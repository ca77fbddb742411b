"""Compile every kernel ahead of its first use, by doing a tiny job of each kind.

Numba keeps what it compiles on disk, so the groups can run in any processes, at the same time.
"""

import contextlib
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

import hrag
from cbir import workers
from cbir.analysis import Extraction
from cbir.methods import registry
from cbir.methods.contract import Example, Mark
from cbir.methods.declarations import QueryKind
from cbir.settings import Settings

FOR_SEARCHING = 6
"""So many of the `GROUPS`, which come first, serve adding and searching."""
_SIDE = 48
_BOX = (0.25, 0.25, 0.75, 0.75)


def _noise() -> NDArray[np.uint8]:
    return np.random.default_rng(0).integers(0, 256, (_SIDE, _SIDE), np.uint8)


class _PoolOfOne:
    regions = None

    def __init__(self, features: Extraction) -> None:
        self._features = features

    def column(self, name: str) -> NDArray[Any]:
        return np.broadcast_to(self._features[name], (1, *self._features[name].shape))

    def blobs(self, name: str, rows: NDArray[np.intp]) -> list[bytes]:
        return [self._features[name]] * len(rows)

    def shortlist(self, scores: NDArray[np.floating], count: int, rows: Any = None) -> NDArray[np.intp]:
        return np.zeros(1, np.intp)


def _search(name: str, query: QueryKind) -> None:
    method = next(each for each in registry.METHODS if (each.name, each.query) == (name, query))
    settings = Settings()
    # A blank picture needs every kernel of the hierarchy but the merging loop, which is a group of its own.
    features = Extraction(None, settings, grey=_noise(), hierarchy=hrag.anatomy(np.zeros((_SIDE, _SIDE), np.uint8)))
    example = Example(features, Mark(_BOX) if query == "mark" else None)
    for options in [{option: value} for option, values in method.options.items() for value in values] or [{}]:
        comparison = registry.choose(name, query, settings, **options)
        comparison.rank([example], [], _PoolOfOne(features))
        comparison.explain(example, example)
        if comparison.outline and example.mark:
            comparison.outline(example, example)


def _merging() -> None:
    from hrag.merging import loop

    pair = np.arange(2, dtype=np.int32)
    graph = loop.lay_out("ward", pair, pair[:, None], pair[None], np.empty((0, 2), np.int64), pair)
    loop.merge(graph, np.zeros(3, np.int32), np.zeros(3, np.int32), len(pair))


def _trees() -> None:
    _search("subtree", "mark")
    hrag.match([0, 0, 0], [0, 0, 0], np.eye(3))
    hrag.build([[0, 0]])


def _reading() -> None:
    from cbir.images import resample

    for kind in np.uint8, np.uint16, np.float32:
        resample.stretch(resample.area_sums(np.ones((2, 2), kind), (1, 1)), 0, 1)


def _outlining() -> None:
    from cbir import outlining

    mask = np.pad(np.ones((_SIDE // 2, _SIDE // 2), bool), _SIDE // 4)
    scans = [outlining.Scan(np.rot90(_noise() // 2 + mask * np.uint8(100), turns)) for turns in range(2)]
    outlining.learn(scans, [{"square": mask}] * len(scans)).outline(scans[0])


def _copies() -> None:
    from cbir.audit import alignment

    alignment.place(_noise()[None], np.zeros((1, 2), np.intp), alignment.SHIFTED)
    half = alignment.halved(_noise().astype(np.float32))
    for fit in alignment.refine, alignment.judge:
        fit(half, half, np.eye(2, 3), 1.0)


def _blobworld() -> None:
    from hrag import blobworld

    blobworld.texture(np.eye(2))


GROUPS: dict[str, Callable[[], None]] = {
    "merging regions": _merging,
    "region trees": _trees,
    "marks": partial(_search, "default", "mark"),
    "whole images": partial(_search, "default", "image"),
    "patterns": partial(_search, "pattern", "image"),
    "reading": _reading,
    "outlining": _outlining,
    "copies": _copies,
    "Blobworld's textures": _blobworld,
}
"""In the order in which two processes should take them. Marks use kernels that region trees have compiled by then."""


def compile_group(name: str) -> bool:
    """Compile one of the `GROUPS`, or load it if that was done before. Says whether anything was compiled."""
    from numba.core import event

    with event.install_recorder("numba:compile") as recorder:
        GROUPS[name]()
    return bool(recorder.buffer)


@contextlib.contextmanager
def meanwhile() -> Iterator[None]:
    """Compile on the shared workers during a block that mostly waits, and name each group that needed it."""
    stopped = threading.Event()

    def compile_all(names: list[str], before: int) -> bool:
        fresh = False
        for step, (name, compiled) in enumerate(workers.mapped(compile_group, names), before + 1):
            if stopped.is_set():
                return False
            if fresh := fresh or compiled:
                print(f"Compiled for this processor, once ({step} of {len(GROUPS)}): {name}", file=sys.stderr)
        return fresh

    def work() -> None:
        names = list(GROUPS)
        # If searching needed no compiling, the rest was done with it, and only to try that takes seconds.
        if compile_all(names[:FOR_SEARCHING], 0):
            compile_all(names[FOR_SEARCHING:], FOR_SEARCHING)

    with ThreadPoolExecutor(1) as thread:
        compiling = thread.submit(work)
        try:
            yield
            compiling.result()
        finally:
            stopped.set()
