"""Looking at the whole of the shared database."""

import contextlib
from functools import partial
from pathlib import Path

import numpy as np
from more_itertools import chunked

from cbir.store import graph
from cbir.store.removing import deletion
from cbir.store.stacks import volume_building


def discard(store, ids):
    """Take images out of the graph, and leave their bytes in the folder."""
    for batch in chunked(ids, deletion.BATCH):
        graph.write(store.connection, partial(deletion.delete, ids=batch))
    volume_building.build(store)
    return len(ids)


def empty(archive, keep=()):
    """Take out all images but those with the ids in `keep`, without the restart that `Archive.remove` costs."""
    discard(archive._store, [image.id for image in archive.images() if image.id not in keep])
    archive._store.connection.rows("MATCH (a:Archive) REMOVE a.unerased")


def reset(archive):
    """As new: also without the concepts, and the nodes of their own, that earlier tests left."""
    empty(archive)
    connection = archive._store.connection
    connection.rows("MATCH (n) WHERE NOT (n:Archive OR n:PatternType OR n:PatternClass) DETACH DELETE n")
    connection.rows("MATCH (a:Archive) REMOVE a.linked")


def wipe(archive):
    archive.cypher("MATCH (n) CALL (n) { DETACH DELETE n } IN TRANSACTIONS", write=True)


def half_images(archive):
    """How many images lack a part, plus how many parts lack their image."""
    query = """
    RETURN COUNT {
        MATCH (i:Image)
        WHERE COUNT { (i)-[:DATA]->() } <> 1 OR i.pattern_prior IS NULL
            OR (COUNT { (i)-[:ROOT]->() } <> 1 AND i.file_place IS NULL)
            OR COUNT { (i)-[:ROOT]->()-[:SON*0..]->() } <> COUNT { (:Region {image: i.id}) }
    } + COUNT { (r:Region) WHERE NOT EXISTS { (:Image {id: r.image}) } AND NOT EXISTS { (:Volume {id: r.volume}) } }
      + COUNT { (d:ImageData|VolumeData) WHERE NOT EXISTS { ()-[:DATA]->(d) } } AS broken"""
    return archive.cypher(query)[0]["broken"]


def content(archive):
    """All that is stored of each image, in a form that can be compared."""
    query = """
    MATCH (i:Image)-[:DATA]->(d)
    RETURN properties(i) AS image, properties(d) AS data,
        COLLECT { MATCH (r:Region {image: i.id}) RETURN properties(r) ORDER BY r.id } AS regions,
        COLLECT { MATCH (a:Region {image: i.id})-[e]->(b) RETURN [a.id, type(e), b.id] AS edge ORDER BY edge } AS edges
    ORDER BY i.path, i.frame"""
    return archive.cypher(query)


def traces(archive, image_id):
    """Bytes that give an image away, in the forms that Neo4j and the cache store. Each can fit in a record."""
    query = "MATCH (i:Image {id: $id})-[:DATA]->(d) RETURN properties(i) AS image, properties(d) AS data"
    ((image, data),) = (row.values() for row in archive.cypher(query, {"id": image_id}))
    texts = [image["id"], image["path"][-40:], image["file_checksum"]]
    packed = [bytes(data[name])[-length:][:24] for name in ("preview", "signature") for length in (200, 300)]
    vector = [
        np.array(data["vector"][first : first + 3], kind).tobytes() for kind in ("<f8", ">f8") for first in (0, 20)
    ]
    return [text.encode() for text in texts] + packed + vector


def files(folder):
    contents = {}
    for path in filter(Path.is_file, folder.rglob("*")):
        with contextlib.suppress(FileNotFoundError):
            contents[str(path)] = path.read_bytes()
    return contents


def found(pieces, contents):
    """Which files hold which of the pieces."""
    return [(name, piece) for name, content in contents.items() for piece in pieces if piece in content]
