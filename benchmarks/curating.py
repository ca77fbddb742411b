"""How long curating a labelled archive takes: python -m benchmarks.curating ARCHIVE

It replaces the archive's SIMILAR relationships.
"""

import sys
import tempfile
import time
from pathlib import Path

import cbir

EXPORTED = 100


def times(archive: cbir.Archive) -> dict[str, float]:
    """The seconds that each task takes, once."""
    some = {"id": [image.id for image in archive.images(limit=EXPORTED)]}
    with tempfile.TemporaryDirectory() as folder:
        tasks = {
            "evaluate, the default method": lambda: archive.evaluate(methods=["default"]),
            "evaluate, all methods": archive.evaluate,
            "duplicates": archive.duplicates,
            "audit": lambda: archive.audit(progress=False),
            "link": archive.link,
        }
        for kind in "graphml", "csv", "masks":
            tasks[f"export {EXPORTED} as {kind}"] = lambda kind=kind: archive.export(
                Path(folder, kind), kind, where=some
            )
        figures = {}
        for name, task in tasks.items():
            start = time.perf_counter()
            task()
            figures[name] = time.perf_counter() - start
    return figures


if __name__ == "__main__":
    with cbir.open(sys.argv[1]) as opened:
        print(f"{len(opened):,} images")
        for name, seconds in times(opened).items():
            print(f"{name:32}{seconds:8.1f} s")
