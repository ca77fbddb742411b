"""Giving an archive a deep model, from its stored previews."""

from pathlib import Path

from tqdm import tqdm

import hrag
from cbir import analysis
from cbir.store import annotation, arrays, reading
from cbir.store.store import Store

_BATCH = 32


def use_deep(store: Store, model: str | None) -> None:
    """Searches use the model only once every image has its vector. An interrupted call resumes."""
    if model and Path(model).expanduser().is_dir():
        model = str(Path(model).expanduser().resolve())
    if store.settings.deep == model:
        return
    if model:
        from cbir.methods.whole import deep

        deep.load(model)  # A model that cannot be loaded must change nothing.
    annotation.switch_deep(store.connection, None)
    while model and not annotation.switch_deep(store.connection, model):
        rows = annotation.rows_without_deep(store.connection, model)
        for start in tqdm(range(0, len(rows), _BATCH), "Describing", unit_scale=_BATCH, unit=" images", disable=None):
            batch = rows[start : start + _BATCH]
            shapes = (hrag.Regions.from_bytes(each).shape for each in reading.data(store, "regions", batch))
            previews = zip(batch, reading.data(store, "preview", batch), shapes, strict=True)
            vectors = [(row, arrays.pack(analysis.deep_vector(jpeg, shape, model))) for row, jpeg, shape in previews]
            annotation.set_deep(store.connection, vectors, model)
