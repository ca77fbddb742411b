"""A Hugging Face image model's view of a picture, for archives that use the `deep` extra."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from cbir.errors import InputError
from cbir.methods.whole import framing
from cbir.methods.whole.files import DEEP_HEAD
from cbir.methods.whole.vocabulary import Floats

DEFAULT = "facebook/dinov2-small"
DEFAULT_REVISION = "ed25f3a31f01632728cabb09d1542f84ab7b0056"
"""The commit of the default model to which the shipped head was fitted."""
_LAYERS = 12, 9

# Where each type of model gives its embedding of a whole image. The pooler of a ViT is often untrained.
_CLASS_TOKEN = {"vit", "vit_mae", "vit_msn", "deit", "dinov2", "dinov2_with_registers", "dinov3_vit"}
_POOLED = {
    *("swin", "swinv2", "beit", "clip_vision_model", "siglip_vision_model"),
    *("resnet", "regnet", "bit", "convnext", "convnextv2", "efficientnet", "mobilenet_v2"),
}
_WITH_TEXT = {"clip", "siglip"}


@dataclass(frozen=True)
class Network:
    processor: Any
    model: Any

    def summary(self, grey: NDArray[np.uint8]) -> Floats:
        """The model's own, of unit length."""
        kind, inputs = self.model.config.model_type, self._inputs(grey)
        if kind in _WITH_TEXT:
            return _unit(self.model.get_image_features(**inputs).pooler_output)
        if kind == "vit_mae":  # Left to itself, it shuffles its patches at random and hides most of them.
            import torch

            inputs["noise"] = torch.arange((self.model.config.image_size // self.model.config.patch_size) ** 2)[None]
        output = self.model(**inputs)
        return _unit(output.pooler_output if kind in _POOLED else output.last_hidden_state[0, 0])

    def summaries(self, grey: NDArray[np.uint8]) -> Floats:
        """For the default model: of two layers, the class token and the mean patch of the middle, top and bottom."""
        layers, rows = self.model(**self._inputs(grey), output_hidden_states=True).hidden_states, []
        for layer in _LAYERS:
            tokens = self.model.layernorm(layers[layer])[0]
            patches = tokens[1:].reshape(16, 16, -1)
            rows += [tokens[0], *(part.mean((0, 1)) for part in (patches[4:12, 4:12], patches[:8], patches[8:]))]
        return np.stack([_unit(row) for row in rows])

    def _inputs(self, grey: NDArray[np.uint8]) -> Any:
        # The processor resizes, crops and normalises as its model expects. The margin is for its crop to take.
        square = framing.resample(grey, framing.subject(grey, reach=2.1), 256, 256).astype(np.uint8)
        return self.processor(images=Image.fromarray(square).convert("RGB"), return_tensors="pt")


def _unit(tensor: Any) -> Floats:
    vector = tensor.flatten()
    return (vector / vector.norm().clamp(min=1e-12)).numpy()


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
    try:
        folder = _folder(model_name)
        config = transformers.AutoConfig.from_pretrained(folder, trust_remote_code=False)
        if config.model_type not in (known := _CLASS_TOKEN | _POOLED | _WITH_TEXT):
            raise InputError(f"the image embedding of a {config.model_type} is unknown; try {', '.join(sorted(known))}")
        if config.model_type == "vit_mae":
            config.mask_ratio = 0.0
        processor = transformers.AutoImageProcessor.from_pretrained(folder, trust_remote_code=False)
        with _no_progress_bar(transformers.logging):
            model = transformers.AutoModel.from_pretrained(folder, config=config, trust_remote_code=False)
        network = Network(processor, model.to(torch.float32).eval().requires_grad_(False))
        network.summary(np.zeros((1, 1), np.uint8))
    except Exception as error:  # transformers has no root exception, and an unsuitable model fails in its own way
        reason = str(error).strip().partition("\n")[0]
        raise InputError(
            f"{model_name!r} cannot be used as an image model ({reason}). "
            f"Give a name such as {DEFAULT}, or a folder written by save_pretrained."
        ) from error
    return network


def _folder(model_name: str) -> str:
    """Where the model's files are. The hub is asked only for a model that was never fetched whole."""
    from huggingface_hub import snapshot_download

    if Path(model_name).is_dir():
        return model_name
    revision = DEFAULT_REVISION if model_name == DEFAULT else None
    fetch = partial(snapshot_download, model_name, revision=revision, allow_patterns=["*.json", "*.safetensors"])
    with contextlib.suppress(FileNotFoundError):
        cached = Path(fetch(local_files_only=True))
        if all(any(cached.glob(name)) for name in ("config.json", "*processor_config.json", "*.safetensors")):
            return str(cached)
    return fetch()


@contextlib.contextmanager
def _no_progress_bar(logging: Any) -> Iterator[None]:
    """Loading takes a moment, in every worker and every search. The user's own choice is put back."""
    shown = logging.is_progress_bar_enabled()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        if shown:
            logging.enable_progress_bar()


def describe(grey: NDArray[np.uint8], model_name: str) -> Floats:
    """A unit vector: 128 long for the default model, and for any other as long as the model is wide."""
    network = load(model_name)
    return shipped_head()(network.summaries(grey)) if model_name == DEFAULT else network.summary(grey)
