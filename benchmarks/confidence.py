"""How well a `Chance` tells right results from chance, for each method that declares one.

Each query searches its own collection, where the best ten with its label are right, and then collections of other
anatomy, where every result is chance. Run `python -m benchmarks.confidence`.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from benchmarks import protocol
from benchmarks.data import DATA
from benchmarks.memory import HeldPool
from cbir import Settings, images
from cbir.analysis import Extraction
from cbir.methods import chance, registry
from cbir.methods.contract import Comparison, Example, Mark

SIZES = {"radiographs": 240, "heart": 60, "chest": 44, "fetal": 40, "teeth": 40}
METHODS = [("default", "image", None), ("subtree", "image", None), ("subtree", "mark", None)]
METHODS += [("pattern", "image", coupling) for coupling in registry.OPTIONS["coupling"]]
QUERIES = 30


class Case(NamedTuple):
    row: dict[str, str]
    size: tuple[int, int]
    features: Extraction


def cases(name: str) -> Iterator[Case]:
    for row in protocol.spread(protocol.read(DATA / name, "labels.csv"), SIZES[name]):
        picture = images.read_frame(DATA / name / row["path"], Settings(), 0)
        yield Case(row, (picture.width, picture.height), Extraction(picture, Settings()))


def scores(method: Comparison, marked: bool, name: str, sets: dict[str, list[Case]]) -> Iterator[tuple[list, list]]:
    """For each query, the scores of its right results, and those among strangers."""
    own, drawn = sets[name], protocol.outlined(DATA / name) if marked else {}
    pool = HeldPool([case.features for case in own])
    strangers = HeldPool([case.features for other in sets if other != name for case in sets[other]])
    for number, query in enumerate(protocol.spread([c for c in own if not marked or c.row["path"] in drawn], QUERIES)):
        outline = marked and drawn[query.row["path"]][number % len(drawn[query.row["path"]])]
        mark = Mark(tuple(np.divide(protocol.box_of(outline), query.size * 2))) if outline else None
        ranking, right = method.rank([example := Example(query.features, mark)], [], pool), []
        for n in [n for n in np.argsort(-ranking.scores) if own[ranking.rows[n]].row["group"] != query.row["group"]][
            :10
        ]:
            found = own[ranking.rows[n]]
            if outline:
                same = (row for row in drawn.get(found.row["path"], []) if row["label"] == outline["label"])
                box = ranking.boxes[n] * (found.size * 2)
                correct = any(protocol.overlap(box, protocol.box_of(row)) >= 0.5 for row in same)
            else:
                correct = name != "radiographs" or found.row["label"] == query.row["label"]
            right += [ranking.scores[n]] * correct
        yield right, np.sort(method.rank([example], [], strangers).scores)[::-1]


if __name__ == "__main__":
    collections = {name: list(cases(name)) for name in SIZES}
    total = sum(SIZES.values())
    for name, kind, coupling in METHODS:
        chosen = registry.choose(name, kind, Settings(), coupling=coupling)
        tried = [each for each in SIZES if kind == "image" or each != "radiographs"]
        rights, wrongs = zip(
            *(s for each in tried for s in scores(chosen, kind == "mark", each, collections)), strict=True
        )
        best, tenth = (np.array([each[rank] for each in wrongs]) for rank in (0, 9))
        sure, fooled = (chance.confidence(each, chosen.chance, total) >= 0.5 for each in (np.concatenate(rights), best))
        level = np.percentile(best, 92)
        print(
            f"{name} {kind} {coupling or ''}: {sure.mean():.0%} of right results reach 0.5, and "
            f"{1 - fooled.mean():.0%} of searches among strangers have none that does. "
            f"These sets suggest Chance({level:.3g}, {(level - np.percentile(tenth, 92)) / np.log(10):.2g}).",
            flush=True,
        )
