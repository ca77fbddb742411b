import json
from dataclasses import replace

import pytest

import cbir
from cbir.methods import registry
from scripts import pin_features


def test_no_feature_changes_without_its_version():
    now, pinned = pin_features.references(), json.loads(pin_features.PINNED.read_text())
    assert pin_features.changed_in_silence(now) == [], "raise the `revision` in these features' declarations"
    versions = [{name: each["version"] for name, each in found.items()} for found in (now, pinned)]
    assert versions[0] == versions[1], "run python -m scripts.pin_features"


@pytest.fixture
def changed_by(monkeypatch):
    """The stored features whose versions change when one feature's declaration does."""

    def change(name, **fields):
        before = set(registry.versions(cbir.Settings()))
        monkeypatch.setitem(registry.FEATURES, name, replace(registry.FEATURES[name], **fields))
        registry.version.cache_clear()
        return {each.partition(":")[0] for each in before - set(registry.versions(cbir.Settings()))}

    yield change
    registry.version.cache_clear()


def test_a_refitted_model_changes_the_versions_of_all_that_is_made_with_it(changed_by, tmp_path):
    refitted = tmp_path / "model.npz"
    refitted.write_bytes(registry.FEATURES["signature"].model.read_bytes() + b"\0")
    assert changed_by("signature", model=refitted) == {"signature", "vector"}


def test_a_revision_changes_the_versions_of_all_that_needs_it(changed_by):
    assert changed_by("specimens", revision=99) == {"pattern", "pattern_properties"}


def test_each_deep_model_is_a_version_of_its_own():
    assert registry.version("deep", cbir.Settings(deep="a")) != registry.version("deep", cbir.Settings(deep="b"))
    assert "deep" not in registry.stored(cbir.Settings())
