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


SMALL = {"hidden_size": 24, "intermediate_size": 24, "num_hidden_layers": 1, "num_attention_heads": 2}
VISION = SMALL | {"image_size": 32, "patch_size": 8}
MODELS = {
    "swin": {"image_size": 32, "embed_dim": 8, "depths": [1], "num_heads": [2], "window_size": 2},
    "siglip_vision_model": VISION,
    "siglip": {"vision_config": VISION, "text_config": SMALL},
    "clip": {"vision_config": VISION, "text_config": SMALL},
    "vit_mae": VISION,
}


def saved(transformers, folder, kind, **sizes):
    model = transformers.AutoModel.from_config(transformers.AutoConfig.for_model(kind, **sizes)).eval()
    model.save_pretrained(folder)
    transformers.ViTImageProcessor(size={"height": 32, "width": 32}).save_pretrained(folder)
    return model


@pytest.mark.parametrize("kind", MODELS)
def test_each_model_gives_its_own_embedding_every_time(transformers, tmp_path, kind):
    model = saved(transformers, tmp_path, kind, **MODELS[kind])
    vector, inputs = deep.describe(GREY, str(tmp_path)), deep.load(str(tmp_path))._inputs(GREY)
    np.testing.assert_array_equal(vector, deep.describe(GREY, str(tmp_path)))
    if kind == "vit_mae":
        model.config.mask_ratio = 0.0
        expected = model(**inputs).last_hidden_state[0, 0]
    else:
        expected = getattr(model, "get_image_features", model)(**inputs).pooler_output[0]
    np.testing.assert_allclose(vector, (expected / expected.norm()).detach(), atol=1e-5)


def test_a_model_whose_embedding_is_unknown_is_refused_by_name(transformers, tmp_path):
    saved(transformers, tmp_path, "yolos", **SMALL, image_size=[32, 32])
    with pytest.raises(InputError, match="embedding of a yolos"):
        deep.load(str(tmp_path))


def test_a_cached_model_opens_no_connection(transformers, monkeypatch):
    deep.load(deep.DEFAULT)
    deep.load.cache_clear()
    asked = []
    monkeypatch.setattr("socket.getaddrinfo", lambda *address, **_: asked.append(address))
    monkeypatch.setattr("socket.socket.connect", lambda _, address: asked.append(address))
    monkeypatch.setattr("httpx.Client.send", lambda _, request, **__: asked.append(request))
    deep.load(deep.DEFAULT)
    assert asked == []
