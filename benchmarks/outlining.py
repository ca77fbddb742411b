"""The outliner on arrays alone: Dice, time, confidence, bias of size, "not here" and carrying.

python -m benchmarks.outlining [SET...] [--examples N] [--others] [--alone] [--carry]
"""

import argparse
import pickle
import time
from collections import defaultdict
from collections.abc import Iterator
from functools import partial

import nibabel
import numpy as np
from PIL import Image

from benchmarks import protocol
from benchmarks.data import DATA
from cbir.outlining import Scan, carry, learn
from cbir.outlining.grids import dice

PICTURES, VOLUMES = ["chest", "heart", "fetal", "teeth"], ["cardiac", "abdomen", "hippocampus"]
_MAY_BE_ALIKE = ("chest", "lung", "heart", "vascular")


def scan(name: str, path: str) -> Scan:
    if name not in VOLUMES:
        return Scan(np.asarray(Image.open(DATA / name / path).convert("L")))
    volume = nibabel.load(DATA / name / path)
    return Scan(volume.get_fdata(dtype=np.float32).T, tuple(map(float, volume.header.get_zooms()[::-1])))


def truth(name: str, path: str) -> dict[str, np.ndarray]:
    return {key: mask.T if name in VOLUMES else mask for key, mask in protocol.truth(DATA / name, path).items()}


def others(name: str) -> Iterator[Scan]:
    """Images of other kinds: from each other set, and for pictures from `radiographs` and `mixed` too."""
    counts = (
        dict.fromkeys(VOLUMES, 3) if name in VOLUMES else dict.fromkeys(PICTURES, 8) | {"radiographs": 19, "mixed": 32}
    )
    for other, count in counts.items():
        rows = protocol.read(DATA / other, "labels.csv")
        rows = [row for row in rows if other != "mixed" or not any(w in row["label"].lower() for w in _MAY_BE_ALIKE)]
        if other != name:
            yield from (scan(other, row["path"]) for row in protocol.spread(rows, count))


def unlabelled(name: str, examples: list[str]) -> list[Scan]:
    """The rest of a set of pictures in no order, as `segment` takes them from an archive."""
    paths = [row["path"] for row in protocol.read(DATA / name, "labels.csv") if row["path"] not in examples]
    return [scan(name, paths[n]) for n in np.random.default_rng(5).permutation(len(paths))[:100]]


def outline(
    name: str, log: dict[str, list], refuse: bool, alone: bool, examples: list[str], targets: list[str]
) -> Iterator[dict]:
    scans, masks = [scan(name, path) for path in examples], [truth(name, path) for path in examples]
    rest = [] if alone or name in VOLUMES else unlabelled(name, examples)
    start = time.process_time()
    outliner = learn(scans, masks, rest)
    log["learning"].append(time.process_time() - start)
    log["megabytes"].append(len(pickle.dumps(outliner)) / 1e6)
    if refuse:
        log["others"] += [bool(outliner.outline(other)) for other in others(name)]
    for path in targets:
        target, start = scan(name, path), time.process_time()
        found = outliner.outline(target)
        log["outlining"].append(time.process_time() - start)
        log["found"].append(bool(found))
        for key, real in truth(name, path).items():
            if key in found:
                mask = found[key].soft > 0.5
                log["outlines"].append((dice(mask, real), found[key].confidence, mask.sum() / real.sum() - 1))
        yield {key: (soft.T if name in VOLUMES else soft) > 0.5 for key, (soft, _) in found.items()}


def report(name: str, examples: int | None, refuse: bool, alone: bool) -> None:
    log: dict[str, list] = defaultdict(list)
    scores = protocol.score_outlines(DATA / name, partial(outline, name, log, refuse, alone), examples)
    real, expected, error = np.array(log["outlines"]).T
    doubted = expected <= np.quantile(expected, 0.2)
    print(name, *(f"{key} {value:.3f}" for key, value in scores.items()))
    print(
        f"  outlined {np.mean(log['found']):.1%}"
        + (f", of other kinds {np.mean(log['others']):.1%}" if refuse else ""),
        f"least sure fifth holds {doubted[real < 0.7].sum()} of {(real < 0.7).sum()} under 0.7",
        f"confidence off by {np.abs(expected - real).mean():.3f}",
        f"size {np.median(error):+.1%}",
        f"CPU {np.mean(log['learning']):.1f} s, then {np.median(log['outlining']):.3f} s",
        f"{max(log['megabytes']):.0f} MB",
        sep="; ",
        flush=True,
    )


def report_carrying(name: str) -> None:
    scores = defaultdict(list)
    for row in protocol.spread(protocol.read(DATA / name, "labels.csv"), 10):
        volume = scan(name, row["path"])
        for key, real in truth(name, row["path"]).items():
            slices = np.flatnonzero(real.any((1, 2)))
            middle = slices[len(slices) // 2]
            scores[key].append(dice(carry(volume, 0, middle, real[middle]) > 0.5, real))
    means = {key: np.mean(values) for key, values in scores.items()}
    print(name, f"carried {np.mean([*means.values()]):.3f}", *(f"{key} {mean:.3f}" for key, mean in means.items()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=PICTURES + VOLUMES)
    parser.add_argument("--examples", type=int, help="5 pictures or 3 volumes by default")
    parser.add_argument("--others", action="store_true", help="also outline images of other kinds")
    parser.add_argument("--alone", action="store_true", help="learn from no picture but the examples")
    parser.add_argument("--carry", action="store_true", help="carry each structure's middle slice instead")
    arguments = parser.parse_args()
    for name in arguments.sets:
        if not arguments.carry:
            report(name, arguments.examples, arguments.others, arguments.alone)
        elif name in VOLUMES:
            report_carrying(name)


if __name__ == "__main__":
    main()
