"""The default search beside its peers: `python -m benchmarks.signature precision|held-out|left-out|speed`.

It needs the `bench` extra. Run `speed` with OMP_NUM_THREADS=1.
"""

import argparse
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
from PIL import Image
from skimage.feature import hog
from sklearn.preprocessing import normalize

import hrag
from benchmarks import protocol
from benchmarks.data import DATA
from benchmarks.fitting import signature as fit_signature
from benchmarks.fitting.signature import SETS
from benchmarks.memory import HeldPool, best_first, pictures
from benchmarks.signature_copies import held
from cbir import Settings
from cbir.methods import whole as signature
from cbir.methods.contract import Example
from cbir.methods.whole import explanation as pairing
from cbir.methods.whole import ranking as whole

SETTINGS = {False: Settings(), True: Settings(deep=signature.deep.DEFAULT)}

Row = dict[str, str]


def load() -> tuple[list[Row], list[np.ndarray]]:
    """The rows of both sets, each with its `set`, and their working pictures."""
    loaded = [(row | {"set": name}, picture.grey) for name in SETS for row, picture in pictures(DATA / name)]
    return [row for row, _ in loaded], [grey for _, grey in loaded]


def squares(rows: list[Row], side: int) -> np.ndarray:
    files = (Image.open(DATA / row["set"] / row["path"]) for row in rows)
    return np.stack([file.convert("L").resize((side, side), Image.BILINEAR) for file in files])


def dinov2(rows: list[Row], greys: list[np.ndarray]) -> np.ndarray:
    """Its class token for each whole file, kept in the temp folder."""
    path = fit_signature.cache_path("dinov2", greys)
    if not path.exists():
        import torch
        from transformers import AutoModel

        from benchmarks.peer import MEAN, STD

        model = AutoModel.from_pretrained(signature.deep.DEFAULT).eval()
        batches = ((batch / 255 - MEAN) / STD for batch in torch.tensor(squares(rows, 224))[:, None].split(4))
        with torch.inference_mode():
            np.save(path, torch.cat([model(batch).last_hidden_state[:, 0].clone() for batch in batches]))
    return normalize(np.load(path))


def by_protocol(title: str, rows: list[Row], order: Callable[[np.ndarray], Callable[[int], np.ndarray]]) -> None:
    """`order(members)` gives a search among those rows, from the place of a query to places in order of merit."""
    for name in SETS:
        members = np.flatnonzero([row["set"] == name for row in rows])
        paths, search = [rows[member]["path"] for member in members], order(members)
        figures = protocol.score_images(DATA / name, partial(_paths_found, paths, search))
        print(f"{title:24}{name:12} P@1 {figures['P@1']:.3f}  P@10 {figures['P@10']:.3f}", flush=True)


def _paths_found(paths: list[str], search: Callable[[int], np.ndarray], path: str) -> list[str]:
    return [paths[place] for place in search(paths.index(path))]


def by_cosine(vectors: np.ndarray, members: np.ndarray) -> Callable[[int], np.ndarray]:
    cosines = vectors[members] @ vectors[members].T
    return lambda query: np.argsort(-cosines[query])[:200]


def precision() -> None:
    rows, greys = load()
    deeps = map(signature.deep.shipped_head(), fit_signature.deep_summaries(greys))
    images = [held(grey, deep=deep) for grey, deep in zip(greys, deeps, strict=True)]

    def ours(deep: bool, members: np.ndarray) -> Callable[[int], np.ndarray]:
        pool = HeldPool([images[member] for member in members])
        return lambda query: best_first(whole.rank([Example(pool.images[query])], [], pool, settings=SETTINGS[deep]))

    def centred(vectors: np.ndarray) -> np.ndarray:
        return normalize(vectors - vectors.mean(1, keepdims=True))

    by_protocol("default", rows, partial(ours, False))
    by_protocol("default with deep", rows, partial(ours, True))
    by_protocol("DINOv2-small", rows, partial(by_cosine, dinov2(rows, greys)))
    by_protocol("thumbnail", rows, partial(by_cosine, centred(squares(rows, 32).reshape(len(rows), -1))))
    edges = [hog(square, pixels_per_cell=(14, 14), cells_per_block=(2, 2)) for square in squares(rows, 112)]
    by_protocol("HOG", rows, partial(by_cosine, centred(np.array(edges))))


