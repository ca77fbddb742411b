"""What a user could pick instead, scored by protocol.py.

python -m benchmarks.baselines SET_FOLDER...

It needs the `bench` extra. DINOv2's features are kept in the temp folder.
"""

import hashlib
import sys
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path

import cv2
import numpy as np
import torch
from PIL import Image
from skimage.feature import hog
from transformers import AutoModel

from benchmarks.protocol import Box, read, score_images, score_regions

SCALES = (0.8, 1.0, 1.25)
RegionSearch = Callable[[str, Box], Iterable[tuple[str, Box]]]


def load(folder: Path, paths: list[str], side: int) -> np.ndarray:
    return np.stack([Image.open(folder / p).convert("L").resize((side, side), Image.BILINEAR) for p in paths])


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-9)


def centred(images: Iterable[np.ndarray]) -> np.ndarray:
    return unit(np.stack([image.ravel() - image.mean() for image in images]).astype("f4"))


def dino(images: np.ndarray, tokens: slice) -> np.ndarray:
    cache = Path(tempfile.gettempdir(), f"dino-{hashlib.sha1(images).hexdigest()}-{tokens.start}.npy")
    if not cache.exists():
        model = AutoModel.from_pretrained("facebook/dinov2-small").eval()
        mean, std = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
        with torch.inference_mode():
            batches = (torch.tensor(images[:, None]) / 255).split(8)
            np.save(cache, torch.cat([model((b - mean) / std).last_hidden_state[:, tokens].half() for b in batches]))
    return unit(np.load(cache).astype("f4"))


def whole_images(folder: Path) -> None:
    paths = [row["path"] for row in read(folder, "labels.csv")]
    edges = (hog(i, pixels_per_cell=(14, 14), cells_per_block=(2, 2)) for i in load(folder, paths, 112))
    for name, vectors in {
        "thumbnail 32x32": centred(load(folder, paths, 32)),
        "HOG": centred(edges),
        "DINOv2-small": dino(load(folder, paths, 224), slice(0, 1))[:, 0],
    }.items():
        order = dict(zip(paths, np.argsort(-vectors @ vectors.T), strict=True))
        report(folder, name, score_images(folder, lambda path, order=order: (paths[i] for i in order[path])))


def regions(folder: Path) -> None:
    paths = sorted({row["path"] for row in read(folder, "regions.csv")})
    extent = np.array([Image.open(folder / p).size * 2 for p in paths])
    thumbnails, pixels = centred(load(folder, paths, 32)), load(folder, paths, 256)
    tokens = torch.tensor(dino(load(folder, paths, 336), slice(1, None))).mT.reshape(len(paths), -1, 24, 24)

    def ranked(locate: Callable[[int, np.ndarray], tuple[np.ndarray, np.ndarray]]) -> RegionSearch:
        def search(path: str, box: Box) -> Iterable[tuple[str, Box]]:
            query = paths.index(path)
            scores, boxes = locate(query, box / extent[query])
            return ((paths[i], tuple(boxes[i] * extent[i])) for i in np.argsort(-scores))

        return search

    def same_place(query: int, box: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return thumbnails @ thumbnails[query], np.tile(box, (len(paths), 1))

    def sliding(side: int, correlate: Callable[[int, np.ndarray, np.ndarray], np.ndarray]) -> RegionSearch:
        """Slide the box, with a quarter of its size as context on each side, over every image."""

        def locate(query: int, box: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            margin = np.tile(box[2:] - box[:2], 2) * (-0.25, -0.25, 0.25, 0.25)
            window = np.clip((box + margin) * side, 0, side)
            window = np.r_[np.floor(window[:2]), np.ceil(window[2:])].astype(int)
            best, boxes = np.full(len(paths), -np.inf), np.zeros((len(paths), 4))
            for scale in SCALES:
                size = np.clip(np.round((window[2:] - window[:2]) * scale), 1, side).astype(int)
                maps = correlate(query, window, size)
                peak = maps.reshape(len(paths), -1).argmax(1)
                corner = np.column_stack(np.unravel_index(peak, maps.shape[1:])[::-1])
                inner = (box * side - np.tile(window[:2], 2)) * np.tile(size / (window[2:] - window[:2]), 2)
                better = maps.max((1, 2)) > best
                best[better], boxes[better] = maps.max((1, 2))[better], (np.tile(corner, 2) + inner)[better] / side
            return best, boxes

        return ranked(locate)

    def grey_values(query: int, w: np.ndarray, size: np.ndarray) -> np.ndarray:
        template = cv2.resize(pixels[query, w[1] : w[3], w[0] : w[2]], tuple(size.tolist()))
        return np.stack([cv2.matchTemplate(image, template, cv2.TM_CCOEFF_NORMED) for image in pixels])

    def patch_tokens(query: int, w: np.ndarray, size: np.ndarray) -> np.ndarray:
        crop = tokens[None, query, :, w[1] : w[3], w[0] : w[2]]
        template = torch.nn.functional.interpolate(crop, size[::-1].tolist(), mode="bilinear")
        template = torch.nn.functional.normalize(template, dim=1)
        return torch.nn.functional.conv2d(tokens, template)[:, 0].numpy() / size.prod()

    for name, search in {
        "same place": ranked(same_place),
        "OpenCV template": sliding(256, grey_values),
        "DINOv2-small patches": sliding(24, patch_tokens),
    }.items():
        report(folder, name, score_regions(folder, search))


def report(folder: Path, name: str, figures: dict[str, float]) -> None:
    print(f"{folder.name:12} {name:22}", *(f"{k} {v:.3f} " for k, v in figures.items()), flush=True)


if __name__ == "__main__":
    for folder in map(Path, sys.argv[1:]):
        if len({row["label"] for row in read(folder, "labels.csv")}) > 5:
            whole_images(folder)
        if (folder / "regions.csv").exists():
            regions(folder)
