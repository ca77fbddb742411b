"""The quality and speed of the search for a marked structure, apart from the database.

python -m benchmarks.structure precision|stages|crowd|pieces|examples|chance|outlines|speed ...
"""

import argparse
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from unittest.mock import patch

import numpy as np
from numpy.typing import NDArray

import cbir.images
from benchmarks.data import DATA
from benchmarks.memory import HeldPool
from benchmarks.structure_sets import Outlined, described, everything, hold, protocol
from cbir.methods import mark
from cbir.methods.contract import Box, Example, Mark, Pool, Ranking
from cbir.methods.mark import marked, ranking, snapping
from cbir.methods.mark.outlines import rectangle

SETS = ("heart", "chest", "radiographs")
WHOLE = Mark((0, 0, 1, 1))


def precision() -> None:
    for name in SETS:
        print(name, Outlined(name).score())


def stages() -> None:
    """Each line adds one stage to the line before. The last stage, snapping, gives what `precision` prints."""
    plain, unsnapped = [(marked, "STANDOUT")], [(snapping, "WEIGHT"), (snapping, "PULL")]
    for title, method, zeroed in (
        ("signature, same place", _same_place, []),
        ("coarse scan", _scan_only, plain),
        ("close fit", ranking.rank, plain + unsnapped),
        ("standing out", ranking.rank, unsnapped),
    ):
        with ExitStack() as stack:
            for module, constant in zeroed:
                stack.enter_context(patch.object(module, constant, 0))
            print(
                f"{title:22}", *(f"{each.name} {each.score(method)[each.figure]:.3f}" for each in map(Outlined, SETS))
            )


def _same_place(like: Sequence[Example], unlike: Sequence[Example], pool: Pool) -> Ranking:
    scores = pool.column("signature") @ like[0].features.column("signature")
    return Ranking(np.arange(len(scores)), scores, np.tile(like[0].mark.box, (len(scores), 1)))


def _scan_only(like: Sequence[Example], unlike: Sequence[Example], pool: Pool) -> Ranking:
    query = like[0].features
    finder = mark.Finder(query.column("coarse_map"), query.blob("fine_map"), np.array(like[0].mark.box))
    found = [(finder.scan(row)[0], mark.CoarseMap.unpack(row).size) for row in pool.column("coarse_map")]
    boxes = [start.box(finder.marked.sides) / np.tile(size, 2) for start, size in found]
    return Ranking(np.arange(len(found)), np.array([start.score for start, _ in found]), np.array(boxes))


def crowd() -> None:
    """Precision among other images, and what scanning only a shortlist of them costs."""
    among = Outlined("heart", everything("radiographs", "mixed"))
    print("heart among radiographs and mixed", among.score())
    with patch.object(ranking, "USUAL", ranking.Effort(len(among.pool.images), 4 * ranking.USUAL.aligned)):
        print("scanning all, aligning four times as many", among.score())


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


def chance() -> None:
    """The scores of right results, and the best score in a pool that lacks the structure."""
    for name, lacking in (("heart", "radiographs"), ("chest", "heart"), ("radiographs", "heart")):
        each, pool, right, wrong = Outlined(name), HeldPool(everything(lacking)), [], []
        for query in each.queries:
            hits = each.best(ranking.rank([each.example(query)], [], each.pool), query)
            right += [score for path, box, score in hits if each.truth(path, box, query["label"])]
            wrong.append(ranking.rank([each.example(query)], [], pool).scores.max())
        print(name, "right, 5th 50th 95th percentile:", np.percentile(right, (5, 50, 95)).round(2), end="; ")
        print(f"best in {lacking}:", np.percentile(wrong, (5, 50, 95)).round(2))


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
    parts = {part.__name__: part for part in (precision, stages, crowd, pieces, examples, chance, outlines, speed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=parts)
    for name in parser.parse_args().parts:
        parts[name]()
