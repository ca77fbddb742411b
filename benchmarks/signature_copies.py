"""Finding copies, by search: `python -m benchmarks.signature_copies`."""

import io
from collections.abc import Callable

import numpy as np
from PIL import Image, ImageOps

import cbir.images
from benchmarks import protocol
from benchmarks.data import DATA
from benchmarks.memory import Held, HeldPool, best_first
from cbir.methods import whole as signature
from cbir.methods.contract import Example
from cbir.methods.whole import fingerprints
from cbir.methods.whole import ranking as whole

COPIES = 150
"""Of each kind."""

Random = np.random.Generator


def pad(image: Image.Image, random: Random, colour: int) -> Image.Image:
    """To a square, evenly all round, or unevenly."""
    spare = max(image.size) - np.array(image.size)
    borders = [(*spare // 2, *spare // 2), [random.uniform(0.03, 0.25)] * 4, random.uniform(0, 0.3, 4)]
    kind = random.integers(0 if spare.max() > 8 else 1, 3)
    widths = np.multiply(borders[kind], max(image.size) if kind else 1)
    return ImageOps.expand(image, tuple(widths.astype(int).tolist()), colour)


def rescale(image: Image.Image, random: Random) -> Image.Image:
    return ImageOps.scale(image, 2 ** random.uniform(-1.6, 1), int(random.choice([2, 3, 1])))


def recompress(image: Image.Image, random: Random) -> Image.Image:
    file = io.BytesIO()
    image.save(file, "JPEG", quality=int(random.integers(20, 80)))
    return Image.open(file)


def all_at_once(image: Image.Image, random: Random) -> Image.Image:
    for name in ("turned", "mirrored", "inverted", "rescaled", "padded grey", "recompressed"):
        image = CHANGES[name](image, random)
    return image


CHANGES: dict[str, Callable[[Image.Image, Random], Image.Image]] = {
    "turned": lambda image, random: image.rotate(90 * random.integers(1, 4), expand=True),
    "mirrored": lambda image, random: ImageOps.mirror(image) if random.random() < 0.5 else ImageOps.flip(image),
    "inverted": lambda image, _: ImageOps.invert(image),
    "padded black": lambda image, random: pad(image, random, 0),
    "padded white": lambda image, random: pad(image, random, 255),
    "padded grey": lambda image, random: pad(image, random, int(random.integers(256))),
    "rescaled": rescale,
    "recompressed": recompress,
    "all at once": all_at_once,
}


def held(grey: np.ndarray, **more: np.ndarray) -> Held:
    return Held(grey, {"signature": signature.describe(grey), "fingerprint": signature.fingerprint(grey), **more})


def described(image: Image.Image) -> Held:
    return held(cbir.images.from_array(np.asarray(image)).grey)


def lifts(query: Held, pool: HeldPool) -> np.ndarray:
    agreements = fingerprints.agreements(query.column("fingerprint"), pool.column("fingerprint"))
    return agreements > np.maximum(pool.column("signature") @ query.column("signature"), 0) + 1e-4


def main() -> None:
    paths = [
        DATA / name / row["path"]
        for name in ("radiographs", "mixed")
        for row in protocol.read(DATA / name, "labels.csv")
    ]
    originals = [described(Image.open(path).convert("L")) for path in paths]
    pool, random = HeldPool(originals), np.random.default_rng(1)
    lifted = sum(np.count_nonzero(lifts(image, pool)) for image in originals) // 2
    print(f"pairs of the {len(paths)} originals whose score the fingerprint lifts: {lifted}")
    for name, change in CHANGES.items():
        chosen = random.choice(len(paths), COPIES, replace=False)
        queries = [described(change(Image.open(paths[row]).convert("L"), random)) for row in chosen]
        first = [best_first(whole.rank([Example(query)], [], pool))[0] for query in queries]
        print(f"{name}: its original first {np.mean(first == chosen):.3f}", flush=True)


if __name__ == "__main__":
    main()
