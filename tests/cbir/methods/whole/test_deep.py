import sys

import numpy as np
import pytest

import cbir.images
from cbir.errors import InputError
from cbir.methods.whole import deep
from tests import phantoms

GREY = cbir.images.from_array(phantoms.draw("head", 0)[0]).grey


@pytest.fixture
def transformers():
    pytest.importorskip("torch")
    return pytest.importorskip("transformers")


def test_without_torch_the_error_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(InputError, match=r"torch.*\[deep\]"):
        deep.load("any/model")


def test_a_folder_with_no_model_is_refused(transformers, tmp_path):
    with pytest.raises(InputError, match="cannot be used as an image model"):
        deep.load(str(tmp_path))


@pytest.mark.parametrize("kind", ["transformer", "convolutional"])
def test_a_folder_is_loaded_once_with_its_own_preprocessing(transformers, tmp_path, kind):
    if kind == "transformer":
        config = transformers.ViTConfig(hidden_size=24, num_hidden_layers=1, num_attention_heads=2, image_size=32)
    else:
        config = transformers.ResNetConfig(embedding_size=8, hidden_sizes=[24], depths=[1])
    model, vectors = transformers.AutoModel.from_config(config), []
    for mean in (0.1, 0.9):
        folder = str(tmp_path / str(mean))
        model.save_pretrained(folder)
        transformers.ViTImageProcessor(size={"height": 32, "width": 32}, image_mean=[mean] * 3).save_pretrained(folder)
        vectors.append(deep.describe(GREY, folder))
    assert deep.load(folder) is deep.load(folder)
    assert (vectors[0].shape, vectors[0].dtype) == ((24,), np.float32)
    assert np.linalg.norm(vectors, axis=1) == pytest.approx(1, abs=1e-5)
    assert vectors[0] @ vectors[1] < 0.999


def test_the_default_model_tells_kinds_apart(transformers):
    same, other = (cbir.images.from_array(phantoms.draw(kind, 1)[0]).grey for kind in ("head", "bone"))
    query, same, other = (deep.describe(grey, deep.DEFAULT) for grey in (GREY, same, other))
    assert (query.shape, query.dtype) == ((128,), np.float32)
    assert query @ same > query @ other + 0.1
