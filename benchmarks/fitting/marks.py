"""Fit the model of cbir.methods.mark: `python -m benchmarks.fitting.marks`.

The data, used without its labels, is CC BY 4.0: FracAtlas (Abedeen et al., Scientific Data 10, 521, 2023) and
VQA-Med 2019 (Ben Abacha et al., from MedPix).
"""

import numpy as np
from sklearn.decomposition import PCA

import cbir.images
import hrag
from benchmarks import protocol
from benchmarks.data import DATA
from cbir.methods.mark import codes
from cbir.methods.mark.declaration import MODEL
from cbir.methods.mark.description import SAMPLES
from cbir.methods.mark.maps import Pyramid
from cbir.settings import Settings

PICTURES = {"radiographs": 60, "mixed": 90}
COMPONENTS = 64
WHITENING = 0.25
"""Each component is divided by this power of its variance."""
TILES, CELLS = 5, 20
"""The pictures along a side of the mosaic of strangers, and the cells along a side of each."""


def main() -> None:
    greys = [
        next(cbir.images.read(DATA / name / row["path"], Settings())).grey
        for name, count in PICTURES.items()
        for row in protocol.spread(protocol.read(DATA / name, "labels.csv"), count)
    ]
    looks = [codes.appearances(Pyramid(grey), codes.windows(hrag.anatomy(grey))[: codes.REGIONS]) for grey in greys]
    found = PCA(COMPONENTS, random_state=0).fit(np.concatenate(looks))
    mixing = np.linalg.qr(np.random.default_rng(0).normal(size=(codes.BITS, codes.BITS)))[0][:COMPONENTS]
    axes = found.components_.T / found.explained_variance_**WHITENING @ mixing
    pictures = map(Pyramid, protocol.spread(greys, TILES**2))
    tiles = [each.map(np.eye(2) * each.size.min() / CELLS, each.size / 2, CELLS, CELLS, SAMPLES) for each in pictures]
    strangers = np.vstack([np.hstack(tiles[row::TILES]) for row in range(TILES)])
    parts = {"mean": found.mean_, "axes": axes, "strangers": strangers}
    np.savez_compressed(MODEL, **{name: part.astype(np.float16) for name, part in parts.items()})


if __name__ == "__main__":
    main()
