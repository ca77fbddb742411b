"""Outlining and measuring through a real archive: python -m benchmarks.measuring [SET...] [--draws 1]

For each set it gives the mean Dice by the protocol and the seconds of `segment`, and then what a researcher would
report: the bias of lung areas on `chest`, the error of head circumference on `fetal`, and on `cardiac`, with both
phases of three patients outlined, the error of the ejection fraction and the search for the same diagnosis.
`--carry` adds one slice carried through `abdomen`.
"""

import argparse
import contextlib
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import cbir
from benchmarks import protocol
from benchmarks.data import DATA
from cbir.store.cookbook import recipes

Found = dict[str, dict[str, cbir.Structure]]
"""By path as in labels.csv, and by name."""


def dice(found: np.ndarray, real: np.ndarray) -> float:
    return 2 * np.count_nonzero(found & real) / (found.sum() + real.sum())


def segmented(archive: cbir.Archive, folder: Path, shown: list[str], targets: list[str]) -> Found:
    archive.cypher("MATCH (n:Structure|Absence|Outline) DETACH DELETE n", write=True)
    for path in shown:
        archive.annotate(folder / path, protocol.truth(folder, path))
    start = time.perf_counter()
    where = {"path": [str(folder / path) for path in targets]}
    archive.segment(where=where)
    print(f"  {len(targets)} outlined from {len(shown)} in {time.perf_counter() - start:.1f} s, learning included")
    found: Found = defaultdict(dict)
    for each in archive.structures():
        found[Path(each.path).relative_to(folder).as_posix()][each.name] = each
    return found


def areas(folder: Path, found: Found, targets: list[str]) -> dict[str, float]:
    errors = [
        found[path][name].pixels / real.sum() - 1
        for path in targets
        for name, real in protocol.truth(folder, path).items()
        if name in found[path]
    ]
    return {"median signed error of size": np.median(errors)}


def circumferences(folder: Path, found: Found, targets: list[str]) -> dict[str, float]:
    real = {row["path"]: float(row["circumference_mm"]) for row in protocol.read(folder, "measures.csv")}
    errors = [found[path]["head"].perimeter_mm / real[path] - 1 if found[path] else -1 for path in targets]
    return {"median absolute error of circumference": np.median(np.abs(errors)), "its bias": np.median(errors)}


def hearts(archive: cbir.Archive, folder: Path, shown: list[str]) -> dict[str, float]:
    rows = protocol.read(folder, "labels.csv")
    group = {str(folder / row["path"]): row["group"] for row in rows}
    paths = {row["group"]: row["path"] for row in rows if "systole" in row["path"]}
    outlined = {group[str(folder / path)] for path in shown}
    patients = {volume.patient: group[volume.path] for volume in archive.volumes()}
    recipe = next(each for each in recipes() if each.name == "ejection-fraction")
    ours = {patients[row["patient"]]: row["ejection_fraction"] for row in archive.cypher(recipe.standalone())}
    errors = []
    for patient in sorted(set(paths) - outlined):
        phases = (paths[patient], paths[patient].replace("systole", "diastole"))
        systole, diastole = (protocol.truth(folder, path)["left_ventricle"].sum() for path in phases)
        errors.append(ours.get(patient, 0) - 100 * (1 - systole / diastole))
    systolic = {"path": [str(folder / path) for path in paths.values()]}

    def search(patient: str) -> Iterator[str]:
        with contextlib.suppress(cbir.InputError):  # Nothing was found in the query.
            hits = archive.search(folder / paths[patient], 6, method="structures", where=systolic)
            yield from (group[hit.path] for hit in hits)

    return {
        "mean absolute error of ejection fraction, in points": np.mean(np.abs(errors)),
        "its median": np.median(np.abs(errors)),
        "its bias": np.mean(errors),
    } | protocol.score_cases(folder, search)


def run(archive: cbir.Archive, name: str, draws: int) -> dict[str, float]:
    folder, figures = DATA / name, defaultdict(list)
    archive.add(folder / "images", labels=folder / "labels.csv")
    if name == "fetal":
        archive.label(folder / "measures.csv")
    every = [row["path"] for row in protocol.read(folder, "labels.csv")]
    for shown, targets in protocol.draws(folder)[:draws]:
        if name == "cardiac":  # Both phases of the three patients.
            shown = [path for path in every if any(path.split("_")[0] == each.split("_")[0] for each in shown)]
        found = segmented(archive, folder, shown, every if name == "cardiac" else targets)
        scores = defaultdict(list)
        for path in targets:
            for part, real in protocol.truth(folder, path).items():
                scores[part].append(dice(found[path][part].mask(), real) if part in found[path] else 0)
        own = {"mean Dice": np.mean([np.mean(each) for each in scores.values()])} | areas(folder, found, targets)
        own |= circumferences(folder, found, targets) if name == "fetal" else {}
        own |= hearts(archive, folder, shown) if name == "cardiac" else {}
        for key, value in own.items():
            figures[key].append(value)
    return {key: float(np.mean(values)) for key, values in figures.items()}


def carried(archive: cbir.Archive) -> dict[str, float]:
    folder, scores = DATA / "abdomen", []
    archive.add(folder / "images")
    for row in protocol.read(folder, "labels.csv"):
        for name, real in protocol.truth(folder, row["path"]).items():
            slices = np.flatnonzero(real.any(axis=(0, 1)))
            middle = int(slices[len(slices) // 2])
            report = archive.annotate(folder / row["path"], {f"carried {name}": real[..., middle]}, frame=middle)
            scores.append(dice(archive.structure(report.ids[0]).mask(), real))
            archive.delete_structure(report.ids[0])
    return {"mean Dice": float(np.mean(scores))}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=["chest", "fetal"])
    parser.add_argument("--draws", type=int, default=2)
    parser.add_argument("--carry", action="store_true")
    parser.add_argument("--archive", help="A scratch archive to keep the images in. Its structures are DELETED.")
    asked = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, cbir.open(asked.archive or scratch) as opened:
        try:
            for each in [*asked.sets, *["carry"] * asked.carry]:
                print(each)
                for key, value in (carried(opened) if each == "carry" else run(opened, each, asked.draws)).items():
                    print(f"  {key:55}{value:7.3f}", flush=True)
        finally:
            if not asked.archive:
                cbir.stop(scratch)
