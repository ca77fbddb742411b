"""A Hugging Face image model's view of a picture, for archives that use the `deep` extra."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from cbir.errors import InputError
from cbir.methods.whole import framing
from cbir.methods.whole.declaration import DEEP_HEAD
from cbir.methods.whole.vocabulary import Floats

DEFAULT = "facebook/dinov2-small"
_LAYERS = 12, 9


@dataclass(frozen=True)
class Network:
    processor: Any
    model: Any

    def summary(self, grey: NDArray[np.uint8]) -> Floats:
        """The model's own, of unit length."""
        states = self._run(grey).last_hidden_state[0].float()
        # A transformer gives tokens, its summary first. A convolutional network gives a map for each channel.
        return _unit(states[0] if states.ndim == 2 else states.mean((1, 2)))

    def summaries(self, grey: NDArray[np.uint8]) -> Floats:
        """For the default model: of two layers, the class token and the mean patch of the middle, top and bottom."""
        layers, rows = self._run(grey, output_hidden_states=True).hidden_states, []
        for layer in _LAYERS:
            tokens = self.model.layernorm(layers[layer])[0].float()
            patches = tokens[1:].reshape(16, 16, -1)
            rows += [tokens[0], *(part.mean((0, 1)) for part in (patches[4:12, 4:12], patches[:8], patches[8:]))]
        return np.stack([_unit(row) for row in rows])

    def _run(self, grey: NDArray[np.uint8], **options: bool) -> Any:
        # The processor resizes, crops and normalises as its model expects. The margin is for its crop to take.
        square = framing.resample(grey, framing.subject(grey, reach=2.1), 256, 256).astype(np.uint8)
        inputs = self.processor(images=Image.fromarray(square).convert("RGB"), return_tensors="pt")
        return self.model(**inputs.to(self.model.dtype), **options)


def _unit(tensor: Any) -> Floats:
    return (tensor / tensor.norm().clamp(min=1e-12)).numpy()


@dataclass(frozen=True)
class Head:
    """A projection of the default model's summaries, fitted as the signature's is."""

    projection: Floats
    centre: Floats

    def __call__(self, summaries: Floats) -> Floats:
        vector = self.projection @ summaries.ravel() - self.centre
        return vector / np.linalg.norm(vector)


@cache
def shipped_head() -> Head:
    with np.load(DEEP_HEAD) as file:
        return Head(**file)


@cache
def load(model_name: str) -> Network:
    """The model of that name, or in that folder. It is loaded once in a process, and none of its own code is run."""
    try:
        import torch
        import transformers
    except ImportError as error:
        raise InputError(
            f"a deep model needs {error.name}: run pip install '.[deep]' in the project's folder"
        ) from error
    transformers.logging.disable_progress_bar()
    try:
        processor = transformers.AutoImageProcessor.from_pretrained(model_name, trust_remote_code=False)
        model = transformers.AutoModel.from_pretrained(model_name, trust_remote_code=False)
        network = Network(processor, model.to(torch.float32).eval().requires_grad_(False))
        network.summary(np.zeros((1, 1), np.uint8))
    except Exception as error:  # transformers has no root exception, and an unsuitable model fails in its own way
        reason = str(error).strip().partition("\n")[0]
        raise InputError(
            f"{model_name!r} cannot be used as an image model ({reason}): "
            f"give a name such as {DEFAULT}, or a folder written by save_pretrained, and check the network"
        ) from error
    return network


def describe(grey: NDArray[np.uint8], model_name: str) -> Floats:
    """A unit vector: 128 long for the default model, and for any other as long as the model is wide."""
    network = load(model_name)
    return shipped_head()(network.summaries(grey)) if model_name == DEFAULT else network.summary(grey)
