"""Planted objects, found through a real archive: python -m benchmarks.structure_archive ARCHIVE WORK_FOLDER

The protocol's planting is added to whatever the archive holds, such as the 50,000 images of `benchmarks.scale`.
"""

import statistics
import sys
import time
from pathlib import Path

import cbir
from benchmarks import protocol
from benchmarks.data import DATA


def main(archive: cbir.Archive, work: Path) -> None:
    hosts, donors = (sorted((DATA / name / "images").iterdir()) for name in ("radiographs", "mixed"))
    objects, times = protocol.plant(hosts, donors, work), []
    archive.add(work)

    def search(path: Path, box: protocol.Box) -> list[tuple[Path, protocol.Box]]:
        start = time.perf_counter()
        hits = archive.search(path, protocol.K + 1, box=box)
        times.append(time.perf_counter() - start)
        return [(Path(hit.path), hit.box) for hit in hits]

    found = protocol.score_planted(objects, search)
    print(f"among {len(archive):,} images: {found:.3f} in {1000 * statistics.median(times):.0f} ms")


if __name__ == "__main__":
    with cbir.open(sys.argv[1]) as opened:
        main(opened, Path(sys.argv[2]).resolve())
