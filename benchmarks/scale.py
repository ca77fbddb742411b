"""Grow one archive to each size in turn, and measure it there beside DINOv2-small with Faiss.

python -m benchmarks.scale WORK_FOLDER 500 5000 50000

The work folder needs 16 GB. A run goes on from the archive that an earlier one left.
"""

import json
import statistics
import subprocess
import sys
import time
from pathlib import Path

import cbir
from benchmarks import cookbook, interfaces, variations


def from_process(module: str, *arguments: object) -> dict[str, float]:
    """A process of its own keeps a measurement's threads and memory apart from the others'."""
    command = [sys.executable, "-m", module, *map(str, arguments)]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def timed(work, *arguments: object) -> float:
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


def disk(folder: Path) -> int:
    return sum(file.stat().st_blocks * 512 for file in folder.rglob("*") if file.is_file())


def measure(work: Path, size: int) -> dict[str, float]:
    variations.write(work / "images", size)
    parts = sorted((work / "images").iterdir())[: size // variations.PART]
    location, asked, figures = work / "archive", [query.path for query in interfaces.queries()], {}
    with cbir.open(location) as archive:
        archive.add(parts[:-1])
        before = len(archive)
        seconds = timed(archive.add, parts[-1])
        figures["adding the last 500, images a second"] = (len(archive) - before) / seconds
        figures["adding all again, s"] = timed(archive.add, parts)
    figures |= {
        f"peer: {name}": value for name, value in from_process("benchmarks.peer", parts[-1], size, *asked).items()
    }
    figures |= from_process("benchmarks.interfaces", location)
    with cbir.open(location, idle=0) as archive:
        figures |= {f"Cypher: {name}": value for name, value in cookbook.times(archive).items()}
        warm, after = [], []
        for new, query in zip(asked[:9], asked[9:], strict=False):
            warm.append(min(timed(archive.search, query) for _ in range(5)))
            archive.add(new)
            after.append(timed(archive.search, query))
        archive.remove(
            [image.id for image in archive.images({"path": [str(Path(new).resolve()) for new in asked[:9]]})]
        )
        figures["the first search after adding one, times the warm one"] = statistics.median(after) / statistics.median(
            warm
        )
    figures["disk for an image, KB"] = disk(location) / size / 1000
    return figures


if __name__ == "__main__":
    for size in map(int, sys.argv[2:]):
        for name, value in measure(Path(sys.argv[1]).resolve(), size).items():
            print(f"{size:6}  {name:58} {value:9.1f}", flush=True)
