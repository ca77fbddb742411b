"""Nearest images in Cypher through Neo4j's vector index: its time, and its share of the exact top ten.

python -m benchmarks.vector_index ARCHIVE

The index is made for the measurement, and dropped after it.
"""

import sys
import time

import numpy as np

import cbir
from benchmarks.interfaces import median_ms

CREATE = """CREATE VECTOR INDEX image_vectors FOR (d:ImageData) ON d.vector
OPTIONS {indexConfig: {`vector.dimensions`: 128, `vector.similarity_function`: 'cosine'}}"""
NEAREST = """MATCH (:Image {id: $image})-[:DATA]->(query)
CALL db.index.vector.queryNodes('image_vectors', 100, query.vector) YIELD node
MATCH (image:Image)-[:DATA]->(node)
RETURN image.id AS id, vector.similarity.cosine(query.vector, node.vector) AS score ORDER BY score DESC LIMIT 10"""


def main(archive: cbir.Archive) -> None:
    ids, vectors = archive.vectors()
    start = time.perf_counter()
    archive.cypher(CREATE, write=True)
    try:
        archive.cypher("CALL db.awaitIndexes(3600)")
        print(f"made in {time.perf_counter() - start:.0f} s")

        def nearest(row: int) -> set[str]:
            return {found["id"] for found in archive.cypher(NEAREST, {"image": str(ids[row])})}

        rows = range(0, len(ids), len(ids) // 200)
        shared = np.mean([len(nearest(row) & set(ids[np.argsort(vectors @ vectors[row])[-10:]])) for row in rows])
        print(f"{median_ms(nearest, rows)} ms, {shared / 10:.1%} of the exact top ten")
    finally:
        archive.cypher("DROP INDEX image_vectors", write=True)


if __name__ == "__main__":
    with cbir.open(sys.argv[1]) as opened:
        main(opened)
