"""How long each question of the cookbook takes: python -m benchmarks.cookbook ARCHIVE"""

import statistics
import sys
import time

import cbir
from cbir.store.cookbook import recipes

WARM_UP, TIMED = 10, 9
SECONDS = 3.0
"""A question is no longer repeated once it has had this long."""


def times(archive: cbir.Archive, structural_only: bool = False) -> dict[str, float]:
    """The median milliseconds of each question, warm, with its rows fetched. Each run asks about another image."""
    pictures = {"in_volume": None}  # Slices have no Region nodes to ask about.
    count = archive.count(pictures)
    offsets = range(0, count, max(count // (WARM_UP + TIMED), 1))[: WARM_UP + TIMED]
    images = [archive.images(pictures, offset=offset, limit=1)[0] for offset in offsets]
    figures = {}
    for recipe in (recipe for recipe in recipes() if recipe.structural or not structural_only):
        taken: list[float] = []
        for image in images:
            examples = {"image": image.id, "region": f"{image.id}:1", "other": f"{image.id}:2", "label": image.label}
            start = time.perf_counter()
            archive.cypher(recipe.query, recipe.parameters | examples)
            taken.append(time.perf_counter() - start)
            if sum(taken) > SECONDS and len(taken) > 1:
                break
        figures[recipe.name] = 1000 * statistics.median(taken[min(WARM_UP, len(taken) // 2) :])
    return figures


if __name__ == "__main__":
    with cbir.open(sys.argv[1]) as opened:
        print(f"{len(opened):,} images")
        for name, milliseconds in times(opened, "--structural" in sys.argv).items():
            print(f"{name:20}{milliseconds:8.1f} ms")
