"""COCO's JSON: polygons and run lengths in, run lengths out."""

import json
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from cbir.errors import InputError, UnreadableError
from cbir.images.masks.grids import Grid, fill
from cbir.images.masks.outlines import Label, Outlines, Painter, Segment
from cbir.images.quiet import quietly

_ZERO, _DIGIT, _NEGATIVE, _MORE = 48, 31, 16, 32
"""A run's length is written five bits to a letter, the lowest first. A sixth bit says that more follow."""


class Coco(Outlines):
    """The outlines of many pictures. Those of one category in one picture are one structure."""

    kind = "COCO"

    def __init__(self, text: bytes) -> None:
        content = json.loads(text)
        if not isinstance(content, dict) or not {"images", "annotations", "categories"} <= content.keys():
            raise UnreadableError("a JSON file that is not COCO, since it lacks images, annotations or categories")
        self._images = {image["file_name"]: image for image in content["images"]}
        self._categories = {category["id"]: category for category in content["categories"]}
        self._annotations = defaultdict(list)
        for annotation in content["annotations"]:
            self._annotations[annotation["image_id"]].append(annotation)
        self.file_names = list(self._images)

    def _prepare(self, grid: Grid, source: str | None, by_value: bool) -> tuple[list[Label], Painter]:
        image = self._images.get(self.file_names[0] if source is None and len(self._images) == 1 else source)
        if image is None:
            raise InputError(f"the COCO file has {len(self._images):,} pictures, and none is known to be this one")
        shape = image.get("height", grid.shape[1]), image.get("width", grid.shape[2])
        if (1, *shape) != grid.shape:
            sizes = f"{shape[1]} x {shape[0]} pixels, which do not fit its {' x '.join(map(str, grid.shape[:0:-1]))}"
            raise InputError(f"the COCO file gives {image['file_name']} {sizes if grid.flat else 'one slice only'}")
        drawn = defaultdict(list)
        with quietly(self.kind):
            for annotation in self._annotations[image["id"]]:
                if annotation.get("segmentation"):  # A box alone is no outline.
                    drawn[annotation["category_id"]].append(annotation)
            labels = [
                Label(key, str(each["name"]), _code(each), any(one.get("model_labelled") for one in drawn[key]))
                for key, each in self._categories.items()
                if key in drawn
            ]

        def paint(label: Label) -> np.ndarray:
            with quietly(self.kind):
                masks = [mask for each in drawn[label.value] for mask in _masks(each["segmentation"], shape)]
            return np.logical_or.reduce(masks)[None]

        return labels, paint

    def _chosen(self, labels: list[Label], names: Any) -> Iterator[Label]:
        """A category that one picture lacks says nothing of that picture."""
        known = [Label(key, str(category["name"])) for key, category in self._categories.items()]
        present = {label.value: label for label in labels}
        for label in super()._chosen([present.get(label.value, label) for label in known], names):
            if label.value in present:
                yield label


def write_coco(
    path: str | os.PathLike[str], pictures: Iterable[tuple[str, tuple[int, int], Iterable[Segment]]]
) -> None:
    """Write the masks of pictures, each given by its file's name, its (height, width) and its segments."""
    images: list[dict[str, Any]] = []
    annotations: list[dict[str, Any]] = []
    categories: dict[str, dict[str, Any]] = {}
    for file_name, (height, width), segments in pictures:
        images.append({"id": len(images) + 1, "file_name": file_name, "height": int(height), "width": int(width)})
        for segment in segments:
            if segment.mask.shape != (height, width):
                raise InputError(f"a mask of the shape {segment.mask.shape} does not fit the picture {file_name}")
            category = categories.setdefault(segment.name, {"id": len(categories) + 1, "name": segment.name})
            category |= {"code": segment.code} if segment.code else {}
            columns, rows = (np.flatnonzero(segment.mask.any(axis)).tolist() for axis in (0, 1))
            if rows:
                annotations.append(
                    {
                        "id": len(annotations) + 1,
                        "image_id": len(images),
                        "category_id": category["id"],
                        "segmentation": {"size": [int(height), int(width)], "counts": _letters(_runs(segment.mask))},
                        "area": int(np.count_nonzero(segment.mask)),
                        "bbox": [columns[0], rows[0], columns[-1] - columns[0] + 1, rows[-1] - rows[0] + 1],
                        "iscrowd": 0,
                        "model_labelled": segment.model_labelled,
                    }
                )
    content = {"info": {}, "images": images, "annotations": annotations, "categories": list(categories.values())}
    Path(path).write_text(json.dumps(content), encoding="utf-8")


def _code(category: dict[str, Any]) -> Any:
    code = category.get("code")
    return tuple(code) if isinstance(code, list) and len(code) == 3 else None


def _masks(segmentation: Any, shape: tuple[int, int]) -> list[np.ndarray]:
    if isinstance(segmentation, list):
        polygons = segmentation if isinstance(segmentation[0], list) else [segmentation]
        # COCO's coordinates run from the picture's edge, and ours from the first pixel's centre.
        return [fill([np.reshape(polygon, (-1, 2))[:, ::-1] - 0.5], shape) for polygon in polygons]
    runs = _lengths(counts) if isinstance(counts := segmentation["counts"], str) else counts
    if tuple(segmentation["size"]) != shape or sum(runs) != shape[0] * shape[1] or min(runs) < 0:
        raise InputError("the run lengths of a COCO outline do not fit its picture")
    return [np.repeat(np.arange(len(runs)) % 2 == 1, runs).reshape(shape, order="F")]


def _runs(mask: np.ndarray) -> list[int]:
    """The lengths of the runs outside and inside in turn, down the columns."""
    changes = np.flatnonzero(np.diff(mask.ravel("F").astype(bool), prepend=False))
    return np.diff(changes, prepend=0, append=mask.size).tolist()


def _letters(runs: list[int]) -> str:
    """From the fourth on, a run is written as its difference from the last of its kind."""
    letters = []
    for n, run in enumerate(runs):
        number = run - runs[n - 2] if n > 2 else run
        while not -_NEGATIVE <= number < _NEGATIVE:
            letters.append(number & _DIGIT | _MORE)
            number >>= 5
        letters.append(number & _DIGIT)
    return bytes(letter + _ZERO for letter in letters).decode()


def _lengths(text: str) -> list[int]:
    runs: list[int] = []
    number = shift = 0
    for letter in (byte - _ZERO for byte in text.encode()):
        if letter & _MORE:
            number, shift = number + ((letter & _DIGIT) << shift), shift + 5
        else:
            number += (letter - 2 * (letter & _NEGATIVE)) << shift
            runs.append(number + runs[-2] if len(runs) > 2 else number)
            number = shift = 0
    return runs
