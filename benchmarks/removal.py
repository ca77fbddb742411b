"""Remove one patient from a large archive, and look for what is left of them.

python -m benchmarks.removal WORK_FOLDER [IMAGES]

The archive is filled with copies of a few real radiographs' nodes, which is quicker than analysing so many and stores
as much. A second run finds it filled.
"""

import sys
import time
from pathlib import Path

import numpy as np
from PIL import Image

import cbir
from benchmarks.data import SHARED
from tests import database, phantoms

ORIGINALS = 20
COPY = """
MATCH (a:Archive), (i:Image)-[:DATA]->(d) WHERE i.serial < $originals
WITH i, d, a.serials + i.serial AS serial WITH i, d, serial, left(replace(randomUUID(), '-', ''), 16) AS id
CREATE (twin:Image)-[:DATA]->(data:ImageData)
SET twin = i{.*, id: id, serial: serial, path: i.path + serial}, data = properties(d)
WITH i, twin UNWIND range(0, COUNT { (:Region {image: i.id}) } - 1) AS n MATCH (r:Region {id: i.id + ':' + n})
CREATE (copy:Region) SET copy = r{.*, id: twin.id + ':' + n, image: twin.id}
WITH twin, collect(r) AS old, collect(copy) AS new WITH twin, old, new, new[0] AS root CREATE (twin)-[:ROOT]->(root)
WITH old, new UNWIND range(0, size(old) - 1) AS n WITH old[n] AS r, new[n] AS a, new
MATCH (r)-[e:SON|NEIGHBOR]->(other) WITH a, e, new[toInteger(substring(other.id, 17))] AS b
FOREACH (_ IN CASE WHEN e:SON THEN [1] END | CREATE (a)-[:SON]->(b))
FOREACH (_ IN CASE WHEN e:NEIGHBOR THEN [1] END | CREATE (a)-[:NEIGHBOR]->(b))
WITH count(*) AS edges MATCH (a:Archive) SET a.serials = a.serials + $originals"""


def main(work: Path, size: int) -> None:
    pictures = sorted((SHARED / "data" / "chest" / "images").iterdir())[: ORIGINALS + 5]
    with cbir.open(work / "archive", idle=0) as archive:
        archive.add(pictures[:ORIGINALS], progress=False)
        while len(archive) < size:
            archive.cypher(COPY, {"originals": ORIGINALS}, write=True)
        for n, picture in enumerate(pictures[ORIGINALS:]):
            pixels = np.asarray(Image.open(picture).convert("L"))
            phantoms.write_dicom(work / "patient" / f"scan-{n}.dcm", pixels, PatientID="P-1")
        before = len(archive)
        archive.add(work / "patient", progress=False)
        traces = [piece for image in archive.images(offset=before) for piece in database.traces(archive, image.id)]
        archive.search(pictures[0])
        print(f"{len(archive):,} images, {archive.status()['regions']:,} regions")
        start = time.perf_counter()
        removed = archive.remove(patient="P-1")
        print(f"removing {removed} images: {time.perf_counter() - start:.1f} s")
        start = time.perf_counter()
        archive.search(pictures[0])
        print(f"the next search: {time.perf_counter() - start:.1f} s")
    files = filter(Path.is_file, (work / "archive").rglob("*"))
    print("traces:", [each for file in files for each in database.found(traces, {file.name: file.read_bytes()})])


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), int(sys.argv[2]) if sys.argv[2:] else 5000)
