"""Fit the prototypes of cbir.methods.pattern: `python -m benchmarks.fitting.prototypes`.

The data, used without its labels, is CC BY 4.0: FracAtlas (Abedeen et al., Scientific Data 10, 521, 2023) and
VQA-Med 2019 (Ben Abacha et al., from MedPix).
"""

import numpy as np
from sklearn.cluster import KMeans

from benchmarks.data import DATA
from benchmarks.memory import pictures
from cbir.methods import pattern as patterns
from cbir.methods.pattern import files, vocabulary
from cbir.settings import Settings

PROTOTYPES = 32


def main() -> None:
    found = [
        patterns.describe(picture.grey, Settings())
        for name in ("radiographs", "mixed")
        for _, picture in pictures(DATA / name)
    ]
    points = np.concatenate([vocabulary.coordinates(pattern.mean[pattern.prior > 0]) for pattern in found])
    centres = KMeans(PROTOTYPES, n_init=5, random_state=0).fit(points).cluster_centers_
    np.savez(files.PROTOTYPES, centres=centres[np.argsort(centres[:, 0])].astype(np.float32))
    print(f"{PROTOTYPES} prototypes from {len(points)} specimens")


if __name__ == "__main__":
    main()
