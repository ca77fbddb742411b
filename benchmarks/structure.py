"""The quality and speed of the search for a marked structure, apart from the database.

python -m benchmarks.structure precision|planted|crowd|pieces|examples|chance|outlines|speed ...
"""

import argparse
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

import cbir.images
from benchmarks.data import DATA
from benchmarks.memory import Held, HeldPool
from benchmarks.structure_sets import Outlined, described, everything, hold, leaders, planting, protocol, variations
from cbir.methods import mark
from cbir.methods.contract import Box, Example, Mark, Pool
from cbir.methods.mark import ranking
from cbir.methods.mark.outlines import rectangle

SETS = ("heart", "chest", "teeth", "radiographs", "fetal")
WHOLE = Mark((0, 0, 1, 1))


def precision() -> None:
    for name in SETS:
        print(name, Outlined(name).score())


def planted(seeds: Sequence[int] = range(7), crowded: Sequence[int] = (0, 5)) -> None:
    """Objects in unlike radiographs, and among 50,000. Seeds 0 to 4 chose the search's constants."""
    hosts = everything("radiographs")
    for seed in seeds:
        objects = planting(seed)
        images = {path: held for copies in objects for path, _, held in copies}
        real = [*(held for held, _ in images.values()), *hosts]
        for count in (len(real), 50_000) if seed in crowded else (len(real),):
            search, times = _timed(images, HeldPool(real + variations(hosts, count - len(real))))
            share = protocol.score_planted([[copy[:2] for copy in copies] for copies in objects], search)
            print(f"planting {seed} among {count}: {share:.3f} in {1000 * np.median(times):.0f} ms", flush=True)


def _timed(
    images: dict[Path, tuple[Held, tuple[int, int]]], pool: Pool
) -> tuple[Callable[[Path, Box], Iterator[tuple[Path, Box]]], list[float]]:
    """A search of a pool that starts with these images, and the list to which it adds its times."""
    paths, times = list(images), []

    def search(path: Path, box: Box) -> Iterator[tuple[Path, Box]]:
        (held, size), start = images[path], time.perf_counter()
        ranked = ranking.rank([Example(held, Mark(tuple(np.divide(box, size * 2))))], [], pool)
        times.append(time.perf_counter() - start)
        for i in leaders(ranked):
            found = paths[ranked.rows[i]] if ranked.rows[i] < len(paths) else Path("stranger")
            yield found, tuple(ranked.boxes[i] * (images.get(found, images[path])[1] * 2))

    return search, times


def crowd() -> None:
    """Precision among other images."""
    among = Outlined("heart", everything("radiographs", "mixed"))
    print("heart among radiographs and mixed", among.score())


def pieces() -> None:
    images, pool = list(described("radiographs").items()), HeldPool(everything("radiographs"))

    def search(pixels: NDArray[np.uint8]) -> tuple[str, Box]:
        ranked = ranking.rank([Example(hold(cbir.images.from_array(pixels).grey), WHOLE)], [], pool)
        best = ranked.scores.argmax()
        path, (_, size) = images[ranked.rows[best]]
        return path, tuple(ranked.boxes[best] * (size * 2))

    print("pieces of radiographs", protocol.score_crops(DATA / "radiographs", search))


def examples() -> None:
    """Refine a search by its own results: the first two right ones are liked, the first wrong one is not."""
    heart, right = Outlined("heart"), []
    for query in heart.queries:
        first = ranking.rank([heart.example(query)], [], heart.pool)
        judged = [(hit[:2], heart.truth(*hit[:2], query["label"])) for hit in heart.best(first, query)]
        good, bad = [hit for hit, row in judged if row][:2], [hit for hit, row in judged if not row][:1]
        seen = [query, *(heart.outlines[path][0] for path, _ in good + bad)]
        like = [heart.example(query), *(heart.marked(*hit) for hit in good)]
        second = ranking.rank(like, [heart.marked(*hit) for hit in bad], heart.pool)
        right.append(
            [sum(bool(heart.truth(*hit[:2], query["label"])) for hit in heart.best(r, *seen)) for r in (first, second)]
        )
    print("heart P@10 on patients not yet seen, before and after:", np.mean(right, 0) / 10)


