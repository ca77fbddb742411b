"""Grow one archive to each size in turn, and measure it there beside DINOv2-small with Faiss.

python -m benchmarks.scale WORK_FOLDER 500 5000 50000 [--fill]

From 5,000 up, two images in five are slices of volumes. The `heart` set is added too, and its ventricles are outlined.
The work folder needs 12 GB. A run goes on from the archive that an earlier one left; `--fill` only makes that archive.
"""

import json
import statistics
import subprocess
import sys
import time
from pathlib import Path

import cbir
from benchmarks import cookbook, interfaces, protocol, variations, volume_search
from benchmarks.data import DATA

HEARTS = DATA / "heart"


def from_process(module: str, *arguments: object) -> dict[str, float]:
    """A process of its own keeps a measurement's threads and memory apart from the others'."""
    command = [sys.executable, "-m", module, *map(str, arguments)]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def timed(work, *arguments: object, **options: object) -> float:
    start = time.perf_counter()
    work(*arguments, **options)
    return time.perf_counter() - start


def disk(folder: Path) -> int:
    return sum(file.stat().st_blocks * 512 for file in folder.rglob("*") if file.is_file())


def fill(work: Path, size: int) -> list[Path]:
    """Add all but the last folder of pictures, and give all of those folders."""
    slices = size * 2 // 5 // variations.PART * variations.PART
    variations.write(work / "images", size - slices)
    parts = sorted((work / "images").iterdir())[: (size - slices) // variations.PART]
    with cbir.open(work / "archive") as archive:
        archive.add([HEARTS / "images", *parts[:-1]])
        volume_search.fill(archive, work, slices // volume_search.SLICES)
    return parts


def outline(archive: cbir.Archive) -> dict[str, float]:
    examples, _ = protocol.draws(HEARTS)[0]
    for path in examples:
        archive.annotate(HEARTS / path, protocol.truth(HEARTS, path), overwrite=True)
    hearts = [str(path.resolve()) for path in sorted((HEARTS / "images").iterdir())]
    archive.segment(where={"path": hearts}, progress=False)
    outlined = [each.path for each in archive.structures()][:15]
    return {
        "API: structures": interfaces.median_ms(lambda path: archive.search(path, method="structures"), outlined * 2)
    }


def measure(work: Path, size: int) -> dict[str, float]:
    parts = fill(work, size)
    location, asked, figures = work / "archive", [query.path for query in interfaces.queries()], {}
    with cbir.open(location) as archive:
        before = len(archive)
        seconds = timed(archive.add, parts[-1])
        figures["adding the last 500, images a second"] = (len(archive) - before) / seconds
        figures["adding all again, s"] = timed(archive.add, parts)
        figures |= outline(archive)
        if volumes := [each.id for each in archive.volumes()][:10]:
            figures["API: a stored volume"] = interfaces.median_ms(archive.search, volumes * 2)
    figures |= {
        f"peer: {name}": value for name, value in from_process("benchmarks.peer", parts[-1], size, *asked).items()
    }
    figures |= from_process("benchmarks.interfaces", location)
    with cbir.open(location, idle=0) as archive:
        figures |= {f"Cypher: {name}": value for name, value in cookbook.times(archive).items()}
        warm, after = [], []
        for new, query in zip(asked[:9], asked[9:], strict=False):
            warm.append(min(timed(archive.search, query) for _ in range(5)))
            if archive.add(new).added:
                after.append(timed(archive.search, query))
        slower = statistics.median(after or [0]) / statistics.median(warm)
        figures["the first search after adding one, times the warm one"] = slower
        added = [str(path.resolve()) for path in asked[:9] if not path.is_relative_to(HEARTS)]
        figures["removing those, s"] = timed(archive.remove, [image.id for image in archive.images({"path": added})])
        count = len(archive)
    figures["disk for an image, KB"] = disk(location) / count / 1000
    return figures


if __name__ == "__main__":
    folder = Path(sys.argv[1]).resolve()
    for size in map(int, filter(str.isdigit, sys.argv[2:])):
        if "--fill" in sys.argv:
            fill(folder, size)
            continue
        for name, value in measure(folder, size).items():
            print(f"{size:6}  {name:58} {value:9.1f}", flush=True)