def within(vectors: np.ndarray, labels: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Whether the ten nearest of other groups have the query's label, with every row as a query."""
    cosines = np.where(groups == groups[:, None], -np.inf, vectors @ vectors.T)
    return labels[np.argsort(-cosines)[:, :10]] == labels[:, None]


def describe_unseen(greys: list[np.ndarray], summaries: np.ndarray, unseen: np.ndarray, columns: dict) -> None:
    """Fill in the unseen rows of both columns, with models that are fitted to the other rows."""
    model, head = fit_signature.fit([greys[row] for row in np.flatnonzero(~unseen)], summaries[~unseen])
    for row in np.flatnonzero(unseen):
        columns["signature"][row], columns["deep"][row] = model.describe(greys[row]), head(summaries[row])


def held_out() -> None:
    """Fit to half of the groups, search within the other half, and swap."""
    rows, greys = load()
    sets, labels = (np.array([row[key] for row in rows]) for key in ("set", "label"))
    groups = np.unique([row["set"] + row["group"] for row in rows], return_inverse=True)[1]
    halves = np.random.default_rng(0).permutation(groups.max() + 1)[groups] % 2
    summaries = fit_signature.deep_summaries(greys)
    columns = {name: np.zeros((len(rows), fit_signature.LENGTH)) for name in ("signature", "deep")}
    for half in (0, 1):
        describe_unseen(greys, summaries, halves == half, columns)
    for title, vectors in {
        "default": whole.vectors(columns.__getitem__, SETTINGS[False]),
        "default with deep": whole.vectors(columns.__getitem__, SETTINGS[True]),
        "with deep, no head": np.hstack([columns["signature"], summaries[:, 0]]),
        "DINOv2-small": dinov2(rows, greys),
    }.items():
        for name in SETS:
            archives = [(sets == name) & (halves == half) for half in (0, 1)]
            right = np.concatenate([within(vectors[kept], labels[kept], groups[kept]) for kept in archives])
            print(f"{title:24}{name:12} P@1 {right[:, 0].mean():.3f}  P@10 {right.mean():.3f}")


def left_out() -> None:
    """Fit to one set alone, and search the whole of the other."""
    rows, greys = load()
    sets, summaries = np.array([row["set"] for row in rows]), fit_signature.deep_summaries(greys)
    columns = {name: np.zeros((len(rows), fit_signature.LENGTH)) for name in ("signature", "deep")}
    for name in SETS:
        describe_unseen(greys, summaries, sets == name, columns)
    for title, vectors in {
        "default": whole.vectors(columns.__getitem__, SETTINGS[False]),
        "default with deep": whole.vectors(columns.__getitem__, SETTINGS[True]),
        "DINOv2-small": dinov2(rows, greys),
    }.items():
        by_protocol(title, rows, partial(by_cosine, vectors))


def cpu_time(function: Callable[[Any], object], arguments: Sequence[Any]) -> float:
    """The mean of a warm call, in milliseconds."""
    function(arguments[0])
    start = time.process_time()
    for argument in arguments:
        function(argument)
    return 1000 * (time.process_time() - start) / len(arguments)


def speed() -> None:
    import torch

    greys = [picture.grey for name in SETS for _, picture in islice(pictures(DATA / name), 100)]
    with torch.inference_mode():
        network = signature.deep.load(signature.deep.DEFAULT).model
        print(f"DINOv2-small, the network alone: {cpu_time(network, torch.rand(10, 1, 3, 224, 224)):.1f} ms")
    print(f"signature: {cpu_time(signature.describe, greys):.2f} ms")
    print(f"fingerprint: {cpu_time(signature.fingerprint, greys):.2f} ms")
    images = [held(grey) for grey in greys]
    pool = HeldPool(images * 250)
    print(f"rank 50,000 rows: {cpu_time(lambda image: whole.rank([Example(image)], [], pool), images):.2f} ms")
    queries = [Example(replace(image, regions=hrag.anatomy(image.grey))) for image in images[::10]]
    print(f"explain: {cpu_time(partial(pairing.explain, queries[0]), queries):.1f} ms")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    commands = {"precision": precision, "held-out": held_out, "left-out": left_out, "speed": speed}
    parser.add_argument("what", choices=commands)
    commands[parser.parse_args().what]()
