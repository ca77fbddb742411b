"""A million images, as far as vectors and indexes go: python -m benchmarks.million WORK_FOLDER [COUNT]

A real archive gets Image nodes, with all their indexes, and the columns that the whole-image searches scan. Each is a
disturbed copy of one of 500 analysed pictures. They have no previews, maps or Region nodes, which would take 250 GB.
"""

import secrets
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
import psutil

import cbir
from benchmarks import interfaces, variations
from benchmarks.scale import disk, timed
from cbir.store import arrays, graph
from cbir.store.pictures import regions

_BATCH = 5000
_CREATE = """
MATCH (a:Archive) WITH a, a.serials AS first SET a.serials = first + size($rows)
WITH first UNWIND range(0, size($rows) - 1) AS n WITH first + n AS serial, $rows[n] AS row
CREATE (:Image {id: row[0], serial: serial, path: '/scans/' + row[0] + '.dcm', frame: 0, digest: row[0],
    file_checksum: row[0], label: toString(serial % 13), width: 200 + serial % 400, height: 400})
    -[:DATA]->(:ImageData {signature: row[1], fingerprint: row[2], pattern: row[3]})"""


def fill(archive: cbir.Archive, count: int) -> None:
    snapshot, random = archive._store.cache.snapshot(), np.random.default_rng(0)
    signatures, prints, patterns = (
        np.array(snapshot.column(name)[: variations.PART]) for name in ("signature", "fingerprint", "pattern")
    )
    patterns = list(map(arrays.pack, patterns))
    while missing := min(count - len(archive), _BATCH):
        chosen = random.integers(len(signatures), size=missing)
        vectors = signatures[chosen] + random.normal(0, 0.04, (missing, signatures.shape[1])).astype(np.float32)
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        bits = random.integers(-128, 128, (missing, *prints.shape[1:]), prints.dtype)
        rows = regions.Unprinted(
            [secrets.token_hex(8), arrays.pack(vector), arrays.pack(each), patterns[n]]
            for vector, each, n in zip(vectors, bits, chosen.tolist(), strict=True)
        )
        graph.write(archive._store.connection, partial(_create, rows=rows))


def _create(transaction: graph.Transaction, rows: list) -> None:
    transaction.run(_CREATE, rows=rows)


def main(work: Path, count: int) -> None:
    variations.write(work / "images", variations.PART)
    asked = [query.path for query in interfaces.queries()]
    with cbir.open(work / "archive", idle=0) as archive:
        if not len(archive):
            archive.add(work / "images" / "000")
        print(f"filling: {timed(fill, archive, count):.0f} s, {len(archive):,} images", flush=True)
        print(f"the first search, which fills the cache: {timed(archive.search, asked[0]):.0f} s", flush=True)
        for name in ("whole image", "whole image, filtered", "pattern"):
            search = partial(archive.search, **interfaces.WAYS[name](None))
            search(asked[0])
            print(f"{name}: {interfaces.median_ms(search, asked)} ms", flush=True)
        ids = [hit.id for hit in archive.search(asked[0], k=30)]
        print(f"an image by its id: {interfaces.median_ms(archive.image, ids)} ms")
        start = time.perf_counter()
        with cbir.open(work / "archive", idle=0) as another:
            another.search(asked[1])
        print(f"opening it again, and one search: {time.perf_counter() - start:.1f} s")
        print(f"memory: {psutil.Process().memory_info().rss / 1e9:.1f} GB, mapped files included")
    print(f"disk: {disk(work / 'archive') / 1e9:.1f} GB")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), int(sys.argv[2]) if sys.argv[2:] else 1_000_000)