def chance(step: int = 4) -> None:
    """The share of right results with a confidence of 0.5, and of marks with no such hit where they are absent."""
    absent = {"heart": "chest", "chest": "teeth", "teeth": "fetal", "fetal": "heart", "radiographs": "teeth"}
    for name, lacking in absent.items():
        each, pool = Outlined(name), HeldPool(everything(lacking))
        for count, queries in (1, each.queries[1::step]), (3, each.queries[1 :: 3 * step]):
            right, quiet = [], []
            for query in queries:
                same = [row for row in each.queries if row["label"] == query["label"]]
                rows = [same[(same.index(query) + 3 * n) % len(same)] for n in range(count)]
                like = [each.example(row) for row in rows]
                ranked = ranking.rank(like, [], each.pool)
                least = ranked.scores[ranked.confidences >= 0.5].min(initial=1)
                hits = each.best(ranked, *rows)
                right += [score >= least for path, box, score in hits if each.truth(path, box, query["label"])]
                quiet.append(ranking.rank(like, [], pool).confidences.max() < 0.5)
            print(
                f"{name}, {count}: right {np.mean(right):.2f}, absent from {lacking} {np.mean(quiet):.2f}", flush=True
            )


def outlines() -> None:
    """Mask IoU of the right results among each query's best three, and of the region under a click."""
    from scipy.ndimage import distance_transform_edt

    for each in map(Outlined, ("heart", "chest")):
        fits, clicks = [], []
        for query in each.queries:
            boxed, drawn = each.example(query), each.mask(query)
            masked = each.marked(query["path"], protocol.box_of(query), drawn)
            for path, box, _ in each.best(ranking.rank([boxed], [], each.pool), query)[:3]:
                if row := each.truth(path, box, query["label"]):
                    found, truth = each.marked(path, box), each.mask(row)
                    frame = rectangle(np.array(found.mark.box), truth.shape)
                    masks = frame, ranking.outline(boxed, found) > 0.5, ranking.outline(masked, found) > 0.5
                    fits.append([_iou(mask, truth) for mask in masks])
            y, x = (np.array(np.unravel_index(distance_transform_edt(drawn).argmax(), drawn.shape)) + 0.5) / drawn.shape
            regions = boxed.features.regions
            clicks.append(_iou(regions.mask(ranking.region_at(regions, boxed.features.grey, x, y)), drawn))
        print(
            each.name,
            "filled box, from a box, from a mask:",
            np.mean(fits, 0).round(3),
            f"click: {np.mean(clicks):.3f}",
        )


def _iou(first: NDArray[np.bool_], second: NDArray[np.bool_]) -> float:
    return np.count_nonzero(first & second) / np.count_nonzero(first | second)


def speed() -> None:
    """Median times. The pool of 50,000 repeats the smaller one."""
    import cv2

    cv2.setNumThreads(1)
    heart = Outlined("heart", everything("radiographs", "mixed"))
    images, queries = heart.pool.images, [heart.example(query) for query in heart.queries[::10]]
    cut = [Example(hold(image.grey[40:170, 30:150].copy()), WHOLE) for image in images[200:1000:300]]

    def match_template(query: Example) -> None:
        grey = query.features.grey
        start, end = np.reshape(query.mark.box, (2, 2)) * grey.shape[::-1]
        (left, top), (right, bottom) = (
            np.array([start - (end - start) / 4, end + (end - start) / 4]).clip(0).astype(int)
        )
        for scale in (0.8, 1, 1.25):
            template = cv2.resize(grey[top:bottom, left:right], None, fx=scale, fy=scale)
            for image in images[: len(heart.paths)]:
                cv2.matchTemplate(image.grey, template, cv2.TM_CCOEFF_NORMED).argmax()

    def search(pool: Pool, query: Example) -> None:
        ranking.rank([query], [], pool)

    _report("describe an image", lambda image: mark.describe(image.grey, image.regions), images[::40])
    _report("code its regions", lambda image: mark.describe_regions(image.grey, image.regions), images[::40])
    _report(f"OpenCV matchTemplate, {len(heart.paths)} images", match_template, queries)
    for count in (len(heart.paths), len(images), 50_000):
        pool = HeldPool([images[i % len(images)] for i in range(count)])
        _report(f"a box, {count} images", partial(search, pool), queries)
        _report(f"a piece, {count} images", partial(search, pool), cut)


def _report(title: str, work: Callable[..., object], inputs: Sequence[object]) -> None:
    work(inputs[0])
    times = []
    for each in inputs:
        start = time.perf_counter()
        work(each)
        times.append(time.perf_counter() - start)
    print(f"{title:36} {1000 * np.median(times):7.1f} ms")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (precision, planted, crowd, pieces, examples, chance, outlines, speed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=parts)
    for name in parser.parse_args().parts:
        parts[name]()
