"""Add the radiographs with the command, and score and time each whole-image method through the real archive.

python -m benchmarks.end_to_end
"""

import subprocess
import tempfile
import time

import psutil

import cbir
from benchmarks import protocol
from benchmarks.data import DATA
from benchmarks.interfaces import COMMAND, median_ms

FOLDER = DATA / "radiographs"


def add(location: str) -> tuple[float, float]:
    """The seconds that the command takes with Neo4j's first start, and the most bytes that a Python process holds."""
    start, peak = time.perf_counter(), 0
    with psutil.Popen([*COMMAND, "add", FOLDER / "images", "--archive", location], stdout=subprocess.DEVNULL) as adder:
        while adder.poll() is None:
            family = (each.as_dict(["name", "memory_info"]) for each in [adder, *adder.children()])
            peak = max([peak, *(each["memory_info"].rss for each in family if each["name"] != "java")])
            time.sleep(0.25)
    return time.perf_counter() - start, peak


def main(location: str) -> None:
    (seconds, peak) = add(location)
    with cbir.open(location, idle=0) as archive:
        print(f"{len(archive) / seconds:.1f} images a second, {peak / 1e6:.0f} MB in the largest Python process")
        archive.label(FOLDER / "labels.csv")
        files = sorted((FOLDER / "images").iterdir())[::40]
        for method in ("default", "pattern", "subtree"):

            def search(path: str, method: str = method) -> list[str]:
                hits = archive.search(FOLDER / path, method=method, other_patients=True)
                return [hit.path.removeprefix(f"{FOLDER}/") for hit in hits]

            figures = protocol.score_images(FOLDER, search)
            print(
                method,
                figures,
                median_ms(lambda file, m=method: archive.search(file, method=m), files),
                "ms",
                flush=True,
            )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(scratch)
