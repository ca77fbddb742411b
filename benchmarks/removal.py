"""Remove one patient from a large archive, and look for what is left of them.

python -m benchmarks.removal WORK_FOLDER [IMAGES]

The archive is filled with copies of a few real radiographs' nodes, which is quicker than analysing so many and stores
as much. A second run finds it filled.
"""

import secrets
import sys
import time
from pathlib import Path

import numpy as np
from PIL import Image

import cbir
from benchmarks.data import SHARED
from cbir import analysis, images
from cbir.database import process
from cbir.database.folder import Folder
from cbir.store import graph
from cbir.store.pictures import regions
from tests import database, phantoms

ORIGINALS = 20
COPY = """MATCH (a:Archive), (i:Image {serial: $original})-[:DATA]->(d)
CREATE (twin:Image)-[:DATA]->(data:ImageData)
SET twin = i{.*, id: $id, serial: a.serials, path: i.path + $id}, data = properties(d)
SET a.serials = a.serials + 1"""


def fill(archive: cbir.Archive, pictures: list[Path], size: int) -> None:
    def copy(transaction: graph.Transaction) -> None:
        for original, nodes in enumerate(analysed):
            transaction.run(COPY, original=original, id=(name := secrets.token_hex(8)))
            regions.create(transaction, "Image", name, nodes)

    settings = archive.settings
    archive.add(pictures, progress=False)
    analysed = [analysis.analyse(next(images.read(picture, settings)), settings).nodes for picture in pictures]
    while len(archive) < size:
        graph.write(archive._store.connection, copy)


def main(work: Path, size: int) -> None:
    pictures = sorted((SHARED / "data" / "chest" / "images").iterdir())[: ORIGINALS + 5]
    with cbir.open(work / "archive", idle=0) as archive:
        fill(archive, pictures[:ORIGINALS], size)
        for n, picture in enumerate(pictures[ORIGINALS:]):
            pixels = np.asarray(Image.open(picture).convert("L"))
            phantoms.write_dicom(work / "patient" / f"scan-{n}.dcm", pixels, PatientID="P-1")
        before = len(archive)
        archive.add(work / "patient", progress=False)
        traces = [piece for image in archive.images(offset=before) for piece in database.traces(archive, image.id)]
        archive.search(pictures[0])
        print(f"{len(archive):,} images, {archive.status()['regions']:,} regions")
        start, spent = time.perf_counter(), time.process_time()
        removed = archive.remove(patient="P-1")
        print(f"removing {removed} images: {time.perf_counter() - start:.1f} s")
        server = sum(process.find(Folder(archive.folder)).cpu_times()[:2])
        print(f"CPU: {time.process_time() - spent:.1f} s here, {server:.1f} s in the restarted server")
        start = time.perf_counter()
        archive.search(pictures[0])
        print(f"the next search: {time.perf_counter() - start:.1f} s")
    files = filter(Path.is_file, (work / "archive").rglob("*"))
    print("traces:", [each for file in files for each in database.found(traces, {file.name: file.read_bytes()})])


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), int(sys.argv[2]) if sys.argv[2:] else 5000)
