"""Looking at the whole of the shared database."""

from cbir.store import removal


def empty(archive, keep=()):
    """Take out all images but those with the ids in `keep`, without the restart that `Archive.remove` costs."""
    removal.discard(archive._store, [image.id for image in archive.images() if image.id not in keep])
    archive._store.connection.rows("MATCH (a:Archive) REMOVE a.unerased")


def wipe(archive):
    archive.cypher("MATCH (n) CALL (n) { DETACH DELETE n } IN TRANSACTIONS", write=True)


def half_images(archive):
    """How many images lack a part, plus how many parts lack their image."""
    query = """
    RETURN COUNT {
        MATCH (i:Image)
        WHERE COUNT { (i)-[:DATA]->() } <> 1 OR COUNT { (i)-[:ROOT]->() } <> 1 OR i.pattern_prior IS NULL
            OR COUNT { (i)-[:ROOT]->()-[:SON*0..]->() } <> COUNT { (:Region {image: i.id}) }
    } + COUNT { (r:Region) WHERE NOT EXISTS { (:Image {id: r.image}) } }
      + COUNT { (d:ImageData) WHERE NOT EXISTS { ()-[:DATA]->(d) } } AS broken"""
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
