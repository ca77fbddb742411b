"""What the merging loop gains by the two things for which Numba's version is pinned: its least CPU time without each.

python -m benchmarks.kernel_options
"""

import os
import subprocess
import sys
import tempfile
import time

import numpy as np
from PIL import Image

import hrag
from benchmarks.data import DATA

VARIANTS = ("as it is", "counting references", "without prefetching")


def measure(variant: str) -> None:
    from hrag.merging import inline

    if variant == "counting references":
        del inline._UNCOUNTED["_nrt"]
    if variant == "without prefetching":
        inline.prefetch = inline.step(lambda array, row: None)
        from hrag.merging import graph

        graph.ask_for_edges = graph.ask_for_lists = graph.ask_for_surroundings = inline.step(lambda a, b, c, d: None)
    from hrag.merging import loop

    merge, times = loop.merge, []

    def timed(*arguments: object) -> int:
        start = time.process_time()
        count = merge(*arguments)
        times.append(time.process_time() - start)
        return count

    def least(job: object, repeats: int) -> str:
        for _ in range(repeats):
            job()
        return f"{1000 * min(times[-repeats:]):.1f} ms"

    loop.merge = timed
    picture = Image.open(sorted((DATA / "radiographs" / "images").iterdir())[3]).convert("L")
    small = np.asarray(picture.resize((256, 256)))
    large = np.random.default_rng(0).normal(picture.resize((1024, 1024)), 3).clip(0, 255).astype(np.uint8)
    print(
        f"{variant:20} anatomy at 256: {least(lambda: hrag.anatomy(small), 20)}",
        f"build at 1024 with noise: {least(lambda: hrag.build(large), 2)}",
        sep="   ",
    )


if __name__ == "__main__":
    if sys.argv[1:]:
        measure(sys.argv[1])
    else:
        for variant in VARIANTS:
            with tempfile.TemporaryDirectory() as cache:
                environment = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_CACHE")}
                command = [sys.executable, "-m", "benchmarks.kernel_options", variant]
                subprocess.run(command, check=True, env=environment | {"NUMBA_CACHE_DIR": cache})
