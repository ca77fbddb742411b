import numpy as np
import pytest

import cbir
from cbir.search import linking
from cbir.store.pictures import links
from tests import database, phantoms


def stored(archive):
    query = """MATCH (a)-[s:SIMILAR]->(b) WITH * ORDER BY s.rank
        RETURN a.id AS id, collect([b.id, s.score, s.rank]) AS near"""
    return {row["id"]: row["near"] for row in archive.cypher(query)}


def test_vectors_give_the_scores_of_search(filled):
    ids, vectors = filled.vectors()
    assert ids.tolist() == [image.id for image in filled.images()]
    assert vectors.dtype == np.float32
    assert np.linalg.norm(vectors, axis=1) == pytest.approx(1, abs=1e-5)
    scores = dict(zip(ids, (1 + vectors @ vectors[0]) / 2, strict=True))
    unlike = filled.search(str(ids[0]), 99)[8:]  # Pictures of its own kind may be lifted as copies.
    assert [hit.score for hit in unlike] == pytest.approx([scores[hit.id] for hit in unlike], abs=1e-6)
    some, theirs = filled.vectors({"label": "head"})
    assert (len(some), theirs.tolist()) == (8, vectors[np.isin(ids, some)].tolist())
    assert filled.vectors({"label": "none"})[1].shape == (0, vectors.shape[1])


@pytest.mark.parametrize(("k", "other_patients"), [(30, False), (3, False), (5, True), (1, True)])
def test_links_are_the_nearest_vectors(filled, monkeypatch, k, other_patients):
    monkeypatch.setattr(linking, "_LINKS", 60)
    assert filled.link(k, other_patients=other_patients) == 24 * min(k, 23)
    (ids, vectors), images, found = filled.vectors(), filled.images(), stored(filled)
    for image, scores in zip(images, (1 + vectors @ vectors.T) / 2, strict=True):
        others = [n for n in np.argsort(-scores) if ids[n] != image.id]
        others = [n for n in others if not other_patients or images[n].group != image.group][:k]
        assert found[image.id] == [[ids[n], pytest.approx(scores[n], abs=1e-6), i] for i, n in enumerate(others, 1)]


def test_status_says_when_links_are_out_of_date(filled, tmp_path, monkeypatch):
    def state():
        return filled.status()["links"]

    regroup = "MATCH (i:Image {group: $old}) SET i.group = $new"
    filled.link(2)
    filled.cypher(regroup, {"old": "bone-0", "new": "other"}, write=True)
    assert state() == "current"
    filled.link(2, other_patients=True)
    assert state() == "current"
    filled.cypher(regroup, {"old": "other", "new": "bone-0"}, write=True)
    assert state() == "stale"

    filled.link(2)
    filled.add(phantoms.write_png(tmp_path / "new.png", seed=50))
    assert state() == "stale"
    filled.link(2)
    database.empty(filled, keep=[image.id for image in filled.images() if not image.path.startswith(str(tmp_path))])
    assert state() == "stale"

    filled.link(2)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(links, "finish", lambda *_, **__: 1 / 0)
        filled.link(2)
    assert state() == "stale"
    filled.cypher("MATCH ()-[s:SIMILAR]->() DELETE s", write=True)
    assert state() == "none"


@pytest.mark.parametrize("k", [0, 101, 2.5])
def test_k_has_limits(filled, k):
    with pytest.raises(cbir.InputError, match="from 1 to 100"):
        filled.link(k)
