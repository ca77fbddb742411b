"""The signature: a picture's Fisher vector, projected on the directions that tell pictures apart."""

from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from cbir.methods.whole.files import MODEL
from cbir.methods.whole.vocabulary import Floats, Vocabulary, gains
from cbir.methods.whole.windows import Windows, cut

_SAMPLES = np.linspace(-0.5, 0.5, 3)


@dataclass(frozen=True)
class Model:
    vocabulary: Vocabulary
    projection: Floats
    """One row for each entry of the signature."""
    centre: Floats
    """The projection of the average picture."""

    @classmethod
    def load(cls, path: Path) -> Self:
        with np.load(path) as file:
            arrays = dict(file)
        projection = arrays.pop("projection") * arrays.pop("steps")
        return cls(projection=projection, centre=arrays.pop("centre"), vocabulary=Vocabulary(**arrays))

    def save(self, path: Path) -> None:
        """Write the model, with its projection rounded to bytes."""
        steps = np.abs(self.projection).max(0) / 127 + np.float32(1e-12)
        projection = np.rint(self.projection / steps).astype(np.int8)
        np.savez(path, projection=projection, steps=steps, centre=self.centre, **asdict(self.vocabulary))

    def describe(self, grey: NDArray[np.uint8]) -> Floats:
        vector = self.projection @ fisher_vector(self.vocabulary, grey) - self.centre
        return vector / np.linalg.norm(vector)


@cache
def shipped() -> Model:
    return Model.load(MODEL)


def fisher_vector(vocabulary: Vocabulary, grey: NDArray[np.uint8]) -> Floats:
    """Of unit length, or zero for a blank picture."""
    [residuals] = vocabulary.residuals(cut(grey))
    return (residuals * gains(residuals)).ravel()


def describe(grey: NDArray[np.uint8]) -> Floats:
    """The signature of a working picture: a unit vector, nearly the same for its mirror image."""
    return shipped().describe(grey)


def describe_parts(grey: NDArray[np.uint8], masks: NDArray[np.bool_]) -> Floats:
    """What each of a stack of masks adds to the signature. Masks that tile a picture with any detail add up to it."""
    model, windows = shipped(), cut(grey)
    shares = np.vstack([np.ones_like(windows.weights), _shares(windows, masks)])
    residuals = model.vocabulary.residuals(windows, shares)
    # With the whole picture's gains held fixed, the signature is a sum over windows.
    vectors = (residuals * gains(residuals[0])).reshape(len(shares), -1) @ model.projection.T
    weights = shares @ (windows.weights + np.float32(1e-9))
    vectors -= np.outer(weights / weights[0], model.centre)
    return vectors[1:] / np.linalg.norm(vectors[0])


def _shares(windows: Windows, masks: NDArray[np.bool_]) -> Floats:
    """How much of the middle of each window lies in each mask, judged at 3 x 3 points."""
    left, top, right, bottom = windows.frame
    x, y, log_size = windows.places.T
    offsets = np.outer(_SAMPLES, np.exp(log_size) / 48)
    columns = np.clip(left + (x + offsets) * (right - left), 0, masks.shape[2] - 1).astype(np.intp)
    rows = np.clip(top + (y + offsets) * (bottom - top), 0, masks.shape[1] - 1).astype(np.intp)
    return masks[:, rows[:, None], columns].mean((1, 2), dtype=np.float32)
