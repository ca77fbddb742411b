"""The precision that shortlists lose against ranking every image, in the archive of `benchmarks.scale` at 5,000.

python -m benchmarks.shortlists WORK_FOLDER

Asking for as many results as there are images makes every shortlist the whole archive.
"""

import sys
from pathlib import Path

import numpy as np

import cbir
from benchmarks import protocol, variations


def main(work: Path) -> None:
    held = list(variations.sources(held_back=True))
    with cbir.open(work / "archive") as archive:
        size = len(archive)
        truth = {str(work / "images" / each["path"]): each for each in variations.write(work / "images", size)}

        def same_label(query: variations.Source, hit: cbir.Hit) -> bool:
            return truth[hit.path]["label"] == query.label

        def same_structure(query: variations.Source, hit: cbir.Hit) -> bool:
            boxes = (box for name, box in truth[hit.path]["structures"] if name == query.structures[0][0])
            return any(protocol.overlap(hit.box, box) >= 0.5 for box in boxes)

        organs = [query for query in held if query.label in ("heart", "chest")]
        for name, asked, how, right in (
            ("subtree", protocol.spread(held, 60), lambda q: {"method": "subtree"}, same_label),
            (
                "transport",
                protocol.spread(held, 60),
                lambda q: {"method": "pattern", "coupling": "transport"},
                same_label,
            ),
            ("box", protocol.spread(organs, 20), lambda q: {"box": q.structures[0][1]}, same_structure),
        ):
            short, full = (
                np.mean([right(q, hit) for q in asked for hit in archive.search(q.path, k, **how(q))[:10]])
                for k in (10, size)
            )
            print(
                f"{name:10} P@10 {short:.3f} with the shortlist, {full:.3f} without, {len(asked)} queries", flush=True
            )


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
